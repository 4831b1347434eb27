package org.pgtandem.internal.subscription.parking;

import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.ServerInstanceId;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.SlotContinuity;
import org.pgtandem.internal.source.decode.DecodingFailures;
import org.pgtandem.internal.source.decode.SlotReader;
import org.pgtandem.internal.subscription.ResumeCheck;
import org.pgtandem.internal.target.store.ParkStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Moves the stream from the slot to the target's {@link ParkStore} while it cannot be applied, so that the source does
 * not have to retain its WAL.
 *
 * <p>The parker has its own threads and connections, and outlives the replication sessions that retry a blocked change.
 * While the parker {@linkplain #isRunning runs}, it is the slot's only reader, and a replication session reads only
 * parked changes. The parker is started only for a source server that
 * {@link org.pgtandem.internal.subscription.ResumeCheck} has accepted, and never connects to another server.
 *
 * <p>After a failure, such as a full disk on the target, the parker retries from the parked position, and confirms
 * nothing meanwhile. When the parked changes reach their size limit, it waits until there is room.
 *
 * <p>The leader's thread calls this class between replication sessions, and the reading thread calls it during one.
 */
public final class Parker implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Parker.class);
    private static final long FIRST_RETRY_MILLIS = 200;

    /**
     * The longest delay between retries. It is long because each attempt may decode and write a large transaction in
     * vain.
     */
    private static final long MAX_RETRY_MILLIS = 30_000;

    private static final long ROOM_POLL_MILLIS = 500;

    private record Running(Scope scope, long serverInstanceId) {}

    /** The state of the target at the moment when a segment did not fit. */
    private record Full(Lsn received, long parkedBytes) {
        /**
         * Returns whether to try again: the target has received more of the stream, or more than half of the parked
         * bytes are gone. Trying sooner would write the same large transaction repeatedly, and leave dead rows each
         * time.
         */
        boolean allowsRetry(ParkStore store) {
            return !store.receivedPosition().equals(received)
                    || 2 * store.state().bytes() < parkedBytes;
        }
    }

    private final Scope scope;
    private final long limitBytes;
    private final DecodingFailures failures;
    private volatile @Nullable Full full;
    private volatile @Nullable Running running;
    private volatile boolean failing;

    /**
     * @param scope closed when the parker is closed
     * @param limitBytes the most bytes that may be parked; zero for no limit
     */
    public Parker(Scope scope, long limitBytes, DecodingFailures failures) {
        this.failures = failures;
        this.limitBytes = limitBytes;
        this.scope = scope;
    }

    public boolean isRunning() {
        return running != null;
    }

    /** Whether the parker has failed or reached the limit, and has not parked anything since. */
    public boolean isFailing() {
        return failing;
    }

    /**
     * Starts the parker if the stream can continue from the target's position. Call this between replication sessions.
     * Any problem that prevents the start also blocks a replication session, which reports it.
     */
    public void startIfPossible(
            CommandContext context, StoredSubscription subscription, PgConnection source, PgConnection control) {
        try (Scope checkScope = scope.child()) {
            SlotContinuity.requirePrimary(source);
            if (!isRunning()
                    && SlotContinuity.synchronousStandbyProblem(source).isEmpty()
                    && new ResumeCheck(checkScope, context, subscription, source, control)
                            .prepare(subscription.state(control).position().beginEpoch())
                            .isEmpty()) {
                start(context, subscription, source);
            }
        }
    }

    /**
     * Stops the parker if it was started for another server, or if the slot can no longer continue the stream. Call
     * this between replication sessions.
     */
    public void stopIfCannotContinue(StoredSubscription subscription, PgConnection source, PgConnection control) {
        Running current = running;
        if (current != null
                && (subscription.phase() != StoredSubscription.Phase.RUNNING
                        || current.serverInstanceId() != ServerInstanceId.of(source)
                        || SlotContinuity.problem(
                                        source,
                                        subscription,
                                        subscription.state(control).parked()::receivedPosition)
                                .isPresent())) {
            stop();
        }
    }

    /**
     * Starts the parker, unless it is running.
     *
     * @param context pinned to the server that {@code source} is connected to, whose history must match what the target
     *     has received
     */
    public void start(CommandContext context, StoredSubscription subscription, PgConnection source) {
        if (running == null) {
            Running started = new Running(scope.child(), ServerInstanceId.of(source));
            failing = false;
            started.scope().spawn("park", () -> run(started.scope(), context, subscription));
            running = started;
            LOG.info("parking the source's changes on the target until they can be applied");
        }
    }

    /**
     * Stops the parker. The commit of its last segment may still be in progress, and {@link ParkStore#endEpoch} waits
     * for that commit.
     */
    public void stop() {
        Running current = running;
        if (current != null) {
            current.scope().close();
            running = null;
        }
    }

    @Override
    public void close() {
        stop();
        scope.close();
    }

    private void run(Scope runScope, CommandContext context, StoredSubscription subscription) {
        for (long delayMillis = FIRST_RETRY_MILLIS; ; delayMillis = Math.min(MAX_RETRY_MILLIS, 2 * delayMillis)) {
            try (Scope attempt = runScope.child()) {
                park(attempt, context, subscription);
                delayMillis = FIRST_RETRY_MILLIS;
            } catch (RuntimeException | OutOfMemoryError failure) {
                if (Thread.currentThread().isInterrupted()) {
                    return;
                }
                LOG.debug("parking failed", failure);
                if (!failing) {
                    delayMillis = FIRST_RETRY_MILLIS;
                    LOG.warn("the source keeps its WAL for now: {}", Failures.describe("park its changes", failure));
                }
                failing = true;
            }
            Waits.sleep(delayMillis);
        }
    }

    /** Parks changes until an exception is thrown, or returns when the size limit is reached. */
    private void park(Scope attempt, CommandContext context, StoredSubscription subscription) {
        String name = CommandContext.parkingNamePrefix(subscription.id());
        // Connect to the target first, because that fails if this process has lost the leader lock.
        PgConnection target = attempt.open(context.target(), name + "write");
        ParkStore store = subscription.state(target).parked();
        awaitRoom(store);
        ParkStore.State initialState = store.beginEpoch();
        try (PgConnection source = attempt.open(context.source(), name + "check")) {
            ResumeCheck.freeSlot(source, subscription, initialState::lsn).ifPresent(problem -> {
                throw PgtandemException.blocked(problem);
            });
        }
        try (ParkWriter writer =
                new ParkWriter(target, subscription.id(), initialState, limitBytes, context.faults())) {
            SlotReader reader = SlotReader.forParking(attempt, context.source(), subscription, failures);
            attempt.spawn("park-read", () -> reader.run(writer.queue(), true, false, () -> false));
            while (true) {
                if (writer.parkNext()) {
                    failing = false;
                }
                attempt.throwFailure();
            }
        } catch (ParkingFullException limitReached) {
            target.execute("ROLLBACK");
            full = new Full(store.receivedPosition(), store.state().bytes());
            failing = true;
            store.recordLimitReached(limitBytes);
            store.limitWarning().ifPresent(LOG::warn);
        }
    }

    private void awaitRoom(ParkStore store) {
        Full last = full;
        if (last != null && !last.allowsRetry(store)) {
            failing = true;
            store.recordLimitReached(limitBytes);
            Waits.until(() -> last.allowsRetry(store), ROOM_POLL_MILLIS);
        }
        full = null;
    }
}
