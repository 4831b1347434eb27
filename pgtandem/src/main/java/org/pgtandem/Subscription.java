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
 * A subscription, which replicates a source database to a target database. It has a method for each command.
 *
 * <p>An instance is immutable, holds no connection, and may be used from any thread. Methods report failures as
 * {@link PgtandemException}.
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

    /**
     * Returns the subscription named {@code default}, without connecting. Each argument is a connection string that
     * psql accepts, or a JDBC URL.
     */
    public static Subscription between(String source, String target) {
        return new Subscription(
                Endpoint.parse(Side.SOURCE, source, System.getenv()),
                Endpoint.parse(Side.TARGET, target, System.getenv()),
                "default",
                null);
    }

    /**
     * Returns the subscription named {@code default}, with no source given. That is enough for {@link #await}, and for
     * a {@link #status} without lag figures.
     */
    public static Subscription onTarget(String target) {
        return new Subscription(null, Endpoint.parse(Side.TARGET, target, System.getenv()), "default", null);
    }

    /** Returns the subscription with the given name between the same databases. */
    public Subscription named(String name) {
        return new Subscription(source, target, Calls.requireValidName(name), pgBin);
    }

    /**
     * Returns a copy that gets the source's password from a supplier, which suits tokens that expire. The supplier is
     * called, on any thread, when a connection is needed and the last password is a minute old or was rejected. An
     * exception from the supplier is treated as a lost connection.
     */
    public Subscription withSourcePassword(Supplier<String> password) {
        return new Subscription(source == null ? null : source.withPassword(password), target, name, pgBin);
    }

    /** Returns a copy that gets the target's password from a supplier, as {@link #withSourcePassword} describes. */
    public Subscription withTargetPassword(Supplier<String> password) {
        return new Subscription(source, target.withPassword(password), name, pgBin);
    }

    /** Returns a copy that uses the pg_dump in this directory instead of searching for one. */
    public Subscription withPgBin(Path directory) {
        return new Subscription(source, target, name, directory);
    }

    /** Reports every obstacle to a run with these options, and what the run would do. Changes nothing. */
    public CheckReport check(RunOptions options) {
        return perform("check", scope -> new Preflight(context(scope), options).run(scope));
    }

    /**
     * Creates or resumes the subscription, and returns at once. Replication continues in the background until the
     * returned {@link Replication} is closed. If a first run fails its checks, {@link Replication#join} throws the
     * failure.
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

    /** Returns whether the subscription exists on the target. */
    public boolean exists() {
        return perform(
                "look for the subscription",
                scope -> new SubscriptionStore(scope.open(target, "pgtandem status"))
                        .find(name)
                        .isPresent());
    }

    /**
     * Returns the subscription's status, whether or not it is running. The call is refused if the subscription does not
     * exist yet.
     */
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
     * Waits until the target has caught up. Then everything that was committed or requested before the call is readable
     * on the target, every table is ready with its indexes and constraints, and the sequences have values that were
     * read after the call. If the subscription is still being created or is not running, the call keeps waiting.
     *
     * @throws PgtandemException of kind {@code TIMED_OUT} if the timeout passes, or of kind {@code BLOCKED} if an
     *     attempt that began after the call is blocked or the target has known differences that were not accepted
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
     * Requests that tables be copied again while replication continues. The tables switch to their new rows together,
     * and readers see the old rows until then.
     *
     * <p>Like {@link #add} and {@link #remove}, this checks all names, records a request and returns, even if the
     * subscription is not running. If any name is wrong, nothing changes.
     *
     * @param tables names, or patterns as for {@link RunOptions.Builder#table}
     * @return the tables that match
     */
    public List<String> resync(List<String> tables) {
        return perform("request a resync", scope -> new TableCommands(context(scope), scope).resync(tables));
    }

    /**
     * Requests that everything be copied again while replication continues: each table separately, and then the
     * sequences, materialized views and large objects. If the slot or the publication is lost, or either side has gone
     * back to an earlier state, the run first creates a new slot. Like {@link #resync}, this records a request and
     * returns.
     *
     * @return the subscription's tables
     */
    public List<String> resyncAll() {
        return perform(
                "request a resync",
                scope -> new RequestCommands(scope.open(currentTarget(scope), "pgtandem request"), name).resyncAll());
    }

    /**
     * Requests that every sequence on the target be compared with the source's and set, including those that were
     * changed on the target.
     */
    public void resyncSequences() {
        request("request a resync", RequestCommands::resyncSequences);
    }

    /**
     * Skips the conflict or the DDL that blocks the subscription. If there is neither, this accepts the first known
     * difference. If there is no known difference either, the call is refused.
     *
     * <p>For a conflict, all row changes of its transaction are discarded, and their tables are listed in
     * {@link Status#needingVerify}. For DDL, the rest of its transaction is applied, and any table in which the DDL
     * computed values is copied again.
     *
     * @return the problem that was skipped, which shows the transaction or the statement
     */
    public Problem skip() {
        return perform(
                "skip",
                scope -> new RequestCommands(scope.open(currentTarget(scope), "pgtandem request"), name).skip());
    }

    /**
     * Accepts known differences between the source and the target, so that they no longer block {@link #await} or a
     * cutover.
     *
     * @param differences their names as error messages give them, such as {@code index public.orders_day}, or suffixes
     *     of those names
     * @return the differences that were accepted
     */
    public List<Problem> skip(List<String> differences) {
        return perform(
                "skip",
                scope -> new RequestCommands(scope.open(currentTarget(scope), "pgtandem request"), name)
                        .accept(differences));
    }

    /**
     * Adds tables to the subscription, with the schema objects that they need. Returns the tables that were not in it
     * yet.
     */
    public List<String> add(List<String> tables, AddOptions options) {
        return perform("add tables", scope -> new TableCommands(context(scope), scope).add(tables, options));
    }

    /** Stops replicating the given tables, and leaves them on the target as they are. Returns the tables that match. */
    public List<String> remove(List<String> tables) {
        return perform("remove tables", scope -> new TableCommands(context(scope), scope).remove(tables));
    }

    /**
     * Compares the target with the source, and repairs the target if the options ask for it. Both databases may be
     * written to meanwhile. Differences are returned in the report, not thrown. If the subscription is not running, a
     * repair runs replication itself until the repair is done.
     */
    public VerifyReport verify(VerifyOptions options) {
        return perform("verify", scope -> new Verification(context(scope), options, scope).run());
    }

    /**
     * Pauses replication until {@link #resume} is called, even across restarts. After this returns, replication changes
     * no table that is ready.
     */
    public void pause() {
        request("pause", requestCommands -> requestCommands.setPaused(true));
    }

    /** Resumes replication after {@link #pause}. */
    public void resume() {
        request("resume", requestCommands -> requestCommands.setPaused(false));
    }

    /**
     * Reports what a cutover would do, without doing it: its obstacles, its steps, each role, setting and privilege
     * that it would change or leave behind, the connections that it would terminate, and the expected pause in writes.
     */
    public CheckReport planCutover(CutoverOptions options) {
        return perform("plan the cutover", scope -> new Cutover(given(), options, scope).plan());
    }

    /**
     * Makes the target the primary. The cutover fences the source against writes, waits for the run to apply the
     * remaining changes, and opens the target for writes. If it fails or is interrupted before the switch is decided,
     * the source accepts writes again. If an earlier call was killed, this call finishes its work.
     *
     * <p>After a cutover with {@link CutoverOptions#withReverse}, all other methods act on the reverse subscription,
     * and a cutover with {@link CutoverOptions#withFailback} makes the source the primary again. Repeating a finished
     * cutover or failback changes nothing and runs no hook.
     */
    public CutoverResult cutover(CutoverOptions options) {
        return perform("cut over", scope -> new Cutover(given(), options, scope).perform());
    }

    /** Undoes a cutover whose switch is not yet decided. Returns a line for each thing that was undone. */
    public List<String> abortCutover() {
        return abortCutover(CutoverOptions.defaults());
    }

    /**
     * Acts like {@link #abortCutover()}, and also runs the {@link CutoverOptions#withOnAbort} hook if the cutover had
     * reached its fence.
     */
    public List<String> abortCutover(CutoverOptions options) {
        return perform("abort the cutover", scope -> new AbortCommand(given(), options, scope).run());
    }

    /**
     * Removes everything that the subscription created on both sides, except a cutover's fence. The replicated schema
     * and rows stay. The call is refused while a run is replicating. If one side is unreachable, this cleans the other
     * side and then throws an exception whose hint has the SQL that remains to be run.
     *
     * @return a line for each thing that was removed or undone; empty if there was no such subscription
     */
    public List<String> drop() {
        return perform("drop the subscription", scope -> SubscriptionDrop.drop(given(), scope, false));
    }

    /** Acts like {@link #drop}, and also lifts a cutover's fence, so that the old primary accepts writes again. */
    public List<String> dropAndUnfence() {
        return perform("drop the subscription", scope -> SubscriptionDrop.drop(given(), scope, true));
    }

    private void request(String action, Consumer<RequestCommands> work) {
        perform(action, scope -> {
            work.accept(new RequestCommands(scope.open(currentTarget(scope), "pgtandem request"), name));
            return true;
        });
    }

    /**
     * Returns the context for the current direction. After a cutover with reverse replication, source and target are
     * swapped.
     */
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
