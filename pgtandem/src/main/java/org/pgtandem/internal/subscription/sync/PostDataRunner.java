package org.pgtandem.internal.subscription.sync;

import static java.util.stream.Collectors.toSet;

import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.ExpressionSettings;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.runtime.SharedConnection;
import org.pgtandem.internal.subscription.SessionSignals;
import org.pgtandem.internal.subscription.apply.ApplierControl;
import org.pgtandem.internal.target.constraints.BypassedConstraints;
import org.pgtandem.internal.target.largeobject.LargeObjectMirror;
import org.pgtandem.internal.target.schema.StepRunner;
import org.pgtandem.internal.target.store.ProblemReporter;
import org.pgtandem.internal.target.store.ProblemStore;
import org.pgtandem.internal.target.store.RequestStore;
import org.pgtandem.internal.target.store.SchemaStep;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.internal.util.Signal;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs the schema steps that wait for tables to be ready, such as creating foreign keys and triggers, and refreshing
 * materialized views. {@link IndexBuilder} runs those that add an index to a table in use.
 *
 * <p>The runner has its own thread. Whenever that thread is woken, it finds the steps that can run and runs them as one
 * round. Long steps that do not block writes run on the workers, alongside the applier. The other steps block writers
 * briefly, so they run while the applier pauses between transactions. Otherwise a step and the applier could each lock
 * a table that the other needs.
 */
public final class PostDataRunner {
    private static final Logger LOG = LoggerFactory.getLogger(PostDataRunner.class);
    private static final Set<String> CONCURRENT_KINDS = Set.of(
            SchemaStep.VALIDATE,
            SchemaStep.ANALYZE,
            SchemaStep.REFRESH,
            SchemaStep.LARGE_OBJECTS,
            "INDEX",
            "CONSTRAINT");
    private static final int STEPS_IN_ONE_PAUSE = 50;
    private static final int MAX_REPAIRS = 5;
    private static final long RETRY_MILLIS = 2000;

    private final CommandContext context;
    private final StoredSubscription subscription;
    private final ApplierControl applier;
    private final WorkerPool workers;
    private final ProblemReporter reporter;
    private final SessionSignals signals;
    private final Map<Long, Integer> repairsByStep = new ConcurrentHashMap<>();

    public PostDataRunner(
            CommandContext context,
            StoredSubscription subscription,
            ApplierControl applier,
            WorkerPool workers,
            ProblemReporter reporter,
            SessionSignals signals) {
        this.context = context;
        this.subscription = subscription;
        this.applier = applier;
        this.workers = workers;
        this.reporter = reporter;
        this.signals = signals;
    }

    /** Runs schema steps on the calling thread until it is interrupted. */
    public void run(SharedConnection target, Signal wake) {
        while (!Thread.currentThread().isInterrupted()) {
            long began = System.nanoTime();
            Map<Boolean, List<SchemaStep>> byIsNewIndex =
                    target
                            .call(connection ->
                                    subscription.state(connection).steps().all())
                            .stream()
                            .collect(Collectors.partitioningBy(
                                    step -> step.kind().equals(SchemaStep.NEW_INDEX)));
            List<SchemaStep> newIndexes = byIsNewIndex.getOrDefault(true, List.of());
            List<SchemaStep> pending = byIsNewIndex.getOrDefault(false, List.of());
            Set<Long> notReady = Set.copyOf(target.call(
                    connection -> subscription.state(connection).tables().notReadyOids()));
            List<SchemaStep> runnable = runnable(pending, notReady).stream()
                    .filter(step -> newIndexes.stream().noneMatch(step::mayNeed))
                    .toList();
            long pollMillis = (System.nanoTime() - began) / 1_000_000;
            if (pending.isEmpty() && notReady.isEmpty()) {
                workers.disconnectIdle();
                signals.allFinished();
            }
            if (runnable.isEmpty()) {
                wake.await(60_000);
            } else if (runRound(runnable) == 0) {
                wake.await(RETRY_MILLIS);
            }
            if (!notReady.isEmpty()) {
                // With thousands of tables, looking for steps after each finished copy would cost more than the copies
                // themselves.
                Waits.sleep(Math.min(5000, pollMillis * Math.min(20, notReady.size() / 10)));
            }
        }
    }

