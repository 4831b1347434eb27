package org.pgtandem.internal.check.inventory;

import org.pgtandem.internal.pg.Row;

/** An object's place in one database, as {@code pg_depend} gives it. */
record DependencyAddress(long catalog, long oid) {
    private static final long PG_CLASS = 1259;

    static DependencyAddress ofRelation(long oid) {
        return new DependencyAddress(PG_CLASS, oid);
    }

    /** Reads two columns. */
    static DependencyAddress read(Row row, int column) {
        return new DependencyAddress(row.number(column), row.number(column + 1));
    }
}
