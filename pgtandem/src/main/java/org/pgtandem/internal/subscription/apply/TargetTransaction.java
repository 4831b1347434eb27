package org.pgtandem.internal.subscription.apply;

import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.target.write.BatchBuilder;
import org.pgtandem.internal.target.write.CopyWrite;
import org.pgtandem.internal.target.write.PipelinedWrite;
import org.pgtandem.internal.target.write.PreparedWrite;
import org.pgtandem.internal.target.write.SingleRoundTripWrite;
import org.pgtandem.internal.target.write.TruncateCommand;
import org.pgtandem.internal.target.write.WriteBatch;

/**
 * The applier's open transaction on the target. The transaction begins with its first change, and ends by storing a
 * position.
 *
 * <p>Only the applier's thread uses this class. That thread collects changes, {@linkplain #prepareWrite chooses} how to write
 * each batch, and hands the result to the {@link WriterThread} as a {@link WriterJob}. It then collects the next batch
 * while the {@link Committer} writes the previous one. The two threads share one connection, so any method that returns
 * the connection first waits for the writer thread to finish. Nothing in this class survives a crash, after which the
 * stream resumes at the stored position.
 */
final class TargetTransaction {
    /**
     * Larger batches are slower: the target cannot reuse the space of old row versions, and the garbage collector
     * cannot reuse the heap.
     */
    private static final long BATCH_WEIGHT = 16 << 20;

    private static final long MAX_AGE_NANOS = 200_000_000;
    private static final long HIGH_LATENCY_NANOS = 2_000_000;

    /**
     * A transaction may stay open for this many round trips, so that the round trip of its commit takes only a small
     * part of the time with a distant target.
     */
    private static final long ROUND_TRIPS_IN_A_TRANSACTION = 25;

    /**
     * Sends the batches and truncations that must be written before the end of the transaction to the writer thread.
     */
    private final class ToWriterThread implements BatchBuilder.Output {
        @Override
        public void write(WriteBatch batch) {
            send(new WriterJob.Write(prepareWrite(batch, Optional.empty())));
        }

        @Override
        public void truncate(TruncateCommand truncation) {
            send(new WriterJob.Truncate(truncation));
        }
    }

    private final PgConnection target;
    private final WriterThread writerThread;
    private final Committer committer;
    private final ParallelApply parallelApply;
    private final Set<TargetName> touched = new HashSet<>();
    private long touchGeneration;
    private BatchBuilder batch = newBatch();
    private ChangeBuffer buffer = newBuffer();
    private boolean open;
    private boolean partlySent;
    private boolean hasCommitted;
    private long openedAt;

    TargetTransaction(
            PgConnection target, WriterThread writerThread, Committer committer, ParallelApply parallelApply) {
        this.target = target;
        this.writerThread = writerThread;
        this.committer = committer;
        this.parallelApply = parallelApply;
    }

    BatchBuilder batch() {
        open();
        return batch;
    }

    ChangeBuffer buffer() {
        open();
        return buffer;
    }

    /**
     * Returns the connection, inside the transaction. The applier may use the connection until it adds the next change.
     */
    PgConnection connection() {
        partlySent = true;
        return connectionForReading();
    }

    /** Like {@link #connection}, but the caller may only read. */
    PgConnection connectionForReading() {
        open();
        writerThread.drain();
        return committer.connection();
    }

    /** Like {@link #connection}, but first writes all changes so far and advances their sequences. */
    PgConnection flush(Lsn position) {
        buffer.flush();
        batch.flush();
        PgConnection connection = connection();
        committer.advanceSequences(takeTouched(), position);
        return connection;
    }

    /** Records a table whose sequences must be advanced before the transaction commits. */
    void touch(TargetName table) {
        touched.add(table);
    }

    /**
     * Returns a number that changes whenever the set of touched tables is cleared, after which a table must be touched
     * again.
     */
    long touchGeneration() {
        return touchGeneration;
    }

    void discardBuffered(long oid) {
        buffer.discard(oid);
    }

    void setExpendable(boolean expendable) {
        batch.setExpendable(expendable);
    }

    /**
     * Whether the batch is so large that it would soon be written anyway. The first batch is kept small, so that the
     * target starts working at once.
     */
    boolean isNearlyFull() {
        if (!hasCommitted) {
            return batch.weight() >= BATCH_WEIGHT / 8;
        }
        return batch.weight() >= BATCH_WEIGHT * 3 / 4 && (parallelApply.isConfigured() || !hasHighLatency());
    }

    boolean isOpen() {
        return open;
    }

    boolean isOld() {
        return open
                && System.nanoTime() - openedAt
                        >= Math.max(MAX_AGE_NANOS, ROUND_TRIPS_IN_A_TRANSACTION * target.roundTripNanos());
    }

    /**
     * Commits the changes together with the position.
     *
     * @param idle whether the caller has nothing else to do, in which case it commits on its own thread; otherwise the
     *     writer thread commits, and this method does not wait for that
     * @param onCommit runs after the commit, on the thread that has committed
     */
    void commit(Committer.Checkpoint checkpoint, boolean idle, Runnable onCommit) {
        buffer.flush();
        List<TargetName> tables = takeTouched();
        WriterJob job = open
                ? new WriterJob.Commit(
                        prepareWrite(batch.take(), partlySent ? Optional.empty() : Optional.of(checkpoint)),
                        tables,
                        checkpoint,
                        onCommit)
                : new WriterJob.StorePosition(checkpoint, onCommit);
        hasCommitted |= open;
        open = false;
        partlySent = false;
        if (idle) {
            writerThread.executeHere(() -> job.runOn(committer));
        } else {
            writerThread.execute(() -> job.runOn(committer));
        }
    }

    void rollBack() {
        writerThread.drain();
        committer.rollBack();
        batch = newBatch();
        buffer = newBuffer();
        open = false;
        partlySent = false;
    }

    /**
     * Prepares a batch with the first write method that accepts it.
     *
     * @param checkpointIfOnlyBatch the checkpoint that ends the transaction, if this batch is the transaction's only content
     */
    private PreparedWrite prepareWrite(WriteBatch batch, Optional<Committer.Checkpoint> checkpointIfOnlyBatch) {
        return checkpointIfOnlyBatch
                .flatMap(checkpoint -> SingleRoundTripWrite.of(batch))
                .or(() ->
                        checkpointIfOnlyBatch.flatMap(checkpoint -> ParallelWrite.of(batch, checkpoint, parallelApply)))
                .or(() -> CopyWrite.of(batch))
                .orElseGet(() -> new PipelinedWrite(batch));
    }

    private void send(WriterJob job) {
        partlySent = true;
        writerThread.execute(() -> job.runOn(committer));
    }

    private BatchBuilder newBatch() {
        return new BatchBuilder(new ToWriterThread(), BATCH_WEIGHT);
    }

    private ChangeBuffer newBuffer() {
        return new ChangeBuffer(this::send);
    }

    private boolean hasHighLatency() {
        return target.roundTripNanos() > HIGH_LATENCY_NANOS;
    }

    private List<TargetName> takeTouched() {
        List<TargetName> tables = List.copyOf(touched);
        touched.clear();
        touchGeneration++;
        return tables;
    }

    /** Makes the transaction count as open, so that it is committed soon. */
    void open() {
        if (!open) {
            open = true;
            openedAt = System.nanoTime();
            batch.setFlushesInsertsEarly(!parallelApply.isConfigured() && !hasHighLatency());
        }
    }
}