    /**
     * Returns the steps that can run now. A table's copy normally builds its indexes. An index is left for this class
     * only if {@code add} planned it after the copy had read its list of indexes.
     */
    private static List<SchemaStep> runnable(List<SchemaStep> pending, Set<Long> notReady) {
        Set<Long> numbers = pending.stream().map(SchemaStep::number).collect(toSet());
        if (notReady.isEmpty() && pending.stream().allMatch(step -> step.stage() == SchemaStep.Stage.LAST)) {
            return pending;
        }
        return pending.stream()
                .filter(step -> (step.stage() == SchemaStep.Stage.FINISH || step.stage() == SchemaStep.Stage.INDEX)
                        && step.tables().stream().noneMatch(notReady::contains)
                        && step.prerequisites().stream().noneMatch(numbers::contains))
                .toList();
    }

    /** Returns how many steps were done. */
    private int runRound(List<SchemaStep> steps) {
        AtomicInteger done = new AtomicInteger();
        WorkerGroup workerGroup = workers.newGroup();
        // Refreshing a materialized view and validating a foreign key read several tables, which must be consistent
        // with each other.
        workerGroup.runAndRelease(() -> applier.withWholeTransactions(() -> runRound(workerGroup, steps, done)));
        return done.get();
    }

    private void runRound(WorkerGroup workerGroup, List<SchemaStep> steps, AtomicInteger done) {
        if (steps.get(0).stage() == SchemaStep.Stage.LAST) {
            runInOrder(workerGroup.firstWorker(), steps, done);
            return;
        }
        for (List<SchemaStep> chunk : Lists.split(
                steps.stream()
                        .filter(step -> !CONCURRENT_KINDS.contains(step.kind()))
                        .toList(),
                STEPS_IN_ONE_PAUSE)) {
            done.addAndGet(applier.betweenTransactions(
                    tablesToReload(chunk), () -> runInPause(workerGroup.firstWorker(), chunk)));
        }
        workerGroup.runInParallel(steps.stream()
                .filter(step -> CONCURRENT_KINDS.contains(step.kind()))
                .<Consumer<CopyWorker>>map(step -> worker -> done.addAndGet(attempt(worker, step) ? 1 : 0))
                .toList());
    }

    /**
     * Returns the tables that the applier must reload after these steps, because a new trigger or rule changes how
     * their rows are applied.
     */
    private static Set<Long> tablesToReload(List<SchemaStep> steps) {
        return steps.stream()
                .filter(step -> step.kind().equals("TRIGGER") || step.kind().equals("RULE"))
                .flatMap(step -> step.tables().stream())
                .collect(toSet());
    }

    private void runInOrder(CopyWorker worker, List<SchemaStep> steps, AtomicInteger done) {
        for (SchemaStep step : steps) {
            if (!attempt(worker, step)) {
                return;
            }
            done.incrementAndGet();
        }
    }

    /**
     * Runs steps while the applier pauses, and returns how many succeeded. After a step has failed slowly, as when it
     * waited for a reader's lock, the rest are left for the next round. Several such waits would add up to a long
     * pause.
     */
    private int runInPause(CopyWorker worker, List<SchemaStep> steps) {
        int done = 0;
        for (SchemaStep step : steps) {
            long began = System.nanoTime();
            if (attempt(worker, step)) {
                done++;
            } else if (System.nanoTime() - began > 500_000_000) {
                break;
            }
        }
        return done;
    }

    private boolean attempt(CopyWorker worker, SchemaStep step) {
        String subject = ProblemStore.stepSubject(step.number());
        long afterRequest = reporter.lastRequest();
        try {
            perform(worker, step);
        } catch (DatabaseException | PgtandemException failure) {
            CopyWorker.requireNotCancelled();
            worker.reset();
            if (Failures.isTransient(failure) || needsUnreadyTable(worker, step)) {
                LOG.info("{} was postponed: {}", step, failure.getMessage());
            } else {
                reporter.record(ProblemStore.Entry.of(subject, "make " + step, failure, afterRequest));
            }
            return false;
        }
        context.reached(FaultPoint.STEP_FINISHED);
        reporter.clear(subject);
        return true;
    }

