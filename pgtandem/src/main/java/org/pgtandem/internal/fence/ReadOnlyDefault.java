package org.pgtandem.internal.fence;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.List;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;

/**
 * The part of a whole database's fence that needs no table locks. New sessions are read-only by default, which makes
 * drivers with a list of hosts try the next one. Ordinary roles also lose the privilege to write large objects, which
 * fire no triggers.
 *
 * <p>A login trigger that writes would fail in a read-only session, and the login would fail with it. So in a database
 * that has login triggers, an additional login trigger sets the default, which then applies from the session's first
 * transaction after the login.
 */
final class ReadOnlyDefault {
    private static final String SETTING = """
            SELECT format('ALTER DATABASE %I SET default_transaction_read_only = on;', datname),
                format('SELECT pgtandem.fence_restore_default(%L);', coalesce(
                    (SELECT 'SET ' || setting FROM pg_db_role_setting, unnest(setconfig) setting
                     WHERE setdatabase = d.oid AND setrole = 0 AND starts_with(setting, 'default_transaction_read_only=')),
                    'RESET default_transaction_read_only'))
            FROM pg_database d WHERE datname = current_database() AND pg_has_role(datdba, 'USAGE')
            """;

    private static final Change LOGIN_TRIGGER = new Change(
            "CREATE EVENT TRIGGER pgtandem_fence_login ON login EXECUTE FUNCTION pgtandem.fence_login(); ALTER EVENT TRIGGER pgtandem_fence_login ENABLE ALWAYS;",
            "DROP EVENT TRIGGER IF EXISTS pgtandem_fence_login;");

    private static final String LARGE_OBJECTS = """
            SELECT format('REVOKE EXECUTE ON FUNCTION %s FROM PUBLIC;', oid::regprocedure), format('GRANT EXECUTE ON FUNCTION %s TO PUBLIC;', oid::regprocedure)
            FROM pg_proc
            WHERE pronamespace = 'pg_catalog'::regnamespace AND current_setting('is_superuser')::bool AND has_function_privilege('public', oid, 'EXECUTE')
                AND proname IN ('lo_creat', 'lo_create', 'lo_from_bytea', 'lo_put', 'lowrite', 'lo_truncate', 'lo_truncate64', 'lo_unlink')
            """;

    private record Change(String script, String undo) {}

    private final PgConnection connection;

    ReadOnlyDefault(PgConnection connection) {
        this.connection = connection;
    }

    boolean isOn() {
        return connection.queryBoolean("SELECT true FROM pgtandem.fence_undo WHERE script IS NOT NULL");
    }

    /** Turns the read-only default on or off. Call inside the transaction that changes the claims. */
    void set(boolean on) {
        if (on && !isOn()) {
            turnOn();
        } else if (!on) {
            turnOff();
        }
    }

    /**
     * Switches to setting the default by a login trigger, if the database has gained a login trigger since the default
     * was set. Call inside a transaction.
     */
    void allowLoginTriggers() {
        if (isOn() && Fence.hasLoginTriggers(connection)) {
            turnOff();
            turnOn();
        }
    }

    /**
     * If the default has been turned off, terminates the sessions that began after it was turned on. A session keeps
     * the default that it began with, and a connection pool could reuse it for hours.
     */
    void terminateSessionsIfOff() {
        // The undo rows are deleted only here, so that if a command is killed before this point, the next command
        // terminates the sessions.
        for (String raised : connection.queryStrings(
                "SELECT min(raised)::text FROM pgtandem.fence_undo HAVING count(*) > 0 AND count(script) = 0")) {
            new ApplicationSessions(connection).terminateStartedSince(raised);
            FenceFormat.UNDO.delete(connection, "script IS NULL");
        }
    }

    private void turnOn() {
        List<Change> changes = new ArrayList<>(execute(LARGE_OBJECTS));
        if (!Fence.hasLoginTriggers(connection)) {
            changes.addAll(execute(SETTING));
        } else if (connection.tryInSavepoint(LOGIN_TRIGGER.script(), DatabaseException.INSUFFICIENT_PRIVILEGE)) {
            changes.add(LOGIN_TRIGGER);
        }
        FenceFormat.UNDO.insert(
                connection,
                "SELECT now(), ?::text",
                changes.stream().map(Change::undo).collect(joining()));
    }

    private void turnOff() {
        connection
                .queryStrings("SELECT script FROM pgtandem.fence_undo WHERE script <> ''")
                .forEach(connection::execute);
        FenceFormat.UNDO.update(connection, "NULL::text AS script", "script IS NOT NULL");
    }

    private List<Change> execute(String query) {
        List<Change> changes = connection.query(query, row -> new Change(row.text(1), row.text(2)));
        connection.execute(changes.stream().map(Change::script).collect(joining()));
        return changes;
    }
}
