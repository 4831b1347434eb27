package org.pgtandem.internal.pg.catalog;

import org.pgtandem.internal.pg.Sql;

/** A relation's schema and name, exactly as the catalog has them. */
public record TableName(String schema, String name) {
    public String sql() {
        return Sql.identifier(schema) + "." + Sql.identifier(name);
    }

    @Override
    public String toString() {
        return Sql.readable(schema) + "." + Sql.readable(name);
    }
}
