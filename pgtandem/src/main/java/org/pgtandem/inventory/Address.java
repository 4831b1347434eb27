package org.pgtandem.inventory;

import org.pgtandem.connect.Row;

/** An object's place in one database, as {@code pg_depend} gives it. */
record Address(long catalog, long oid) {
    private static final long PG_CLASS = 1259;

    static Address ofRelation(long oid) {
        return new Address(PG_CLASS, oid);
    }

    /** Reads two columns. */
    static Address read(Row row, int column) {
        return new Address(row.number(column), row.number(column + 1));
    }
}
