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

    private static final int MOST_ROUNDS = 10;
    private static final long PARALLEL_SORT_BYTES = 1L << 30;

    private record Begun(List<StoredTable> tables, RecentTransactions streamed) {}

    private final CommandContext context;
    private final ApplierControl applier;
    private final SequenceMirror sequences;
    private final CopyProgress progress;

    public TableSync(CommandContext context, ApplierControl applier, SequenceMirror sequences, CopyProgress progress) {
        this.context = context;
        this.applier = applier;
        this.sequences = sequences;
        this.progress = progress;
    }

    /** Makes one attempt to copy a group, on the thread of the first worker. */
    void run(WorkerGroup workers, long group, List<Long> oids) {
        CopyWorker worker = workers.leader();
        Begun begun =
                lifecycle(worker).copyBegun(group, oids, tables -> new Begun(tables, applier.recentTransactions()));
        context.reached(FaultPoint.COPY_BEGUN);
        try {
            List<StoredTable> loaded =
                    begun.tables().stream().allMatch(StoredTable::isLoaded) ? begun.tables() : load(workers, begun);
            catchUp(workers, index(workers, loaded));
        } catch (StaleCopyException stale) {
            worker.target().execute("ROLLBACK");
            lifecycle(worker).copyAbandoned(begun.tables());
            throw Failures.transientFailure(String.valueOf(stale.getMessage()));
        } finally {
            oids.forEach(progress::stop);
        }
    }

    private List<StoredTable> load(WorkerGroup workers, Begun begun) {
        CopyWorker worker = workers.leader();
        PgConnection target = worker.target();
        List<Long> oids = oidsOf(begun.tables());
        SourceSnapshot snapshot = SourceSnapshot.take(worker.source(), oids, begun.streamed());
        Lsn marker = applier.catchUp();
        List<AgreedDefinitions> definitions = verify(worker, begun.tables(), snapshot);
        List<TargetName> names =
                definitions.stream().map(each -> each.mapping().targetName()).toList();
        if (begun.tables().stream().anyMatch(StoredTable::hasReaders)) {
            sequences.cover(() -> target, names, marker);
        } else {
            sequences.coverFirstCopy(target, names, marker);
        }
        List<TableLoad> loads = definitions.stream()
                .map(each -> new TableLoad(context, progress, workers, snapshot, each))
                .toList();
        workers.share(
                loads.stream().flatMap(load -> load.rangeTasks(worker).stream()).toList());
        worker.write(begun.tables(), () -> {
            loads.forEach(load -> load.readRest(worker));
            snapshot.release();
            loads.forEach(load -> load.complete(target));
            loads.forEach(load -> load.markLoaded(lifecycle(worker)));
        });
        context.reached(FaultPoint.ROWS_LOADED);
        List<StoredTable> loaded = worker.state().tables().some(oids);
        if (!attemptsOf(loaded).equals(attemptsOf(begun.tables()))) {
            throw new CancellationException("a later copy has taken over");
        }
        return loaded;
    }

    private List<AgreedDefinitions> verify(CopyWorker worker, List<StoredTable> tables, SourceSnapshot snapshot) {
        try {
            return tables.stream()
                    .map(table -> AgreedDefinitions.verify(context, worker, table, snapshot))
                    .toList();
        } catch (PgtandemException blocked) {
            // The table may stay blocked for a long time, and buffering its changes meanwhile would be useless.
            snapshot.release();
            lifecycle(worker).copyAbandoned(tables);
            throw blocked;
        }
    }

    /** Builds the tables' indexes and analyzes the tables. Returns the tables in their new state. */
    private List<StoredTable> index(WorkerGroup workers, List<StoredTable> tables) {
        CopyWorker worker = workers.leader();
        for (StoredTable table : tables) {
            List<SchemaStep> steps = worker.state().steps().indexesOf(table.oid());
            // The other workers already keep the target busy. PostgreSQL's parallel sort uses temporary files, which
            // pays off only for a large table.
            boolean serialSort = table.sizeBytes() < PARALLEL_SORT_BYTES && workers.jobs() > 1;
            // Plain indexes can be built concurrently with each other, but adding a constraint locks the whole table.
            workers.share(steps.stream()
                    .filter(step -> !step.kind().equals("CONSTRAINT"))
                    .sorted(IndexCost.highestFirst(table.layout()))
                    .<Consumer<CopyWorker>>map(step -> helper -> build(helper, step, serialSort))
                    .toList());
            steps.stream()
                    .filter(step -> step.kind().equals("CONSTRAINT"))
                    .forEach(step -> build(worker, step, serialSort));
        }
        List<StoredTable> indexed = new ArrayList<>();
        worker.write(tables, () -> {
            tables.forEach(table -> ExpressionSettings.analyze(
                    worker.target(), "", table.targetName().sql()));
            indexed.addAll(lifecycle(worker).indexesBuilt(tables));
        });
        return indexed;
    }

    private void build(CopyWorker builder, SchemaStep step, boolean serialSort) {
        new StepRunner(builder.target(), builder.subscription().id())
                .run(step, serialSort ? "SET LOCAL max_parallel_maintenance_workers = 0" : "");
        context.reached(FaultPoint.INDEX_BUILT);
    }

    private void catchUp(WorkerGroup workers, List<StoredTable> tables) {
        CopyWorker worker = workers.leader();
        long backlog = Long.MAX_VALUE;
        for (int round = 0; round < MOST_ROUNDS && backlog > LAST_ROUND_BYTES; round++) {
            backlog = applyBuffered(workers, tables, () -> {});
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
                table.streams() ? "ready" : "unlogged, and does not stream",
                table.copiedRows()));
    }

    /**
     * Applies the buffered changes of all tables in the group in one transaction, so that source transactions stay
     * whole. Returns the size of the changes in bytes.
     */
    private static long applyBuffered(WorkerGroup workers, List<StoredTable> tables, Runnable inSameTransaction) {
        CopyWorker worker = workers.leader();
        StoredSubscription subscription = worker.subscription();
        BufferStore buffered = worker.state().bufferedChanges();
        long last = buffered.last(oidsOf(tables));
        AtomicLong bytes = new AtomicLong();
        worker.write(tables, () -> {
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
