package org.pgtandem.internal.util;

import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;

/** Wakes one thread that waits for work. A signal given while nobody waits ends the next wait. */
public final class Signal {
    private final Semaphore given = new Semaphore(0);

    public void give() {
        given.release();
    }

    /** Returns whether it was given. */
    public boolean await(long millis) {
        boolean woken = Waits.on(() -> given.tryAcquire(millis, TimeUnit.MILLISECONDS));
        return given.drainPermits() > 0 || woken;
    }
}
