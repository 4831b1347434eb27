package org.pgtandem.copy;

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
import org.pgtandem.belongings.LargeObjectMirror;
import org.pgtandem.catalog.ExpressionSettings;
import org.pgtandem.catalog.Lists;
import org.pgtandem.catalog.TableName;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.DatabaseException;
import org.pgtandem.connect.Failures;
import org.pgtandem.connect.Signal;
import org.pgtandem.connect.Waits;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.schema.StepRunner;
import org.pgtandem.state.FaultPoint;
import org.pgtandem.state.ProblemStore;
import org.pgtandem.state.RequestStore;
import org.pgtandem.state.SetAside;
import org.pgtandem.state.Step;
import org.pgtandem.state.StepStore;
import org.pgtandem.state.StoredTable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Carries out the steps that wait for tables to be ready: foreign keys, triggers, views' rows and the like.
 *
 * <p>Its own thread looks for steps that can run whenever it is woken, and runs them in a wave. Long steps that let
 * writes through run on the workers. The others lock writers out for a moment, so they run while the applier pauses
 * between transactions: otherwise each could hold a table that the other needs.
 */
public final class Finisher {
    private static final Logger LOG = LoggerFactory.getLogger(Finisher.class);
    private static final Set<String> BESIDE_APPLY =
            Set.of(Step.VALIDATE, Step.ANALYZE, Step.REFRESH, Step.LARGE_OBJECTS, "INDEX", "CONSTRAINT");
    private static final int STEPS_IN_ONE_PAUSE = 50;
    private static final int MOST_REPAIRS = 5;
    private static final long RETRY_MILLIS = 2000;

    private final Workplace workplace;
    private final Runnable onFinished;
    private final Map<Long, Integer> repairsByStep = new ConcurrentHashMap<>();
    private final Signal wake = new Signal();

    public Finisher(Workplace workplace, Runnable onFinished) {
        this.workplace = workplace;
        this.onFinished = onFinished;
    }

    public void wake() {
        wake.give();
    }

    /** The finishing thread's work. */
    public void run(Database target) {
        while (!Thread.currentThread().isInterrupted()) {
            long began = System.nanoTime();
            List<Step> pending = new StepStore(target, workplace.id()).all();
            Set<Long> notReady = Set.copyOf(workplace.tables(target).notReadyOids());
            List<Step> runnable = runnable(pending, notReady);
            long lookingMillis = (System.nanoTime() - began) / 1_000_000;
            if (pending.isEmpty() && notReady.isEmpty()) {
                workplace.workers().rest();
                onFinished.run();
            }
            if (runnable.isEmpty()) {
                wake.await(60_000);
            } else if (runWave(runnable) == 0) {
                wake.await(RETRY_MILLIS);
            }
            if (!notReady.isEmpty()) {
                // With thousands of tables, looking after each one would cost more than copying them.
                Waits.sleep(Math.min(5000, lookingMillis * Math.min(20, notReady.size() / 10)));
            }
        }
    }

    /** An index is its table's copy's to build, unless an add planned it after that copy had read its list. */
    private static List<Step> runnable(List<Step> pending, Set<Long> notReady) {
        Set<Long> numbers = pending.stream().map(Step::number).collect(toSet());
        if (notReady.isEmpty() && pending.stream().allMatch(step -> step.stage() == Step.Stage.LAST)) {
            return pending;
        }
        return pending.stream()
                .filter(step -> (step.stage() == Step.Stage.FINISH || step.stage() == Step.Stage.INDEX)
                        && step.tables().stream().noneMatch(notReady::contains)
                        && step.prerequisites().stream().noneMatch(numbers::contains))
                .toList();
    }

    /** Returns how many steps were done. */
    private int runWave(List<Step> steps) {
        AtomicInteger done = new AtomicInteger();
        Crew crew = new Crew(workplace.workers(), workplace.workers().take());
        // A view's rows and a key's validity are worked out from what the other tables show.
        crew.lead(() -> workplace.applier().withWholeTransactions(() -> runWave(crew, steps, done)));
        return done.get();
    }

    private void runWave(Crew crew, List<Step> steps, AtomicInteger done) {
        if (steps.get(0).stage() == Step.Stage.LAST) {
            runInOrder(crew.leader(), steps, done);
            return;
        }
        for (List<Step> some : Lists.split(
                steps.stream()
                        .filter(step -> !BESIDE_APPLY.contains(step.kind()))
                        .toList(),
                STEPS_IN_ONE_PAUSE)) {
            done.addAndGet(workplace.applier().between(tablesOf(some), () -> runInPause(crew.leader(), some)));
        }
        crew.share(steps.stream()
                .filter(step -> BESIDE_APPLY.contains(step.kind()))
                .<Consumer<Worker>>map(step -> worker -> done.addAndGet(attempt(worker, step) ? 1 : 0))
                .toList());
    }

    /** The applier must look at these again, since a new trigger changes how they are applied. */
    private static Set<Long> tablesOf(List<Step> steps) {
        return steps.stream()
                .filter(step -> step.kind().equals("TRIGGER") || step.kind().equals("RULE"))
                .flatMap(step -> step.tables().stream())
                .collect(toSet());
    }

