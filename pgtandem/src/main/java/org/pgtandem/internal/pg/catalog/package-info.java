/** Reads tables, columns, sequences and settings from either server's system catalogs. */
@NullMarked
package org.pgtandem.internal.pg.catalog;

import org.jspecify.annotations.NullMarked;
