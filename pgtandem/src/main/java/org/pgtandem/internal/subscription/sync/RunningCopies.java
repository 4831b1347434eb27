package org.pgtandem.internal.subscription.sync;

import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.function.Supplier;
import org.pgtandem.internal.util.Deadline;
import org.pgtandem.internal.util.Signal;

/**
 * Tracks which groups of tables are being copied, and which are waiting for a retry. The {@link CopyScheduler} and its
 * copies share this object under its monitor, and any thread may call {@link #restart}. None of its state needs to
 * survive a crash.
 */
public final class RunningCopies {
    private record Running(List<Long> oids, WorkerGroup workers, Thread thread) {}

    private final Map<Long, Running> running = new HashMap<>();
    private final Map<Long, Deadline> retries = new HashMap<>();
    private final Signal wake = new Signal();
    private boolean queueIsStale = true;

    /** Cancels the copies of these tables, and has the scheduler read the tables' states again. */
    public synchronized void restart(Collection<Long> oids) {
        for (Running copy : running.values()) {
            if (!Collections.disjoint(copy.oids(), oids)) {
                copy.workers().cancel(new CancellationException("requeued"));
                copy.thread().interrupt();
            }
        }
        // A group's number is the OID of one of its tables.
        oids.forEach(retries::remove);
        queueIsStale = true;
        wake.signal();
    }

    void awaitChange(long millis) {
        wake.await(millis);
    }

    /** Returns whether the tables' states may have changed since the last call. */
    synchronized boolean takeStale() {
        boolean stale = queueIsStale;
        queueIsStale = false;
        return stale;
    }

    synchronized boolean isDue(long group) {
        Deadline retry = retries.get(group);
        return !running.containsKey(group) && (retry == null || retry.hasPassed());
    }

    /**
     * Starts a copy and returns true, unless the tables' states have changed since the scheduler read them. The copy is
     * registered under the same lock, so any later change finds it and cancels it.
     */
    synchronized boolean start(long group, List<Long> oids, WorkerGroup workers, Supplier<Thread> spawn) {
        if (queueIsStale) {
            return false;
        }
        running.put(group, new Running(oids, workers, spawn.get()));
        return true;
    }

    /** Schedules another attempt, after a delay, for a group whose copy did not finish. */
    synchronized void retryAfter(long group, long millis) {
        retries.put(group, Deadline.afterMillis(millis));
        queueIsStale = true;
    }

    synchronized void ended(long group) {
        running.remove(group);
        wake.signal();
    }
}
