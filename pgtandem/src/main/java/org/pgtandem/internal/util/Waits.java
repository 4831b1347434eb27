package org.pgtandem.internal.util;

import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Blocking calls for threads that are stopped by interruption. An interrupted wait keeps the thread's interrupt flag
 * set and throws {@link CancellationException}.
 */
public final class Waits {
    /** A call that blocks until it is done or interrupted. */
    public interface Blocking<T extends @Nullable Object> {
        T run() throws InterruptedException;
    }

    private Waits() {}

    public static <T extends @Nullable Object> T call(Blocking<T> blocking) {
        try {
            return blocking.run();
        } catch (InterruptedException interruption) {
            Thread.currentThread().interrupt();
            throw new CancellationException("stopping");
        }
    }

    public static void sleep(long millis) {
        call(() -> {
            Thread.sleep(millis);
            return true;
        });
    }

    public static void until(BooleanSupplier condition, long pollMillis) {
        while (!condition.getAsBoolean()) {
            sleep(pollMillis);
        }
    }

    /** Returns a future's value, or throws what its work threw. */
    public static <T> T result(Future<T> future) {
        return call(() -> {
            try {
                return future.get();
            } catch (ExecutionException failed) {
                if (failed.getCause() instanceof Error error) {
                    throw error;
                }
                throw failed.getCause() instanceof RuntimeException cause ? cause : new IllegalStateException(failed);
            }
        });
    }

    public static void joinUninterruptibly(Thread thread) {
        boolean interrupted = false;
        while (thread.isAlive()) {
            try {
                thread.join();
            } catch (InterruptedException interruption) {
                interrupted = true;
            }
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }
}
