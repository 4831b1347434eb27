package org.pgtandem.internal.subscription.apply;

import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.pgtandem.internal.util.Waits;

/**
 * Work that one thread requests and the applier's thread runs.
 *
 * <p>The applier calls {@link #run} once, and the requester calls {@link #await} once. The work may use the requester's
 * connections, so it must never run after {@code await} has ended. A requester that is interrupted therefore withdraws
 * the work, under the monitor that {@code run} holds: work that has begun ends first, and other work never begins.
 */
final class Pause<T> implements Runnable {
    private final Supplier<T> work;
    private final Runnable afterWork;
    private final CompletableFuture<T> result = new CompletableFuture<>();
    private boolean withdrawn;

    /**
     * @param afterWork runs after the work, even if that fails, and before the requester continues. Its own failure
     *     goes to the applier, which ends the replication session and so interrupts the requester.
     */
    Pause(Supplier<T> work, Runnable afterWork) {
        this.work = work;
        this.afterWork = afterWork;
    }

    @Override
    public synchronized void run() {
        if (withdrawn) {
            return;
        }
        Runnable answer;
        try {
            T value = work.get();
            answer = () -> result.complete(value);
        } catch (RuntimeException failure) {
            answer = () -> result.completeExceptionally(failure);
        }
        afterWork.run();
        answer.run();
    }

    /** Returns the work's result, or throws its exception. */
    T await() {
        try {
            return Waits.result(result);
        } finally {
            withdraw();
        }
    }

    private synchronized void withdraw() {
        withdrawn = true;
    }
}
