package org.pgtandem.internal.subscription.apply;

import java.time.Instant;
import java.util.List;
import java.util.Map;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Pipeline;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.source.LastCommit;
import org.pgtandem.internal.source.decode.Frames;
import org.pgtandem.internal.target.sequence.SequenceMirror;
import org.pgtandem.internal.target.store.BufferStore;
import org.pgtandem.internal.target.store.PositionStore;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.write.BatchWriter;
import org.pgtandem.internal.target.write.PreparedWrite;
import org.pgtandem.internal.target.write.TableOwnerSandbox;
import org.pgtandem.internal.target.write.TransactionEnd;
import org.pgtandem.model.RunOptions;

/**
 * Runs the target transactions on the applier's connection. A transaction begins when its first statement is needed,
 * and commits together with the position that it has reached. So after a crash the target has both the rows and the
 * position, or neither. Storing the position fails if a newer replication session has raised the epoch.
 *
 * <p>This class has no lock. The writer thread uses it while running a {@link WriterJob}, and the applier's thread uses
 * it only after {@link WriterThread#drain}.
 */
final class Committer {
    /**
     * The position that a commit stores.
     *
     * @param previousPosition the position that was stored last
     * @param durable whether the commit waits for the disk, and for the target's synchronous standbys
     */
    record Checkpoint(Lsn previousPosition, Lsn position, Instant sourceTime, LastCommit lastCommit, boolean durable) {}

    /** Ends the open transaction at a checkpoint. */
    private final class End implements TransactionEnd {
        private final Checkpoint checkpoint;

        End(Checkpoint checkpoint) {
            this.checkpoint = checkpoint;
        }

        @Override
        public void addPosition() {
            positions.store(
                    writer.pipeline(), epoch, checkpoint.position(), checkpoint.sourceTime(), checkpoint.lastCommit());
        }

        @Override
        public void addCommit() {
            Pipeline pipeline = writer.pipeline();
            pipeline.checkRowCounts();
            context.reached(FaultPoint.BATCH_WRITTEN);
            if (!checkpoint.durable()) {
                pipeline.add("SET LOCAL synchronous_commit = off");
            }
            pipeline.add("COMMIT");
        }
    }

    private final CommandContext context;
    private final BatchWriter writer;
    private final SubscriptionState state;
    private final PositionStore positions;
    private final long epoch;
    private final SequenceMirror sequences;
    private boolean begun;

    Committer(
            CommandContext context,
            PgConnection target,
            String id,
            long epoch,
            SequenceMirror sequences,
            RunOptions.OnConflict onConflict) {
        this.context = context;
        this.writer = new BatchWriter(target, id, onConflict);
        this.state = new SubscriptionState(target, id);
        this.positions = state.position();
        this.epoch = epoch;
        this.sequences = sequences;
    }

    /** Returns the writer, inside the transaction. */
    BatchWriter writer() {
        if (!begun) {
            writer.begin();
            begun = true;
        }
        return writer;
    }

    /** Returns the connection, inside the transaction. */
    PgConnection connection() {
        return writer().connection();
    }

    /** Advances the sequences, so that they are not behind the rows that these tables have at this position. */
    void advanceSequences(List<TargetName> tables, Lsn position) {
        sequences.advance(this::connection, tables, position);
    }

    /** Buffers changes to tables that are being copied. The map's keys are the tables' OIDs on the source. */
    void buffer(Map<Long, Frames> blocks) {
        BufferStore store = state.withConnection(connection()).bufferedChanges();
        blocks.forEach((oid, frames) -> store.append(oid, frames.toBlock()));
    }

    /**
     * Writes the transaction's last batch, and commits.
     *
     * @param tables the tables whose sequences must be advanced first
     */
    void commit(PreparedWrite batch, List<TargetName> tables, Checkpoint checkpoint) {
        BatchWriter inTransaction = writer();
        advanceSequences(tables, checkpoint.position());
        TransactionEnd end = new End(checkpoint);
        if (batch.run(inTransaction, end) == PreparedWrite.Outcome.WRITTEN) {
            Pipeline pipeline = writer.pipeline();
            pipeline.checkRowCounts();
            ConflictRecorder.recordResolved(writer, state, checkpoint::position);
            // Deferred triggers run at the COMMIT, so the search path must be set for them.
            pipeline.add(TableOwnerSandbox.SET_TRIGGER_SEARCH_PATH);
            end.addCommit();
            pipeline.send();
        }
        begun = false;
        context.reached(FaultPoint.BATCH_COMMITTED);
    }

    /** Stores a position without any changes. This write is always durable. */
    void storePosition(Checkpoint checkpoint) {
        positions.store(epoch, checkpoint.position(), checkpoint.sourceTime(), checkpoint.lastCommit());
    }

    void rollBack() {
        writer.rollBack();
        begun = false;
    }
}
