package org.pgtandem.internal.fence;

import java.util.List;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.pg.storage.OwnSchema;

/**
 * Lists and terminates the application's sessions in one database. Those are all sessions except ours, the server's
 * background processes and WAL senders.
 */
public final class ApplicationSessions {
    /**
     * Without privileges, {@code backend_type} is null for other roles' sessions. So {@code usesysid} is used to
     * exclude background processes.
     */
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

    private static final String GRANTED_IN_DATABASE =
            "granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
    private static final String LOCKS_ON = " FROM pg_locks WHERE " + GRANTED_IN_DATABASE + """
             AND relation IN (
                SELECT coalesce(relid, root) FROM unnest(?::text[]) name CROSS JOIN to_regclass(name) root LEFT JOIN pg_partition_tree(root) ON true)
            """;
    private static final String WRITING = " AND mode NOT IN ('AccessShareLock', 'RowShareLock')";

    /**
     * Describes the transactions that have changed a claim's selection. The fence's triggers take an advisory lock in
     * each of them. Without event triggers, DDL can be detected only by its lock on the table.
     */
    private static final String WRITERS_UNDER =
            "SELECT DISTINCT coalesce((SELECT " + DESCRIPTION + """
             FROM pg_stat_activity a WHERE a.pid = held.pid), (
                SELECT 'prepared transaction ' || quote_literal(min(gid)) FROM pg_locks own JOIN pg_prepared_xacts ON transaction = transactionid
                WHERE own.virtualtransaction = held.virtualtransaction), 'a transaction that is ending')
            FROM pg_locks held WHERE pid IS DISTINCT FROM pg_backend_pid() AND
            """ + GRANTED_IN_DATABASE + """
             AND (locktype = 'advisory' AND classid = ?::oid AND objid = pgtandem.fence_lock_key(?)::oid AND objsubid = 2
                OR mode IN ('ShareLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock') AND locktype = 'relation'
                    AND relation IN (SELECT tgrelid FROM pg_trigger WHERE pgtandem.fence_claim_of(tgname) = ?)
                    AND NOT EXISTS (SELECT FROM pg_event_trigger WHERE evtname = 'pgtandem_fence_end'))
            """;

    private final PgConnection connection;

    public ApplicationSessions(PgConnection connection) {
        this.connection = connection;
    }

    /** Returns a description of each session, for use in messages. */
    public List<String> describe() {
        return connection.queryStrings("SELECT " + DESCRIPTION + CLIENTS + " ORDER BY pid");
    }

    /** Terminates every session that our role may terminate. */
    public void terminateAll() {
        terminate(connection.queryLongs("SELECT pid" + CLIENTS));
    }

    /** Terminates the sessions that hold a write lock on one of the tables, which blocks creating our triggers. */
    public void terminateWritersOf(List<TableName> tables) {
        terminateLockHolders(LOCKS_ON + WRITING, tables);
    }

    /** Terminates the sessions that hold any lock on one of the tables. */
    public void terminateUsersOf(List<TableName> tables) {
        terminateLockHolders(LOCKS_ON, tables);
    }

    /**
     * Returns the virtual ids of the transactions that hold a write lock on one of the tables, for {@link #describeSessionsIn}.
     */
    public List<String> writersOf(List<TableName> tables) {
        return connection.queryStrings(
                "SELECT DISTINCT virtualtransaction" + LOCKS_ON + WRITING + " AND pid IN (SELECT pid" + CLIENTS + ")",
                names(tables));
    }

    /** Returns the transaction ids of the prepared transactions that have written to one of the tables. */
    public List<String> preparedWritersOf(List<TableName> tables) {
        return connection.queryStrings(
                "SELECT transactionid::text FROM pg_locks WHERE pid IS NULL AND locktype = 'transactionid' AND virtualtransaction IN (SELECT virtualtransaction"
                        + LOCKS_ON + WRITING + ")",
                names(tables));
    }

    /**
     * Describes the open and prepared transactions that have changed what a selection's claim fences, for use in
     * messages. Transactions that have changed only other rows are not included.
     */
    public List<String> describeWritersUnder(FenceClaim claim) {
        return connection.queryStrings(WRITERS_UNDER, OwnSchema.LOCK_CLASS, claim.triggerId(), claim.triggerId());
    }

    void terminateStartedSince(String time) {
        terminate(connection.queryLongs(
                "SELECT pid" + CLIENTS + " AND coalesce(backend_start >= ?::timestamptz, true)", time));
    }

    /**
     * Returns the virtual ids of the transactions in progress. A transaction that already holds its locks may not
     * notice that the fence was raised.
     */
    public List<String> transactions() {
        return connection.queryStrings("SELECT virtualxid" + TRANSACTIONS + " AND pid IN (SELECT pid" + FROM + ")");
    }

    /** Describes the sessions that are still in one of these transactions, for use in messages. */
    public List<String> describeSessionsIn(List<String> transactions) {
        return connection.queryStrings(
                "SELECT " + DESCRIPTION + FROM + " AND pid IN (SELECT pid" + TRANSACTIONS
                        + " AND virtualxid = ANY (?))",
                transactions);
    }

    private void terminateLockHolders(String locks, List<TableName> tables) {
        terminate(
                connection.queryLongs("SELECT pid" + CLIENTS + " AND pid IN (SELECT pid" + locks + ")", names(tables)));
    }

    private static List<String> names(List<TableName> tables) {
        return tables.stream().map(TableName::sql).toList();
    }

    private void terminate(List<Long> pids) {
        // Each session gets its own exception block. In a single statement, one permission error would leave the
        // remaining sessions running.
        connection.execute("DO "
                + Sql.dollarQuote("""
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
