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
    private final Runnable action;
    private boolean actionHasRun;
    private boolean impossible;
    private @Nullable DatabaseException failure;

    SnapshotBarrier(Snapshot snapshot, RecentTransactions applied, Runnable action) {
        this.snapshot = snapshot;
        this.action = action;
        this.impossible = !applied.allSeenBy(snapshot);
    }

    /**
     * Checks the next transaction, and runs the action if this is the first one that the snapshot does not see.
     *
     * @param commitEarlier commits all earlier transactions, and no part of this one
     */
    void beforeTransaction(int xid, Runnable commitEarlier) {
        if (snapshot.isVisible(xid)) {
            impossible |= actionHasRun;
        } else if (!actionHasRun && !impossible) {
            commitEarlier.run();
            runAction();
        }
    }

    /**
     * Runs the action if it has not run yet, and returns whether the position exists. Call this when everything is
     * committed, and the applier is past every transaction that the snapshot sees.
     */
    boolean finish() {
        if (!actionHasRun && !impossible) {
            runAction();
        }
        if (failure != null) {
            throw failure;
        }
        return !impossible;
    }

    private void runAction() {
        actionHasRun = true;
        try {
            action.run();
        } catch (DatabaseException failed) {
            // The failure is passed to the thread that requested the action, and must not stop the applier.
            failure = failed;
        }
    }
}
