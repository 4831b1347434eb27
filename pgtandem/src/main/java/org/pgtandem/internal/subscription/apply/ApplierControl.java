package org.pgtandem.internal.subscription.apply;

import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.DatabaseException;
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
 * Lets the other threads of a replication session synchronize with the {@link Applier}. Any thread may call the public
 * methods. The package-private methods are for the applier's thread.
 *
 * <p>A thread can wait until the applier has committed a position, or request a pause. In a pause, the caller's work
 * runs on the applier's thread, while no source transaction is partly applied and all earlier ones are committed. So a
 * pause acts as the replication session's lock: it never overlaps with the replay of DDL or with another pause. The
 * caller waits meanwhile, so the work may use the caller's connections. Nothing in this class survives a crash.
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

    /** @param source used only to write markers, while synchronized on it */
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

    /** Writes a {@link Marker} into the stream, after every transaction that the source has committed. */
    public Lsn writeMarker() {
        synchronized (source) {
            try {
                return Marker.write(source);
            } catch (DatabaseException failure) {
                if (failure.isConnectionLost()) {
                    // Only a new replication session opens this connection again, and a caller such as a copy would
                    // retry for ever within this one. So the applier fails too.
                    pauses.add(() -> {
                        throw failure;
                    });
                }
                throw failure;
            }
        }
    }

    /**
     * Writes a marker and waits until the applier has committed past it, and so has applied all that the source had
     * committed. Returns the marker's LSN.
     */
    public Lsn catchUp() {
        Lsn marker = writeMarker();
        position.await(marker);
        return marker;
    }

    /**
     * Runs work in a pause, and returns its result or throws its exception. To change a table's state, use
     * {@link TableLifecycle} instead.
     *
     * @param changed the tables whose state the applier must reload; the collection is read after the work has run,
     *     even if the work fails
     */
    public <T> T betweenTransactions(Collection<Long> changed, Supplier<T> work) {
        Pause<T> pause = new Pause<>(work, () -> router.reload(changed));
        pauses.add(pause);
        return queue.awaitConsumer(pause::await);
    }

    @Override
    public void betweenTransactions(Collection<Long> changed, Runnable work) {
        betweenTransactions(changed, () -> {
            work.run();
            return true;
        });
    }

    /**
     * Runs DDL in a pause.
     *
     * @param work returns the tables whose state the applier must reload
     */
    public void changeSchema(Supplier<Set<Long>> work) {
        Set<Long> changed = new HashSet<>();
        betweenTransactions(changed, () -> {
            router.forgetWriters();
            changed.addAll(work.get());
        });
    }

    @Override
    public void tablesChanged(List<Long> oids) {
        signals.tablesChanged(oids);
    }

    /**
     * Takes a snapshot on the source, and runs work when the target has committed exactly the transactions that the
     * snapshot sees. The applier pauses for each of these two actions, and continues between them. Only one caller runs
     * at a time.
     *
     * @return false if the stream has no such position; the work may have run anyway, and its result must be discarded
     */
    public boolean atSnapshot(Supplier<Snapshot> take, Runnable work) {
        Waits.call(() -> {
            barrierLock.lockInterruptibly();
            return true;
        });
        try {
            return seek(take, work);
        } finally {
            barrierLock.unlock();
        }
    }

    /** Runs work in a pause, on the record of the rows whose generated columns have not been compared yet. */
    public <T> T withUncomparedRows(Function<UncomparedRows, T> work) {
        return betweenTransactions(List.of(), () -> work.apply(router.uncompared()));
    }

    /**
     * Runs work on the calling thread while the target shows only whole source transactions. That is always the case
     * without parallel apply.
     */
    public void withWholeTransactions(Runnable work) {
        parallelApply.disableDuring(() -> {
            if (parallelApply.isConfigured()) {
                betweenTransactions(List.of(), () -> {});
            }
            position.await(parallelApply.partsAhead().end());
            work.run();
        });
    }

    public DdlHistory ddlHistory() {
        return history;
    }

    /** Returns a copy of the recently applied transactions. Call this only in a pause. */
    public RecentTransactions recentTransactions() {
        return recent.copy();
    }

    /** Returns the work of the next pause that a thread waits for, if there is one. */
    @Nullable
    Runnable nextPause() {
        return pauses.poll();
    }

    /** Returns the barrier that a thread is waiting for, if any. The applier must pass each transaction to it. */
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
