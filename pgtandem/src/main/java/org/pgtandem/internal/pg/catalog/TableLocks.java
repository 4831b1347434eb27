package org.pgtandem.internal.pg.catalog;

import java.util.List;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;

/** The ACCESS SHARE locks that keep tables from being dropped, truncated or rewritten while a snapshot reads them. */
public final class TableLocks {
    /** The name of a table that was dropped just now prints as its OID, which is a syntax error in LOCK. */
    private static final String SYNTAX_ERROR = "42601";

    private TableLocks() {}

    /** Returns the statement that locks tables, given as a FROM clause names them. It does not take a snapshot. */
    public static String statement(List<String> tables) {
        return tables.isEmpty() ? "" : "LOCK TABLE " + String.join(", ", tables) + " IN ACCESS SHARE MODE;";
    }

    /**
     * Begins a transaction whose snapshot is taken after these tables were locked. Tables that no longer exist are left
     * out. Returns false if one was dropped or renamed meanwhile; the caller must then roll back.
     */
    public static boolean tryBeginLocking(PgConnection connection, List<Long> oids) {
        return tryLock(connection, oids, Snapshot.BEGIN);
    }

    /**
     * Locks a table in the open transaction, under its current name. Returns false if it was dropped or renamed
     * meanwhile; the caller must then roll back.
     */
    public static boolean tryLock(PgConnection connection, long oid) {
        return tryLock(connection, List.of(oid), "");
    }

    private static boolean tryLock(PgConnection connection, List<Long> oids, String before) {
        List<String> names = connection.queryStrings(
                "SELECT 'ONLY ' || oid::regclass FROM pg_class WHERE oid = ANY (?::oid[]) ORDER BY oid", oids);
        try {
            connection.execute(before + statement(names));
        } catch (DatabaseException failure) {
            if (failure.hasState(DatabaseException.UNDEFINED_TABLE, DatabaseException.UNDEFINED_SCHEMA, SYNTAX_ERROR)) {
                return false;
            }
            throw failure;
        }
        // Check the OIDs, because LOCK goes by name, and a name can have passed to another table since it was read.
        return !connection.queryBoolean(
                "SELECT true FROM pg_class WHERE oid = ANY (?::oid[]) AND oid NOT IN (SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation')",
                oids);
    }
}