    /**
     * Returns whether a table that the step needs is no longer ready. DDL may have requeued and emptied the table after
     * the step was found runnable.
     */
    private boolean needsUnreadyTable(CopyWorker worker, SchemaStep step) {
        List<Long> notReady = subscription.state(worker.target()).tables().notReadyOids();
        return step.stage() == SchemaStep.Stage.LAST
                ? !notReady.isEmpty()
                : !Collections.disjoint(notReady, step.tables());
    }

    private void perform(CopyWorker worker, SchemaStep step) {
        PgConnection target = worker.target();
        StepRunner runner = new StepRunner(target, subscription.id());
        switch (step.kind()) {
            case SchemaStep.ANALYZE ->
                runner.run(
                        step,
                        () -> ExpressionSettings.analyze(target, target.major() >= 18 ? "ONLY " : "", step.script()));
            case SchemaStep.REFRESH -> runner.run(step, () -> refreshView(target, step));

            case SchemaStep.LARGE_OBJECTS -> {
                new LargeObjectMirror(worker.source(), target, subscription.settings()).synchronize();
                runner.run(step, () -> {});
            }
            case SchemaStep.RESTORE_BYPASSED -> {
                new BypassedConstraints(target, subscription.id()).restoreWhereRowsAllow();
                runner.run(step, () -> {});
            }
            default -> runScript(runner, target, step);
        }
    }

    /**
     * Runs a step's SQL. A filter or an unlogged table can leave a foreign key without its referenced rows. Unlogged
     * tables are then repaired first. If that does not help, or if there is a filter, the step is left out.
     */
    private void runScript(StepRunner runner, PgConnection target, SchemaStep step) {
        try {
            runner.run(step, CONCURRENT_KINDS.contains(step.kind()) ? "" : "SET LOCAL lock_timeout = '1500ms'");
        } catch (PgtandemException failure) {
            boolean foreignKeyViolated =
                    failure.getCause() instanceof DatabaseException cause && cause.hasState("23503");
            List<StoredTable> tables =
                    foreignKeyViolated ? subscription.state(target).tables().withOids(step.tables()) : List.of();
            boolean filtered =
                    tables.stream().anyMatch(table -> !table.mapping().filter().isNone());
            Map<Long, TableName> unlogged = tables.stream()
                    .filter(table -> !table.logged())
                    .collect(Collectors.toMap(StoredTable::oid, StoredTable::name));
            if (!filtered && unlogged.isEmpty()) {
                throw failure;
            }
            if (!filtered && requestRepair(target, step, unlogged)) {
                throw Failures.transientFailure("its unlogged tables are first brought up to date");
            }
            LOG.warn(
                    "left out {} on the target, because a filter or an unlogged table leaves referenced rows missing",
                    step);
            runner.run(step, () -> {});
        }
    }

    /**
     * Requests a repair of the unlogged tables. Returns false if that has been tried too often for this step, as
     * happens when the source keeps deleting the referenced rows.
     */
    private boolean requestRepair(PgConnection target, SchemaStep step, Map<Long, TableName> unlogged) {
        RequestStore requests = subscription.state(target).requests();
        if (requests.has(RequestStore.Kind.REPAIR)) {
            return true;
        }
        if (repairsByStep.merge(step.number(), 1, Integer::sum) > MAX_REPAIRS) {
            return false;
        }
        requests.add(RequestStore.Kind.REPAIR, unlogged);
        return true;
    }

    /**
     * Refreshes a materialized view. Its query runs as the view's owner, who is subject to row security just as on the
     * source.
     */
    private void refreshView(PgConnection target, SchemaStep step) {
        Optional<Long> before = subscription.state(target).tables().readyVersion();
        String script = "REFRESH MATERIALIZED VIEW " + step.script() + "; ANALYZE " + step.script();
        if (before.isPresent()
                && !target.tryInSavepoint(
                        ExpressionSettings.forMaintenance(target, step.script())
                                .wrap("SET LOCAL row_security = on; " + script),
                        "55000")) {
            LOG.warn("left materialized view {} unpopulated, because it reads an unpopulated view", step.name());
        }
        if (before.isEmpty()
                || !before.equals(subscription.state(target).tables().readyVersion())) {
            throw Failures.transientFailure("a table is being copied again");
        }
    }
}
