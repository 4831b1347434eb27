package org.pgtandem.internal.subscription.verify;

import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.FutureTask;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.util.Lazy;
import org.pgtandem.internal.util.Waits;

/**
 * Runs lists of tasks in parallel, each task on a pair of connections to the source and the target.
 *
 * <p>One thread calls {@link #run}, which starts a thread for each pair; only that thread uses the pair until the call
 * returns. A task that fails may leave its connections in any state, so they are closed, and new ones are opened for
 * the next task.
 */
final class ReaderPool {
    /**
     * One piece of work toward a verdict.
     *
     * @param work must leave both connections outside a transaction
     */
    record Task(Verdict verdict, Consumer<BothSides<PgConnection>> work) {}

    private final Scope scope;
    private final List<Lazy<BothSides<PgConnection>>> pairs;

    ReaderPool(VerifyContext verify, Scope scope) {
        this.scope = scope;
        this.pairs = Stream.generate(() -> new Lazy<>(() -> verify.connect(scope)))
                .limit(verify.options().jobs())
                .toList();
    }

    /**
     * Runs the tasks, and returns when all are done. An error from a server takes that task's verdict out of the round,
     * and its remaining tasks are skipped.
     */
    void run(List<Task> tasks) {
        Queue<Task> waiting = new ConcurrentLinkedQueue<>(tasks);
        List<FutureTask<Boolean>> threads = pairs.stream()
                .map(pair -> new FutureTask<>(() -> drain(waiting, pair), true))
                .toList();
        threads.forEach(thread -> scope.spawn("verify", thread));
        threads.forEach(Waits::result);
    }

    private static void drain(Queue<Task> waiting, Lazy<BothSides<PgConnection>> pair) {
        for (Task task = waiting.poll(); task != null; task = waiting.poll()) {
            try {
                if (task.verdict().isInRound()) {
                    task.work().accept(pair.get());
                }
            } catch (DatabaseException failure) {
                task.verdict().postpone(failure);
                pair.reset()
                        .ifPresent(sides ->
                                Stream.of(sides.source(), sides.target()).forEach(PgConnection::close));
            }
        }
    }
}
