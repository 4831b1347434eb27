package org.pgtandem.internal.subscription.sync;

import java.util.HashSet;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.util.Waits;

/**
 * The workers that cooperate on one job. The first worker belongs to the group throughout, and runs on the calling
 * thread. Helpers join, each on its own thread, while there are tasks left and workers are free.
 *
 * <p>Any thread may cancel the group. The first failure cancels it too, by closing the connections of all its workers,
 * and the first worker's thread throws that failure. A worker is removed from {@code busy} before it returns to the
 * pool, so a late cancellation cannot affect its next job.
 */
final class WorkerGroup {
    private final WorkerPool pool;
    private final CopyWorker firstWorker;
    private final Set<CopyWorker> busy = new HashSet<>();
    private @Nullable Throwable failure;

    WorkerGroup(WorkerPool pool, CopyWorker firstWorker) {
        this.pool = pool;
        this.firstWorker = firstWorker;
        busy.add(firstWorker);
    }

    CopyWorker firstWorker() {
        return firstWorker;
    }

    /** How many workers the group can have at most. */
    int jobs() {
        return pool.size();
    }

    /** Runs the work on the calling thread, and then returns the first worker to the pool. */
    void runAndRelease(Runnable work) {
        try {
            work.run();
        } catch (RuntimeException | Error thrown) {
            cancel(thrown);
            throwFailure();
        } finally {
            release(firstWorker);
        }
    }

    /**
     * Runs tasks on the first worker and on any free helpers, and returns when all are done. The tasks start in the
     * given order.
     */
    void runInParallel(List<Consumer<CopyWorker>> tasks) {
        Queue<Consumer<CopyWorker>> waiting = new ConcurrentLinkedQueue<>(tasks);
        CountDownLatch unfinished = new CountDownLatch(tasks.size());
        try (Scope helpers = new Scope()) {
            try {
                for (int count = 1; count < Math.min(pool.size(), tasks.size()); count++) {
                    helpers.spawn("helper", () -> runHelper(waiting, unfinished));
                }
                runTasks(firstWorker, waiting, unfinished);
                while (!Waits.call(() -> unfinished.await(50, TimeUnit.MILLISECONDS))) {
                    throwFailure();
                }
            } catch (RuntimeException | Error thrown) {
                cancel(thrown);
                throw thrown;
            }
        }
    }

    synchronized void cancel(Throwable reason) {
        if (failure == null) {
            failure = reason;
        }
        busy.forEach(CopyWorker::disconnect);
    }

    private void runHelper(Queue<Consumer<CopyWorker>> waiting, CountDownLatch unfinished) {
        CopyWorker worker = pool.take();
        try {
            synchronized (this) {
                busy.add(worker);
            }
            runTasks(worker, waiting, unfinished);
        } catch (RuntimeException | Error thrown) {
            cancel(thrown);
        } finally {
            release(worker);
        }
    }

    private void runTasks(CopyWorker worker, Queue<Consumer<CopyWorker>> waiting, CountDownLatch unfinished) {
        for (Consumer<CopyWorker> task = waiting.poll(); task != null; task = waiting.poll()) {
            throwFailure();
            task.accept(worker);
            unfinished.countDown();
        }
    }

    private synchronized void release(CopyWorker worker) {
        busy.remove(worker);
        if (failure != null) {
            worker.reset();
        }
        pool.release(worker);
    }

    private synchronized void throwFailure() {
        if (failure instanceof Error error) {
            throw error;
        }
        if (failure instanceof RuntimeException exception) {
            throw exception;
        }
    }
}
