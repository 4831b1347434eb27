package org.pgtandem.internal.subscription.apply;

import java.util.Collection;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Snapshot;
import org.pgtandem.internal.source.Marker;
import org.pgtandem.internal.source.decode.ChangeQueue;
import org.pgtandem.internal.subscription.SessionSignals;
import org.pgtandem.internal.target.ddl.DdlHistory;
import org.pgtandem.internal.target.store.TableLifecycle;
import org.pgtandem.internal.util.Waits;

/**
 * How the other threads of a replication session deal with the {@link Applier}. Any thread may call the public methods;
 * the package-private ones are for the applier's own.
 *
 * <p>A thread can wait until the applier has committed a position, or have it pause. In a pause, the caller's work runs
 * on the applier's thread, while no source transaction is half applied and all before is committed. That makes the
 * applier's thread the lock of the session: work in a pause sees no DDL being replayed and no other pause. The caller
 * waits meanwhile, so the work may use the caller's connections. Nothing here survives a crash.
 */
public final class ApplierControl implements TableLifecycle.Session {
    private final PgConnection source;
    private final ChangeQueue queue;
    private final AppliedPosition position;
    private final Router router;
    private final ParallelApply parallelApply;
    private final DdlHistory history;
    private final SessionSignals signals;
    private final Queue<Runnable> pauses = new ConcurrentLinkedQueue<>();
    private final ReentrantLock barrierLock = new ReentrantLock();

    // Only the applier's thread uses these two.
    private final RecentTransactions recent = new RecentTransactions();
    private @Nullable SnapshotBarrier barrier;

    /** @param source used for markers only, under its own monitor */
    ApplierControl(
            PgConnection source,
            ChangeQueue queue,
            AppliedPosition position,
            Router router,
            ParallelApply parallelApply,
            DdlHistory history,
            SessionSignals signals) {
        this.source = source;
        this.queue = queue;
        this.position = position;
        this.router = router;
        this.parallelApply = parallelApply;
        this.history = history;
        this.signals = signals;
    }

    /** The position that the target has committed. */
    public Lsn position() {
        return position.committed();
    }

    /** Puts a {@link Marker} into the stream, after all that the source has committed. */
    public Lsn writeMarker() {
        synchronized (source) {
            return Marker.write(source);
        }
    }

    /** Returns when the applier is past all that the source has committed, with the position that this took. */
    public Lsn catchUp() {
        Lsn marker = writeMarker();
        position.await(marker);
        return marker;
    }

    /**
     * Runs work in a pause, and returns its result or throws its exception. A change of a table's state goes through
     * {@link TableLifecycle} instead.
     *
     * @param changed the tables that the applier must then read again; read after the work has run, even if it fails
     */
    public <T> T betweenTransactions(Collection<Long> changed, Supplier<T> work) {
        CompletableFuture<T> result = new CompletableFuture<>();
        pauses.add(() -> {
            Runnable answer;
            try {
                T value = work.get();
                answer = () -> result.complete(value);
            } catch (RuntimeException failure) {
                answer = () -> result.completeExceptionally(failure);
            }
            router.reload(changed);
            answer.run();
        });
        return queue.awaitConsumer(() -> Waits.result(result));
    }

    @Override
    public void betweenTransactions(Collection<Long> changed, Runnable work) {
        betweenTransactions(changed, () -> {
            work.run();
            return true;
        });
    }

    @Override
    public void tablesChanged(List<Long> oids) {
        signals.tablesChanged(oids);
    }

    /**
     * Has a source snapshot taken, and work done when the target has committed exactly what that snapshot sees. The
     * applier pauses for each of the two, and for nothing in between. Callers take turns.
     *
     * @return false if the stream has no such point; the work may have been done all the same, and is then worthless
     */
    public boolean atSnapshot(Supplier<Snapshot> take, Runnable work) {
        Waits.on(() -> {
            barrierLock.lockInterruptibly();
            return true;
        });
        try {
            return seek(take, work);
        } finally {
            barrierLock.unlock();
        }
    }

    /** Runs work on the rows that are still to be compared, in a pause. */
    public <T> T withUncompared(Function<UncomparedRows, T> work) {
        return betweenTransactions(List.of(), () -> work.apply(router.uncompared()));
    }

    /** Runs work on the calling thread while the target shows only whole transactions, as with one connection it always does. */
    public void withWholeTransactions(Runnable work) {
        parallelApply.holdOffDuring(() -> {
            if (parallelApply.isOn()) {
                betweenTransactions(List.of(), () -> {});
            }
            position.await(parallelApply.ahead().end());
            work.run();
        });
    }

    public DdlHistory ddlHistory() {
        return history;
    }

    /** Returns a copy. Call it only in a pause. */
    public RecentTransactions recentTransactions() {
        return recent.copy();
    }

    /** Returns the work of the next pause that a thread waits for, if there is one. */
    @Nullable
    Runnable nextPause() {
        return pauses.poll();
    }

    /** The barrier that a thread waits at, which must be shown each transaction. */
    @Nullable
    SnapshotBarrier barrier() {
        return barrier;
    }

    RecentTransactions recent() {
        return recent;
    }

    private boolean seek(Supplier<Snapshot> take, Runnable work) {
        SnapshotBarrier sought = betweenTransactions(List.of(), () -> {
            SnapshotBarrier begun = new SnapshotBarrier(take.get(), recent, work);
            barrier = begun;
            return begun;
        });
        try {
            catchUp();
            return betweenTransactions(List.of(), sought::finish);
        } finally {
            betweenTransactions(List.of(), () -> {
                barrier = null;
            });
        }
    }
}
