/** Keeping the values of the columns that only the target has while a table is copied again. */
@NullMarked
package org.pgtandem.internal.target.columns;

import org.jspecify.annotations.NullMarked;
