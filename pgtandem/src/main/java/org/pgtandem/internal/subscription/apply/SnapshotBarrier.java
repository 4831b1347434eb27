package org.pgtandem.internal.subscription.apply;

import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.catalog.Snapshot;

/**
 * Finds the position in the stream at which the target contains exactly what a source snapshot sees, and runs an action
 * there. Only the applier's thread uses this class.
 *
 * <p>That position is just before the first transaction that the snapshot does not see. However, transactions do not
 * always become visible in the order of their commit records. If a transaction that the snapshot sees comes later in
 * the stream, no such position exists.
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

    /**
     * Checks the next transaction, and runs the action if this is the first one that the snapshot does not see.
     *
     * @param settle commits all earlier transactions, and no part of this one
     */
    void before(int xid, Runnable settle) {
        if (snapshot.sees(xid)) {
            spoiled |= passed;
        } else if (!passed && !spoiled) {
            settle.run();
            pass();
        }
    }

    /**
     * Runs the action if it has not run yet, and returns whether the position exists. Call this when everything is
     * committed, and the applier is past every transaction that the snapshot sees.
     */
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
            // The failure is passed to the thread that requested the action, and must not stop the applier.
            failure = failed;
        }
    }
}
