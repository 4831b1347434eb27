package org.pgtandem.internal.subscription.apply;

import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.catalog.Snapshot;

/**
 * The search for the point of the stream at which the target holds exactly what a source snapshot sees. Only the
 * applier's thread uses it.
 *
 * <p>That point is just before the first transaction that the snapshot does not see. But transactions do not always
 * become visible in the order of their commit records. If one that it sees comes later, there is no such point.
 */
final class SnapshotBarrier {
    private final Snapshot snapshot;
    private final Runnable atPoint;
    private boolean passed;
    private boolean spoiled;
    private @Nullable DatabaseException failure;

    SnapshotBarrier(Snapshot snapshot, RecentTransactions applied, Runnable atPoint) {
        this.snapshot = snapshot;
        this.atPoint = atPoint;
        this.spoiled = !applied.allSeenBy(snapshot);
    }

    /** @param settle commits all that came before this transaction, and nothing of it */
    void before(int xid, Runnable settle) {
        if (snapshot.sees(xid)) {
            spoiled |= passed;
        } else if (!passed && !spoiled) {
            settle.run();
            pass();
        }
    }

    /** Call with all committed, past every transaction that the snapshot sees. Returns whether there was a point. */
    boolean finish() {
        if (!passed && !spoiled) {
            pass();
        }
        if (failure != null) {
            throw failure;
        }
        return !spoiled;
    }

    private void pass() {
        passed = true;
        try {
            atPoint.run();
        } catch (DatabaseException failed) {
            // It is for whoever asked, and no reason to stop applying.
            failure = failed;
        }
    }
}
