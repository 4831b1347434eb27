package org.pgtandem.copy;

import java.util.HashSet;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.pgtandem.connect.Scope;
import org.pgtandem.connect.Waits;

/**
 * The workers on one piece of work: a leader throughout, and helpers while there are tasks to share and workers free.
 *
 * <p>The first failure cancels the whole crew, by cutting its connections, and is the one that the leader's thread
 * throws. A worker leaves {@code busy} before it goes back to the pool, so a late cancel cannot hit its next job.
 */
final class Crew {
    private final Workers pool;
    private final Worker leader;
    private final Set<Worker> busy = new HashSet<>();
    private @Nullable Throwable failure;

    Crew(Workers pool, Worker leader) {
        this.pool = pool;
        this.leader = leader;
        busy.add(leader);
    }

    Worker leader() {
        return leader;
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
    void share(List<Consumer<Worker>> tasks) {
        Queue<Consumer<Worker>> waiting = new ConcurrentLinkedQueue<>(tasks);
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
        busy.forEach(Worker::disconnect);
    }

    private void help(Queue<Consumer<Worker>> waiting, CountDownLatch unfinished) {
        Worker worker = pool.take();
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

    private void work(Worker worker, Queue<Consumer<Worker>> waiting, CountDownLatch unfinished) {
        for (Consumer<Worker> task = waiting.poll(); task != null; task = waiting.poll()) {
            throwFailure();
            task.accept(worker);
            unfinished.countDown();
        }
    }

    private synchronized void release(Worker worker) {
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
