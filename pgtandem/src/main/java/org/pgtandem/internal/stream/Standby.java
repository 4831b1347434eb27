package org.pgtandem.internal.stream;

import java.util.function.Supplier;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.LeaderLock;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.RunCounters;
import org.pgtandem.internal.source.store.StreamStore;
import org.pgtandem.internal.util.Waits;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Waits for the right to run a stream, through lost connections too. */
final class Standby {
    private static final Logger LOG = LoggerFactory.getLogger(Standby.class);

    /** Longer than the pause between a running stream's attempts to connect. */
    private static final long HEAD_START_NANOS = 10_000_000_000L;

    private Standby() {}

    /** Returns the connection that has the right: the given one, or one that was opened in its place. */
    static PgConnection awaitLeadership(
            PgConnection source, Supplier<PgConnection> reopen, String name, RunCounters counters) {

        for (PgConnection current = source; ; ) {
            try {
                if (current.isClosed()) {
                    current = reopen.get();
                    giveHeadStart(new StreamStore(current).leaderLock(name));
                }
                take(new StreamStore(current).leaderLock(name), counters);
                return current;
            } catch (DatabaseException failure) {
                if (!failure.isPassing() || Thread.currentThread().isInterrupted()) {
                    throw failure;
                }
                LOG.debug("the standby will retry: {}", failure.explanation());
                current.close();
                Waits.sleep(500);
            }
        }
    }

    private static void take(LeaderLock leaderLock, RunCounters counters) {
        if (!leaderLock.takeSoon()) {
            counters.setStandby(true);
            LOG.info(
                    "another process has this stream (pid {} on the source); waiting as its standby",
                    leaderLock.holder().orElse(0L));
            Waits.until(leaderLock::tryTake, 200);
        }
        counters.setStandby(false);
    }

    /** What cut us off has probably cut the running process off too, and a takeover would end it for nothing. */
    private static void giveHeadStart(LeaderLock leaderLock) {
        long began = System.nanoTime();
        Waits.until(() -> leaderLock.holder().isPresent() || System.nanoTime() - began >= HEAD_START_NANOS, 200);
    }
}
