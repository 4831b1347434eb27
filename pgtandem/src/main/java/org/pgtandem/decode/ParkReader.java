package org.pgtandem.decode;

import java.util.Collections;
import java.util.List;
import java.util.function.Consumer;
import org.pgtandem.catalog.Lsn;
import org.pgtandem.connect.Database;
import org.pgtandem.state.FaultPoint;
import org.pgtandem.state.ParkStore;
import org.pgtandem.state.StoredSubscription;

/**
 * Passes on what a {@link ParkWriter} has stored, and deletes it once the consumer has confirmed it. It takes the place of
 * the slot's reader, on that reader's thread. The writer may go on adding segments meanwhile.
 */
public final class ParkReader implements AutoCloseable {
    private final ParkStore store;
    private final Handoff handoff;
    private final Consumer<FaultPoint> faults;
    private final Decoder decoder;
    private final ParkedSegments segments;

    private Lsn lastRead = Lsn.ZERO;
    private Lsn discarded = Lsn.ZERO;

    /** It goes on where the handoff's last reader has stopped, which must be between two transactions. */
    public ParkReader(Database target, StoredSubscription subscription, Handoff handoff, Consumer<FaultPoint> faults) {
        this.store = new ParkStore(target, subscription.id());
        this.handoff = handoff;
        this.faults = faults;
        this.decoder = new Decoder(handoff, ParkReader::noSource, handoff.passed(), true, Lsn.GREATEST);
        store.discardUpTo(handoff.confirmed());
        this.segments = new ParkedSegments(store, subscription, store.state().firstOffset());
    }

    /** Passes on all that is parked now, and returns the parked position. */
    public Lsn read() {
        ParkStore.State state = store.state();
        while (segments.offset() < state.endOffset()) {
            handoff.setBacklog(true);
            lastRead = segments.readNext(decoder);
            discardApplied();
        }
        if (state.lsn().isAfter(handoff.passed())) {
            decoder.advance(state.lsn(), state.sourceTime());
        }
        handoff.setBacklog(false);
        handoff.deliver(false);
        return state.lsn();
    }

    /** Waits until the consumer has confirmed all that was passed on, and discards that. */
    public void awaitApplied() {
        handoff.awaitConfirmed();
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
        Lsn applied = Collections.min(List.of(lastRead, handoff.confirmed()));
        if (applied.isAfter(discarded)) {
            faults.accept(FaultPoint.PARKED_APPLIED);
            store.discardUpTo(applied);
            discarded = applied;
        }
    }

    private static Database noSource() {
        throw new IllegalStateException("a parked transaction has no subtransactions to ask about");
    }
}
