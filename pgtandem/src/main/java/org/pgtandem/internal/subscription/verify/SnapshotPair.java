package org.pgtandem.internal.subscription.verify;

import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.pgtandem.internal.check.inventory.ExtensionConfiguration;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.catalog.PlannerCalls;
import org.pgtandem.internal.pg.catalog.Snapshot;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableLocks;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.target.store.RequestStore;
import org.pgtandem.internal.util.Lazy;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.Comparison;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * An exported snapshot of each side, which any number of connections can import.
 *
 * <p>If {@code run} is applying changes, it exports both at the same position in the stream. Otherwise the two sides
 * are taken as they are, and {@link UnappliedTables} tells which tables may differ only because the target is behind.
 * Either way the snapshots last as long as the scope in which they were taken, unless their two connections are ended
 * to let DDL pass. Reading then fails, and is repeated in a later round.
 *
 * <p>Any thread may call {@code beginTransaction} with its own connection. The methods that use the exporting
 * connections are only for the thread that took the snapshots.
 */
final class SnapshotPair {
    private static final Logger LOG = LoggerFactory.getLogger(SnapshotPair.class);
    private static final long POLLS_BETWEEN_LOG_LINES = 600;

    /**
     * Checks that a table has not been rewritten or renamed, and no column renamed, since the snapshot. Under an older
     * snapshot a rewritten table reads as empty, and names are resolved in the newest catalog.
     */
    private static final String UNALTERED = """
            SELECT to_regclass(?) = ?::oid
               AND NOT EXISTS (SELECT FROM pg_class WHERE oid = ANY (?::oid || ARRAY(SELECT relid::oid FROM pg_partition_tree(?::oid)))
                               AND relfilenode <> coalesce(pg_relation_filenode(oid), 0))
               AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = ?::oid AND attnum > 0 AND NOT attisdropped
                               AND (pg_identify_object_as_address('pg_class'::regclass, attrelid, attnum)).object_names[3] IS DISTINCT FROM attname)
            """;

    private final BothSides<PgConnection> holders;
    private final BothSides<String> snapshotIds;
    private final Optional<NotApplyingReason> notApplying;
    private final Lsn position;
    private final UnappliedTables unappliedTables;
    private final Lazy<Map<Long, String>> extensionConditions;
    private final Lazy<Boolean> hasSteps;
    private final Lazy<Boolean> allReady;

    private SnapshotPair(
            VerifyContext verify,
            Scope scope,
            BothSides<PgConnection> holders,
            BothSides<String> snapshotIds,
            Optional<NotApplyingReason> notApplying) {
        this.holders = holders;
        this.snapshotIds = snapshotIds;
        this.notApplying = notApplying;
        this.extensionConditions = new Lazy<>(() -> ExtensionConfiguration.conditions(holders.source()));
        this.hasSteps = new Lazy<>(
                () -> verify.state().withConnection(holders.target()).steps().count() > 0);
        this.allReady = new Lazy<>(() -> verify.state()
                .withConnection(holders.target())
                .tables()
                .readyVersion()
                .isPresent());
        this.position = verify.state()
                .withConnection(holders.target())
                .position()
                .read()
                .lsn();
        boolean mayLag = notApplying
                        .filter(why -> why.cause() != NotApplyingReason.Cause.CUT_OVER)
                        .isPresent()
                && !verify.settings().onlySequences();
        this.unappliedTables = mayLag ? UnappliedTables.after(position, verify, scope) : UnappliedTables.NONE;
    }

    static SnapshotPair take(VerifyContext verify, Scope scope) {
        BothSides<PgConnection> holders = verify.connect(scope);
        RunWatch watch = new RunWatch(verify);
        Optional<NotApplyingReason> notApplying = watch.reasonIfInactive();
        if (notApplying.isEmpty() && !verify.settings().onlySequences()) {
            notApplying = importFromRun(verify, watch, holders);
        }
        if (notApplying.isPresent() || verify.settings().onlySequences()) {
            // The target's snapshot is taken first, so that it contains no change that the source's snapshot lacks.
            String ofTarget = Snapshot.export(holders.target());
            return new SnapshotPair(
                    verify, scope, holders, new BothSides<>(Snapshot.export(holders.source()), ofTarget), notApplying);
        }
        return new SnapshotPair(
                verify,
                scope,
                holders,
                BothSides.queryBoth(holders, holder -> holder.queryString("SELECT pg_export_snapshot()")),
                notApplying);
    }

