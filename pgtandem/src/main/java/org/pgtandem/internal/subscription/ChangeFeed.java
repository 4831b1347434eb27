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
 * A session's reading thread. It gives the applier what is parked on the target, and then the slot itself.
 *
 * <p>While parked changes are applied, the {@link org.pgtandem.internal.subscription.parking.Parker} keeps the slot moving. It is stopped once the applier has
 * committed all but a little of what the source has written; that rest is applied, and the slot is read from the parked
 * position. If the applier later stalls, as behind a lock on the target, the slot goes back to the parker.
 */
final class ChangeFeed {
    private static final Logger LOG = LoggerFactory.getLogger(ChangeFeed.class);

    /** Compressed. The slot stands still while this much is applied. */
    private static final long LAST_PARKED_BYTES = 1 << 20;

    /** A stalled applier may hold this much WAL. */
    private static final long STALLED_WAL_BYTES = 16 << 20;

    private static final long POLL_MILLIS = 50;

    private final Scope scope;
    private final CommandContext context;
    private final StoredSubscription subscription;
    private final Parker parker;
    private final ChangeQueue queue;

    ChangeFeed(Scope scope, CommandContext context, StoredSubscription subscription, Parker parker, ChangeQueue queue) {
        this.scope = scope;
        this.context = context;
        this.subscription = subscription;
        this.parker = parker;
        this.queue = queue;
    }

    /**
     * Ends only by an exception. Unless the parker runs, the slot must be free.
     *
     * @param parked what the target had when the session began
     * @param reading runs a slot's reader on the handoff
     */
    void run(ParkStore.State parked, Consumer<SlotReader> reading) {
        boolean hasParked =
                parker.isRunning() || parked.bytes() > 0 || parked.lsn().isAfter(queue.confirmed());
        boolean needsParker = parked.bytes() > LAST_PARKED_BYTES;
        while (true) {
            try (Scope direct = scope.child()) {
                if (hasParked) {
                    applyParked(needsParker);
                }
                queue.leaveWhenStalled(this::holdsMuchWal);
                reading.accept(SlotReader.forApply(direct, context.source(), subscription));
            } catch (ConsumerStalledException stalled) {
                LOG.debug("the applier has stalled", stalled);
                hasParked = true;
                needsParker = true;
            }
        }
    }

    /** It is asked rarely, and so keeps no connection. */
    private boolean holdsMuchWal() {
        try (PgConnection source = open(context.source())) {
            return new Slot(source, subscription)
                    .state()
                    .filter(slot -> slot.current().value() - slot.confirmed().value() > STALLED_WAL_BYTES)
                    .isPresent();
        } catch (DatabaseException failure) {
            // A source with no connection to spare is no reason to end the session.
            LOG.debug("could not look at the slot", failure);
            return false;
        }
    }

    /** Returns with all that is parked applied and confirmed, and the slot free. */
    private void applyParked(boolean needsParker) {
        try (PgConnection source = open(context.source());
                PgConnection target = open(context.target())) {
            if (needsParker) {
                parker.start(context, subscription, source);
            }
            if (!queue.changeReader()) {
                throw Failures.transientFailure(
                        "a large transaction has to be applied again, because the target held it up");
            }
            ParkStore store = subscription.state(target).parked();
            try (ParkReader parked = new ParkReader(target, subscription, queue, context.faults())) {
                while (parker.isRunning()) {
                    catchUp(parked, Marker.write(source));
                    if (parked.unreadBytes() <= LAST_PARKED_BYTES) {
                        parker.stop();
                    }
                }
                store.endEpoch();
                context.reached(FaultPoint.PARKING_ENDED);
                queue.leaveWhenStalled(this::holdsMuchWal);
                parked.read();
                parked.awaitApplied();
            }
            ResumeCheck.takeSlot(source, subscription, queue::confirmed).ifPresent(problem -> {
                throw PgtandemException.blocked(problem);
            });
            LOG.info("all parked changes are applied");
        }
    }

    /** Going as far as a new marker makes sure that whatever blocked has been tried. */
    private void catchUp(ParkReader parked, Lsn marker) {
        while (marker.isAfter(parked.read()) && !parker.isFailing()) {
            Waits.sleep(POLL_MILLIS);
        }
        parked.awaitApplied();
    }

    private PgConnection open(Endpoint endpoint) {
        return scope.open(endpoint, CommandContext.sessionPrefix(subscription.id()) + "feed");
    }
}
