package org.pgtandem.internal.subscription.sync;

import org.pgtandem.internal.util.Waits;

/** Holds all copies together to a number of bytes a second. Any thread may call it; each waits outside the monitor. */
final class Throttle {
    private static final long LARGEST_PIECE_BYTES = 1 << 20;

    /** Time that went unused is not saved up for longer, or a copy after an index build would start with a burst. */
    private static final long MOST_CREDIT_NANOS = 100_000_000;

    private final long bytesPerSecond;
    private long paidUntil = System.nanoTime();

    /** @param bytesPerSecond zero for no limit */
    Throttle(long bytesPerSecond) {
        this.bytesPerSecond = bytesPerSecond;
    }

    /** How much to read between two calls of {@link #pay}. */
    long pieceBytes() {
        return bytesPerSecond == 0
                ? LARGEST_PIECE_BYTES
                : Math.max(1, Math.min(LARGEST_PIECE_BYTES, bytesPerSecond / 20));
    }

    /** Waits until these bytes, which have been read, are within the limit. */
    void pay(long bytes) {
        if (bytesPerSecond > 0) {
            Waits.sleep(nanosToWait(bytes, System.nanoTime()) / 1_000_000);
        }
    }

    synchronized long nanosToWait(long bytes, long now) {
        long owed = Math.max(paidUntil - now, -MOST_CREDIT_NANOS) + (long) (bytes * 1e9 / bytesPerSecond);
        paidUntil = now + owed;
        return Math.max(0, owed);
    }
}
