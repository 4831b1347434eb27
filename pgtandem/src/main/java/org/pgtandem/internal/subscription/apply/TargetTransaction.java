package org.pgtandem.internal.subscription.apply;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Executor;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.target.store.BufferStore;
import org.pgtandem.internal.target.write.BatchBuilder;

/** The applier's open transaction on the target. It begins with its first change, and ends by storing a position. */
final class TargetTransaction {
    /** Larger batches are slower: the target cannot reuse the space of old row versions, nor our collector the heap. */
    private static final long BATCH_WEIGHT = 16 << 20;

    private static final long LONGEST_NANOS = 200_000_000;
    private static final long FAR_NANOS = 2_000_000;

    /** A commit costs a distant target a round trip, which this keeps to a small share of its time. */
    private static final long ROUND_TRIPS_IN_A_TRANSACTION = 25;

    private final PgConnection target;
    private final WriterThread writerThread;
    private final Committer committer;
    private final BufferStore kept;
    private final boolean spreads;
    private final Set<TargetName> touched = new HashSet<>();
    private long stretch;
    private BatchBuilder batch;
    private ChangeBuffer buffer;
    private boolean open;
    private boolean partlySent;
    private boolean hasCommitted;
    private long openedAt;

    TargetTransaction(
            PgConnection target, WriterThread writerThread, Committer committer, BufferStore kept, boolean spreads) {
        this.target = target;
        this.writerThread = writerThread;
        this.committer = committer;
        this.kept = kept;
        this.spreads = spreads;
        this.batch = new BatchBuilder(committer.writer(), BATCH_WEIGHT, this::send);
        this.buffer = new ChangeBuffer(kept, this::sendKept);
    }

    BatchBuilder batch() {
        open();
        return batch;
    }

    ChangeBuffer buffer() {
        open();
        return buffer;
    }

    /** The connection, inside the transaction, for the applier's own use until it next adds a change. */
    PgConnection connection() {
        partlySent = true;
        return catalog();
    }

    /** Like {@link #connection}, only for reading. */
    PgConnection catalog() {
        open();
        writerThread.drain();
        return committer.connection();
    }

    /** Like {@link #connection}, with every change so far written. */
    PgConnection flush(Lsn position) {
        buffer.flush();
        batch.flush();
        PgConnection connection = connection();
        committer.cover(takeTouched(), position);
        return connection;
    }

    /** Notes a table whose sequences must be moved forward before this commits. */
    void touch(TargetName table) {
        touched.add(table);
    }

    /** Changes whenever the tables that were touched are forgotten. */
    long stretch() {
        return stretch;
    }

    void forgetKept(long oid) {
        buffer.forget(oid);
    }

    void setExpendable(boolean expendable) {
        batch.setExpendable(expendable);
    }

    /** Whether the batch is about to be written in any case. A session's first is small, so the target starts at once. */
    boolean isNearlyFull() {
        if (!hasCommitted) {
            return batch.weight() >= BATCH_WEIGHT / 8;
        }
        return batch.weight() >= BATCH_WEIGHT * 3 / 4 && (spreads || !isFar());
    }

    boolean isOpen() {
        return open;
    }

    boolean isOld() {
        return open
                && System.nanoTime() - openedAt
                        >= Math.max(LONGEST_NANOS, ROUND_TRIPS_IN_A_TRANSACTION * target.roundTripNanos());
    }

    /**
     * Has the changes and the position committed together.
     *
     * @param idle whether the caller has nothing else to do, and so may as well do that itself; else this returns at once
     */
    void commit(Committer.Checkpoint checkpoint, boolean idle, Runnable onceCommitted) {
        buffer.flush();
        List<TargetName> tables = takeTouched();
        Runnable commit = open
                ? committer.prepare(batch.take(), !partlySent, tables, checkpoint)
                : () -> committer.store(checkpoint);
        hasCommitted |= open;
        open = false;
        partlySent = false;
        Executor executor = idle ? writerThread::executeHere : writerThread;
        executor.execute(() -> {
            commit.run();
            onceCommitted.run();
        });
    }

    void rollBack() {
        writerThread.drain();
        committer.rollBack();
        batch = new BatchBuilder(committer.writer(), BATCH_WEIGHT, this::send);
        buffer = new ChangeBuffer(kept, this::sendKept);
        open = false;
        partlySent = false;
    }

    private boolean isFar() {
        return target.roundTripNanos() > FAR_NANOS;
    }

    private List<TargetName> takeTouched() {
        List<TargetName> tables = List.copyOf(touched);
        touched.clear();
        stretch++;
        return tables;
    }

    private void open() {
        if (!open) {
            open = true;
            openedAt = System.nanoTime();
            batch.setHurriesInserts(!spreads && !isFar());
        }
    }

    private void send(Runnable work) {
        partlySent = true;
        writerThread.execute(() -> {
            committer.begin();
            work.run();
        });
    }

    private void sendKept(Runnable work) {
        send(() -> {
            committer.connection();
            work.run();
        });
    }
}
