package org.pgtandem.internal.subscription.apply;

import java.util.stream.LongStream;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.catalog.Snapshot;

/**
 * The ids of the last transactions that the stream has delivered. The source streams a commit slightly before new
 * snapshots can see it, so a copy must check that its snapshot sees all of these transactions.
 */
public final class RecentTransactions {
    private static final int CAPACITY = 16_384;

    /**
     * A transaction is forgotten after this much WAL. Transaction ids that are 2^31 apart cannot be compared, and using
     * that many ids takes far more WAL than this.
     */
    private static final long MAX_WAL_DISTANCE_BYTES = 16L << 30;

    private final int[] xids;
    private final long[] ends;
    private long first;
    private long count;

    RecentTransactions() {
        this(new int[CAPACITY], new long[CAPACITY], 0, 0);
    }

    private RecentTransactions(int[] xids, long[] ends, long first, long count) {
        this.xids = xids;
        this.ends = ends;
        this.first = first;
        this.count = count;
    }

    void add(int xid, Lsn end) {
        xids[indexOf(count)] = xid;
        ends[indexOf(count++)] = end.value();
        first = Math.max(first, count - CAPACITY);
    }

    /**
     * Forgets the transactions that lie too far behind a position. The source's other tables and databases use up
     * transaction ids even while the replicated tables are idle.
     */
    void advance(Lsn position) {
        while (first < count && position.value() - ends[indexOf(first)] > MAX_WAL_DISTANCE_BYTES) {
            first++;
        }
    }

    RecentTransactions copy() {
        return new RecentTransactions(xids.clone(), ends.clone(), first, count);
    }

    public boolean allSeenBy(Snapshot snapshot) {
        return LongStream.range(first, count).allMatch(number -> snapshot.isVisible(xids[indexOf(number)]));
    }

    private static int indexOf(long number) {
        return (int) (number % CAPACITY);
    }
}
