package org.pgtandem;

import static org.pgtandem.Calls.perform;

import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.check.Preflight;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.subscription.Direction;
import org.pgtandem.internal.subscription.SubscriptionRunner;
import org.pgtandem.internal.subscription.command.RequestCommands;
import org.pgtandem.internal.subscription.command.StatusReader;
import org.pgtandem.internal.subscription.command.SubscriptionDrop;
import org.pgtandem.internal.subscription.command.TableCommands;
import org.pgtandem.internal.subscription.command.Waiter;
import org.pgtandem.internal.subscription.cutover.AbortCommand;
import org.pgtandem.internal.subscription.cutover.Cutover;
import org.pgtandem.internal.subscription.verify.Verification;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.model.Activity;
import org.pgtandem.model.AddOptions;
import org.pgtandem.model.CheckReport;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.CutoverResult;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.Status;
import org.pgtandem.model.VerifyOptions;
import org.pgtandem.model.VerifyReport;

/**
 * One subscription of a target database to a source, with a method for each command.
 *
 * <p>It is immutable, holds no connection, and may be used from any thread. Methods throw {@link PgtandemException}.
 *
 * <pre>{@code
 * Subscription subscription = Subscription.between("postgresql://old/shop", "postgresql://new/shop");
 * try (Replication replication = subscription.start(RunOptions.defaults())) {
 *     subscription.await(Duration.ofHours(1));
 * }
 * }</pre>
 */
public final class Subscription {

    private final @Nullable Endpoint source;
    private final Endpoint target;
    private final String name;
    private final @Nullable Path pgBin;

    private Subscription(@Nullable Endpoint source, Endpoint target, String name, @Nullable Path pgBin) {
        this.source = source;
        this.target = target;
        this.name = name;
        this.pgBin = pgBin;
    }

    /** The subscription named {@code default}. Each side is whatever psql takes, or a JDBC URL. */
    public static Subscription between(String source, String target) {
        return new Subscription(
                Endpoint.parse(Side.SOURCE, source, System.getenv()),
                Endpoint.parse(Side.TARGET, target, System.getenv()),
                "default",
                null);
    }

    /** The same without a source, which is enough to {@link #await} and for a {@link #status} without lag figures. */
    public static Subscription onTarget(String target) {
        return new Subscription(null, Endpoint.parse(Side.TARGET, target, System.getenv()), "default", null);
    }

    /** Another subscription between the same databases. */
    public Subscription named(String name) {
        return new Subscription(source, target, Calls.requireValidName(name), pgBin);
    }

    /**
     * Gets the source's password from your code, as for tokens that expire. It is asked, on any thread, when a connection
     * is needed and the last answer is a minute old or was rejected. If it throws, that counts as a lost connection.
     */
    public Subscription withSourcePassword(Supplier<String> password) {
        return new Subscription(source == null ? null : source.withPassword(password), target, name, pgBin);
    }

    /** As {@link #withSourcePassword}, for the target. */
    public Subscription withTargetPassword(Supplier<String> password) {
        return new Subscription(source, target.withPassword(password), name, pgBin);
    }

    /** Takes pg_dump from this folder instead of searching for it. */
    public Subscription withPgBin(Path directory) {
        return new Subscription(source, target, name, directory);
    }

    /** Lists every obstacle to a run with these options, and what it would do. Changes nothing. */
    public CheckReport check(RunOptions options) {
        return perform("check", scope -> new Preflight(context(scope), options).run(scope));
    }

    /**
     * Creates the subscription or resumes it, and replicates until closed. Returns at once; if a first run fails its
     * checks, {@link Replication#join} says so.
     */
    public Replication start(RunOptions options) {
        CommandContext context = given();
        SubscriptionRunner runner = new SubscriptionRunner(context, options);
        runner.start();
        return new Replication() {
            @Override
            public void join() throws InterruptedException {
                runner.join();
            }

            @Override
            public Status status() {
                return Subscription.this.status();
            }

            @Override
            public Activity activity() {
                return context.counters();
            }

            @Override
            public void close() {
                runner.close();
            }
        };
    }

    /** Whether the target has it. */
    public boolean exists() {
        return perform(
                "look for the subscription",
                scope -> new SubscriptionStore(scope.open(target, "pgtandem status"))
                        .find(name)
                        .isPresent());
    }

    /** Works while no run is up. Refused if the subscription does not exist yet. */
    public Status status() {
        return perform("read the status", scope -> {
            PgConnection connection = scope.open(target, "pgtandem status");
            if (source == null) {
                return new StatusReader(null, connection).read(name);
            }
            Direction direction = Direction.find(given(), connection, scope);
            CommandContext context = direction.context();
            return new StatusReader(
                            () -> scope.open(context.source(), "pgtandem status"),
                            direction.reversed() ? scope.open(context.target(), "pgtandem status") : connection)
                    .read(name, direction.reversed());
        });
    }

    /**
     * Returns once all that was committed or requested before the call is readable on the target, every table is ready
     * with its indexes and keys, and the sequences have values read after the call. Waits for a subscription that is
     * only being created, and for a run that is down.
     *
     * @throws PgtandemException of kind {@code TIMED_OUT}, or {@code BLOCKED} if an attempt begun after the call is
     */
    public void await(Duration timeout) throws InterruptedException {
        try {
            perform("wait", scope -> {
                new Waiter(currentTarget(scope), name).await(scope, Optional.of(timeout));
                return true;
            });
        } catch (PgtandemException failure) {
            if (Thread.interrupted()) {
                throw new InterruptedException();
            }
            throw failure;
        }
    }

