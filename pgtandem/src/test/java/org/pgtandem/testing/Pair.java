package org.pgtandem.testing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;
import static org.pgtandem.testing.Conditions.eventually;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.pgtandem.Subscription;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.runtime.RunCounters;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.subscription.SubscriptionRunner;
import org.pgtandem.internal.subscription.cutover.Cutover;
import org.pgtandem.internal.subscription.verify.Verification;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.Comparison;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.CutoverResult;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.Status;
import org.pgtandem.model.TableStatus;
import org.pgtandem.model.VerifyOptions;
import org.pgtandem.model.VerifyReport;
import org.pgtandem.sandbox.Server;

/** Two fresh databases, and the runs between them. Closing it stops the runs and drops the databases. */
public final class Pair implements AutoCloseable {
    private static final long SMALL_RANGES = 64 << 10;

    public final Db source;
    public final Db target;

    private CompletableFuture<Void> runOutcome = CompletableFuture.completedFuture(null);
    private volatile boolean subscriptionSeen;
    private final List<SubscriptionRunner> runs = new ArrayList<>();
    private final Map<FaultPoint, Runnable> hooks = new ConcurrentHashMap<>();
    private final Map<TableName, TableName> renames = new HashMap<>();

    public Pair() {
        this(Servers.NEWEST_SOURCE);
    }

    public Pair(Servers source) {
        this(source.get(), Servers.NEWEST_TARGET.get());
    }

    public Pair(Server source, Server target) {
        this(Db.create(source, ""), Db.create(target, ""));
    }

    public Pair(Db source, Db target) {
        this.source = source;
        this.target = target;
    }

    public static CommandContext context(String source, String target, Path programs, Consumer<FaultPoint> faults) {
        return context(source, target, programs, Map.of(), faults);
    }

    private static CommandContext context(
            String source,
            String target,
            Path programs,
            Map<TableName, TableName> renames,
            Consumer<FaultPoint> faults) {
        return new CommandContext(
                Endpoint.parse(Side.SOURCE, source, Map.of()),
                Endpoint.parse(Side.TARGET, target, Map.of()),
                "default",
                programs,
                SMALL_RANGES,
                renames,
                faults,
                new RunCounters());
    }

    public Subscription subscription() {
        return Subscription.between(source.uri(), target.uri())
                .withPgBin(target.server().postgres().bin());
    }

    /** Runs the action once, on the library's thread that next reaches the fault point. */
    public void once(FaultPoint point, Runnable action) {
        hooks.put(point, action);
    }

    /** Has the runs and verifies that are started here send a source relation to another name on the target. */
    public void rename(TableName onSource, TableName onTarget) {
        renames.put(onSource, onTarget);
    }

    public SubscriptionRunner start() {
        return start(RunOptions.builder());
    }

    public SubscriptionRunner start(RunOptions.Builder options) {
        SubscriptionRunner runner = new SubscriptionRunner(hookedContext(), options.build());
        runs.add(runner);
        subscriptionSeen = false;
        runner.start();
        runOutcome = CompletableFuture.runAsync(
                () -> Waits.call(() -> {
                    runner.join();
                    return true;
                }),
                work -> new Thread(work).start());
        return runner;
    }

    /** Verifies in this JVM, in small ranges and with the hooks. */
    public VerifyReport verify(VerifyOptions options) {
        try (Scope scope = new Scope()) {
            return new Verification(hookedContext(), options, scope).run();
        }
    }

    public void assertVerifies() {
        assertThat(verify(VerifyOptions.defaults()).comparisons())
                .isNotEmpty()
                .allSatisfy(each -> assertThat(each.outcome()).as("%s", each).isEqualTo(Comparison.Outcome.EQUAL));
    }

    public CutoverResult cutover(CutoverOptions options) {
        try (Scope scope = new Scope()) {
            return new Cutover(hookedContext(), options, scope).perform();
        }
    }

    private CommandContext hookedContext() {
        return context(
                source.uri(),
                target.uri(),
                target.server().postgres().bin(),
                Map.copyOf(renames),
                point -> Optional.ofNullable(hooks.remove(point)).ifPresent(Runnable::run));
    }

    /** Sets the source up, starts a run, and waits until it has caught up. */
    public void replicate(String schema) {
        replicate(schema, RunOptions.builder());
    }

    public void replicateWithoutDdl(String schema) {
        replicate(schema, RunOptions.builder().ddl(RunOptions.Ddl.OFF));
    }

