package org.pgtandem.internal.target.schema;

import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;

/**
 * Sets a role's password from its hash. The hash is sent as a parameter, so that it appears in no statement's text,
 * error or pg_stat_activity row. A server that logs all statements still logs the parameter, unless our role may turn
 * that off.
 */
public final class Passwords {
    private static final String HIDE_PARAMETERS =
            "SET LOCAL log_parameter_max_length = 0; SET LOCAL pg_stat_statements.track = none";

    /**
     * Sets the password. It raises any error anew, because the server's own would quote the inner statement with the
     * hash.
     */
    private static final String ALTER = """
            DO $$ BEGIN
                EXECUTE format('ALTER ROLE %I PASSWORD %L', current_setting('pgtandem.role'), current_setting('pgtandem.secret'));
                PERFORM set_config('pgtandem.secret', '', true);
            EXCEPTION WHEN OTHERS OR query_canceled THEN
                RAISE USING ERRCODE = SQLSTATE, MESSAGE = replace(SQLERRM, current_setting('pgtandem.secret'), '***');
            END $$
            """;

    private Passwords() {}

    public static boolean areReadable(PgConnection connection) {
        return connection.queryBoolean("SELECT has_table_privilege('pg_authid', 'SELECT')");
    }

    /** Sets the password. Call inside a transaction. */
    public static void set(PgConnection connection, String role, String hash) {
        connection.execute("SET LOCAL log_parameter_max_length_on_error = 0");
        if (connection.major() >= 18) {
            // The context of the warning would quote the inner statement with the hash.
            connection.execute("SET LOCAL md5_password_warnings = off");
        }
        connection.tryInSavepoint(HIDE_PARAMETERS, DatabaseException.INSUFFICIENT_PRIVILEGE);
        connection.queryBoolean(
                "SELECT set_config('pgtandem.role', ?, true) || set_config('pgtandem.secret', ?, true) IS NULL",
                role,
                hash);
        connection.execute(ALTER);
    }
}
