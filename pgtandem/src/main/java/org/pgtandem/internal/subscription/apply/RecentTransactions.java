package org.pgtandem.internal.subscription.apply;

import java.util.stream.LongStream;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.catalog.Snapshot;

/**
 * The ids of the last transactions that the stream delivered. The source streams a commit a moment before new
 * snapshots see it, so a copy must check that its snapshot misses none of them.
 */
public final class RecentTransactions {
    private static final int REMEMBERED = 16_384;

    /** Ids that are 2^31 apart cannot be compared, and using up so many takes far more WAL than this. */
    private static final long REMEMBERED_WAL_BYTES = 16L << 30;

    private final int[] xids;
    private final long[] ends;
    private long first;
    private long count;

    RecentTransactions() {
        this(new int[REMEMBERED], new long[REMEMBERED], 0, 0);
    }

    private RecentTransactions(int[] xids, long[] ends, long first, long count) {
        this.xids = xids;
        this.ends = ends;
        this.first = first;
        this.count = count;
    }

    void add(int xid, Lsn end) {
        xids[slot(count)] = xid;
        ends[slot(count++)] = end.value();
        first = Math.max(first, count - REMEMBERED);
    }

    /** The source's other tables and databases use ids too, while ours may be quiet. */
    void advance(Lsn position) {
        while (first < count && position.value() - ends[slot(first)] > REMEMBERED_WAL_BYTES) {
            first++;
        }
    }

    RecentTransactions copy() {
        return new RecentTransactions(xids.clone(), ends.clone(), first, count);
    }

    public boolean allSeenBy(Snapshot snapshot) {
        return LongStream.range(first, count).allMatch(number -> snapshot.sees(xids[slot(number)]));
    }

    private static int slot(long number) {
        return (int) (number % REMEMBERED);
    }
}
