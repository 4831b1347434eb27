package org.pgtandem.internal.pg.catalog;

import org.pgtandem.internal.pg.PgConnection;

/** Identifies a database by its cluster's system identifier and its OID, whatever address it is reached by. */
public record DatabaseIdentity(String system, long database) {
    /** The current database's {@link #key}, as an SQL expression. */
    public static final String KEY =
            "(SELECT system_identifier || '/' || d.oid FROM pg_control_system(), pg_database d WHERE datname = current_database())";

    /** Returns the identity as one string, for storing in one column. */
    public String key() {
        return system + "/" + database;
    }

    /** Names the database in a message. */
    public String describe() {
        return "the database with OID " + database + " in the cluster with system identifier " + system;
    }

    public static DatabaseIdentity of(PgConnection connection) {
        return connection
                .queryFirst(
                        "SELECT system_identifier::text, d.oid FROM pg_control_system(), pg_database d WHERE datname = current_database()",
                        row -> new DatabaseIdentity(row.text(1), row.number(2)))
                .orElseThrow();
    }
}
