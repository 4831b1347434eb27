package org.pgtandem.internal.fence;

import java.util.List;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.pg.storage.OwnSchema;

/** The application's sessions in one database: all but ours, the server's own, and those that replicate. */
public final class ApplicationSessions {
    /** Without privileges, others' sessions show no type. */
    private static final String FROM = """
             FROM pg_stat_activity a
            WHERE datname = current_database() AND usesysid IS NOT NULL AND NOT starts_with(application_name, 'pgtandem ')
                AND pid NOT IN (SELECT pid FROM pg_stat_replication)
            """;

    private static final String CLIENTS = FROM + " AND coalesce(backend_type, 'client backend') = 'client backend'";
    private static final String DESCRIPTION =
            "format('pid %s (%s)', pid, concat_ws(', ', usename, nullif(application_name, ''), host(client_addr), state))";
    private static final String TRANSACTIONS =
            " FROM pg_locks WHERE locktype = 'virtualxid' AND mode = 'ExclusiveLock' AND granted";

    private static final String HERE =
            "granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
    private static final String LOCKS_ON = " FROM pg_locks WHERE " + HERE + """
             AND relation IN (
                SELECT coalesce(relid, root) FROM unnest(?::text[]) name CROSS JOIN to_regclass(name) root LEFT JOIN pg_partition_tree(root) ON true)
            """;
    private static final String WRITING = " AND mode NOT IN ('AccessShareLock', 'RowShareLock')";

    /** The triggers take an advisory lock for each such transaction. Without event triggers, DDL shows only by its table's lock. */
    private static final String WRITERS_UNDER = "SELECT DISTINCT coalesce((SELECT " + DESCRIPTION + """
             FROM pg_stat_activity a WHERE a.pid = held.pid), (
                SELECT 'prepared transaction ' || quote_literal(min(gid)) FROM pg_locks own JOIN pg_prepared_xacts ON transaction = transactionid
                WHERE own.virtualtransaction = held.virtualtransaction), 'a transaction that is ending')
            FROM pg_locks held WHERE pid IS DISTINCT FROM pg_backend_pid() AND
            """ + HERE + """
             AND (locktype = 'advisory' AND classid = ?::oid AND objid = pgtandem.fence_lock_key(?)::oid AND objsubid = 2
                OR mode IN ('ShareLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock') AND locktype = 'relation'
                    AND relation IN (SELECT tgrelid FROM pg_trigger WHERE pgtandem.fence_claim_of(tgname) = ?)
                    AND NOT EXISTS (SELECT FROM pg_event_trigger WHERE evtname = 'pgtandem_fence_end'))
            """;

    private final PgConnection connection;

    public ApplicationSessions(PgConnection connection) {
        this.connection = connection;
    }

    /** For people. */
    public List<String> describe() {
        return connection.queryStrings("SELECT " + DESCRIPTION + CLIENTS + " ORDER BY pid");
    }

    /** Ends those that we may. */
    public void endAll() {
        end(connection.queryLongs("SELECT pid" + CLIENTS));
    }

    /** Ends those that hold a lock against our triggers on a table. */
    public void endWritersOf(List<TableName> tables) {
        endHolders(LOCKS_ON + WRITING, tables);
    }

    /** Ends those that hold any lock on a table. */
    public void endUsersOf(List<TableName> tables) {
        endHolders(LOCKS_ON, tables);
    }

    /** The transactions that hold a lock against our triggers on a table, as {@link #stillIn} takes them. */
    public List<String> writersOf(List<TableName> tables) {
        return connection.queryStrings(
                "SELECT DISTINCT virtualtransaction" + LOCKS_ON + WRITING + " AND pid IN (SELECT pid" + CLIENTS + ")",
                names(tables));
    }

    /** The prepared transactions that have written to one of these tables, by their transaction ids. */
    public List<String> preparedWritersOf(List<TableName> tables) {
        return connection.queryStrings(
                "SELECT transactionid::text FROM pg_locks WHERE pid IS NULL AND locktype = 'transactionid' AND virtualtransaction IN (SELECT virtualtransaction"
                        + LOCKS_ON + WRITING + ")",
                names(tables));
    }

    /**
     * The open and prepared transactions that have changed what a selection's claim closes, for people. Those that have
     * changed only other rows are not among them.
     */
    public List<String> writersUnder(FenceClaim claim) {
        return connection.queryStrings(WRITERS_UNDER, OwnSchema.LOCK_CLASS, claim.claim(), claim.claim());
    }

    void endThoseSince(String time) {
        end(connection.queryLongs(
                "SELECT pid" + CLIENTS + " AND coalesce(backend_start >= ?::timestamptz, true)", time));
    }

    /** The transactions in progress, by their virtual ids. One that has its locks already may not notice the fence. */
    public List<String> transactions() {
        return connection.queryStrings("SELECT virtualxid" + TRANSACTIONS + " AND pid IN (SELECT pid" + FROM + ")");
    }

    /** The sessions that are still in those transactions, for people. */
    public List<String> stillIn(List<String> transactions) {
        return connection.queryStrings(
                "SELECT " + DESCRIPTION + FROM + " AND pid IN (SELECT pid" + TRANSACTIONS
                        + " AND virtualxid = ANY (?))",
                transactions);
    }

    private void endHolders(String locks, List<TableName> tables) {
        end(connection.queryLongs("SELECT pid" + CLIENTS + " AND pid IN (SELECT pid" + locks + ")", names(tables)));
    }

    private static List<String> names(List<TableName> tables) {
        return tables.stream().map(TableName::sql).toList();
    }

    private void end(List<Long> pids) {
        // In one statement, one session that is not ours to end would spare the rest.
        connection.execute("DO "
                + Sql.block("""
                DECLARE
                    pid int;
                BEGIN
                    FOREACH pid IN ARRAY @PIDS@::int[] LOOP
                        BEGIN
                            PERFORM pg_terminate_backend(pid);
                        EXCEPTION WHEN insufficient_privilege THEN
                        END;
                    END LOOP;
                END""".replace(
                        "@PIDS@", Sql.array(pids.stream().map(String::valueOf).toList()))));
    }
}
