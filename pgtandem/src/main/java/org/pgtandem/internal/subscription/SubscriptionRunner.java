package org.pgtandem.internal.subscription;

import static java.util.Objects.requireNonNull;

import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Retries;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.subscription.command.Waiter;
import org.pgtandem.internal.target.store.CutoverStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.RunOptions;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The {@code run} command: finds which way the subscription runs, which a cutover can change, and has a {@link Leader}
 * replicate it.
 *
 * <p>All happens on threads of one scope, which {@link #close} ends.
 *
 * <p>A failure ends the run only while the subscription is not known to exist, or when the run was started wrongly.
 * After that, whatever goes wrong is stored, and tried again for ever.
 */
public final class SubscriptionRunner implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(SubscriptionRunner.class);
    private static final long IDLE_MILLIS = 1000;

    private final CommandContext given;
    private final RunOptions options;
    private final Retries retries = new Retries();
    private final Scope scope = new Scope();
    private final CompletableFuture<Boolean> outcome = new CompletableFuture<>();

    private boolean subscriptionExists;
    private boolean targetReached;
    private boolean idle;
    private @Nullable Leader leader;

    public SubscriptionRunner(CommandContext context, RunOptions options) {
        this.given = context;
        this.options = options;
    }

    public void start() {
        spawn("run", () -> {
            try {
                runForEver();
            } finally {
                dismissLeader();
            }
        });
    }

    public void join() throws InterruptedException {
        try {
            outcome.get();
        } catch (ExecutionException failed) {
            throw Failures.failed("replicate", requireNonNull(failed.getCause()));
        } finally {
            if (outcome.isDone()) {
                scope.close();
            }
        }
    }

    @Override
    public void close() {
        outcome.complete(false);
        scope.close();
    }

    /** Starts work whose end is the run's end. */
    private void spawn(String name, Runnable work) {
        scope.spawn(name, () -> {
            try {
                work.run();
                outcome.complete(true);
            } catch (RuntimeException | Error failure) {
                outcome.completeExceptionally(failure);
            }
            scope.cancel();
        });
    }

    private void runForEver() {
        while (!Thread.currentThread().isInterrupted()) {
            try (Scope connected = scope.child()) {
                if (!serve(connected)) {
                    LOG.info("the subscription has been dropped");
                    return;
                }
            } catch (DatabaseException failure) {
                // The commit that creates it may have gone through, and then nothing was refused.
                boolean lostTarget = targetReached && failure.side() == Side.TARGET && failure.isConnectionLost();
                if (!subscriptionExists && !lostTarget) {
                    throw Failures.causedBy(
                            PgtandemException.Kind.REFUSED,
                            failure.isFailureToConnect()
                                    ? Failures.unreachable(given.target(), failure)
                                    : Failures.describe("create the subscription", failure),
                            failure);
                }
                retries.log(Failures.describe("use the " + failure.side(), failure), false, failure);
                Waits.sleep(retries.nextPause());
            }
        }
    }

    /** Returns false if nothing is left to do. */
    private boolean serve(Scope connected) {
        PgConnection control = connected.open(given.target(), "pgtandem run");
        targetReached = true;
        Direction direction = Direction.find(given, control, connected);
        CommandContext context = direction.context();
        if (direction.reversed()) {
            noteFound(context);
            control.close();
            control = connected.open(context.target(), "pgtandem run");
        }
        Optional<StoredSubscription> found = new SubscriptionStore(control).find(context.name());
        boolean cutOver = direction.reversed()
                || new CutoverStore(control, context.name()).find().isPresent();
        if (found.isEmpty() && !cutOver && idle) {
            return false;
        }
        if (found.map(this::mustIdle).orElse(cutOver)) {
            idle(context, found, control);
        } else {
            idle = false;
            leaderFor(context).lead(control);
            control.close();
            dismissLeader();
            retries.reset();
        }
        return true;
    }

    private boolean mustIdle(StoredSubscription subscription) {
        return subscription.isDormant() || (idle && subscription.phase() == StoredSubscription.Phase.DROPPING);
    }

    /** It holds no lock meanwhile, so that `drop` need not wait for it to be stopped. */
    private void idle(CommandContext context, Optional<StoredSubscription> subscription, PgConnection control) {
        dismissLeader();
        noteFound(context);
        if (!idle) {
            boolean over = new CutoverStore(control, context.name())
                    .find()
                    .filter(entry -> entry.wayBack().isEmpty())
                    .isPresent();
            LOG.info(
                    over && subscription.isPresent()
                            ? "cut over; nothing is replicated any more, and `pgtandem drop --yes` removes what is left"
                            : "waiting for the way back of a cutover, which needs both databases");
        }
        idle = true;
        control.close();
        Waits.sleep(Math.min(IDLE_MILLIS, retries.nextPause()));
    }

    private Leader leaderFor(CommandContext context) {
        if (leader == null
                || !leader.context().target().toString().equals(context.target().toString())) {
            dismissLeader();
            leader = new Leader(context, options, scope.child(), retries, () -> noteFound(context));
        }
        return leader;
    }

    private void dismissLeader() {
        if (leader != null) {
            leader.close();
            leader = null;
        }
    }

    private void noteFound(CommandContext context) {
        if (!subscriptionExists && options.once()) {
            spawn("once", () -> new Waiter(context.target(), context.name()).await(scope, Optional.empty()));
        }
        subscriptionExists = true;
    }
}