    /**
     * Returns the connections that hold the snapshots, for reading the catalogs and our own tables. They are only for
     * the thread that took the snapshots. An error on them ends the round.
     */
    BothSides<PgConnection> catalogs() {
        return holders;
    }

    /** Returns why {@code run} was not applying changes, or empty if it was. */
    Optional<NotApplyingReason> notApplying() {
        return notApplying;
    }

    /** Returns the position that the target had applied as of its snapshot. */
    Lsn position() {
        return position;
    }

    UnappliedTables unappliedTables() {
        return unappliedTables;
    }

    /**
     * Returns the condition that selects a source table's rows, except those that an extension's script has written.
     * Only for the thread that took the snapshots.
     */
    String userRowsCondition(long table) {
        return extensionConditions.get().getOrDefault(table, "true");
    }

    /**
     * Returns whether all schema steps are done. If not, the verdict is postponed, or is decided as not compared if
     * tables are still being copied. Only for the thread that took the snapshots.
     */
    boolean checkSchemaComplete(Verdict verdict) {
        if (!hasSteps.get()) {
            return true;
        }
        String unfinished = "Parts of the schema are still to be made. `pgtandem wait` waits for that.";
        if (allReady.get()) {
            verdict.postpone(unfinished);
        } else {
            verdict.decide(Comparison.Outcome.NOT_COMPARED, unfinished);
        }
        return false;
    }

    /** Begins a transaction that uses this side's snapshot. */
    void beginTransaction(PgConnection connection) {
        connection.execute(Snapshot.BEGIN + Snapshot.importStatement(snapshotIds.on(connection.side())));
    }

    /**
     * Begins a transaction that uses this side's snapshot, and locks a table. Fails with a retryable error if the table
     * has been altered since the snapshot.
     */
    void beginTransaction(PgConnection connection, Table table) {
        // LOCK refuses a materialized view, so a query must lock it, and a query may only come after the snapshot is
        // imported. An unused WITH query takes the lock without being planned; planning may need a search path for the
        // view's indexes.
        String snapshot = Snapshot.importStatement(snapshotIds.on(connection.side()));
        connection.execute(Snapshot.BEGIN
                + (ComputedRelations.isView(table)
                        ? snapshot + "; WITH unplanned AS (SELECT FROM " + table.fromItem() + ") SELECT"
                        : TableLocks.statement(List.of(table.fromItem())) + snapshot));
        if (!connection.queryBoolean(
                UNALTERED, table.name().sql(), table.oid(), table.oid(), table.oid(), table.oid())) {
            throw new DatabaseException(
                    connection.side(),
                    new SQLException("the table was truncated, refreshed or altered meanwhile", "40001"));
        }
        PlannerCalls.expandFunctions(connection, table);
    }

    private static Optional<NotApplyingReason> importFromRun(
            VerifyContext verify, RunWatch watch, BothSides<PgConnection> holders) {
        RequestStore requests = verify.state().requests();
        long request = requests.add(RequestStore.Kind.SNAPSHOTS, Map.of());
        verify.context().reached(FaultPoint.VERIFY_ASKED);
        try {
            for (long poll = 1; ; poll++) {
                List<String> answer = requests.answerTo(request)
                        .orElseThrow(() -> new DatabaseException(
                                Side.TARGET,
                                new SQLException("the run could not export snapshots; see its log", "40001")));
                if (!answer.isEmpty()) {
                    holders.source().execute(Snapshot.BEGIN + Snapshot.importStatement(answer.get(0)));
                    holders.target().execute(Snapshot.BEGIN + Snapshot.importStatement(answer.get(1)));
                    return Optional.empty();
                }
                Optional<NotApplyingReason> notApplying = watch.reasonIfNotApplying(request, List.of());
                if (notApplying.isPresent()) {
                    return notApplying;
                }
                if (poll % POLLS_BETWEEN_LOG_LINES == 0) {
                    LOG.info("waiting for the run to catch up; see `pgtandem status`");
                }
                Waits.sleep(RunWatch.POLL_MILLIS);
            }
        } finally {
            requests.remove(request);
        }
    }
}
