package org.pgtandem.connect;

import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;

/** Wakes one thread that waits for work. A signal given while nobody waits ends the next wait. */
public final class Signal {
    private final Semaphore given = new Semaphore(0);

    public void give() {
        given.release();
    }

    public void await(long millis) {
        Waits.on(() -> given.tryAcquire(millis, TimeUnit.MILLISECONDS));
        given.drainPermits();
    }
}
