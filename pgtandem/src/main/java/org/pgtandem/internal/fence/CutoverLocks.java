package org.pgtandem.internal.fence;

import org.pgtandem.internal.pg.LeaderLock;
import org.pgtandem.internal.pg.PgConnection;

/** The advisory locks on the source that keep two cutovers from changing its fence at the same time. */
public final class CutoverLocks {
    private CutoverLocks() {}

    /** The lock for fencing the whole database. All subscriptions share it. */
    public static LeaderLock ofDatabase(PgConnection source) {
        return new LeaderLock(source, "cutover\n");
    }

    /** The lock for the cutover of one subscription, or for aborting it. */
    public static LeaderLock ofSubscription(PgConnection source, String id) {
        return new LeaderLock(source, "cutover\n" + id);
    }
}
