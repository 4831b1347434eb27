package org.pgtandem.internal.util;

import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;

/**
 * Wakes one thread that waits for work. Any thread may signal. A signal given while no thread is waiting ends the next
 * wait at once.
 */
public final class Signal {
    private final Semaphore permits = new Semaphore(0);

    public void signal() {
        permits.release();
    }

    /** Waits for a signal, and returns false if none came in time. Consumes all pending signals. */
    public boolean await(long millis) {
        boolean woken = Waits.call(() -> permits.tryAcquire(millis, TimeUnit.MILLISECONDS));
        return permits.drainPermits() > 0 || woken;
    }
}
