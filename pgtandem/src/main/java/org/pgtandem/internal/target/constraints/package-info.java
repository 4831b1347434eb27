/** Keeps the target's foreign keys, checks, triggers and rules from acting a second time on replicated rows. */
@NullMarked
package org.pgtandem.internal.target.constraints;

import org.jspecify.annotations.NullMarked;