    /**
     * Has tables copied again, online. They switch to their new rows together, and readers see the old ones until then.
     * Like {@link #add} and {@link #remove}, this checks all names, records a request and returns, also while no run is
     * up; one bad name changes nothing.
     *
     * @param tables names, or patterns as for {@link RunOptions.Builder#table}
     * @return the tables that they stand for
     */
    public List<String> resync(List<String> tables) {
        return perform("request a resync", scope -> new TableCommands(context(scope), scope).resync(tables));
    }

    /**
     * Has everything copied again, online: each table by itself, and then the sequences, materialized views and large
     * objects. If the slot or the publication is lost, or either side has gone back to an earlier state, the run first makes
     * a new slot. Like {@link #resync}, this records a request and returns.
     *
     * @return the subscription's tables
     */
    public List<String> resyncAll() {
        return perform(
                "request a resync",
                scope -> new RequestCommands(scope.open(currentTarget(scope), "pgtandem request"), name).resyncAll());
    }

    /** Has every sequence compared with the target's and set, also one that was changed on the target. */
    public void resyncSequences() {
        request("request a resync", RequestCommands::resyncSequences);
    }

    /**
     * Passes over the conflict or the DDL that blocks the subscription. If there is none, it accepts the first known
     * difference, and is refused if there is none of those either.
     *
     * <p>For a conflict, all the row changes of its transaction are dropped, and their tables are among {@link
     * Status#needingVerify}. For DDL, the rest of its transaction is applied, and a table in which it made values is
     * copied again.
     *
     * @return the problem that it blocked with, which shows the transaction or the statement
     */
    public Problem skip() {
        return perform(
                "skip",
                scope -> new RequestCommands(scope.open(currentTarget(scope), "pgtandem request"), name).skip());
    }

    /**
     * Accepts known differences between the two sides, so that they no longer stop {@link #await} and a cutover.
     *
     * @param differences their names as the errors give them, such as {@code index public.orders_day}, or the ends of those
     * @return what was accepted
     */
    public List<Problem> skip(List<String> differences) {
        return perform(
                "skip",
                scope -> new RequestCommands(scope.open(currentTarget(scope), "pgtandem request"), name)
                        .accept(differences));
    }

    /** Adds tables, with what they need of the schema. Returns those that were not in the subscription yet. */
    public List<String> add(List<String> tables, AddOptions options) {
        return perform("add tables", scope -> new TableCommands(context(scope), scope).add(tables, options));
    }

    /** Stops replicating tables, and leaves them on the target as they are. Returns them. */
    public List<String> remove(List<String> tables) {
        return perform("remove tables", scope -> new TableCommands(context(scope), scope).remove(tables));
    }

    /**
     * Compares the two sides, which may be written meanwhile, and repairs the target if the options say so. Differences
     * are reported, not thrown. With no run up, a repair replicates for as long as it takes.
     */
    public VerifyReport verify(VerifyOptions options) {
        return perform("verify", scope -> new Verification(context(scope), options, scope).run());
    }

    /** Stops replicating until {@link #resume}, also across restarts. No ready table changes after this returns. */
    public void pause() {
        request("pause", requestCommands -> requestCommands.setPaused(true));
    }

    public void resume() {
        request("resume", requestCommands -> requestCommands.setPaused(false));
    }

    /** Lists the obstacles to a cutover, its steps, each role, setting and privilege that it would change or not carry, the
     * connections that it would end and the expected pause. */
    public CheckReport planCutover(CutoverOptions options) {
        return perform("plan the cutover", scope -> new Cutover(given(), options, scope).plan());
    }

    /**
     * Makes the target the primary: fences the source, has the run drain it, and opens the target. If it fails or is
     * interrupted before that is decided, the source takes writes again. A call after a killed one finishes its work.
     *
     * <p>After a cutover with {@link CutoverOptions#withReverse}, all other methods mean the way back, and {@link
     * CutoverOptions#withFailback} takes it. Repeating a finished cutover or failback changes nothing, and runs no hook.
     */
    public CutoverResult cutover(CutoverOptions options) {
        return perform("cut over", scope -> new Cutover(given(), options, scope).perform());
    }

    /** Undoes a cutover that is not yet decided. Returns a line for each thing undone. */
    public List<String> abortCutover() {
        return abortCutover(CutoverOptions.defaults());
    }

    /** The same, and runs the options' {@link CutoverOptions#withOnAbort} if that cutover has got as far as its fence. */
    public List<String> abortCutover(CutoverOptions options) {
        return perform("abort the cutover", scope -> new AbortCommand(given(), options, scope).run());
    }

    /**
     * Removes all that the subscription made on both sides, except a cutover's fence, and leaves the replicated schema and
     * rows. Refused while a run is replicating. If one side is out of reach, it cleans the other and fails with the SQL that
     * remains as the hint.
     *
     * @return a line for each thing removed or undone; none if there was no such subscription
     */
    public List<String> drop() {
        return perform("drop the subscription", scope -> SubscriptionDrop.drop(given(), scope, false));
    }

    /** Like {@link #drop}, and lets the old primary take writes again. */
    public List<String> dropAndUnfence() {
        return perform("drop the subscription", scope -> SubscriptionDrop.drop(given(), scope, true));
    }

    private void request(String action, Consumer<RequestCommands> work) {
        perform(action, scope -> {
            work.accept(new RequestCommands(scope.open(currentTarget(scope), "pgtandem request"), name));
            return true;
        });
    }

    /** After a cutover with a way back, the databases have changed places. */
    private CommandContext context(Scope scope) {
        return Direction.find(given(), scope).context();
    }

    private Endpoint currentTarget(Scope scope) {
        return source == null ? target : context(scope).target();
    }

    private CommandContext given() {
        if (source == null) {
            throw PgtandemException.refused("no source is given", null, "Name it with --source.");
        }
        return new CommandContext(source, target, name, pgBin);
    }
}
