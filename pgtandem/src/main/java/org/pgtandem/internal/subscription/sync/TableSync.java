package org.pgtandem.internal.subscription.sync;

import static java.util.Objects.requireNonNull;

import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.ExpressionSettings;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.subscription.apply.BufferedChanges;
import org.pgtandem.internal.subscription.apply.RecentTransactions;
import org.pgtandem.internal.subscription.apply.StaleCopyException;
import org.pgtandem.internal.target.schema.StepRunner;
import org.pgtandem.internal.target.store.BufferStore;
import org.pgtandem.internal.target.store.SchemaStep;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One attempt to take a group of tables to ready. First copy, resumed copy and resync are all this.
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
final class TableSync {
    private static final Logger LOG = LoggerFactory.getLogger(TableSync.class);

    /** With no more than this left to catch up on, pausing the applier for it is cheaper than another round. */
    private static final long LAST_ROUND_BYTES = 1 << 20;

    private static final int MOST_ROUNDS = 10;
    private static final long PARALLEL_SORT_BYTES = 1L << 30;

    private record Begun(List<StoredTable> tables, RecentTransactions streamed) {}

    private final SessionContext sessionContext;
    private final WorkerGroup workerGroup;
    private final CopyWorker worker;
    private final List<Long> oids;
    private final long group;

    TableSync(SessionContext sessionContext, WorkerGroup workerGroup, long group, List<Long> oids) {
        this.sessionContext = sessionContext;
        this.workerGroup = workerGroup;
        this.worker = workerGroup.leader();
        this.group = group;
        this.oids = oids;
    }

    void run() {
        PgConnection target = worker.target();
        Begun begun = sessionContext
                .applier()
                .between(
                        oids,
                        () -> new Begun(
                                sessionContext.tables(target).beginAttempt(group, oids),
                                sessionContext.applier().recentTransactions()));
        sessionContext.context().reached(FaultPoint.COPY_BEGUN);
        try {
            List<StoredTable> tables =
                    begun.tables().stream().allMatch(table -> table.snapshot() != null) ? begun.tables() : load(begun);
            index(tables);
            catchUp(tables);
        } catch (StaleCopyException stale) {
            target.execute("ROLLBACK");
            requeue(begun.tables());
            throw Failures.transientFailure(String.valueOf(stale.getMessage()));
        } finally {
            oids.forEach(sessionContext.progress()::stop);
        }
    }

    private List<StoredTable> load(Begun begun) {
        PgConnection target = worker.target();
        SourceSnapshot snapshot = SourceSnapshot.take(worker.source(), oids, begun.streamed());
        Lsn marker = sessionContext.catchUp();
        List<AgreedDefinitions> definitions = verify(begun.tables(), snapshot);
        List<TargetName> names =
                definitions.stream().map(each -> each.mapping().targetName()).toList();
        if (begun.tables().stream().anyMatch(StoredTable::hasReaders)) {
            sessionContext.sequences().cover(() -> target, names, marker);
        } else {
            sessionContext.sequences().coverFirstCopy(target, names, marker);
        }
        List<TableLoad> loads = definitions.stream()
                .map(each -> new TableLoad(sessionContext, worker, snapshot, each))
                .toList();
        workerGroup.share(
                loads.stream().flatMap(load -> load.rangeTasks(worker).stream()).toList());
        sessionContext.write(target, begun.tables(), () -> {
            loads.forEach(load -> load.readRest(worker));
            snapshot.release();
            loads.forEach(load -> load.complete(target));
            loads.forEach(load -> load.markLoaded(target));
        });
        sessionContext.context().reached(FaultPoint.ROWS_LOADED);
        List<StoredTable> loaded = sessionContext.tables(target).some(oids);
        if (!attemptsOf(loaded).equals(attemptsOf(begun.tables()))) {
            throw new CancellationException("a later copy has taken over");
        }
        return loaded;
    }

