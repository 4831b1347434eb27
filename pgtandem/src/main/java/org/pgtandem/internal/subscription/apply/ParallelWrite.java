package org.pgtandem.internal.subscription.apply;

import java.util.List;
import java.util.Optional;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.target.write.BatchWriter;
import org.pgtandem.internal.target.write.PipelinedWrite;
import org.pgtandem.internal.target.write.PreparedWrite;
import org.pgtandem.internal.target.write.TransactionEnd;
import org.pgtandem.internal.target.write.WriteBatch;

/**
 * Writes a large batch through the connections of {@link ParallelApply}. The parts commit before the position does, so
 * the batch must be the only content of its transaction. If the batch cannot be divided, or a part fails,
 * {@link PipelinedWrite} writes it instead.
 */
final class ParallelWrite implements PreparedWrite {
    /** A batch with fewer changes is written in less time than it takes to wake the other threads. */
    private static final int MIN_CHANGES = 500;

    private final ParallelApply connections;
    private final WriteBatch batch;
    private final Lsn position;

    private ParallelWrite(ParallelApply connections, WriteBatch batch, Lsn position) {
        this.connections = connections;
        this.batch = batch;
        this.position = position;
    }

    /**
     * Prepares a parallel write. Returns empty if the batch is small or expendable, or if the connections may not be
     * used now.
     */
    static Optional<PreparedWrite> of(WriteBatch batch, Committer.Checkpoint checkpoint, ParallelApply connections) {
        return connections.isAvailableFrom(checkpoint.previousPosition())
                        && !batch.expendable()
                        && batch.size() >= MIN_CHANGES
                ? Optional.of(new ParallelWrite(connections, batch, checkpoint.position()))
                : Optional.empty();
    }

    @Override
    public Outcome run(BatchWriter writer, TransactionEnd end) {
        List<Partitioner.Assignment> assignments = connections.divide(writer.connection(), batch);
        if (assignments.size() < 2 || !connections.write(assignments, position)) {
            return new PipelinedWrite(batch).run(writer, end);
        }
        // Storing the position checks the epoch, which must happen before any part commits.
        end.addPosition();
        writer.pipeline().send();
        connections.commit(assignments, writer.pipeline(), position);
        return Outcome.WRITTEN;
    }
}
