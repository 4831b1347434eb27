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
 * A snapshot of each side, which any number of connections can read under.
 *
 * <p>A run that is applying exports both at one point of the stream. Otherwise the two sides are taken as they are, and
 * a {@link UnappliedTables} says which tables that is unfair to. Either way the snapshots last as long as the scope that they
 * were taken in, unless their two connections have to give way; reading then fails, and is repeated at a later moment.
 */
final class SnapshotPair {
    private static final Logger LOG = LoggerFactory.getLogger(SnapshotPair.class);
    private static final long POLLS_BETWEEN_WORDS = 600;

    /** Under an older snapshot a rewritten table reads as empty, and names mean what they mean now. */
    private static final String UNALTERED = """
            SELECT to_regclass(?) = ?::oid
               AND NOT EXISTS (SELECT FROM pg_class WHERE oid = ANY (?::oid || ARRAY(SELECT relid::oid FROM pg_partition_tree(?::oid)))
                               AND relfilenode <> coalesce(pg_relation_filenode(oid), 0))
               AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = ?::oid AND attnum > 0 AND NOT attisdropped
                               AND (pg_identify_object_as_address('pg_class'::regclass, attrelid, attnum)).object_names[3] IS DISTINCT FROM attname)
            """;

    private final BothSides<PgConnection> holders;
    private final BothSides<String> names;
    private final Optional<NotApplyingReason> standstill;
    private final Lsn position;
    private final UnappliedTables unappliedTables;
    private final Lazy<Map<Long, String>> extensionConditions;
    private final Lazy<Boolean> hasSteps;
    private final Lazy<Boolean> allReady;

    private SnapshotPair(
            VerifyContext job,
            Scope scope,
            BothSides<PgConnection> holders,
            BothSides<String> names,
            Optional<NotApplyingReason> standstill) {
        this.holders = holders;
        this.names = names;
        this.standstill = standstill;
        this.extensionConditions = new Lazy<>(() -> ExtensionConfiguration.conditions(holders.source()));
        this.hasSteps =
                new Lazy<>(() -> job.state().through(holders.target()).steps().count() > 0);
        this.allReady = new Lazy<>(() ->
                job.state().through(holders.target()).tables().readyVersion().isPresent());
        this.position = job.state().through(holders.target()).position().read().lsn();
        boolean mayLag = standstill
                        .filter(why -> why.cause() != NotApplyingReason.Cause.CUT_OVER)
                        .isPresent()
                && !job.settings().onlySequences();
        this.unappliedTables = mayLag ? UnappliedTables.after(position, job, scope) : UnappliedTables.NONE;
    }

    static SnapshotPair take(VerifyContext job, Scope scope) {
        BothSides<PgConnection> holders = job.connect(scope);
        RunWatch watch = new RunWatch(job);
        Optional<NotApplyingReason> standstill = watch.absence();
        if (standstill.isEmpty() && !job.settings().onlySequences()) {
            standstill = importFromRun(job, watch, holders);
        }
        if (standstill.isPresent() || job.settings().onlySequences()) {
            // The target's first, so that it has nothing which the source's does not see.
            String ofTarget = Snapshot.export(holders.target());
            return new SnapshotPair(
                    job, scope, holders, new BothSides<>(Snapshot.export(holders.source()), ofTarget), standstill);
        }
        return new SnapshotPair(
                job,
                scope,
                holders,
                BothSides.ask(holders, holder -> holder.queryString("SELECT pg_export_snapshot()")),
                standstill);
    }

    /** For the calling thread to read the catalogs and our own tables with. A failure here ends the moment. */
    BothSides<PgConnection> catalogs() {
        return holders;
    }

    /** Empty if the run was applying. */
    Optional<NotApplyingReason> standstill() {
        return standstill;
    }

    /** How far the target had applied. */
    Lsn position() {
        return position;
    }

    UnappliedTables unappliedTables() {
        return unappliedTables;
    }

    /** Picks a source table's rows, except those that an extension's script has put there. For the calling thread. */
    String usersRows(long table) {
        return extensionConditions.get().getOrDefault(table, "true");
    }

    /** Whether no step of the schema is left to do. If one is, the verdict leaves the round. For the calling thread. */
    boolean isBuilt(Verdict verdict) {
        if (!hasSteps.get()) {
            return true;
        }
        String unfinished = "Parts of the schema are still to be made. `pgtandem wait` waits for that.";
        if (allReady.get()) {
            verdict.setBack(unfinished);
        } else {
            verdict.reach(Comparison.Outcome.NOT_COMPARED, unfinished);
        }
        return false;
    }

    /** Begins a transaction that sees this moment. */
    void enter(PgConnection connection) {
        connection.execute(Snapshot.BEGIN + Snapshot.importing(names.on(connection.side())));
    }

    /** The same, for reading a table, which is locked and must not have been altered since. */
    void enter(PgConnection connection, Table table) {
        // LOCK refuses a materialized view, and a query, which locks it too, may not precede the snapshot.
        // An unused WITH query takes the lock without planning, for which the view's indexes may need a search path.
        String snapshot = Snapshot.importing(names.on(connection.side()));
        connection.execute(Snapshot.BEGIN
                + (ComputedRelations.isView(table)
                        ? snapshot + "; WITH unplanned AS (SELECT FROM " + table.rows() + ") SELECT"
                        : TableLocks.statement(List.of(table.rows())) + snapshot));
        if (!connection.queryBoolean(
                UNALTERED, table.name().sql(), table.oid(), table.oid(), table.oid(), table.oid())) {
            throw new DatabaseException(
                    connection.side(),
                    new SQLException("the table was truncated, refreshed or altered meanwhile", "40001"));
        }
        PlannerCalls.expandFunctions(connection, table);
    }

    private static Optional<NotApplyingReason> importFromRun(
            VerifyContext job, RunWatch watch, BothSides<PgConnection> holders) {
        RequestStore requests = job.state().requests();
        long request = requests.add(RequestStore.Kind.SNAPSHOTS, Map.of());
        job.context().reached(FaultPoint.VERIFY_ASKED);
        try {
            for (long poll = 1; ; poll++) {
                List<String> answer = requests.answerTo(request)
                        .orElseThrow(() -> new DatabaseException(
                                Side.TARGET,
                                new SQLException("the run could not export snapshots; see its log", "40001")));
                if (!answer.isEmpty()) {
                    holders.source().execute(Snapshot.BEGIN + Snapshot.importing(answer.get(0)));
                    holders.target().execute(Snapshot.BEGIN + Snapshot.importing(answer.get(1)));
                    return Optional.empty();
                }
                Optional<NotApplyingReason> standstill = watch.standstill(request, List.of());
                if (standstill.isPresent()) {
                    return standstill;
                }
                if (poll % POLLS_BETWEEN_WORDS == 0) {
                    LOG.info("waiting for the run to catch up; see `pgtandem status`");
                }
                Waits.sleep(RunWatch.POLL_MILLIS);
            }
        } finally {
            requests.remove(request);
        }
    }
}
