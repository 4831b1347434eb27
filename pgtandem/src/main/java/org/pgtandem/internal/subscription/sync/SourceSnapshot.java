package org.pgtandem.internal.subscription.sync;

import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.PlannerCalls;
import org.pgtandem.internal.pg.catalog.Snapshot;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableLocks;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.subscription.apply.RecentTransactions;
import org.pgtandem.internal.util.Lazy;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.internal.util.Waits;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * An open source transaction in which a group of tables is read.
 *
 * <p>The tables are locked before the snapshot is taken, because a truncated or rewritten table appears empty to an
 * older snapshot. The snapshot must also see every transaction whose changes the applier has already dropped or
 * applied. Those changes are not buffered, so they would otherwise be lost.
 */
final class SourceSnapshot {
    private static final Logger LOG = LoggerFactory.getLogger(SourceSnapshot.class);

    /**
     * Finds the writers of these tables that may be waiting for a synchronous standby. Such a commit is streamed at
     * once, but stays invisible for as long as it waits, even across restarts of pgtandem. A session whose state we
     * have no privilege to see is included, because it could be such a writer.
     */
    private static final String SYNC_REP_WAITERS = """
            SELECT DISTINCT virtualtransaction FROM pg_locks l JOIN pg_database d ON d.oid = database AND datname = current_database()
            LEFT JOIN pg_stat_activity a USING (pid)
            WHERE current_setting('synchronous_standby_names') <> '' AND relation = ANY (?::oid[]) AND granted
              AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock') AND (wait_event = 'SyncRep' OR state IS NULL)
            """;

    private final PgConnection source;
    private final Snapshot snapshot;
    private final Map<Long, Table> tables;
    private final Lazy<String> exported;

    private SourceSnapshot(PgConnection source, Snapshot snapshot, Map<Long, Table> tables) {
        this.source = source;
        this.snapshot = snapshot;
        this.tables = tables;
        this.exported = new Lazy<>(() -> source.queryString("SELECT pg_export_snapshot()"));
    }

    /**
     * Locks the tables and takes the snapshot. Call this after the applier has begun to buffer the tables' changes.
     * Tables that no longer exist are left out.
     */
    static SourceSnapshot take(PgConnection source, List<Long> oids, RecentTransactions streamed) {
        awaitSyncRepWaiters(source, oids);
        while (true) {
            if (TableLocks.tryBeginLocking(source, oids)) {
                Snapshot snapshot = Snapshot.current(source);
                if (streamed.allSeenBy(snapshot)) {
                    return new SourceSnapshot(source, snapshot, Tables.read(source, oids));
                }
            }
            source.execute("ROLLBACK");
            Waits.sleep(20);
        }
    }

    Snapshot snapshot() {
        return snapshot;
    }

    Optional<Table> table(long oid) {
        return Optional.ofNullable(tables.get(oid));
    }

    /**
     * Exports the snapshot, so that other connections can {@link #read}. Only the thread that took the snapshot may
     * call this.
     */
    void export() {
        exported.get();
    }

    /** Runs work on a connection that sees this snapshot. */
    void read(PgConnection connection, Table table, Runnable work) {
        if (connection.equals(source)) {
            work.run();
            return;
        }
        // The import succeeds only while the exporting transaction is open, so the table has been locked the whole
        // time.
        try {
            connection.execute(Snapshot.BEGIN
                    + TableLocks.statement(List.of(table.fromItem()))
                    + Snapshot.importStatement(exported.get()));
        } catch (DatabaseException failure) {
            throw Failures.transientFailure("its snapshot has ended (" + failure.getMessage() + ")");
        }
        PlannerCalls.expandFunctions(connection, table);
        work.run();
        connection.execute("COMMIT");
    }

    void release() {
        source.execute("COMMIT");
    }

    private static void awaitSyncRepWaiters(PgConnection source, List<Long> oids) {
        Set<String> waiters = new HashSet<>(source.queryStrings(SYNC_REP_WAITERS, oids));
        for (int poll = 1; !waiters.isEmpty(); poll++) {
            if (poll % 200 == 40) {
                LOG.info(
                        "a copy waits for commits that may be waiting for a synchronous standby: pid {}",
                        Lists.abbreviate(source.queryStrings(
                                "SELECT DISTINCT coalesce(pid::text, 'none (prepared)') FROM pg_locks WHERE virtualtransaction = ANY (?::text[])",
                                waiters)));
            }
            Waits.sleep(50);
            waiters.retainAll(source.queryStrings(SYNC_REP_WAITERS, oids));
        }
    }
}
