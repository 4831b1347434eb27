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
 * Copies a group of tables and makes them ready. A first copy, a resumed copy and a resync all take these steps, each
 * on a thread of its own. The object has no state, so those threads share it. {@link TableLifecycle} has the states.
 *
 * <ol>
 *   <li>The applier starts keeping the tables' changes aside, durably, under a new attempt number.
 *   <li>A snapshot is taken, and the applier is awaited past it. Everything that the snapshot sees has then been
 *       dropped or kept, so no later change needs to be tested against it, and the target has the definitions that it
 *       sees. DDL on one of the tables requeues it, whether it comes before the snapshot or after.
 *   <li>The rows are loaded, and commit together with the snapshot's description. A restart goes on from here.
 *   <li>Indexes are built, and the kept changes that the snapshot did not see are applied, in rounds.
 *   <li>The applier pauses between two transactions for the last round, which commits together with the state ready.
 * </ol>
 *
 * <p>Every commit checks the attempt number. So when a table is requeued during step 3, say, this attempt's rows are
 * rolled back even if it has not heard of it yet.
 */
public final class TableSync {
    private static final Logger LOG = LoggerFactory.getLogger(TableSync.class);

    /** With no more than this left to catch up on, pausing the applier for it is cheaper than another round. */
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

    /** Makes one attempt at a group, on the thread of the workers' leader. */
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
            // The wait for a person can be long, and there is no use in buffering changes meanwhile.
            snapshot.release();
            lifecycle(worker).copyAbandoned(tables);
            throw blocked;
        }
    }

    /** Returns the tables in their new state. */
    private List<StoredTable> index(WorkerGroup workers, List<StoredTable> tables) {
        CopyWorker worker = workers.leader();
        for (StoredTable table : tables) {
            List<SchemaStep> steps = worker.state().steps().indexesOf(table.oid());
            // Our own jobs keep the target busy. Its parallel sort goes through files, which pays only for a large
            // table.
            boolean serialSort = table.sizeBytes() < PARALLEL_SORT_BYTES && workers.jobs() > 1;
            // Plain indexes can be built side by side, but adding a constraint locks the whole table.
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

    /** Applies whole transactions, to all of the group at once. Returns their size. */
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
            // The tables' rows are locked before the blocks, as in a requeue.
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
