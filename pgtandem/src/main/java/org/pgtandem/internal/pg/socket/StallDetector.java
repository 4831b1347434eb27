package org.pgtandem.internal.pg.socket;

import java.io.IOException;
import java.time.Duration;
import java.util.function.BooleanSupplier;
import org.pgtandem.internal.pg.BackendProbe;

/**
 * Decides how long one direction of a socket waits for its peer. A plain time-out would abort a long index build, and
 * any proxy on the way answers TCP keepalives. So a wait lasts as long as a probe on another connection shows that our
 * backend is working.
 *
 * <p>Only the thread that is reading (or writing) uses it, and that thread runs the probes.
 */
public final class StallDetector {
    /**
     * The peer has been silent for too long. This is not a {@code SocketTimeoutException}, because the driver would
     * retry after that.
     */
    public static final class StalledException extends IOException {
        private static final long serialVersionUID = 1;

        public StalledException(Duration limit) {
            super("nothing has arrived for " + limit.toSeconds()
                    + " s (silence_timeout), and the server shows no work for this connection");
        }
    }

    private final Duration limit;
    private final long intervalNanos;
    private final BooleanSupplier peerIsWorking;
    private long waitedNanos;
    private int idleProbes;

    StallDetector(Duration limit, BooleanSupplier peerIsWorking) {
        this.limit = limit;
        this.intervalNanos = limit.toNanos() / BackendProbe.PROBES_PER_SILENCE_LIMIT;
        this.peerIsWorking = peerIsWorking;
    }

    static StallDetector disabled() {
        return new StallDetector(Duration.ofDays(1), () -> true);
    }

    void noteProgress() {
        waitedNanos = 0;
        idleProbes = 0;
    }

    /**
     * Waits for the socket, or probes the server if a probe is due. Call this after each read or write that moved no
     * byte. After the last failed probe it throws only on the next call, since bytes may have arrived during the probe.
     */
    void await(ChannelSelector selector, long maxNanos) throws IOException {
        if (idleProbes >= BackendProbe.PROBES_PER_SILENCE_LIMIT) {
            throw new StalledException(limit);
        }
        if (waitedNanos >= intervalNanos) {
            waitedNanos = 0;
            idleProbes = peerIsWorking.getAsBoolean() ? 0 : idleProbes + 1;
            return;
        }
        long began = System.nanoTime();
        selector.await(Math.min(maxNanos, intervalNanos - waitedNanos));
        waitedNanos += System.nanoTime() - began;
    }
}
