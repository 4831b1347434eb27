package org.pgtandem.internal.subscription;

import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.runtime.SupervisedJob;
import org.pgtandem.internal.runtime.Supervisor;
import org.pgtandem.internal.subscription.command.Waiter;
import org.pgtandem.internal.target.store.CutoverStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.RunOptions;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.event.Level;

/**
 * Implements the {@code run} command: finds the subscription's direction, which a cutover can change, and has a
 * {@link Leader} replicate it.
 *
 * <p>This class is the job of a {@link Supervisor}. All methods except {@link #start}, {@link #join} and {@link #close}
 * run on the supervisor's thread.
 *
 * <p>A failure ends the run only if the subscription is not yet known to exist, or if the run was started with the
 * wrong arguments. Any other failure is stored and retried indefinitely.
 */
public final class SubscriptionRunner implements SupervisedJob, AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(SubscriptionRunner.class);
    private static final long IDLE_MILLIS = 1000;
    private static final Supervisor.Policy POLICY =
            new Supervisor.Policy("run", "another run has this subscription", Duration.ofSeconds(1), Level.ERROR);

    private final CommandContext givenContext;
    private final RunOptions options;
    private final Supervisor supervisor;

    private boolean subscriptionExists;
    private boolean targetReached;
    private boolean idle;
    private @Nullable Leader leader;

    public SubscriptionRunner(CommandContext context, RunOptions options) {
        this.givenContext = context;
        this.options = options;
        this.supervisor = new Supervisor(POLICY, context.counters(), this);
    }

    public void start() {
        supervisor.start();
    }

    public void join() throws InterruptedException {
        supervisor.join();
    }

    @Override
    public void close() {
        supervisor.close();
    }

    @Override
    public void run() {
        try {
            supervisor.repeatUntilSuccess(this::serveUntilDropped, Waits::sleep);
        } finally {
            closeLeader();
        }
    }

    @Override
    public PgtandemException toException(Throwable failure) {
        return Failures.wrap("replicate", failure);
    }

    /** Returns true when the subscription has been dropped, and false after a failure that should be retried. */
    private boolean serveUntilDropped() {
        while (!Thread.currentThread().isInterrupted()) {
            try (Scope connectionScope = supervisor.scope().child()) {
                if (!serve(connectionScope)) {
                    LOG.info("the subscription has been dropped");
                    return true;
                }
            } catch (DatabaseException failure) {
                refuseUnlessCreated(failure);
                supervisor.logFailure(Failures.describe("use the " + failure.side(), failure), false, failure);
                return false;
            }
        }
        throw new CancellationException("stopping");
    }

    private void refuseUnlessCreated(DatabaseException failure) {
        // If the connection was lost, the commit that creates the subscription may have succeeded, so reporting a
        // refusal could be wrong.
        boolean lostTarget = targetReached && failure.side() == Side.TARGET && failure.isConnectionLost();
        if (!subscriptionExists && !lostTarget) {
            throw Failures.causedBy(
                    PgtandemException.Kind.REFUSED,
                    failure.isFailureToConnect()
                            ? Failures.unreachable(givenContext.target(), failure)
                            : Failures.describe("create the subscription", failure),
                    failure);
        }
    }

    /**
     * Leads the subscription in its current direction, or waits briefly if it is cut over. Returns false if the
     * subscription has been dropped.
     */
    private boolean serve(Scope connectionScope) {
        PgConnection control = connectionScope.open(givenContext.target(), "pgtandem run");
        targetReached = true;
        Direction direction = Direction.find(givenContext, control, connectionScope);
        CommandContext context = direction.context();
        if (direction.reversed()) {
            noteFound(context);
            control.close();
            control = connectionScope.open(context.target(), "pgtandem run");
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
            closeLeader();
            supervisor.resetFailures();
        }
        return true;
    }

    private boolean mustIdle(StoredSubscription subscription) {
        return subscription.isDormant() || (idle && subscription.phase() == StoredSubscription.Phase.DROPPING);
    }

    /**
     * Waits briefly while there is nothing to replicate. No lock is held meanwhile, so {@code drop} does not have to
     * wait for this run to be stopped.
     */
    private void idle(CommandContext context, Optional<StoredSubscription> subscription, PgConnection control) {
        closeLeader();
        noteFound(context);
        if (!idle) {
            boolean cutOverWithoutReverse = new CutoverStore(control, context.name())
                    .find()
                    .filter(entry -> entry.reverseId().isEmpty())
                    .isPresent();
            LOG.info(
                    cutOverWithoutReverse && subscription.isPresent()
                            ? "cut over; nothing is replicated any more, and `pgtandem drop --yes` removes what is left"
                            : "waiting for a cutover's reverse subscription, which needs both databases");
        }
        idle = true;
        control.close();
        supervisor.backOff(millis -> Waits.sleep(Math.min(IDLE_MILLIS, millis)));
    }

    private Leader leaderFor(CommandContext context) {
        if (leader == null
                || !leader.context().target().toString().equals(context.target().toString())) {
            closeLeader();
            leader = new Leader(context, options, supervisor, () -> noteFound(context));
        }
        return leader;
    }

    private void closeLeader() {
        if (leader != null) {
            leader.close();
            leader = null;
        }
    }

    private void noteFound(CommandContext context) {
        if (!subscriptionExists && options.once()) {
            supervisor.cancelAfter(
                    "once",
                    () -> new Waiter(context.target(), context.name()).await(supervisor.scope(), Optional.empty()));
        }
        subscriptionExists = true;
    }
}