    public void replicate(String schema, RunOptions.Builder options) {
        source.sql(schema);
        start(options);
        await();
    }

    public void stop() {
        runs.forEach(SubscriptionRunner::close);
        runs.clear();
    }

    /** Runs a command in a JVM of its own until it dies at a point. */
    public void killAt(String command, FaultPoint point, int arrival) {
        try {
            Path log = Files.createTempFile("pgtandem-test", ".log");
            Process process = crashing(command, point, arrival)
                    .redirectOutput(log.toFile())
                    .start();
            Waits.call(() -> process.waitFor(90, TimeUnit.SECONDS));
            assertThat(process.destroyForcibly().onExit().join().exitValue())
                    .as("exit code at %s; log: %s", point, Files.readString(log))
                    .isEqualTo(CrashingCommand.CRASH_EXIT_CODE);
            Files.delete(log);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    /** Starts a run in a JVM of its own, which the caller must kill. */
    public Process startProcess() {
        try {
            return crashing("run", FaultPoint.DROP_BEGUN, 1)
                    .redirectOutput(ProcessBuilder.Redirect.DISCARD)
                    .start();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private ProcessBuilder crashing(String command, FaultPoint point, int arrival) {
        return new ProcessBuilder(Jvm.command(
                        CrashingCommand.class,
                        command,
                        source.uri(),
                        target.uri(),
                        target.server().postgres().bin().toString(),
                        point.name(),
                        String.valueOf(arrival)))
                .redirectErrorStream(true);
    }

    public void await() {
        // A run that is refused would otherwise show only as a time-out.
        if (!subscriptionSeen) {
            eventually(
                    () -> assertThat(runOutcome.isDone() || hasSubscription()).isTrue());
            subscriptionSeen = true;
        }
        runOutcome.getNow(null);
        Waits.call(() -> {
            subscription().await(Duration.ofSeconds(90));
            return true;
        });
    }

    private boolean hasSubscription() {
        try (OpenConnection connection = target.connect()) {
            return !connection.sql("SELECT name FROM pgtandem.subscription").isEmpty();
        }
    }

    /** Waits until the subscription blocks, and returns the problem that {@code wait} reports. */
    public Problem awaitBlocked() {
        PgtandemException failure = catchThrowableOfType(PgtandemException.class, this::await);
        assertThat(failure).as("wait's failure").isNotNull();
        assertThat(failure.kind()).as(failure.getMessage()).isEqualTo(PgtandemException.Kind.BLOCKED);
        return failure.problem();
    }

    public Status status() {
        return subscription().status();
    }

    public Map<String, TableStatus.State> tableStates() {
        return status().tables().stream().collect(Collectors.toMap(TableStatus::name, TableStatus::state));
    }

    /** Waits, and then requires equal rows and sequences, and that every hook has run. */
    public void assertCatchesUp() {
        await();
        assertThat(hooks).as("points never reached").isEmpty();
        assertThat(target.rowsAndSequences()).isEqualTo(source.rowsAndSequences());
    }

    /** Drops the subscription, and requires the target's schema to be what restoring the source's would give. */
    public void assertSameSchemaAfterDrop() {
        stop();
        subscription().drop();
        Db restored = Db.create(target.server(), "ENCODING '" + target.sql("SHOW server_encoding") + "'");
        restored.sql(source.dump());
        List<String> expected = statementsOf(restored);
        List<String> found = statementsOf(target);
        restored.drop();
        assertThat(Map.of(
                        "only on the source", without(expected, found), "only on the target", without(found, expected)))
                .allSatisfy(
                        (side, statements) -> assertThat(statements).as(side).isEmpty());
    }

    /** From 18, NOT NULL has a name, which stays as it was made through a rename. An older source has none to compare. */
    private List<String> statementsOf(Db db) {
        boolean hasNames = Integer.parseInt(source.sql("SHOW server_version_num")) >= 180_000;
        String dump =
                hasNames ? db.dump() : db.dump().replaceAll(" CONSTRAINT (\"[^\"]+\"|\\S+) NOT NULL", " NOT NULL");
        return List.of(dump.split("\n\n+", -1));
    }

    private static List<String> without(List<String> statements, List<String> others) {
        return statements.stream()
                .filter(Predicate.not(Set.copyOf(others)::contains))
                .toList();
    }

    @Override
    public void close() {
        stop();
        source.drop();
        target.drop();
    }
}
