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
 * The workers on one piece of work: a leader throughout, and helpers while there are tasks to share and workers free.
 *
 * <p>The first failure cancels the whole crew, by cutting its connections, and is the one that the leader's thread
 * throws. A worker leaves {@code busy} before it goes back to the pool, so a late cancel cannot hit its next job.
 */
final class WorkerGroup {
    private final WorkerPool pool;
    private final CopyWorker leader;
    private final Set<CopyWorker> busy = new HashSet<>();
    private @Nullable Throwable failure;

    WorkerGroup(WorkerPool pool, CopyWorker leader) {
        this.pool = pool;
        this.leader = leader;
        busy.add(leader);
    }

    CopyWorker leader() {
        return leader;
    }

    /** How many workers the group can have at most. */
    int jobs() {
        return pool.size();
    }

    /** Runs the work on the calling thread, and returns the leader to the pool. */
    void lead(Runnable work) {
        try {
            work.run();
        } catch (RuntimeException | Error thrown) {
            cancel(thrown);
            throwFailure();
        } finally {
            release(leader);
        }
    }

    /** Returns when all tasks are done. They start in the order given. */
    void share(List<Consumer<CopyWorker>> tasks) {
        Queue<Consumer<CopyWorker>> waiting = new ConcurrentLinkedQueue<>(tasks);
        CountDownLatch unfinished = new CountDownLatch(tasks.size());
        try (Scope helpers = new Scope()) {
            try {
                for (int count = 1; count < Math.min(pool.size(), tasks.size()); count++) {
                    helpers.spawn("helper", () -> help(waiting, unfinished));
                }
                work(leader, waiting, unfinished);
                while (!Waits.on(() -> unfinished.await(50, TimeUnit.MILLISECONDS))) {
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

    private void help(Queue<Consumer<CopyWorker>> waiting, CountDownLatch unfinished) {
        CopyWorker worker = pool.take();
        try {
            synchronized (this) {
                busy.add(worker);
            }
            work(worker, waiting, unfinished);
        } catch (RuntimeException | Error thrown) {
            cancel(thrown);
        } finally {
            release(worker);
        }
    }

    private void work(CopyWorker worker, Queue<Consumer<CopyWorker>> waiting, CountDownLatch unfinished) {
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
        pool.giveBack(worker);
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
