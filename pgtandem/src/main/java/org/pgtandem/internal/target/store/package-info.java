/** A subscription's state, which is stored in the target's {@code pgtandem} schema. */
@NullMarked
package org.pgtandem.internal.target.store;

import org.jspecify.annotations.NullMarked;
