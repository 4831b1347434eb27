package org.pgtandem.internal.pg;

import java.util.Map;

/**
 * The settings of one connection's session. It remembers each one, so that it can reset the session after users' code,
 * which may have changed anything, and then set ours again. Like its connection, it is for one thread at a time.
 */
final class SessionSettings {
    /** Our sessions' values for the settings that {@link AcceptedSettings} temporarily replaces with the source's. */
    static final Map<String, String> VALUE_SETTINGS = Map.of(
            "search_path", "pg_catalog, pg_temp",
            "datestyle", "ISO, MDY",
            "timezone", "UTC",
            "intervalstyle", "postgres",
            "extra_float_digits", "3",
            "bytea_output", "hex",
            "lc_monetary", "C",
            "standard_conforming_strings", "on");

    private static final String COMMON_SETTINGS = Sql.setConfig(VALUE_SETTINGS, false) + """
            ; SET statement_timeout = 0; SET lock_timeout = 0; SET idle_in_transaction_session_timeout = 0;
            SET array_nulls = on; SET xmloption = content;
            SET quote_all_identifiers = off; SET row_security = off; SET jit = off; SET constraint_exclusion = off;
            SET client_min_messages = error;
            SET default_transaction_isolation = 'read committed'; SET default_transaction_read_only = off;
            SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
            """;

    /** Our few writes to the source must be flushed, and must not wait for its standbys. */
    private static final String SOURCE_SETTINGS = "SET synchronous_commit = local;";

    /**
     * We confirm a position to the source as soon as its commit on the target returns, so that commit must be on disk.
     */
    private static final String TARGET_SETTINGS =
            "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';";

    private final PgConnection connection;
    private String appliedScripts = "";
    private boolean tainted;

    SessionSettings(PgConnection connection) {
        this.connection = connection;
    }

    /** Returns the script with which every session begins. */
    static String initial(Side side, int major) {
        return (major >= 17 ? "SET transaction_timeout = 0;" : "")
                + (major >= 14 ? "SET idle_session_timeout = 0;" : "")
                + COMMON_SETTINGS
                + (side == Side.SOURCE ? SOURCE_SETTINGS : TARGET_SETTINGS);
    }

    /** Runs a script that changes settings, and repeats it after each reset. */
    void change(String script) {
        connection.execute(script);
        appliedScripts += script + ";";
    }

    /** Discards everything that the session has set, prepared, locked or created temporarily, and runs a first script. */
    void startOver(String script) {
        connection.execute("DISCARD ALL");
        appliedScripts = "";
        tainted = false;
        change(script);
    }

    /** Records that users' code is about to run in the session. */
    void markTainted() {
        tainted = true;
    }

    /** Removes the prepared statements, settings and holdable cursors that users' code may have left. */
    void resetIfTainted() {
        if (tainted) {
            connection.execute("DEALLOCATE ALL; RESET ALL;" + appliedScripts);
            tainted = false;
            connection
                    .queryUnprepared("SELECT name FROM pg_cursors WHERE is_holdable", row -> row.text(1))
                    .forEach(cursor -> connection.execute("CLOSE " + Sql.identifier(cursor)));
        }
    }
}
