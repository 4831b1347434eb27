package org.pgtandem.internal.subscription.apply;

import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiConsumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Pipeline;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.target.store.CommittedPartStore;
import org.pgtandem.internal.target.write.BatchWriter;
import org.pgtandem.internal.target.write.KeyOrderIndependence;
import org.pgtandem.internal.target.write.TableOwnerSandbox;
import org.pgtandem.internal.target.write.WriteBatch;
import org.pgtandem.internal.target.write.WriteConnections;
import org.pgtandem.internal.util.Lazy;
import org.pgtandem.model.RunOptions;

/**
 * The connections of {@code --apply-jobs}, among which {@link ParallelWrite} divides a batch of whole transactions.
 *
 * <p>Each connection has a {@link WriterThread}. The thread that writes the batch coordinates them, and waits for all
 * of them after each step:
 *
 * <ol>
 *   <li>Each connection writes its parts and records them in the {@link CommittedPartStore}, without committing. If any
 *       connection meets a conflict or a lock timeout (it may be waiting for another of the connections), all of them
 *       roll back.
 *   <li>The coordinator stores the position on its own connection, which also checks the epoch.
 *   <li>The connections commit.
 *   <li>The coordinator deletes the records, and commits the deletion together with the position.
 * </ol>
 *
 * <p>A crash after step 2 can leave parts committed without the position. The next replication session finds their
 * records, and skips their changes. Any thread may call {@link #disableDuring}, which changes only an atomic counter.
 */
public final class ParallelApply {
    private record Job(WriterThread writerThread, Supplier<BatchWriter> writer) {}

    private final CommandContext context;
    private final String id;
    private final CommittedPartStore.PartsAhead partsAhead;
    private final List<Job> jobs;
    private final AtomicInteger disableCount = new AtomicInteger();

    /** @param partsAhead the parts that an earlier replication session committed past the stored position */
    public ParallelApply(
            CommandContext context,
            String id,
            int jobs,
            CommittedPartStore.PartsAhead partsAhead,
            Supplier<PgConnection> connect) {
        this.context = context;
        this.id = id;
        this.partsAhead = partsAhead;
        this.jobs = Stream.generate(() -> new Job(new WriterThread(), new Lazy<>(() -> newWriter(connect.get(), id))))
                .limit(jobs > 1 ? jobs : 0)
                .toList();
    }

    void start(Scope scope) {
        jobs.forEach(job -> scope.spawn("share", job.writerThread()::run));
    }

    boolean isConfigured() {
        return !jobs.isEmpty();
    }

    CommittedPartStore.PartsAhead partsAhead() {
        return partsAhead;
    }

    /** Runs work, and starts no parallel batch until the work has ended. */
    void disableDuring(Runnable work) {
        disableCount.incrementAndGet();
        try {
            work.run();
        } finally {
            disableCount.decrementAndGet();
        }
    }

    /**
     * Whether a batch that begins at this position may be divided. A partly committed batch must be completed first, so
     * that the recorded parts of two batches never overlap.
     */
    boolean isAvailableFrom(Lsn start) {
        return isConfigured() && disableCount.get() == 0 && !partsAhead.end().isAfter(start);
    }

    List<Partitioner.Assignment> divide(PgConnection target, WriteBatch batch) {
        return Partitioner.partition(
                batch,
                jobs.size(),
                KeyOrderIndependence.among(target, batch.tables().keySet()));
    }

    /** Runs step 1, and returns whether every part was written. If not, all parts have been rolled back. */
    boolean write(List<Partitioner.Assignment> assignments, Lsn end) {
        AtomicBoolean allWritten = new AtomicBoolean(true);
        runOnEachConnection(assignments, (writer, assignment) -> {
            writer.begin();
            CommittedPartStore.record(writer.pipeline(), id, assignment.committedParts(), end);
            if (!writer.writeIfNoConflict(assignment.batch())) {
                allWritten.set(false);
                writer.rollBack();
            }
        });
        if (!allWritten.get()) {
            runOnEachConnection(assignments, (writer, assignment) -> writer.rollBack());
        }
        return allWritten.get();
    }

    /**
     * Runs step 3, and adds the deletion of step 4 to the coordinator's pipeline.
     *
     * @param coordinator the pipeline that has stored the position, and will commit it next
     */
    void commit(List<Partitioner.Assignment> assignments, Pipeline coordinator, Lsn end) {
        runOnEachConnection(assignments, (writer, assignment) -> {
            context.reached(FaultPoint.SHARE_WRITTEN);
            writer.pipeline().add(TableOwnerSandbox.SET_TRIGGER_SEARCH_PATH);
            writer.pipeline().add("COMMIT");
            writer.pipeline().send();
        });
        CommittedPartStore.forgetUpTo(coordinator, id, end);
    }

    private void runOnEachConnection(
            List<Partitioner.Assignment> assignments, BiConsumer<BatchWriter, Partitioner.Assignment> work) {
        for (int index = 0; index < assignments.size(); index++) {
            Job job = jobs.get(index);
            Partitioner.Assignment assignment = assignments.get(index);
            job.writerThread().execute(() -> work.accept(job.writer().get(), assignment));
        }
        jobs.forEach(job -> job.writerThread().drain());
    }

    /**
     * Prepares a connection whose commits do not wait for the disk. That is safe because the position commits later in
     * the WAL, and so reaches the disk only after the parts.
     */
    private static BatchWriter newWriter(PgConnection target, String id) {
        WriteConnections.prepare(target, id).configure("SET lock_timeout = '500ms'; SET synchronous_commit = off");
        return new BatchWriter(target, id, RunOptions.OnConflict.STOP);
    }
}
