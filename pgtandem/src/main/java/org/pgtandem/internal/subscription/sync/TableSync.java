package org.pgtandem.internal.subscription.sync;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.ExpressionSettings;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.subscription.apply.ApplierControl;
import org.pgtandem.internal.subscription.apply.BufferedChanges;
import org.pgtandem.internal.subscription.apply.RecentTransactions;
import org.pgtandem.internal.subscription.apply.StaleCopyException;
import org.pgtandem.internal.target.follow.CatalogFollower;
import org.pgtandem.internal.target.schema.StepRunner;
import org.pgtandem.internal.target.sequence.SequenceMirror;
import org.pgtandem.internal.target.store.BufferStore;
import org.pgtandem.internal.target.store.SchemaStep;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.TableLifecycle;
import org.pgtandem.internal.target.store.TableState;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Copies a group of tables and makes them ready. A first copy, a resumed copy and a resync all take the steps below.
 * Each attempt runs on its own thread, and the threads share this object, which has no mutable state.
 * {@link TableLifecycle} describes the tables' states.
 *
 * <ol>
 *   <li>The applier starts to buffer the tables' changes on the target, under a new attempt number.
 *   <li>The copy takes a snapshot, and waits until the applier has passed it. Every change that the snapshot sees has
 *       then been dropped or buffered, so later changes need no test against the snapshot. The target also has the
 *       definitions that the snapshot sees. DDL on one of the tables requeues that table, whether the DDL comes before
 *       or after the snapshot.
 *   <li>The rows are loaded, and commit together with the snapshot's description. A restart resumes from here.
 *   <li>The indexes are built. The buffered changes that the snapshot did not see are then applied, in rounds.
 *   <li>The applier pauses between two transactions for the last round, which commits together with the state
 *       {@code Ready}.
 * </ol>
 *
 * <p>Every commit checks the attempt number. So if a table is requeued during step 3, for example, this attempt's rows
 * are rolled back even if the attempt has not been cancelled yet.
 */
public final class TableSync {
    private static final Logger LOG = LoggerFactory.getLogger(TableSync.class);

    /** If a round applies no more than this, pausing the applier for the rest is cheaper than another round. */
    private static final long LAST_ROUND_BYTES = 1 << 20;

    private static final int MAX_ROUNDS = 10;
    private static final long PARALLEL_SORT_BYTES = 1L << 30;

    private record CopyStart(List<StoredTable> tables, RecentTransactions streamed) {}

    private final CommandContext context;
    private final ApplierControl applier;
    private final SequenceMirror sequences;
    private final CopyProgress progress;
    private final CatalogFollower catalog;

    public TableSync(
            CommandContext context,
            ApplierControl applier,
            SequenceMirror sequences,
            CopyProgress progress,
            CatalogFollower catalog) {
        this.catalog = catalog;
        this.context = context;
        this.applier = applier;
        this.sequences = sequences;
        this.progress = progress;
    }

    /** Makes one attempt to copy a group, on the thread of the first worker. */
    void run(WorkerGroup workers, long group, List<Long> oids) {
        CopyWorker worker = workers.firstWorker();
        CopyStart start =
                lifecycle(worker).copyBegun(group, oids, tables -> new CopyStart(tables, applier.recentTransactions()));
        context.reached(FaultPoint.COPY_BEGUN);
        try {
            List<StoredTable> loaded =
                    start.tables().stream().allMatch(StoredTable::isLoaded) ? start.tables() : load(workers, start);
            catchUp(workers, buildIndexes(workers, loaded));
        } catch (StaleCopyException stale) {
            worker.target().execute("ROLLBACK");
            lifecycle(worker).copyAbandoned(start.tables());
            throw Failures.transientFailure(String.valueOf(stale.getMessage()));
        } finally {
            oids.forEach(progress::stop);
        }
    }

    private List<StoredTable> load(WorkerGroup workers, CopyStart start) {
        CopyWorker worker = workers.firstWorker();
        PgConnection target = worker.target();
        List<Long> oids = oidsOf(start.tables());
        SourceSnapshot snapshot = SourceSnapshot.take(worker.source(), oids, start.streamed());
        Lsn marker = applier.catchUp();
        List<AgreedDefinitions> definitions = verify(worker, start.tables(), snapshot);
        List<TargetName> names =
                definitions.stream().map(each -> each.mapping().targetName()).toList();
        if (start.tables().stream().anyMatch(StoredTable::hasReaders)) {
            sequences.advance(() -> target, names, marker);
        } else {
            sequences.advanceForFirstCopy(target, names, marker);
        }
        List<TableLoad> loads = definitions.stream()
                .map(each -> new TableLoad(context, progress, workers, snapshot, each))
                .toList();
        workers.runInParallel(
                loads.stream().flatMap(load -> load.rangeTasks(worker).stream()).toList());
        worker.inTargetTransaction(start.tables(), () -> {
            loads.forEach(load -> load.copyRemainingRows(worker));
            snapshot.release();
            loads.forEach(load -> load.moveStagedRows(target));
            loads.forEach(load -> load.markLoaded(lifecycle(worker)));
        });
        context.reached(FaultPoint.ROWS_LOADED);
        List<StoredTable> loaded = worker.state().tables().withOids(oids);
        if (!attemptsOf(loaded).equals(attemptsOf(start.tables()))) {
            throw new CancellationException("a later copy has taken over");
        }
        return loaded;
    }

