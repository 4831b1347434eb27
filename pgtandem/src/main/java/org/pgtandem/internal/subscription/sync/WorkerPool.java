package org.pgtandem.internal.subscription.sync;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.util.Waits;

/**
 * The {@code --jobs} workers. Any thread may take one, and waiting threads are served in the order of their arrival.
 */
public final class WorkerPool {
    private final int size;
    private final BlockingQueue<CopyWorker> idle;

    public WorkerPool(
            Scope scope, CommandContext context, StoredSubscription subscription, int size, long maxCopyRate) {
        Throttle throttle = new Throttle(maxCopyRate);
        this.size = size;
        this.idle = new ArrayBlockingQueue<>(size, true);
        for (int count = 0; count < size; count++) {
            idle.add(new CopyWorker(scope, context, subscription, throttle));
        }
    }

    int size() {
        return size;
    }

    /** Waits for a free worker, and makes it the first worker of a new group. */
    WorkerGroup newGroup() {
        return new WorkerGroup(this, take());
    }

    CopyWorker take() {
        return Waits.call(idle::take);
    }

    void release(CopyWorker worker) {
        idle.add(worker);
    }

    /** Closes the connections of the workers that are not in use. */
    void disconnectIdle() {
        List<CopyWorker> idleWorkers = new ArrayList<>();
        idle.drainTo(idleWorkers);
        idleWorkers.forEach(CopyWorker::reset);
        idle.addAll(idleWorkers);
    }
}