    private void runInOrder(Worker worker, List<Step> steps, AtomicInteger done) {
        for (Step step : steps) {
            if (!attempt(worker, step)) {
                return;
            }
            done.incrementAndGet();
        }
    }

    /** Steps that fail for a reader's lock would add up to a long pause, so the rest wait for the next wave. */
    private int runInPause(Worker worker, List<Step> steps) {
        int done = 0;
        for (Step step : steps) {
            long began = System.nanoTime();
            if (attempt(worker, step)) {
                done++;
            } else if (System.nanoTime() - began > 500_000_000) {
                break;
            }
        }
        return done;
    }

    private boolean attempt(Worker worker, Step step) {
        String subject = ProblemStore.ofStep(step.number());
        long afterRequest = workplace.reporter().lastRequest();
        try {
            perform(worker, step);
        } catch (DatabaseException | PgtandemException failure) {
            Worker.requireNotCancelled();
            worker.reset();
            if (Failures.isPassing(failure) || wasOvertaken(worker, step)) {
                LOG.info("{} was put off: {}", step, failure.getMessage());
            } else {
                workplace.reporter().record(ProblemStore.Entry.of(subject, "make " + step, failure, afterRequest));
            }
            return false;
        }
        workplace.context().reached(FaultPoint.STEP_FINISHED);
        workplace.reporter().clear(subject);
        return true;
    }

    /** DDL may have emptied one of its tables since it was found runnable. */
    private boolean wasOvertaken(Worker worker, Step step) {
        List<Long> notReady = workplace.tables(worker.target()).notReadyOids();
        return step.stage() == Step.Stage.LAST ? !notReady.isEmpty() : !Collections.disjoint(notReady, step.tables());
    }

    private void perform(Worker worker, Step step) {
        Database target = worker.target();
        StepRunner runner = new StepRunner(target, workplace.id());
        switch (step.kind()) {
            case Step.ANALYZE ->
                runner.run(
                        step,
                        () -> ExpressionSettings.analyze(target, target.major() >= 18 ? "ONLY " : "", step.script()));
            case Step.REFRESH -> runner.run(step, () -> refresh(target, step));

            case Step.LARGE_OBJECTS -> {
                new LargeObjectMirror(
                                worker.source(),
                                target,
                                workplace.subscription().settings())
                        .synchronize();
                runner.run(step, () -> {});
            }
            case Step.RETURN -> {
                new SetAside(target, workplace.id()).putBackWhereRowsAllow();
                runner.run(step, () -> {});
            }
            default -> runScript(runner, target, step);
        }
    }

    /** A filter, or an unlogged table, can leave a foreign key without what it refers to. */
    private void runScript(StepRunner runner, Database target, Step step) {
        try {
            runner.run(step, BESIDE_APPLY.contains(step.kind()) ? "" : "SET LOCAL lock_timeout = '1500ms'");
        } catch (PgtandemException failure) {
            boolean brokenKey = failure.getCause() instanceof DatabaseException cause && cause.hasState("23503");
            List<StoredTable> tables = brokenKey ? workplace.tables(target).some(step.tables()) : List.of();
            boolean filtered =
                    tables.stream().anyMatch(table -> !table.layout().filter().isNone());
            Map<Long, TableName> unlogged = tables.stream()
                    .filter(table -> !table.streams())
                    .collect(Collectors.toMap(StoredTable::oid, StoredTable::name));
            if (!filtered && unlogged.isEmpty()) {
                throw failure;
            }
            if (!filtered && requestRepair(target, step, unlogged)) {
                throw Failures.passing("its unlogged tables are first brought up to date");
            }
            LOG.warn(
                    "left out {} on the target, because a filter, or an unlogged table, leaves rows without what they refer to",
                    step);
            runner.run(step, () -> {});
        }
    }

    /** Returns false once that has been tried too often, as when the source keeps deleting the rows that are referred to. */
    private boolean requestRepair(Database target, Step step, Map<Long, TableName> unlogged) {
        RequestStore requests = new RequestStore(target, workplace.id());
        if (requests.has(RequestStore.Kind.REPAIR)) {
            return true;
        }
        if (repairsByStep.merge(step.number(), 1, Integer::sum) > MOST_REPAIRS) {
            return false;
        }
        requests.add(RequestStore.Kind.REPAIR, unlogged);
        return true;
    }

    /** A view's rows are computed as its owner, who is subject to row security as on the source. */
    private void refresh(Database target, Step step) {
        Optional<Long> before = workplace.tables(target).readyVersion();
        String script = "REFRESH MATERIALIZED VIEW " + step.script() + "; ANALYZE " + step.script();
        if (before.isPresent()
                && !target.tryInSavepoint(
                        ExpressionSettings.forMaintaining(target, step.script())
                                .around("SET LOCAL row_security = on; " + script),
                        "55000")) {
            LOG.warn("left materialized view {} unpopulated, because it reads one that is", step.name());
        }
        if (before.isEmpty() || !before.equals(workplace.tables(target).readyVersion())) {
            throw Failures.passing("a table is being copied again");
        }
    }
}
