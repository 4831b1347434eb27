package org.pgtandem.generator;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.pgtandem.Subscription;
import org.pgtandem.generator.Tally.Heading;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.AddOptions;
import org.pgtandem.model.Comparison;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.TableStatus;
import org.pgtandem.model.VerifyOptions;
import org.pgtandem.model.VerifyReport;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.OrdinaryOwner;
import org.pgtandem.testing.Pair;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Plays one script between two fresh databases, and throws a {@link Divergence} at the first broken guarantee.
 *
 * <p>One thread plays the steps in order. The run, the sampler and the teller (a loop of small transactions) run
 * concurrently. So a script fixes the order of its own steps, but the run's progress is known only at a {@code reach}
 * or a {@code check}.
 */
final class ScriptPlayer implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(ScriptPlayer.class);
    private static final Duration TIMEOUT = Duration.ofSeconds(90);

    private static final long RELEASE_AFTER_NANOS = 1_000_000_000L;
    private static final String TELLER_TRANSACTION =
            "INSERT INTO debits (amount, turn) SELECT 1, coalesce(max(turn), 0) + 1 FROM debits; INSERT INTO credits VALUES (1)";

    private final Pair pair;
    private final Tally tally;
    private final Breakpoint breakpoint = new Breakpoint();
    private final FaultInjector faults;
    private final SourceSessions application;
    private final RunController runController;
    private final Subscription subscription;
    private final DatabaseComparison databases;
    private final TargetSampler sampler;
    private final BackgroundLoop samplingLoop;
    private @Nullable BackgroundLoop teller;

    ScriptPlayer(Server sourceServer, Server target, boolean hasTriggers, List<Path> patches, Tally tally) {
        this.pair = new Pair(sourceServer, target);
        this.tally = tally;
        this.faults = new FaultInjector(pair, tally);
        Db source = hasTriggers ? pair.source : OrdinaryOwner.giveDatabases(pair);
        this.application = new SourceSessions(source, hasTriggers, tally);
        this.runController = new RunController(
                faults.uri("source").replaceFirst("//\\w+@", "//" + source.user() + "@"),
                faults.uri("target"),
                target.postgres().bin(),
                breakpoint,
                patches);
        this.subscription = new Pair(source, pair.target).subscription();
        this.databases = new DatabaseComparison(pair.source, pair.target);
        this.sampler = new TargetSampler(tally);
        this.samplingLoop = new BackgroundLoop(pair.target, 15, sampler);
        Client.runOnce(source, resource("prelude.sql"));
    }

    void play(Step step) {
        LOG.info("> {}", step);
        switch (step.verb().kind) {
            case WRITE -> write(step);
            case COMMAND -> command(step);
            case FAULT -> fault(step);
            case CONTROL -> control(step);
        }
        samplingLoop.throwFailure();
    }

    /** Brings in the tables that the script has left out, and requires that everything is equal. */
    void finish() {
        setTeller(false);
        check();
        List<String> absent = new ArrayList<>(
                Client.runOnce(
                        pair.source,
                        "SELECT relname FROM pg_class WHERE relkind IN ('r', 'p') AND NOT relispartition AND relnamespace = 'public'::regnamespace AND relname !~ '^t'"));
        if (!perform("add", () -> subscription.add(absent, AddOptions.defaults().replacing(true)))
                .isEmpty()) {
            catchUp();
        }
        databases.requireSameRows(Client.runOnce(pair.source, DatabaseComparison.TABLES));
        databases.requireSameSequences();
        samplingLoop.close();
        samplingLoop.throwFailure();
        runController.kill();
        try {
            pair.assertSameSchemaAfterDrop();
        } catch (AssertionError difference) {
            throw new Divergence(
                    Divergence.Kind.SCHEMA,
                    String.valueOf(difference.getMessage())
                            .split("to satisfy", 2)[0]
                            .strip());
        }
        tally.count(Heading.COMPARISONS, "everything");
    }

    @Override
    public void close() {
        release();
        runController.kill();
        setTeller(false);
        samplingLoop.close();
        application.close();
        faults.close();
        pair.close();
    }

    private void write(Step step) {
        if (step.verb() == Step.Verb.TELLER) {
            setTeller(step.argument().equals("on"));
        } else {
            sampler.onStep(step);
            application.play(step);
        }
    }

    private void control(Step step) {
        switch (step.verb()) {
            case SET -> runController.set(step.first(), step.rest());
            case START -> ensureRunning();
            case HOLD -> breakpoint.arm(FaultPoint.valueOf(step.argument()));
            // The run may never reach the fault point.
            case REACH -> awaitAtMost(step, () -> !breakpoint.isAwaitingArrival() || !runController.isRunning());
            case RELEASE -> release();
            case SLEEP -> awaitAtMost(step, () -> false);
            default -> check();
        }
    }

    private void fault(Step step) {
        if (step.verb() == Step.Verb.KILL) {
            runController.kill().ifPresent(kind -> tally.count(Heading.FAULTS, kind));
            return;
        }
        if (step.verb() == Step.Verb.RESTART) {
            // A fast shutdown waits for a run that is held or stalled, as it would for any frozen client.
            release();
        }
        runController.noteFault();
        faults.inject(step);
        if (step.argument().equals("source") && (step.verb() == Step.Verb.CRASH || step.verb() == Step.Verb.RESTART)) {
            application.disconnect();
        }
    }

    private void command(Step step) {
        try {
            perform(step.verb().toString(), () -> {
                switch (step.verb()) {
                    case ADD ->
                        subscription.add(step.words(), AddOptions.defaults().replacing(true));
                    case REMOVE -> subscription.remove(step.words());
                    case RESYNC -> subscription.resync(step.words());
                    case PAUSE -> subscription.pause();
                    case RESUME -> subscription.resume();
                    case REPAIR ->
                        requireNoDifference(subscription.verify(
                                VerifyOptions.defaults().only(step.words()).repairing(runController.isRunning())));
                    default -> requireNoDifference(subscription.verify(VerifyOptions.defaults()));
                }
                return true;
            });
            tally.count(Heading.COMMANDS, step.verb().toString());
        } catch (PgtandemException refusal) {
            // The table may be gone or not in the subscription, and that may not exist yet.
            LOG.info("{} refused: {}", step.verb(), refusal.getMessage());
            tally.count(Heading.COMMANDS, "refused");
        }
    }

    /** Nothing but the run writes to the target, so verify has nothing to find. */
    private static void requireNoDifference(VerifyReport report) {
        for (Comparison comparison : report.comparisons()) {
            if (comparison.outcome() == Comparison.Outcome.DIFFERENT
                    || comparison.outcome() == Comparison.Outcome.REPAIRED) {
                throw new Divergence(Divergence.Kind.VERIFY, comparison.toString());
            }
        }
    }

    private void check() {
        boolean tellerWasOn = teller != null;
        setTeller(false);
        catchUp();
        databases.requireSameRows(
                subscription.status().tables().stream().map(TableStatus::name).toList());
        tally.count(Heading.COMPARISONS, "rows");
        sampler.onCaughtUp();
        setTeller(tellerWasOn);
    }

    private void catchUp() {
        release();
        application.commitAll();
        ensureRunning();
        perform("wait", () -> {
            if (subscription.exists()) {
                subscription.resume();
            }
            subscription.await(TIMEOUT);
            return true;
        });
    }

    /**
     * Runs a command. After a second it releases whatever the script holds, since the command may be waiting for that.
     * Any failure but a refusal becomes a divergence.
     */
    private <T> T perform(String name, Callable<T> command) {
        FutureTask<T> task = new FutureTask<>(command);
        Thread thread = new Thread(task);
        thread.start();
        try {
            for (long began = System.nanoTime(); thread.isAlive(); ) {
                Waits.call(() -> {
                    thread.join(50);
                    return true;
                });
                samplingLoop.throwFailure();
                long waited = System.nanoTime() - began;
                if (waited > TIMEOUT.plusSeconds(10).toNanos()) {
                    throw new Divergence(Divergence.Kind.STUCK, name + " does not return");
                }
                if (waited > RELEASE_AFTER_NANOS && thread.isAlive()) {
                    release();
                    application.commitAll();
                    ensureRunning();
                }
            }
            return Waits.result(task);
        } catch (PgtandemException failure) {
            throw switch (failure.kind()) {
                case REFUSED -> failure;
                case BLOCKED -> new Divergence(Divergence.Kind.BLOCKED, failure.getMessage());
                case TIMED_OUT -> new Divergence(Divergence.Kind.STUCK, failure.getMessage());
                case FAILED -> new Divergence(Divergence.Kind.FAILED, name + ": " + failure.getMessage());
            };
        } finally {
            task.cancel(true);
        }
    }

    private void ensureRunning() {
        if (runController.applyJobs() > 1) {
            sampler.allowPartsOfTransactions();
        }
        boolean faultIsPending = faults.hasPendingFault();
        runController.ensureRunning();
        if (faultIsPending) {
            runController.noteFault();
        }
    }

    private void awaitAtMost(Step step, BooleanSupplier condition) {
        long deadline = System.nanoTime()
                + Duration.ofMillis(Long.parseLong(step.argument())).toNanos();
        while (!condition.getAsBoolean() && deadline - System.nanoTime() > 0) {
            samplingLoop.throwFailure();
            Waits.sleep(5);
        }
    }

    private void release() {
        breakpoint.heldPoint().ifPresent(point -> tally.count(Heading.HOLDS, point.name()));
        breakpoint.release();
        faults.endStalls();
    }

    private void setTeller(boolean on) {
        if (teller != null) {
            teller.close();
        }
        teller = on
                ? new BackgroundLoop(pair.source, 15, client -> {
                    client.run(TELLER_TRANSACTION);
                    tally.count(Heading.TRANSACTIONS, "the teller's");
                })
                : null;
    }

    static String resource(String name) {
        try (InputStream text = ScriptPlayer.class.getResourceAsStream(name)) {
            return new String(text.readAllBytes(), StandardCharsets.UTF_8);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
