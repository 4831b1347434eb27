package org.pgtandem.internal.subscription.apply;

import java.time.Instant;
import java.util.Collection;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Snapshot;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.RunCounters;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.LastCommit;
import org.pgtandem.internal.source.decode.ChangeHandler;
import org.pgtandem.internal.source.decode.ChangeQueue;
import org.pgtandem.internal.source.decode.RelationMessage;
import org.pgtandem.internal.source.decode.RowChange;
import org.pgtandem.internal.source.decode.Truncate;
import org.pgtandem.internal.target.ddl.DdlHistory;
import org.pgtandem.internal.target.store.PositionStore;
import org.pgtandem.internal.util.Waits;

/**
 * The one thread that applies the stream, and so the one that knows where the target stands.
 *
 * <p>Many source transactions become one target transaction, which ends on a source commit and stores that position.
 * It ends at once when no more is on its way, and otherwise after a fraction of a second. About one commit in a second waits for the disk, and
 * the source is told only of those, so a crash at any point repeats nothing and loses nothing. Whatever others write to
 * the target after a commit comes later in its WAL, and so cannot outlast that commit.
 *
 * <p>Other threads deal with it in two ways. {@link #awaitPosition} waits for a position to be committed.
 * {@link #between} has work done while no source transaction is half applied and all before is committed; every change
 * of a table's route happens there. Otherwise a copy could, say, finish with the changes that were kept for it while
 * more of them sat in this thread's open transaction, and those would never be applied.
 */
public final class Applier implements ChangeHandler {

    private static final long BACKLOG_PATIENCE_MILLIS = 25;

    /** How often a position is made durable, also when only WAL that is none of ours moves it. */
    private static final long IDLE_STORE_MILLIS = 1000;

    private final ChangeQueue queue;
    private final WriterThread writerThread = new WriterThread();
    private final TargetTransaction transaction;
    private final ParallelApply parallelApply;
    private final Router router;
    private final DdlHandler ddl;
    private final DdlHistory history;
    private final ConflictHandler conflicts;
    private final Consumer<List<Long>> onRequeue;
    private final RunCounters counters;
    private final RecentTransactions recent = new RecentTransactions();
    private final Queue<Runnable> tasks = new ConcurrentLinkedQueue<>();

    private final ReentrantLock seeking = new ReentrantLock();
    private volatile Lsn committed;
    private volatile Lsn awaited = Lsn.ZERO;
    private Lsn reached;
    private Lsn stored;
    private Instant reachedTime;
    private LastCommit lastCommit;

    /** Whether the transaction has a change. One that has none is sent by some ways of reading and not by others. */
    private boolean hasChanges;

    private Lsn flushed;
    private long flushedAt = System.nanoTime();
    private long unstoredChanges;
    private int xid;
    private boolean inTransaction;
    private boolean early;
    private @Nullable SnapshotBarrier barrier;

    /** @param onRequeue told of tables that were sent back to the queue, and after any DDL even of none
     */
    public Applier(
            CommandContext context,
            PgConnection target,
            String id,
            PositionStore.Position start,
            ChangeQueue queue,
            ConflictHandler conflicts,
            Carriers carriers,
            Consumer<List<Long>> onRequeue) {
        this.queue = queue;
        this.parallelApply = carriers.parallelApply();
        this.transaction = new TargetTransaction(
                target,
                writerThread,
                new Committer(context, target, id, start.epoch(), carriers.sequences(), conflicts.policy()),
                parallelApply);
        this.router = new Router(target, id, transaction, conflicts, parallelApply.ahead());
        this.ddl = new DdlHandler(carriers.replay(), transaction, router, carriers.sequences());
        this.history = carriers.replay().history();
        this.conflicts = conflicts;
        this.onRequeue = onRequeue;
        this.counters = context.counters();
        this.committed = start.lsn();
        this.flushed = start.lsn();
        this.reached = start.lsn();
        this.stored = start.lsn();
        this.reachedTime = start.sourceTime();
        this.lastCommit = start.lastCommit();
    }

    /** Starts the threads, which end only by an exception. */
    public void start(Scope scope) {
        parallelApply.start(scope);
        scope.spawn("write", writerThread::run);
        scope.spawn("apply", this::run);
    }

