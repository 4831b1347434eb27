/** Keeps the target's sequences at the source's values, and never behind its rows. */
@NullMarked
package org.pgtandem.sequence;

import org.jspecify.annotations.NullMarked;
