package org.pgtandem.internal.check.inventory;

import org.pgtandem.internal.pg.Row;

/** Identifies an object within one database as {@code pg_depend} does: by the OID of its catalog and its own OID. */
record DependencyAddress(long catalog, long oid) {
    private static final long PG_CLASS = 1259;

    static DependencyAddress ofRelation(long oid) {
        return new DependencyAddress(PG_CLASS, oid);
    }

    /** Reads an address from the given column and the next. */
    static DependencyAddress read(Row row, int column) {
        return new DependencyAddress(row.number(column), row.number(column + 1));
    }
}
