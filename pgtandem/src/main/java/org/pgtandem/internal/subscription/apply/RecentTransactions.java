package org.pgtandem.internal.subscription.apply;

import java.util.stream.LongStream;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.catalog.Snapshot;

/**
 * The ids of the last transactions that the stream has delivered. The source streams a commit slightly before new
 * snapshots can see it, so a copy must check that its snapshot sees all of these transactions.
 */
public final class RecentTransactions {
    private static final int REMEMBERED = 16_384;

    /**
     * A transaction is forgotten after this much WAL. Transaction ids that are 2^31 apart cannot be compared, and using
     * that many ids takes far more WAL than this.
     */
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

    /**
     * Forgets the transactions that lie too far behind a position. The source's other tables and databases use up
     * transaction ids even while the replicated tables are idle.
     */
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
