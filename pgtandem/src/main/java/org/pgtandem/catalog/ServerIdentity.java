package org.pgtandem.catalog;

import org.pgtandem.connect.Database;

/** Tells one database from every other, whatever address it is reached by. */
public record ServerIdentity(String system, long database) {
    /** The current database's {@link #key}, as an SQL expression. */
    public static final String KEY =
            "(SELECT system_identifier || '/' || d.oid FROM pg_control_system(), pg_database d WHERE datname = current_database())";

    /** For storing in one column. */
    public String key() {
        return system + "/" + database;
    }

    public static ServerIdentity of(Database database) {
        return database.first(
                        "SELECT system_identifier::text, d.oid FROM pg_control_system(), pg_database d WHERE datname = current_database()",
                        row -> new ServerIdentity(row.text(1), row.number(2)))
                .orElseThrow();
    }
}