    private List<AgreedDefinitions> verify(List<StoredTable> tables, SourceSnapshot snapshot) {
        try {
            return tables.stream()
                    .map(table -> AgreedDefinitions.verify(sessionContext, worker, table, snapshot))
                    .toList();
        } catch (PgtandemException blocked) {
            // The wait for a person can be long, and there is no use in keeping changes meanwhile.
            snapshot.release();
            requeue(tables);
            throw blocked;
        }
    }

    private void index(List<StoredTable> tables) {
        PgConnection target = worker.target();
        for (StoredTable table : tables) {
            List<SchemaStep> steps =
                    sessionContext.subscription().state(target).steps().indexesOf(table.oid());
            // Plain indexes can be built side by side, but adding a constraint locks the whole table.
            workerGroup.share(steps.stream()
                    .filter(step -> !step.kind().equals("CONSTRAINT"))
                    .sorted(IndexCost.highestFirst(table.layout()))
                    .<Consumer<CopyWorker>>map(step -> helper -> build(helper, table, step))
                    .toList());
            steps.stream().filter(step -> step.kind().equals("CONSTRAINT")).forEach(step -> build(worker, table, step));
        }
        sessionContext.write(target, tables, () -> {
            tables.forEach(table ->
                    ExpressionSettings.analyze(target, "", table.targetName().sql()));
            sessionContext.tables(target).markCatchingUp(oids);
        });
    }

    private void build(CopyWorker builder, StoredTable table, SchemaStep step) {
        // Our own jobs keep the target busy. Its parallel sort goes through files, which pays only for a large table.
        boolean alone = table.sizeBytes() < PARALLEL_SORT_BYTES
                && sessionContext.workers().size() > 1;
        new StepRunner(builder.target(), sessionContext.id())
                .run(step, alone ? "SET LOCAL max_parallel_maintenance_workers = 0" : "");
        sessionContext.context().reached(FaultPoint.INDEX_BUILT);
    }

    private void catchUp(List<StoredTable> tables) {
        PgConnection target = worker.target();
        long backlog = Long.MAX_VALUE;
        for (int round = 0; round < MOST_ROUNDS && backlog > LAST_ROUND_BYTES; round++) {
            backlog = applyKept(target, tables, () -> {});
            sessionContext.context().reached(FaultPoint.KEPT_CHANGES_APPLIED);
        }
        sessionContext
                .applier()
                .between(
                        oids,
                        () -> applyKept(target, tables, () -> {
                            sessionContext.tables(target).markReady(oids);
                            sessionContext
                                    .subscription()
                                    .state(target)
                                    .rowDifferences()
                                    .clear(oids);
                        }));
        sessionContext.context().reached(FaultPoint.TABLE_READY);
        tables.forEach(table -> LOG.info(
                "table {} is {}: {} rows copied",
                table.name(),
                table.streams() ? "ready" : "unlogged, and does not stream",
                table.copiedRows()));
    }

    /** Applies whole transactions, to all of the group at once. Returns their size. */
    private long applyKept(PgConnection target, List<StoredTable> tables, Runnable then) {
        BufferStore kept = sessionContext.subscription().state(target).bufferedChanges();
        long last = kept.last(oids);
        AtomicLong bytes = new AtomicLong();
        sessionContext.write(target, tables, () -> {
            tables.forEach(table -> bytes.addAndGet(new BufferedChanges(target, sessionContext.id())
                    .apply(
                            table,
                            requireNonNull(table.snapshot()),
                            last,
                            sessionContext.workers().size(),
                            sessionContext.subscription().settings().onConflict())));
            // The tables' rows are locked before the blocks, as by whoever requeues them.
            tables.forEach(sessionContext.tables(target)::requireAttempt);
            oids.forEach(oid -> kept.discard(oid, last));
            then.run();
        });
        return bytes.get();
    }

    private void requeue(List<StoredTable> tables) {
        PgConnection target = worker.target();
        sessionContext
                .applier()
                .between(
                        oids,
                        () -> target.inTransaction(() -> {
                            tables.forEach(sessionContext.tables(target)::requireAttempt);
                            sessionContext.tables(target).requeue(oids);
                        }));
    }

    private static List<Long> attemptsOf(List<StoredTable> tables) {
        return tables.stream().map(StoredTable::attempt).toList();
    }
}
