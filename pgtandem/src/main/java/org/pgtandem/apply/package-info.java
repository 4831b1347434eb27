/** Routes each change by its table's state, and commits the target's transactions with their positions. */
@NullMarked
package org.pgtandem.apply;

import org.jspecify.annotations.NullMarked;
