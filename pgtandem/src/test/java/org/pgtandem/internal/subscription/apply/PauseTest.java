package org.pgtandem.internal.subscription.apply;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.pgtandem.testing.Conditions.eventually;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Semaphore;
import org.junit.jupiter.api.Test;

class PauseTest {
    @Test
    void theRequesterGetsTheWorksFailureAfterTheApplierHasReloaded() {
        List<String> events = new ArrayList<>();
        Pause<Boolean> pause = new Pause<>(
                () -> {
                    throw new IllegalStateException("refused");
                },
                () -> events.add("reloaded"));

        pause.run();

        assertThat(events).containsExactly("reloaded");
        assertThatThrownBy(pause::await).hasMessage("refused");
    }

    @Test
    void workNeverBeginsOnceItsRequesterHasBeenInterrupted() {
        List<String> events = new ArrayList<>();
        Pause<Boolean> pause = new Pause<>(() -> events.add("worked"), () -> {});

        Thread.currentThread().interrupt();
        assertThatThrownBy(pause::await).isInstanceOf(CancellationException.class);
        assertThat(Thread.interrupted()).isTrue();
        pause.run();

        assertThat(events).isEmpty();
    }

    @Test
    void anInterruptedRequesterWaitsForWorkThatHasBegun() throws InterruptedException {
        List<String> events = new CopyOnWriteArrayList<>();
        Semaphore begun = new Semaphore(0);
        Semaphore mayEnd = new Semaphore(0);
        Pause<Boolean> pause = new Pause<>(
                () -> {
                    begun.release();
                    mayEnd.acquireUninterruptibly();
                    return events.add("worked");
                },
                () -> {});
        Thread requester = new Thread(() -> {
            try {
                pause.await();
            } catch (CancellationException stopping) {
                events.add("returned");
            }
        });
        new Thread(pause).start();
        begun.acquire();

        requester.start();
        requester.interrupt();
        eventually(() -> assertThat(requester.getState()).isIn(Thread.State.BLOCKED, Thread.State.TERMINATED));
        mayEnd.release();
        requester.join();

        assertThat(events).containsExactly("worked", "returned");
    }
}