    private List<AgreedDefinitions> verify(CopyWorker worker, List<StoredTable> tables, SourceSnapshot snapshot) {
        try {
            return tables.stream()
                    .map(table -> AgreedDefinitions.verify(context, worker, table, snapshot, catalog))
                    .toList();
        } catch (PgtandemException blocked) {
            // The table may stay blocked for a long time, and buffering its changes meanwhile would be useless.
            snapshot.release();
            lifecycle(worker).copyAbandoned(tables);
            throw blocked;
        }
    }

    /** Builds the tables' indexes and analyzes the tables. Returns the tables in their new state. */
    private List<StoredTable> buildIndexes(WorkerGroup workers, List<StoredTable> tables) {
        CopyWorker worker = workers.firstWorker();
        for (StoredTable table : tables) {
            List<SchemaStep> steps = worker.state().steps().indexesOf(table.oid());
            // The other workers already keep the target busy. PostgreSQL's parallel sort uses temporary files, which
            // pays off only for a large table.
            boolean serialSort = table.sizeBytes() < PARALLEL_SORT_BYTES && workers.jobs() > 1;
            // Plain indexes can be built concurrently with each other, but adding a constraint locks the whole table.
            workers.runInParallel(steps.stream()
                    .filter(step -> !step.kind().equals("CONSTRAINT"))
                    .sorted(IndexCost.highestFirst(table.layout()))
                    .<Consumer<CopyWorker>>map(step -> helper -> buildIndex(helper, step, serialSort))
                    .toList());
            steps.stream()
                    .filter(step -> step.kind().equals("CONSTRAINT"))
                    .forEach(step -> buildIndex(worker, step, serialSort));
        }
        List<StoredTable> indexed = new ArrayList<>();
        worker.inTargetTransaction(tables, () -> {
            tables.forEach(table -> ExpressionSettings.analyze(
                    worker.target(), "", table.targetName().sql()));
            indexed.addAll(lifecycle(worker).indexesBuilt(tables));
        });
        return indexed;
    }

    private void buildIndex(CopyWorker builder, SchemaStep step, boolean serialSort) {
        new StepRunner(builder.target(), builder.subscription().id())
                .run(step, serialSort ? "SET LOCAL max_parallel_maintenance_workers = 0" : "");
        context.reached(FaultPoint.INDEX_BUILT);
    }

    private void catchUp(WorkerGroup workers, List<StoredTable> tables) {
        CopyWorker worker = workers.firstWorker();
        long appliedBytes = Long.MAX_VALUE;
        for (int round = 0; round < MAX_ROUNDS && appliedBytes > LAST_ROUND_BYTES; round++) {
            appliedBytes = applyBuffered(workers, tables, () -> {});
            context.reached(FaultPoint.KEPT_CHANGES_APPLIED);
        }
        lifecycle(worker)
                .caughtUp(
                        tables,
                        markReady -> applyBuffered(workers, tables, () -> {
                            markReady.run();
                            worker.state().rowDifferences().clear(oidsOf(tables));
                        }));
        context.reached(FaultPoint.TABLE_READY);
        tables.forEach(table -> LOG.info(
                "table {} is {}: {} rows copied",
                table.name(),
                table.logged() ? "ready" : "unlogged, and does not stream",
                table.copiedRows()));
    }

    /**
     * Applies the buffered changes of all tables in the group in one transaction, so that source transactions stay
     * whole. Returns the size of the changes in bytes.
     */
    private static long applyBuffered(WorkerGroup workers, List<StoredTable> tables, Runnable inSameTransaction) {
        CopyWorker worker = workers.firstWorker();
        StoredSubscription subscription = worker.subscription();
        BufferStore buffered = worker.state().bufferedChanges();
        long last = buffered.lastBlockNumber(oidsOf(tables));
        AtomicLong bytes = new AtomicLong();
        worker.inTargetTransaction(tables, () -> {
            tables.forEach(table -> bytes.addAndGet(new BufferedChanges(worker.target(), subscription.id())
                    .apply(
                            table,
                            ((TableState.CatchingUp) table.state()).snapshot(),
                            last,
                            workers.jobs(),
                            subscription.settings().onConflict())));
            // Lock the tables' rows before the buffered blocks, in the same order as a requeue.
            tables.forEach(worker.state().tables()::requireAttempt);
            tables.forEach(table -> buffered.discard(table.oid(), last));
            inSameTransaction.run();
        });
        return bytes.get();
    }

    private TableLifecycle lifecycle(CopyWorker worker) {
        return worker.state().lifecycle(applier);
    }

    private static List<Long> oidsOf(List<StoredTable> tables) {
        return tables.stream().map(StoredTable::oid).toList();
    }

    private static List<Long> attemptsOf(List<StoredTable> tables) {
        return tables.stream().map(StoredTable::attempt).toList();
    }
}
