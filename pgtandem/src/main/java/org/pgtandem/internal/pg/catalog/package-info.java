/** Reads tables, columns, sequences and settings from the system catalogs of the source or the target. */
@NullMarked
package org.pgtandem.internal.pg.catalog;

import org.jspecify.annotations.NullMarked;
