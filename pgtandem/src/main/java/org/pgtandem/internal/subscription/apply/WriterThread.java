package org.pgtandem.internal.subscription.apply;

import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;
import org.pgtandem.internal.util.Waits;

/**
 * Sends work to the target on a second thread, so that the applier prepares one batch while the last is being written.
 *
 * <p>At most one job is under way, and jobs run in the order given. Whoever wants the connection for itself calls
 * {@link #drain} first. A job's exception is thrown by the next call, and by every one after it, so nothing is ever
 * sent after a failure.
 */
final class WriterThread implements Executor {
    private final BlockingQueue<FutureTask<Boolean>> jobs = new LinkedBlockingQueue<>();
    private Future<Boolean> last = CompletableFuture.completedFuture(true);

    /** The second thread's work. */
    void run() {
        while (!Thread.currentThread().isInterrupted()) {
            Waits.on(jobs::take).run();
        }
    }

    @Override
    public void execute(Runnable work) {
        drain();
        FutureTask<Boolean> job = new FutureTask<>(work, true);
        last = job;
        jobs.add(job);
    }

    /** Runs a job on the calling thread, which saves waking the other. */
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
