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
 * Passes on what a {@link ParkWriter} has stored, and deletes it once the consumer has confirmed it. It takes the place of
 * the slot's reader, on that reader's thread. The writer may go on adding segments meanwhile.
 */
public final class ParkReader implements AutoCloseable {
    private final ParkStore store;
    private final ChangeQueue queue;
    private final Consumer<FaultPoint> faults;
    private final Decoder decoder;
    private final ParkedSegments segments;

    private Lsn lastRead = Lsn.ZERO;
    private Lsn discarded = Lsn.ZERO;

    /** It goes on where the handoff's last reader has stopped, which must be between two transactions. */
    public ParkReader(
            PgConnection target, StoredSubscription subscription, ChangeQueue queue, Consumer<FaultPoint> faults) {
        this.store = subscription.state(target).parked();
        this.queue = queue;
        this.faults = faults;
        this.decoder = new Decoder(queue, ParkReader::noSource, queue.passed(), true, Lsn.GREATEST);
        store.discardUpTo(queue.confirmed());
        this.segments = new ParkedSegments(store, subscription, store.state().firstOffset());
    }

    /** Passes on all that is parked now, and returns the parked position. */
    public Lsn read() {
        ParkStore.State state = store.state();
        while (segments.offset() < state.endOffset()) {
            queue.setBacklog(true);
            lastRead = segments.readNext(decoder);
            discardApplied();
        }
        if (state.lsn().isAfter(queue.passed())) {
            decoder.advance(state.lsn(), state.sourceTime());
        }
        queue.setBacklog(false);
        queue.deliver(false);
        return state.lsn();
    }

    /** Waits until the consumer has confirmed all that was passed on, and discards that. */
    public void awaitApplied() {
        queue.awaitConfirmed();
        discardApplied();
    }

    /** How much has been parked since the last {@link #read}. */
    public long unreadBytes() {
        return store.state().endOffset() - segments.offset();
    }

    @Override
    public void close() {
        decoder.close();
    }

    /** Only what has been read is discarded, though the consumer may have had more from the slot. */
    private void discardApplied() {
        Lsn applied = Collections.min(List.of(lastRead, queue.confirmed()));
        if (applied.isAfter(discarded)) {
            faults.accept(FaultPoint.PARKED_APPLIED);
            store.discardUpTo(applied);
            discarded = applied;
        }
    }

    private static PgConnection noSource() {
        throw new IllegalStateException("a parked transaction has no subtransactions to ask about");
    }
}