    /** The position that the target has committed. */
    public Lsn position() {
        return committed;
    }

    public synchronized void awaitPosition(Lsn position) {
        if (position.isAfter(awaited)) {
            awaited = position;
        }
        queue.awaitConsumer(() -> Waits.on(() -> {
            while (position.isAfter(committed)) {
                wait();
            }
            return true;
        }));
    }

    /**
     * Runs work on the applier's thread, between two transactions, and returns its result or throws its exception.
     *
     * @param changed the tables whose stored state the work may change; read after it has run, even if it fails
     */
    public <T> T between(Collection<Long> changed, Supplier<T> work) {
        CompletableFuture<T> result = new CompletableFuture<>();
        tasks.add(() -> {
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

    public void between(Collection<Long> changed, Runnable work) {
        between(changed, () -> {
            work.run();
            return true;
        });
    }

    /**
     * Has a source snapshot taken, and work done when the target has committed exactly what that snapshot sees. The
     * applier pauses for each of the two, and for nothing in between. Callers take turns.
     *
     * @param catchUp returns once the applier is past all that the source has committed
     * @return false if the stream has no such point; the work may have been done all the same, and is then worthless
     */
    public boolean atSnapshot(Supplier<Snapshot> take, Runnable work, Runnable catchUp) {
        Waits.on(() -> {
            seeking.lockInterruptibly();
            return true;
        });
        try {
            return seek(take, work, catchUp);
        } finally {
            seeking.unlock();
        }
    }

    /** Runs work on the rows that are still to be compared, {@link #between} transactions. */
    public <T> T withUncompared(Function<UncomparedRows, T> work) {
        return between(List.of(), () -> work.apply(router.uncompared()));
    }

    private boolean seek(Supplier<Snapshot> take, Runnable work, Runnable catchUp) {
        SnapshotBarrier sought = between(List.of(), () -> {
            SnapshotBarrier begun = new SnapshotBarrier(take.get(), recent, work);
            barrier = begun;
            return begun;
        });
        try {
            catchUp.run();
            return between(List.of(), sought::finish);
        } finally {
            between(List.of(), () -> {
                barrier = null;
            });
        }
    }

    /** Runs work on the calling thread while the target shows only whole transactions, as with one connection it always does. */
    public void withWholeTransactions(Runnable work) {
        parallelApply.holdOffDuring(() -> {
            if (parallelApply.isOn()) {
                between(List.of(), () -> {});
            }
            awaitPosition(parallelApply.ahead().end());
            work.run();
        });
    }

    public DdlHistory ddlHistory() {
        return history;
    }

    /** For work that runs {@link #between} transactions. */
    public RecentTransactions recentTransactions() {
        return recent.copy();
    }

    @Override
    public void begin(int xid, Lsn commit, Instant time) {
        if (barrier != null) {
            barrier.before(xid, this::storeAndWait);
        }
        if (conflicts.begin(xid, commit)) {
            store();
        }
        this.xid = xid;
        inTransaction = true;
    }

    @Override
    public void beginEarly(int xid) {
        storeAndWait();
        this.xid = xid;
        inTransaction = true;
        setEarly(true);
    }

    @Override
    public void withdraw() {
        hasChanges = false;
        unstoredChanges = 0;
        transaction.rollBack();
        router.uncompared().rolledBack();
        router.reload(router.takeRequeued());
        inTransaction = false;
        setEarly(false);
    }

    @Override
    public void row(RelationMessage relation, RowChange change) {
        hasChanges = true;
        if (relation.isDdlLog()) {
            ddl.row(xid, change);
        } else {
            unstoredChanges++;
            router.row(xid, relation, change);
        }
    }

    @Override
    public void truncate(Truncate truncate) {
        hasChanges = true;
        // The flags are of no use: CASCADE has been expanded already, and sequences are carried by value.
        router.truncate(xid, truncate.oids());
    }

    @Override
    public void commit(Lsn end, Instant time) {
        if (barrier != null && early) {
            // Its place among the commits is known only now. All before it was stored when it began.
            barrier.before(xid, () -> {});
        }
        boolean heldDdl = ddl.finish();
        conflicts.finish(transaction, end);
        recent.add(xid, end);
        if (hasChanges) {
            lastCommit = LastCommit.of(reached, end, time);
            hasChanges = false;
        }
        inTransaction = false;
        advance(end, time);
        if (heldDdl) {
            // Its locks stop the target's readers, and an enum's new value cannot be used before it commits.
            storeAndWait();
            ddl.report(counters, time);
            onRequeue.accept(List.of());
        } else if (early) {
            storeAndWait();
        } else if (transaction.isNearlyFull() || transaction.isOld()) {
            store();
        }
        setEarly(false);
        runTasks();
    }

    @Override
    public void advance(Lsn position, Instant time) {
        if (position.isAfter(reached)) {
            reached = position;
            recent.advance(position);
            reachedTime = time.isAfter(reachedTime) ? time : reachedTime;
        }
    }

    private void run() {
        router.warmUp();
        boolean backlog = false;
        try {
            while (!Thread.currentThread().isInterrupted()) {
                ChangeQueue.Delivery delivery = queue.take(patience(backlog));
                apply(delivery);
                backlog = delivery.backlog();
            }
        } catch (RuntimeException failure) {
            // It may yet be rolled back, and its position is not known. The next session waits for its commit.
            throw early && !Failures.isTransient(failure)
                    ? Failures.transientFailure("a large transaction could not be applied before its commit")
                    : conflicts.conclude(failure);
        }
    }

    private void apply(ChangeQueue.Delivery delivery) {
        router.expect(delivery::tables);
        delivery.calls().forEach(call -> call.accept(this));

        if (inTransaction) {
            return;
        }
        boolean nothingArrived = delivery.calls().isEmpty();
        if (delivery.urgent() || isStoreDue(nothingArrived)) {
            store(delivery.urgent(), nothingArrived);
        }
        if (nothingArrived) {
            writerThread.drain();
        }
        runTasks();
    }

    private void setEarly(boolean early) {
        this.early = early;
        transaction.setExpendable(early);
    }

    private long patience(boolean backlog) {
        if (inTransaction || !transaction.isOpen()) {
            return stored.isAfter(committed) ? BACKLOG_PATIENCE_MILLIS : IDLE_STORE_MILLIS;
        }
        return backlog ? BACKLOG_PATIENCE_MILLIS : 0;
    }

    private boolean isStoreDue(boolean nothingArrived) {
        if (awaited.isAfter(stored) && !awaited.isAfter(reached)) {
            return true;
        }
        if (transaction.isOpen()) {
            return nothingArrived || transaction.isOld();
        }
        return isFlushDue();
    }

    private boolean isFlushDue() {
        return (System.nanoTime() - flushedAt) / 1_000_000 >= IDLE_STORE_MILLIS;
    }

    private void store() {
        store(false, false);
    }

    /** Even a position that no change comes with is stored before it is confirmed, so the slot is never ahead. */
    private void store(boolean urgent, boolean idle) {
        if (!transaction.isOpen() && !reached.isAfter(urgent || isFlushDue() ? flushed : stored)) {
            return;
        }
        Committer.Checkpoint checkpoint = new Committer.Checkpoint(
                stored, reached, reachedTime, lastCommit, urgent || !transaction.isOpen() || isFlushDue());
        List<Long> requeued = router.takeRequeued();
        long changes = unstoredChanges;
        unstoredChanges = 0;
        transaction.commit(checkpoint, idle, () -> onCommit(checkpoint, requeued, changes));
        stored = reached;
        if (checkpoint.durable()) {
            flushed = reached;
            flushedAt = System.nanoTime();
        }
    }

    private void storeAndWait() {
        store();
        writerThread.drain();
    }

    private void onCommit(Committer.Checkpoint checkpoint, List<Long> requeued, long changes) {
        counters.addChanges(changes);
        if (checkpoint.durable()) {
            queue.confirm(checkpoint.position());
        }
        synchronized (this) {
            committed = checkpoint.position();
            notifyAll();
        }
        if (!requeued.isEmpty()) {
            onRequeue.accept(requeued);
        }
    }

    private void runTasks() {
        for (Runnable task = tasks.poll(); task != null; task = tasks.poll()) {
            if (transaction.isOpen()) {
                store();
            }
            writerThread.drain();
            task.run();
        }
    }
}
