package org.pgtandem.internal.subscription.sync;

import org.pgtandem.internal.util.Waits;

/**
 * Limits the combined rate of all copies, in bytes per second. Any thread may call this class, and each thread sleeps
 * outside the monitor.
 */
final class Throttle {
    private static final long MAX_CHUNK_BYTES = 1 << 20;

    /**
     * The most unused time that is credited to later reads. Without this limit, a copy that follows an index build
     * would start with a burst.
     */
    private static final long MAX_CREDIT_NANOS = 100_000_000;

    private final long bytesPerSecond;
    private long nextReadAt = System.nanoTime();

    /** @param bytesPerSecond zero for no limit */
    Throttle(long bytesPerSecond) {
        this.bytesPerSecond = bytesPerSecond;
    }

    /** How much to read between two calls of {@link #acquire}. */
    long chunkBytes() {
        return bytesPerSecond == 0 ? MAX_CHUNK_BYTES : Math.max(1, Math.min(MAX_CHUNK_BYTES, bytesPerSecond / 20));
    }

    /** Accounts for bytes that have been read, and sleeps until the rate is within the limit again. */
    void acquire(long bytes) {
        if (bytesPerSecond > 0) {
            Waits.sleep(nanosToWait(bytes, System.nanoTime()) / 1_000_000);
        }
    }

    synchronized long nanosToWait(long bytes, long now) {
        long delayNanos = Math.max(nextReadAt - now, -MAX_CREDIT_NANOS) + (long) (bytes * 1e9 / bytesPerSecond);
        nextReadAt = now + delayNanos;
        return Math.max(0, delayNanos);
    }
}
