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
 * Pairs of connections that work through lists of tasks side by side.
 *
 * <p>For the length of one call each pair belongs to one thread. A task that fails may leave its connections in any
 * state, so they are closed, and new ones are opened for the next.
 */
final class ReaderPool {
    /** @param work must leave both connections outside a transaction */
    record Task(Verdict verdict, Consumer<BothSides<PgConnection>> work) {}

    private final Scope scope;
    private final List<Lazy<BothSides<PgConnection>>> pairs;

    ReaderPool(VerifyContext job, Scope scope) {
        this.scope = scope;
        this.pairs = Stream.generate(() -> new Lazy<>(() -> job.connect(scope)))
                .limit(job.options().jobs())
                .toList();
    }

    /** Returns when all are done. A server's error is a setback for that task's verdict, whose other tasks are dropped. */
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
                task.verdict().setBack(failure);
                pair.reset()
                        .ifPresent(sides ->
                                Stream.of(sides.source(), sides.target()).forEach(PgConnection::close));
            }
        }
    }
}
