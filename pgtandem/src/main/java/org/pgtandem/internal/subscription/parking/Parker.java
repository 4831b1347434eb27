package org.pgtandem.internal.subscription.parking;

import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.ServerInstanceId;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.SlotContinuity;
import org.pgtandem.internal.source.decode.SlotReader;
import org.pgtandem.internal.subscription.ResumeCheck;
import org.pgtandem.internal.target.store.ParkStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Moves the stream from the slot to the target's {@link ParkStore} while it cannot be applied, so that the source need not
 * keep its WAL.
 *
 * <p>It has threads and connections of its own, and outlasts the sessions that try the block again. While it {@linkplain
 * #isRunning runs} the slot is its own, and a session reads only what is parked. It is started only on a source server that
 * {@link org.pgtandem.internal.subscription.ResumeCheck} has accepted, and reaches no other. A failure, such as a full disk on the target, is tried again
 * from the parked position; nothing is confirmed meanwhile. At the limit on the parked size it waits for room instead.
 *
 * <p>The run's thread calls it between sessions, and a session's reading thread during one.
 */
public final class Parker implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Parker.class);
    private static final long FIRST_PAUSE_MILLIS = 200;

    /** Each attempt may decode and write a large transaction in vain. */
    private static final long LONGEST_PAUSE_MILLIS = 30_000;

    private static final long ROOM_POLL_MILLIS = 500;

    private record Running(Scope scope, long incarnation) {}

    /** What the target had when a segment did not fit. */
    private record Full(Lsn received, long parkedBytes) {
        /** Trying sooner would write the same large transaction again and again, and leave it as dead rows each time. */
        boolean isOver(ParkStore store) {
            return !store.received().equals(received) || 2 * store.state().bytes() < parkedBytes;
        }
    }

    private final Scope scope;
    private final long limitBytes;
    private volatile @Nullable Full full;
    private volatile @Nullable Running running;
    private volatile boolean failing;

    /**
     * @param scope is closed with this
     * @param limitBytes the most that may be parked; zero for no limit
     */
    public Parker(Scope scope, long limitBytes) {
        this.limitBytes = limitBytes;
        this.scope = scope;
    }

    public boolean isRunning() {
        return running != null;
    }

    /** Whether its last attempt has failed or met the limit, and no later one has parked anything. */
    public boolean isFailing() {
        return failing;
    }

    /**
     * Starts it if the stream can go on from what the target has. Call between sessions. What keeps it from starting
     * blocks a session too, and is reported by that.
     */
    public void startIfPossible(
            CommandContext context, StoredSubscription subscription, PgConnection source, PgConnection control) {
        try (Scope checking = scope.child()) {
            SlotContinuity.requirePrimary(source);
            if (!isRunning()
                    && SlotContinuity.synchronousStandby(source).isEmpty()
                    && new ResumeCheck(checking, context, subscription, source, control)
                            .prepare(subscription.state(control).position().beginEpoch())
                            .isEmpty()) {
                start(context, subscription, source);
            }
        }
    }

    /** Stops it if it is for another server, or the stream can no longer be trusted. Call between sessions. */
    public void stopIfUnfit(StoredSubscription subscription, PgConnection source, PgConnection control) {
        Running current = running;
        if (current != null
                && (subscription.phase() != StoredSubscription.Phase.RUNNING
                        || current.incarnation() != ServerInstanceId.of(source)
                        || SlotContinuity.problem(
                                        source,
                                        subscription,
                                        subscription.state(control).parked()::received)
                                .isPresent())) {
            stop();
        }
    }

    /** @param context pinned to the server that {@code source} is connected to, which has our history */
    public void start(CommandContext context, StoredSubscription subscription, PgConnection source) {
        if (running == null) {
            Running started = new Running(scope.child(), ServerInstanceId.of(source));
            failing = false;
            started.scope().spawn("park", () -> run(started.scope(), context, subscription));
            running = started;
            LOG.info("parking the source's changes on the target until they can be applied");
        }
    }

    /** A commit of its last segment may still be in flight; {@link ParkStore#endEpoch} waits for that. */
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

    private void run(Scope own, CommandContext context, StoredSubscription subscription) {
        for (long pause = FIRST_PAUSE_MILLIS; ; pause = Math.min(LONGEST_PAUSE_MILLIS, 2 * pause)) {
            try (Scope attempt = own.child()) {
                park(attempt, context, subscription);
                pause = FIRST_PAUSE_MILLIS;
            } catch (RuntimeException | OutOfMemoryError failure) {
                if (Thread.currentThread().isInterrupted()) {
                    return;
                }
                LOG.debug("parking failed", failure);
                if (!failing) {
                    pause = FIRST_PAUSE_MILLIS;
                    LOG.warn("the source keeps its WAL for now: {}", Failures.describe("park its changes", failure));
                }
                failing = true;
            }
            Waits.sleep(pause);
        }
    }

    /** Ends by an exception, or at the limit. */
    private void park(Scope attempt, CommandContext context, StoredSubscription subscription) {
        String name = CommandContext.parkingPrefix(subscription.id());
        // The target comes first, since it refuses a run that has been replaced.
        PgConnection target = attempt.open(context.target(), name + "write");
        ParkStore store = subscription.state(target).parked();
        awaitRoom(store);
        ParkStore.State begun = store.begin();
        try (PgConnection source = attempt.open(context.source(), name + "check")) {
            ResumeCheck.takeSlot(source, subscription, begun::lsn).ifPresent(problem -> {
                throw PgtandemException.blocked(problem);
            });
        }
        try (ParkWriter writer = new ParkWriter(target, subscription.id(), begun, limitBytes, context.faults())) {
            SlotReader reader = SlotReader.forParking(attempt, context.source(), subscription);
            attempt.spawn("park-read", () -> reader.run(writer.queue(), true, false, () -> false));
            while (true) {
                if (writer.parkNext()) {
                    failing = false;
                }
                attempt.throwFailure();
            }
        } catch (ParkingFullException reached) {
            target.execute("ROLLBACK");
            full = new Full(store.received(), store.state().bytes());
            failing = true;
            store.noteLimitReached(limitBytes);
            store.limitWarning().ifPresent(LOG::warn);
        }
    }

    private void awaitRoom(ParkStore store) {
        Full last = full;
        if (last != null && !last.isOver(store)) {
            failing = true;
            store.noteLimitReached(limitBytes);
            Waits.until(() -> last.isOver(store), ROOM_POLL_MILLIS);
        }
        full = null;
    }
}
