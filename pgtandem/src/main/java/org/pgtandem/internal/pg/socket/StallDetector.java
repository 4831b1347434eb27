package org.pgtandem.internal.pg.socket;

import java.io.IOException;
import java.time.Duration;
import java.util.function.BooleanSupplier;
import org.pgtandem.internal.pg.BackendProbe;

/**
 * How long one direction of a socket waits for its peer. A plain time-out would end an index build, and TCP's keepalives
 * are answered by any proxy on the way. So a wait lasts for as long as the server, asked on another connection, shows
 * our session at work.
 *
 * <p>It belongs to the thread that is reading, or writing, and that thread does the asking.
 */
public final class StallDetector {
    /** The peer has been given up. The driver would take a {@code SocketTimeoutException} as a reason to try again. */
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

    /** Call after each try that moved no byte. The verdict waits for one more try, as bytes may come while we ask. */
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
