package org.pgtandem.engine;

import org.jspecify.annotations.Nullable;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Failures;
import org.pgtandem.connect.Incarnation;
import org.pgtandem.connect.Scope;
import org.pgtandem.connect.Waits;
import org.pgtandem.decode.ParkWriter;
import org.pgtandem.decode.SlotReader;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.source.Continuity;
import org.pgtandem.state.Context;
import org.pgtandem.state.ParkStore;
import org.pgtandem.state.PositionStore;
import org.pgtandem.state.StoredSubscription;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Moves the stream from the slot to the target's {@link ParkStore} while it cannot be applied, so that the source need not
 * keep its WAL.
 *
 * <p>It has threads and connections of its own, and outlasts the sessions that try the block again. While it {@linkplain
 * #isRunning runs} the slot is its own, and a session reads only what is parked. It is started only on a source server that
 * {@link Resumption} has accepted, and reaches no other. A failure, such as a full disk on the target, is tried again
 * from the parked position; nothing is confirmed meanwhile.
 *
 * <p>The run's thread calls it between sessions, and a session's reading thread during one.
 */
final class Parker implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Parker.class);
    private static final long FIRST_PAUSE_MILLIS = 200;

    /** Each attempt may decode and write a large transaction in vain. */
    private static final long LONGEST_PAUSE_MILLIS = 30_000;

    private record Running(Scope scope, long incarnation) {}

    private final Scope scope;
    private volatile @Nullable Running running;
    private volatile boolean failing;

    /** @param scope is closed with this */
    Parker(Scope scope) {
        this.scope = scope;
    }

    boolean isRunning() {
        return running != null;
    }

    /** Whether its last attempt has failed, and no later one has parked anything. */
    boolean isFailing() {
        return failing;
    }

    /**
     * Starts it if the stream can go on from what the target has. Call between sessions. What keeps it from starting
     * blocks a session too, and is reported by that.
     */
    void startIfPossible(Context context, StoredSubscription subscription, Database source, Database control) {
        try (Scope checking = scope.child()) {
            Continuity.requirePrimary(source);
            if (!isRunning()
                    && Continuity.synchronousStandby(source).isEmpty()
                    && new Resumption(checking, context, subscription, source, control)
                            .prepare(new PositionStore(control, subscription.id()).beginEpoch())
                            .isEmpty()) {
                start(context, subscription, source);
            }
        }
    }

    /** Stops it if it is for another server, or the stream can no longer be trusted. Call between sessions. */
    void stopIfUnfit(StoredSubscription subscription, Database source, Database control) {
        Running current = running;
        if (current != null
                && (subscription.phase() != StoredSubscription.Phase.RUNNING
                        || current.incarnation() != Incarnation.of(source)
                        || Continuity.problem(source, subscription, new ParkStore(control, subscription.id())::received)
                                .isPresent())) {
            stop();
        }
    }

    /** @param context pinned to the server that {@code source} is connected to, which has our history */
    void start(Context context, StoredSubscription subscription, Database source) {
        if (running == null) {
            Running started = new Running(scope.child(), Incarnation.of(source));
            failing = false;
            started.scope().spawn("park", () -> run(started.scope(), context, subscription));
            running = started;
            LOG.info("parking the source's changes on the target until they can be applied");
        }
    }

    /** A commit of its last segment may still be in flight; {@link ParkStore#endEpoch} waits for that. */
    void stop() {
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

    private void run(Scope own, Context context, StoredSubscription subscription) {
        for (long pause = FIRST_PAUSE_MILLIS; ; pause = Math.min(LONGEST_PAUSE_MILLIS, 2 * pause)) {
            try (Scope attempt = own.child()) {
                park(attempt, context, subscription);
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

    /** Ends only by an exception. */
    private void park(Scope attempt, Context context, StoredSubscription subscription) {
        String name = Context.parkingPrefix(subscription.id());
        // The target comes first, since it refuses a run that has been replaced.
        Database target = attempt.open(context.target(), name + "write");
        ParkStore.State begun = new ParkStore(target, subscription.id()).begin();
        try (Database source = attempt.open(context.source(), name + "check")) {
            Resumption.takeSlot(source, subscription, begun::lsn).ifPresent(problem -> {
                throw PgtandemException.blocked(problem);
            });
        }
        try (ParkWriter writer = new ParkWriter(target, subscription.id(), begun, context.faults())) {
            SlotReader reader = SlotReader.forParking(attempt, context.source(), subscription);
            attempt.spawn("park-read", () -> reader.run(writer.handoff(), true, false, () -> false));
            while (true) {
                if (writer.parkNext()) {
                    failing = false;
                }
                attempt.throwFailure();
            }
        }
    }
}
