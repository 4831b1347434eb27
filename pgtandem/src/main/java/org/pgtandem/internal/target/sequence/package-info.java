/** Keeps the target's sequences at or ahead of the values that its rows use. */
@NullMarked
package org.pgtandem.internal.target.sequence;

import org.jspecify.annotations.NullMarked;
