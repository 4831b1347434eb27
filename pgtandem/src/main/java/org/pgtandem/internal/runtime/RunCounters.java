package org.pgtandem.internal.runtime;

import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.pgtandem.model.Activity;

/**
 * Counts a run's work across its replication sessions. Any thread may write or read; only the list of DDL needs the
 * monitor.
 */
public final class RunCounters implements Activity {
    public static final int MAX_RECENT_DDL = 50;

    private final AtomicLong copiedRows = new AtomicLong();
    private final AtomicLong changes = new AtomicLong();
    private final Deque<Ddl> ddl = new ArrayDeque<>();
    private volatile boolean waitingForLeaderLock;

    public void addCopiedRows(long count) {
        copiedRows.addAndGet(count);
    }

    public void addChanges(long count) {
        changes.addAndGet(count);
    }

    public synchronized void addDdl(Instant time, String statement) {
        ddl.addFirst(new Ddl(time, statement));
        if (ddl.size() > MAX_RECENT_DDL) {
            ddl.removeLast();
        }
    }

    public void setWaitingForLeaderLock(boolean waiting) {
        this.waitingForLeaderLock = waiting;
    }

    @Override
    public long copiedRows() {
        return copiedRows.get();
    }

    @Override
    public long changes() {
        return changes.get();
    }

    @Override
    public synchronized List<Ddl> recentDdl() {
        return List.copyOf(ddl);
    }

    @Override
    public boolean isStandby() {
        return waitingForLeaderLock;
    }
}
