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
final class Player implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Player.class);
    private static final Duration PATIENCE = Duration.ofSeconds(90);

    private static final long OBSTRUCTED_NANOS = 1_000_000_000L;
    private static final String TELLING =
            "INSERT INTO debits (amount, turn) SELECT 1, coalesce(max(turn), 0) + 1 FROM debits; INSERT INTO credits VALUES (1)";

    private final Pair pair;
    private final Tally tally;
    private final Trap trap = new Trap();
    private final Faults faults;
    private final Application application;
    private final Supervisor supervisor;
    private final Subscription subscription;
    private final Equality equality;
    private final Reader reader;
    private final Background reading;
    private @Nullable Background teller;

    Player(Server source, Server target, List<Path> patches, Tally tally) {
        this.pair = new Pair(source, target);
        this.tally = tally;
        this.faults = new Faults(pair, tally);
        this.application = new Application(pair.source, tally);
        this.supervisor = new Supervisor(
                faults.uri("source"), faults.uri("target"), target.postgres().bin(), trap, patches);
        this.subscription = pair.subscription();
        this.equality = new Equality(pair.source, pair.target);
        this.reader = new Reader(tally);
        this.reading = new Background(pair.target, 15, reader);
        Client.ask(pair.source, resource("prelude.sql"));
    }

    void play(Step step) {
        LOG.info("> {}", step);
        switch (step.verb().kind) {
            case WRITE -> write(step);
            case COMMAND -> command(step);
            case FAULT -> fault(step);
            case CONTROL -> control(step);
        }
        reading.throwFailure();
    }

    /** Brings in the tables that the script has left out, and requires that everything is equal. */
    void finish() {
        setTeller(false);
        check();
        List<String> absent = new ArrayList<>(
                Client.ask(
                        pair.source,
                        "SELECT relname FROM pg_class WHERE relkind IN ('r', 'p') AND NOT relispartition AND relnamespace = 'public'::regnamespace AND relname !~ '^t'"));
        if (!perform("add", () -> subscription.add(absent, AddOptions.defaults().replacing(true)))
                .isEmpty()) {
            catchUp();
        }
        equality.requireSameRows(Client.ask(pair.source, Equality.TABLES));
        equality.requireSameSequences();
        reading.close();
        reading.throwFailure();
        supervisor.kill();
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
        supervisor.kill();
        setTeller(false);
        reading.close();
        application.close();
        faults.close();
        pair.close();
    }

    private void write(Step step) {
        if (step.verb() == Step.Verb.TELLER) {
            setTeller(step.argument().equals("on"));
        } else {
            reader.notice(step);
            application.play(step);
        }
    }

    private void control(Step step) {
        switch (step.verb()) {
            case SET -> supervisor.set(step.first(), step.rest());
            case START -> keepUp();
            case HOLD -> trap.arm(FaultPoint.valueOf(step.argument()));
            // The run may never reach the fault point.
            case REACH -> awaitAtMost(step, () -> !trap.isWaiting() || !supervisor.isUp());
            case RELEASE -> release();
            case SLEEP -> awaitAtMost(step, () -> false);
            default -> check();
        }
    }

    private void fault(Step step) {
        if (step.verb() == Step.Verb.KILL) {
            supervisor.kill().ifPresent(kind -> tally.count(Heading.FAULTS, kind));
            return;
        }
        if (step.verb() == Step.Verb.RESTART) {
            // A fast shutdown waits for a run that is held or stalled, as it would for any frozen client.
            release();
        }
        supervisor.noteFault();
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
                        requireNoAlarm(subscription.verify(
                                VerifyOptions.defaults().only(step.words()).repairing(supervisor.isUp())));
                    default -> requireNoAlarm(subscription.verify(VerifyOptions.defaults()));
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
    private static void requireNoAlarm(VerifyReport report) {
        for (Comparison comparison : report.comparisons()) {
            if (comparison.outcome() == Comparison.Outcome.DIFFERENT
                    || comparison.outcome() == Comparison.Outcome.REPAIRED) {
                throw new Divergence(Divergence.Kind.VERIFY, comparison.toString());
            }
        }
    }

    private void check() {
        boolean telling = teller != null;
        setTeller(false);
        catchUp();
        equality.requireSameRows(
                subscription.status().tables().stream().map(TableStatus::name).toList());
        tally.count(Heading.COMPARISONS, "rows");
        reader.noticeCaughtUp();
        setTeller(telling);
    }

    private void catchUp() {
        release();
        application.commitAll();
        keepUp();
        perform("wait", () -> {
            if (subscription.exists()) {
                subscription.resume();
            }
            subscription.await(PATIENCE);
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
                Waits.on(() -> {
                    thread.join(50);
                    return true;
                });
                reading.throwFailure();
                long waited = System.nanoTime() - began;
                if (waited > PATIENCE.plusSeconds(10).toNanos()) {
                    throw new Divergence(Divergence.Kind.STUCK, name + " does not return");
                }
                if (waited > OBSTRUCTED_NANOS && thread.isAlive()) {
                    release();
                    application.commitAll();
                    keepUp();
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

    private void keepUp() {
        if (supervisor.applyJobs() > 1) {
            reader.allowPartsOfTransactions();
        }
        boolean threatened = faults.lingers();
        supervisor.keepUp();
        if (threatened) {
            supervisor.noteFault();
        }
    }

    private void awaitAtMost(Step step, BooleanSupplier condition) {
        long deadline = System.nanoTime()
                + Duration.ofMillis(Long.parseLong(step.argument())).toNanos();
        while (!condition.getAsBoolean() && deadline - System.nanoTime() > 0) {
            reading.throwFailure();
            Waits.sleep(5);
        }
    }

    private void release() {
        trap.holding().ifPresent(point -> tally.count(Heading.HOLDS, point.name()));
        trap.release();
        faults.endStalls();
    }

    private void setTeller(boolean on) {
        if (teller != null) {
            teller.close();
        }
        teller = on
                ? new Background(pair.source, 15, client -> {
                    client.run(TELLING);
                    tally.count(Heading.TRANSACTIONS, "the teller's");
                })
                : null;
    }

    static String resource(String name) {
        try (InputStream text = Player.class.getResourceAsStream(name)) {
            return new String(text.readAllBytes(), StandardCharsets.UTF_8);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
