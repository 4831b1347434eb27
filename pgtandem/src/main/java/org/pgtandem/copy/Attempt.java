package org.pgtandem.copy;

import static java.util.Objects.requireNonNull;

import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import org.pgtandem.apply.KeptChanges;
import org.pgtandem.apply.RecentTransactions;
import org.pgtandem.apply.StaleCopy;
import org.pgtandem.catalog.ExpressionSettings;
import org.pgtandem.catalog.Lsn;
import org.pgtandem.catalog.TableName;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Failures;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.schema.StepRunner;
import org.pgtandem.state.FaultPoint;
import org.pgtandem.state.KeptStore;
import org.pgtandem.state.RowDifferences;
import org.pgtandem.state.Step;
import org.pgtandem.state.StepStore;
import org.pgtandem.state.StoredTable;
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
final class Attempt {
    private static final Logger LOG = LoggerFactory.getLogger(Attempt.class);

    /** With no more than this left to catch up on, pausing the applier for it is cheaper than another round. */
    private static final long LAST_ROUND_BYTES = 1 << 20;

    private static final int MOST_ROUNDS = 10;
    private static final long PARALLEL_SORT_BYTES = 1L << 30;

    private record Begun(List<StoredTable> tables, RecentTransactions streamed) {}

    private final Workplace workplace;
    private final Crew crew;
    private final Worker worker;
    private final List<Long> oids;
    private final long group;

    Attempt(Workplace workplace, Crew crew, long group, List<Long> oids) {
        this.workplace = workplace;
        this.crew = crew;
        this.worker = crew.leader();
        this.group = group;
        this.oids = oids;
    }

    void run() {
        Database target = worker.target();
        Begun begun = workplace
                .applier()
                .between(
                        oids,
                        () -> new Begun(
                                workplace.tables(target).beginAttempt(group, oids),
                                workplace.applier().recentTransactions()));
        workplace.context().reached(FaultPoint.COPY_BEGUN);
        try {
            List<StoredTable> tables =
                    begun.tables().stream().allMatch(table -> table.snapshot() != null) ? begun.tables() : load(begun);
            index(tables);
            catchUp(tables);
        } catch (StaleCopy stale) {
            target.execute("ROLLBACK");
            requeue(begun.tables());
            throw Failures.passing(String.valueOf(stale.getMessage()));
        } finally {
            oids.forEach(workplace.progress()::stop);
        }
    }

    private List<StoredTable> load(Begun begun) {
        Database target = worker.target();
        SourceSnapshot snapshot = SourceSnapshot.take(worker.source(), oids, begun.streamed());
        Lsn marker = workplace.catchUp();
        List<Definitions> definitions = verify(begun.tables(), snapshot);
        List<TableName> names =
                definitions.stream().map(each -> each.layout().name()).toList();
        if (begun.tables().stream().anyMatch(StoredTable::hasReaders)) {
            workplace.sequences().cover(() -> target, names, marker);
        } else {
            workplace.sequences().coverFirstCopy(target, names, marker);
        }
        List<TableLoad> loads = definitions.stream()
                .map(each -> new TableLoad(workplace, worker, snapshot, each))
                .toList();
        crew.share(
                loads.stream().flatMap(load -> load.rangeTasks(worker).stream()).toList());
        workplace.write(target, begun.tables(), () -> {
            loads.forEach(load -> load.readRest(worker));
            snapshot.release();
            loads.forEach(load -> load.complete(target));
            loads.forEach(load -> load.markLoaded(target));
        });
        workplace.context().reached(FaultPoint.ROWS_LOADED);
        List<StoredTable> loaded = workplace.tables(target).some(oids);
        if (!attemptsOf(loaded).equals(attemptsOf(begun.tables()))) {
            throw new CancellationException("a later copy has taken over");
        }
        return loaded;
    }

