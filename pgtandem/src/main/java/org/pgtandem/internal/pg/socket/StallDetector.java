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
    public static final class Exhausted extends IOException {
        private static final long serialVersionUID = 1;

        public Exhausted(Duration limit) {
            super("nothing has arrived for " + limit.toSeconds()
                    + " s (silence_timeout), and the server shows no work for this connection");
        }
    }

    private final Duration limit;
    private final long intervalNanos;
    private final BooleanSupplier peerIsAtWork;
    private long waitedNanos;
    private int doubts;

    StallDetector(Duration limit, BooleanSupplier peerIsAtWork) {
        this.limit = limit;
        this.intervalNanos = limit.toNanos() / BackendProbe.ROUNDS;
        this.peerIsAtWork = peerIsAtWork;
    }

    static StallDetector endless() {
        return new StallDetector(Duration.ofDays(1), () -> true);
    }

    void noteProgress() {
        waitedNanos = 0;
        doubts = 0;
    }

    /**
     * Waits for the socket, or probes the server if a probe is due. Call this after each read or write that moved no
     * byte. After the last failed probe it throws only on the next call, since bytes may have arrived during the probe.
     */
    void await(ChannelSelector selector, long mostNanos) throws IOException {
        if (doubts >= BackendProbe.ROUNDS) {
            throw new Exhausted(limit);
        }
        if (waitedNanos >= intervalNanos) {
            waitedNanos = 0;
            doubts = peerIsAtWork.getAsBoolean() ? 0 : doubts + 1;
            return;
        }
        long began = System.nanoTime();
        selector.await(Math.min(mostNanos, intervalNanos - waitedNanos));
        waitedNanos += System.nanoTime() - began;
    }
}
