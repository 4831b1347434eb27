package org.pgtandem.internal.subscription.apply;

import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.source.decode.ChangeQueue;
import org.pgtandem.internal.util.Waits;

/**
 * The position up to which the target has committed the stream. The committing thread advances the position, and any
 * thread may wait for it, under this object's monitor. The applier commits sooner than usual when it reaches a position
 * that a thread waits for.
 */
final class AppliedPosition {
    private final ChangeQueue queue;
    private volatile Lsn committed;
    private volatile Lsn awaited = Lsn.ZERO;

    AppliedPosition(ChangeQueue queue, Lsn start) {
        this.queue = queue;
        this.committed = start;
    }

    Lsn committed() {
        return committed;
    }

    /** The furthest position that any thread has waited for. */
    Lsn awaited() {
        return awaited;
    }

    synchronized void advanceTo(Lsn position) {
        committed = position;
        notifyAll();
    }

    synchronized void await(Lsn position) {
        if (position.isAfter(awaited)) {
            awaited = position;
        }
        queue.awaitConsumer(() -> Waits.call(() -> {
            while (position.isAfter(committed)) {
                wait();
            }
            return true;
        }));
    }
}