    private List<Definitions> verify(List<StoredTable> tables, SourceSnapshot snapshot) {
        try {
            return tables.stream()
                    .map(table -> Definitions.verify(workplace, worker, table, snapshot))
                    .toList();
        } catch (PgtandemException blocked) {
            // The wait for a person can be long, and there is no use in keeping changes meanwhile.
            snapshot.release();
            requeue(tables);
            throw blocked;
        }
    }

    private void index(List<StoredTable> tables) {
        Database target = worker.target();
        for (StoredTable table : tables) {
            List<Step> steps = new StepStore(target, workplace.id()).indexesOf(table.oid());
            // Plain indexes can be built side by side, but adding a constraint locks the whole table.
            crew.share(steps.stream()
                    .filter(step -> !step.kind().equals("CONSTRAINT"))
                    .sorted(IndexCost.highestFirst(table.layout()))
                    .<Consumer<Worker>>map(step -> helper -> build(helper, table, step))
                    .toList());
            steps.stream().filter(step -> step.kind().equals("CONSTRAINT")).forEach(step -> build(worker, table, step));
        }
        workplace.write(target, tables, () -> {
            tables.forEach(
                    table -> ExpressionSettings.analyze(target, "", table.name().sql()));
            workplace.tables(target).markCatchingUp(oids);
        });
    }

    private void build(Worker builder, StoredTable table, Step step) {
        // Our own jobs keep the target busy. Its parallel sort goes through files, which pays only for a large table.
        boolean alone =
                table.sizeBytes() < PARALLEL_SORT_BYTES && workplace.workers().size() > 1;
        new StepRunner(builder.target(), workplace.id())
                .run(step, alone ? "SET LOCAL max_parallel_maintenance_workers = 0" : "");
        workplace.context().reached(FaultPoint.INDEX_BUILT);
    }

    private void catchUp(List<StoredTable> tables) {
        Database target = worker.target();
        long backlog = Long.MAX_VALUE;
        for (int round = 0; round < MOST_ROUNDS && backlog > LAST_ROUND_BYTES; round++) {
            backlog = applyKept(target, tables, () -> {});
            workplace.context().reached(FaultPoint.KEPT_CHANGES_APPLIED);
        }
        workplace
                .applier()
                .between(
                        oids,
                        () -> applyKept(target, tables, () -> {
                            workplace.tables(target).markReady(oids);
                            new RowDifferences(target, workplace.id()).clear(oids);
                        }));
        workplace.context().reached(FaultPoint.TABLE_READY);
        tables.forEach(table -> LOG.info(
                "table {} is {}: {} rows copied",
                table.name(),
                table.streams() ? "ready" : "unlogged, and does not stream",
                table.copiedRows()));
    }

    /** Applies whole transactions, to all of the group at once. Returns their size. */
    private long applyKept(Database target, List<StoredTable> tables, Runnable then) {
        KeptStore kept = new KeptStore(target, workplace.id());
        long last = kept.last(oids);
        AtomicLong bytes = new AtomicLong();
        workplace.write(target, tables, () -> {
            tables.forEach(table -> bytes.addAndGet(new KeptChanges(target, workplace.id())
                    .apply(
                            table,
                            requireNonNull(table.snapshot()),
                            last,
                            workplace.workers().size(),
                            workplace.subscription().settings().onConflict())));
            // The tables' rows are locked before the blocks, as by whoever requeues them.
            tables.forEach(workplace.tables(target)::requireAttempt);
            oids.forEach(oid -> kept.discard(oid, last));
            then.run();
        });
        return bytes.get();
    }

    private void requeue(List<StoredTable> tables) {
        Database target = worker.target();
        workplace
                .applier()
                .between(
                        oids,
                        () -> target.inTransaction(() -> {
                            tables.forEach(workplace.tables(target)::requireAttempt);
                            workplace.tables(target).requeue(oids);
                        }));
    }

    private static List<Long> attemptsOf(List<StoredTable> tables) {
        return tables.stream().map(StoredTable::attempt).toList();
    }
}
