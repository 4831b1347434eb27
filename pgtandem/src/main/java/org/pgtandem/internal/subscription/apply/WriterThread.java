package org.pgtandem.internal.subscription.apply;

import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;
import org.pgtandem.internal.util.Waits;

/**
 * A thread that writes to one target connection, so that its owner can prepare a batch while the previous one is being
 * written.
 *
 * <p>One thread, the owner, calls every method except {@link #run}. Each call first waits for the previous job, so jobs
 * run one at a time and in order. That wait is the only synchronization: after {@link #drain} the owner sees all
 * effects of the job, and may use the connection until it hands over the next job. A job's exception is thrown by the
 * next call and by every later call, so nothing is ever sent after a failure.
 */
final class WriterThread {
    private final BlockingQueue<FutureTask<Boolean>> jobs = new LinkedBlockingQueue<>();
    private Future<Boolean> last = CompletableFuture.completedFuture(true);

    /** Runs jobs until the calling thread is interrupted. */
    void run() {
        while (!Thread.currentThread().isInterrupted()) {
            Waits.call(jobs::take).run();
        }
    }

    /** Hands a job over, and returns without waiting for it. */
    void execute(Runnable work) {
        drain();
        FutureTask<Boolean> job = new FutureTask<>(work, true);
        last = job;
        jobs.add(job);
    }

    /** Runs a job on the calling thread, which avoids the cost of waking the writer thread. */
    void executeHere(Runnable work) {
        drain();
        FutureTask<Boolean> job = new FutureTask<>(work, true);
        last = job;
        job.run();
        drain();
    }

    void drain() {
        Waits.result(last);
    }
}
