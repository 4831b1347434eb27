package org.pgtandem.testing;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.pgtandem.internal.util.Waits;

/** Blocks the thread that calls {@link #pass}, until the test opens it. */
public final class Gate {
    private final CountDownLatch reached = new CountDownLatch(1);
    private final CountDownLatch opened = new CountDownLatch(1);

    public void pass() {
        reached.countDown();
        await(opened);
    }

    public void awaitArrival() {
        await(reached);
    }

    public void open() {
        opened.countDown();
    }

    private static void await(CountDownLatch latch) {
        assertThat(Waits.<Boolean>call(() -> latch.await(90, TimeUnit.SECONDS))).isTrue();
    }
}
