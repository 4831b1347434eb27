package org.pgtandem.internal.util;

import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;

/**
 * Wakes one thread that waits for work. Any thread may signal. A signal given while no thread is waiting ends the next
 * wait at once.
 */
public final class Signal {
    private final Semaphore given = new Semaphore(0);

    public void give() {
        given.release();
    }

    /** Waits for a signal, and returns false if none came in time. Consumes all pending signals. */
    public boolean await(long millis) {
        boolean woken = Waits.on(() -> given.tryAcquire(millis, TimeUnit.MILLISECONDS));
        return given.drainPermits() > 0 || woken;
    }
}
