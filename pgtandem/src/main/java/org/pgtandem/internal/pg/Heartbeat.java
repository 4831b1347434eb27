package org.pgtandem.internal.pg;

import java.time.Duration;
import java.util.concurrent.CancellationException;
import org.pgtandem.internal.util.Waits;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Sends regular statements on a connection, so that the server can see that our process is alive, whatever its other
 * threads are waiting for.
 *
 * <p>A dedicated thread beats until a beat fails or {@link #close} interrupts it. {@link DriverCalls} serializes the
 * beats with the connection's other calls.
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
            // The next call on the connection fails with the same error, so it need not be reported here.
            LOG.debug("the heartbeat has ended", lost);
        } catch (CancellationException closed) {
            LOG.trace("the heartbeat was stopped");
        }
    }
}
