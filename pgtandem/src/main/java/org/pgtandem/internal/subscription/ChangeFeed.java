package org.pgtandem.internal.subscription;

import java.util.function.Consumer;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.Marker;
import org.pgtandem.internal.source.Slot;
import org.pgtandem.internal.source.decode.ChangeQueue;
import org.pgtandem.internal.source.decode.ConsumerStalledException;
import org.pgtandem.internal.source.decode.DecodingFailures;
import org.pgtandem.internal.source.decode.SlotReader;
import org.pgtandem.internal.subscription.parking.ParkReader;
import org.pgtandem.internal.subscription.parking.Parker;
import org.pgtandem.internal.target.store.ParkStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Feeds the applier, on a replication session's reading thread: first the changes that are parked on the target, and
 * then the changes in the slot.
 *
 * <p>While parked changes are applied, the {@link org.pgtandem.internal.subscription.parking.Parker} continues to read
 * the slot. The parker is stopped once the applier has nearly caught up with the source. The remaining parked changes
 * are then applied, and the slot is read from the parked position. If the applier stalls later, for example behind a
 * lock on the target, the parker takes over the slot again.
 */
final class ChangeFeed {
    private static final Logger LOG = LoggerFactory.getLogger(ChangeFeed.class);

    /**
     * The parker is stopped when no more than this many compressed bytes are left. The slot does not advance while
     * those are applied.
     */
    private static final long STOP_PARKING_BYTES = 1 << 20;

    /** How much WAL the slot may retain for a stalled applier before the parker takes over. */
    private static final long STALLED_WAL_BYTES = 16 << 20;

    private static final long POLL_MILLIS = 50;

    private final Scope scope;
    private final CommandContext context;
    private final StoredSubscription subscription;
    private final Parker parker;
    private final ChangeQueue queue;
    private final DecodingFailures failures;

    ChangeFeed(
            Scope scope,
            CommandContext context,
            StoredSubscription subscription,
            Parker parker,
            ChangeQueue queue,
            DecodingFailures failures) {
        this.scope = scope;
        this.context = context;
        this.subscription = subscription;
        this.parker = parker;
        this.queue = queue;
        this.failures = failures;
    }

    /**
     * Reads until an exception is thrown. Unless the parker is running, no other reader may be using the slot.
     *
     * @param parked what was parked on the target when the replication session began
     * @param runReader runs the given slot reader, delivering to the queue
     */
    void run(ParkStore.State parked, Consumer<SlotReader> runReader) {
        boolean hasParked =
                parker.isRunning() || parked.bytes() > 0 || parked.lsn().isAfter(queue.confirmed());
        boolean needsParker = parked.bytes() > STOP_PARKING_BYTES;
        while (true) {
            try (Scope readerScope = scope.child()) {
                if (hasParked) {
                    applyParked(needsParker);
                }
                queue.stopReaderWhenStalled(this::retainsTooMuchWal);
                runReader.accept(SlotReader.forApply(readerScope, context.source(), subscription, failures));
            } catch (ConsumerStalledException stalled) {
                LOG.debug("the applier has stalled", stalled);
                hasParked = true;
                needsParker = true;
            }
        }
    }

    /** Returns whether the slot retains too much WAL. This is called rarely, so it opens a connection each time. */
    private boolean retainsTooMuchWal() {
        try (PgConnection source = open(context.source())) {
            return new Slot(source, subscription)
                    .state()
                    .filter(slot -> slot.current().value() - slot.confirmed().value() > STALLED_WAL_BYTES)
                    .isPresent();
        } catch (DatabaseException failure) {
            // The source may be out of connections, which is no reason to end the replication session.
            LOG.debug("could not check the slot", failure);
            return false;
        }
    }

    /** Applies and confirms all parked changes, and then frees the slot for this thread to read. */
    private void applyParked(boolean needsParker) {
        try (PgConnection source = open(context.source());
                PgConnection target = open(context.target())) {
            if (needsParker) {
                parker.start(context, subscription, source);
            }
            if (!queue.prepareForNextReader()) {
                throw Failures.transientFailure(
                        "a large transaction has to be applied again, because it stalled on the target");
            }
            ParkStore store = subscription.state(target).parked();
            try (ParkReader parked = new ParkReader(target, subscription, queue, context.faults())) {
                while (parker.isRunning()) {
                    catchUp(parked, Marker.write(source));
                    if (parked.unreadBytes() <= STOP_PARKING_BYTES) {
                        parker.stop();
                    }
                }
                store.endEpoch();
                context.reached(FaultPoint.PARKING_ENDED);
                queue.stopReaderWhenStalled(this::retainsTooMuchWal);
                parked.read();
                parked.awaitApplied();
            }
            ResumeCheck.freeSlot(source, subscription, queue::confirmed).ifPresent(problem -> {
                throw PgtandemException.blocked(problem);
            });
            LOG.info("all parked changes are applied");
        }
    }

    /**
     * Applies the parked changes up to a marker, or as far as they go if the parker is failing. A new marker lies past
     * the change that blocked, so that change is sure to be tried again.
     */
    private void catchUp(ParkReader parked, Lsn marker) {
        while (marker.isAfter(parked.read()) && !parker.isFailing()) {
            Waits.sleep(POLL_MILLIS);
        }
        parked.awaitApplied();
    }

    private PgConnection open(Endpoint endpoint) {
        return scope.open(endpoint, CommandContext.applicationNamePrefix(subscription.id()) + "feed");
    }
}
