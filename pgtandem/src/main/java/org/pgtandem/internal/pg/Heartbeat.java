package org.pgtandem.internal.pg;

import java.time.Duration;
import java.util.concurrent.CancellationException;
import org.pgtandem.internal.util.Waits;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Shows a server that the holder of a connection is alive, whatever its other threads are waiting for.
 *
 * <p>A thread of its own beats until a beat fails or {@link #close} interrupts it. The connection makes beats and other
 * calls take turns.
 */
final class Heartbeat implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Heartbeat.class);
    private static final long LONGEST_PAUSE_MILLIS = 1000;

    private final Thread thread;

    Heartbeat(Duration silenceLimit, Runnable beat) {
        long pauseMillis = Math.min(LONGEST_PAUSE_MILLIS, silenceLimit.toMillis() / 5);
        thread = new Thread(() -> repeat(beat, pauseMillis), "pgtandem-heartbeat");
        thread.setDaemon(true);
    }

    void start() {
        thread.start();
    }

    @Override
    public void close() {
        thread.interrupt();
        Waits.joinUninterruptibly(thread);
    }

    private static void repeat(Runnable beat, long pauseMillis) {
        try {
            while (!Thread.currentThread().isInterrupted()) {
                Waits.sleep(pauseMillis);
                beat.run();
            }
        } catch (DatabaseException lost) {
            // The holder's next call fails in the same way.
            LOG.debug("the heartbeat has ended", lost);
        } catch (CancellationException closed) {
            LOG.trace("the heartbeat was stopped");
        }
    }
}
