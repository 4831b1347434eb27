package org.pgtandem.apply;

import java.util.Arrays;
import org.pgtandem.catalog.Snapshot;

/**
 * The ids of the last transactions that the stream delivered. The source streams a commit a moment before new
 * snapshots see it, so a copy must check that its snapshot misses none of them.
 */
public final class RecentTransactions {
    private static final int REMEMBERED = 16_384;

    private final int[] xids;
    private long count;

    RecentTransactions() {
        this(new int[REMEMBERED], 0);
    }

    private RecentTransactions(int[] xids, long count) {
        this.xids = xids;
        this.count = count;
    }

    void add(int xid) {
        xids[(int) (count++ % REMEMBERED)] = xid;
    }

    RecentTransactions copy() {
        return new RecentTransactions(xids.clone(), count);
    }

    public boolean allSeenBy(Snapshot snapshot) {
        return Arrays.stream(xids, 0, (int) Math.min(count, REMEMBERED)).allMatch(snapshot::sees);
    }
}
