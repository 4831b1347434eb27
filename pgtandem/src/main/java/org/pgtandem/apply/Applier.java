package org.pgtandem.apply;

import java.time.Instant;
import java.util.Collection;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.pgtandem.batch.Batch;
import org.pgtandem.catalog.Lsn;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Waits;
import org.pgtandem.decode.ChangeHandler;
import org.pgtandem.decode.Decoder;
import org.pgtandem.decode.Message;
import org.pgtandem.decode.RelationMessage;
import org.pgtandem.decode.SlotReader;
import org.pgtandem.state.Context;
import org.pgtandem.state.PositionStore;

/**
 * The one thread that applies the stream, and so the one that knows where the target stands.
 *
 * <p>Many source transactions become one target transaction, which ends on a source commit and stores that position.
 * It ends at once when no more is on its way, and otherwise after half a second. The source is told of a position only
 * after that commit, so a crash at any point repeats nothing and loses nothing.
 *
 * <p>Other threads deal with it in two ways. {@link #awaitPosition} waits for a position to be durable.
 * {@link #between} has work done while no source transaction is half applied and all before is committed; every change
 * of a table's route happens there. Otherwise a copy could, say, finish with the changes that were kept for it while
 * more of them sat in this thread's open transaction, and those would never be applied.
 */
public final class Applier implements ChangeHandler {
    private static final long LONGEST_BATCH_MILLIS = Long.getLong("batch", 500);
    private static final long BACKLOG_PATIENCE_MILLIS = 25;

    /** How often a position is stored when only WAL that is none of ours moves it. */
    private static final long IDLE_STORE_MILLIS = 1000;

    private final SlotReader reader;
    private final TargetTransaction transaction;
    private final Router router;
    private final Lsn suspect;
    private final Consumer<List<Long>> onRequeue;
    private final RecentTransactions recent = new RecentTransactions();
    private final Queue<Runnable> tasks = new ConcurrentLinkedQueue<>();

    private volatile Lsn durable;
    private volatile Lsn awaited = Lsn.ZERO;
    private Lsn reached;
    private Instant reachedTime;
    private long storedAt = System.nanoTime();
    private int xid;
    private Lsn commit = Lsn.ZERO;

    /**
     * @param suspect the transaction that blocked the last session, or zero; all before it is committed on its own
     * @param onRequeue told of tables that were sent back to the queue because their definition changed
     */
    public Applier(
            Context context,
            Database target,
            String id,
            PositionStore.Position start,
            SlotReader reader,
            Lsn suspect,
            Consumer<List<Long>> onRequeue) {
        this.reader = reader;
        this.transaction = new TargetTransaction(context, Batch.prepare(target), id, start.epoch());
        this.router = new Router(target, id, transaction);
        this.suspect = suspect;
        this.onRequeue = onRequeue;
        this.durable = start.lsn();
        this.reached = start.lsn();
        this.reachedTime = start.sourceTime();
    }

    /** The applying thread's work. It ends only by an exception. */
    public void run(Supplier<Database> source) {
        try (Decoder decoder = new Decoder(this, source)) {
            boolean backlog = false;
            while (!Thread.currentThread().isInterrupted()) {
                SlotReader.Delivery delivery = reader.take(patience(backlog, decoder));
                delivery.packets().forEach(decoder::accept);
                backlog = delivery.backlog();
                if (decoder.inTransaction()) {
                    continue;
                }
                if (delivery.urgent() || isStoreDue(delivery.packets().isEmpty())) {
                    store();
                }
                runTasks();
            }
        }
    }

    /** The position that the target has on disk. */
    public Lsn position() {
        return durable;
    }

    public synchronized void awaitPosition(Lsn position) {
        if (position.isAfter(awaited)) {
            awaited = position;
            reader.wakeConsumer();
        }
        while (position.isAfter(durable)) {
            Waits.on(() -> {
                wait();
                return true;
            });
        }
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
        reader.wakeConsumer();
        return Waits.result(result);
    }

    /** For work that runs {@link #between} transactions. */
    public RecentTransactions recentTransactions() {
        return recent.copy();
    }

    @Override
    public void begin(int xid, Lsn commit) {
        if (commit.equals(suspect)) {
            store();
        }
        this.xid = xid;
        this.commit = commit;
        recent.add(xid);
    }

    @Override
    public void row(RelationMessage relation, Message message) {
        router.row(xid, commit, relation, message);
    }

    @Override
    public void truncate(List<Long> tables) {
        router.truncate(xid, tables);
    }

    @Override
    public void commit(Lsn end, Instant time) {
        advance(end, time);
        if (transaction.ageMillis() >= LONGEST_BATCH_MILLIS) {
            store();
        }
        runTasks();
    }

    @Override
    public void advance(Lsn position, Instant time) {
        if (position.isAfter(reached)) {
            reached = position;
            reachedTime = time;
        }
    }

    private long patience(boolean backlog, Decoder decoder) {
        if (decoder.inTransaction() || !transaction.isOpen()) {
            return IDLE_STORE_MILLIS;
        }
        return backlog ? BACKLOG_PATIENCE_MILLIS : 0;
    }

    private boolean isStoreDue(boolean nothingArrived) {
        if (awaited.isAfter(durable) && !awaited.isAfter(reached)) {
            return true;
        }
        if (transaction.isOpen()) {
            return nothingArrived || transaction.ageMillis() >= LONGEST_BATCH_MILLIS;
        }
        return (System.nanoTime() - storedAt) / 1_000_000 >= IDLE_STORE_MILLIS;
    }

    /** Even a position that no change comes with is stored before it is confirmed, so the slot is never ahead. */
    private void store() {
        if (!transaction.isOpen() && !reached.isAfter(durable)) {
            return;
        }
        transaction.commit(reached, reachedTime);
        storedAt = System.nanoTime();
        reader.confirm(reached);
        synchronized (this) {
            durable = reached;
            notifyAll();
        }
        List<Long> requeued = router.takeRequeued();
        if (!requeued.isEmpty()) {
            onRequeue.accept(requeued);
        }
    }

    private void runTasks() {
        for (Runnable task = tasks.poll(); task != null; task = tasks.poll()) {
            if (transaction.isOpen()) {
                store();
            }
            task.run();
        }
    }
}
