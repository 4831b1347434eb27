package org.pgtandem.internal.subscription.sync;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.pgtandem.internal.runtime.RunCounters;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.util.ByteCounts;
import org.pgtandem.internal.util.Deadline;
import org.pgtandem.internal.util.Lists;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The progress of each running copy. The workers update the counts, and the replication session's own thread stores and
 * logs them.
 */
public final class CopyProgress {
    private static final Logger LOG = LoggerFactory.getLogger(CopyProgress.class);
    private static final long LOG_MILLIS = 10_000;

    /** One table's counts. */
    record Counter(AtomicLong rows, AtomicLong bytes, RunCounters counters) {
        void add(long moreRows, long moreBytes) {
            rows.addAndGet(moreRows);
            bytes.addAndGet(moreBytes);
            counters.addCopiedRows(moreRows);
        }
    }

    private final Map<Long, Counter> counters = new ConcurrentHashMap<>();
    private final RunCounters runCounters;
    private Deadline nextLog = Deadline.afterMillis(LOG_MILLIS);

    public CopyProgress(RunCounters counters) {
        this.runCounters = counters;
    }

    Counter start(long oid, long rowsSoFar) {
        Counter counter = new Counter(new AtomicLong(rowsSoFar), new AtomicLong(), runCounters);
        counters.put(oid, counter);
        return counter;
    }

    void stop(long oid) {
        counters.remove(oid);
    }

    public void storeAndLog(SubscriptionState state) {
        counters.forEach((oid, counter) -> state.lifecycle()
                .copyProgressed(oid, counter.rows().get(), counter.bytes().get()));
        if (!counters.isEmpty() && nextLog.hasPassed()) {
            nextLog = Deadline.afterMillis(LOG_MILLIS);
            List<StoredTable> tables = state.tables().all();
            double total = tables.stream().mapToDouble(StoredTable::sizeBytes).sum();
            double done = tables.stream()
                    .mapToDouble(table -> table.sizeBytes() * table.copiedFraction())
                    .sum();
            LOG.info(
                    "copied {}% of {}; {} of {} tables are ready; now at {}",
                    (int) (100 * done / Math.max(1, total)),
                    ByteCounts.format((long) total),
                    tables.stream().filter(StoredTable::isReady).count(),
                    tables.size(),
                    Lists.abbreviate(tables.stream()
                            .filter(table -> counters.containsKey(table.oid()))
                            .map(StoredTable::name)
                            .toList()));
        }
    }
}
