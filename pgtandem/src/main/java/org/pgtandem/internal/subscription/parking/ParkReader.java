package org.pgtandem.internal.subscription.parking;

import java.util.Collections;
import java.util.List;
import java.util.function.Consumer;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.source.decode.ChangeQueue;
import org.pgtandem.internal.source.decode.Decoder;
import org.pgtandem.internal.target.store.ParkStore;
import org.pgtandem.internal.target.store.StoredSubscription;

/**
 * Delivers the changes that a {@link ParkWriter} has parked, and deletes them once the applier has confirmed them. This
 * class replaces the slot's reader, and runs on the same thread. The writer may continue to add segments meanwhile.
 */
public final class ParkReader implements AutoCloseable {
    private final ParkStore store;
    private final ChangeQueue queue;
    private final Consumer<FaultPoint> faults;
    private final Decoder decoder;
    private final ParkedSegments segments;

    private Lsn lastRead = Lsn.ZERO;
    private Lsn discarded = Lsn.ZERO;

    /** Continues where the queue's previous reader has stopped, which must be between two transactions. */
    public ParkReader(
            PgConnection target, StoredSubscription subscription, ChangeQueue queue, Consumer<FaultPoint> faults) {
        this.store = subscription.state(target).parked();
        this.queue = queue;
        this.faults = faults;
        this.decoder = new Decoder(queue, ParkReader::noSource, queue.receivedUpTo(), true, Lsn.GREATEST);
        store.discardUpTo(queue.confirmed());
        this.segments = new ParkedSegments(store, subscription, store.state().firstOffset());
    }

    /** Delivers all changes that are parked now, and returns the parked position. */
    public Lsn read() {
        ParkStore.State state = store.state();
        while (segments.offset() < state.endOffset()) {
            queue.setBacklog(true);
            lastRead = segments.readNext(decoder);
            discardApplied();
        }
        if (state.lsn().isAfter(queue.receivedUpTo())) {
            decoder.advance(state.lsn(), state.sourceTime());
        }
        queue.setBacklog(false);
        queue.deliver(false);
        return state.lsn();
    }

    /** Waits until the applier has confirmed all delivered changes, and deletes them. */
    public void awaitApplied() {
        queue.awaitConfirmed();
        discardApplied();
    }

    /** Returns how many compressed bytes have been parked since the last {@link #read}. */
    public long unreadBytes() {
        return store.state().endOffset() - segments.offset();
    }

    @Override
    public void close() {
        decoder.close();
    }

    /**
     * Deletes the segments that are confirmed and have been read. The applier may have confirmed more, having received
     * it from the slot, but this reader still needs to read past those segments.
     */
    private void discardApplied() {
        Lsn applied = Collections.min(List.of(lastRead, queue.confirmed()));
        if (applied.isAfter(discarded)) {
            faults.accept(FaultPoint.PARKED_APPLIED);
            store.discardUpTo(applied);
            discarded = applied;
        }
    }

    private static PgConnection noSource() {
        throw new IllegalStateException("a parked transaction has no subtransactions to look up");
    }
}
