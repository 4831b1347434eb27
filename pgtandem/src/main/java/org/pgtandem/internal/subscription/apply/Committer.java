package org.pgtandem.internal.subscription.apply;

import java.time.Instant;
import java.util.List;
import java.util.Optional;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Pipeline;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.source.LastCommit;
import org.pgtandem.internal.target.sequence.SequenceMirror;
import org.pgtandem.internal.target.store.PositionStore;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.write.BatchWriter;
import org.pgtandem.internal.target.write.SingleRoundTripWrite;
import org.pgtandem.internal.target.write.TableOwnerSandbox;
import org.pgtandem.internal.target.write.WriteBatch;
import org.pgtandem.model.RunOptions;

/**
 * The applier's connection, as its lane sees it: begins the target transaction when the first statement needs that, and
 * ends it with a position. It belongs to whichever thread has the connection, except for {@link #prepare}.
 */
final class Committer {
    /**
     * @param before the position that was stored last
     * @param durable whether the commit waits for the disk, and for the target's synchronous standbys
     */
    record Checkpoint(Lsn before, Lsn position, Instant sourceTime, LastCommit lastCommit, boolean durable) {}

    private final CommandContext context;
    private final BatchWriter writer;
    private final PositionStore positions;
    private final String id;
    private final long epoch;
    private final SequenceMirror sequences;
    private final ParallelApply parallelApply;
    private boolean begun;

    Committer(
            CommandContext context,
            PgConnection target,
            String id,
            long epoch,
            Carriers carriers,
            RunOptions.OnConflict onConflict) {
        this.context = context;
        this.writer = new BatchWriter(target, id, onConflict);
        this.positions = new SubscriptionState(target, id).position();
        this.id = id;
        this.epoch = epoch;
        this.sequences = carriers.sequences();
        this.parallelApply = carriers.parallelApply();
    }

    BatchWriter writer() {
        return writer;
    }

    void begin() {
        if (!begun) {
            writer.begin();
            begun = true;
        }
    }

    /** Inside the transaction. */
    PgConnection connection() {
        begin();
        return writer.connection();
    }

    /** Moves these tables' sequences forward. */
    void cover(List<TargetName> tables, Lsn position) {
        sequences.cover(this::connection, tables, position);
    }

    /**
     * Returns what writes a transaction's last parcel, and commits.
     *
     * @param whole whether that parcel is all that the transaction has
     */
    Runnable prepare(WriteBatch batch, boolean whole, List<TargetName> tables, Checkpoint checkpoint) {
        boolean spreads = whole && parallelApply.isWorthIt(batch, checkpoint.before());
        Optional<SingleRoundTripWrite> quick = whole ? SingleRoundTripWrite.of(batch) : Optional.empty();
        // The ordinary way is worked out here, beside the lane, unless it is only the fallback.
        BatchWriter.Write write =
                spreads || quick.isPresent() ? trailer -> writer.prepare(batch).run(trailer) : writer.prepare(batch);
        return () -> {
            begin();
            cover(tables, checkpoint.position());
            if (quick.isPresent() && commitAtOnce(quick.get(), checkpoint)) {
                return;
            }
            List<Partitioner.Portion> portions = spreads ? parallelApply.deal(writer.connection(), batch) : List.of();
            if (!portions.isEmpty() && parallelApply.write(portions, checkpoint.position())) {
                addPosition(checkpoint);
                writer.pipeline().send();
                parallelApply.commit(portions, writer.pipeline(), checkpoint.position());
            } else {
                write.run(() -> addPosition(checkpoint));
            }
            commit(checkpoint);
        };
    }

    /** For a position that no change comes with. It is always durable. */
    void store(Checkpoint checkpoint) {
        positions.store(epoch, checkpoint.position(), checkpoint.sourceTime(), checkpoint.lastCommit());
    }

    void rollBack() {
        writer.rollBack();
        begun = false;
    }

    private void addPosition(Checkpoint checkpoint) {
        positions.store(
                writer.pipeline(), epoch, checkpoint.position(), checkpoint.sourceTime(), checkpoint.lastCommit());
    }

    /** If it returns false, a new transaction is open. The sequences stay where they were moved. */
    private boolean commitAtOnce(SingleRoundTripWrite quick, Checkpoint checkpoint) {
        boolean committed = quick.run(writer.pipeline(), () -> {
            addPosition(checkpoint);
            addCommit(checkpoint);
        });
        if (committed) {
            noteCommitted();
        } else {
            rollBack();
            begin();
        }
        return committed;
    }

    private void commit(Checkpoint checkpoint) {
        Pipeline pipeline = writer.pipeline();
        pipeline.settle();
        writer.conflictCounts().save(writer::connection, id, checkpoint::position);
        // Deferred triggers run now.
        pipeline.add(TableOwnerSandbox.CODES_PATH);
        addCommit(checkpoint);
        pipeline.send();
        noteCommitted();
    }

    private void addCommit(Checkpoint checkpoint) {
        Pipeline pipeline = writer.pipeline();
        pipeline.settle();
        context.reached(FaultPoint.BATCH_WRITTEN);
        if (!checkpoint.durable()) {
            pipeline.add("SET LOCAL synchronous_commit = off");
        }
        pipeline.add("COMMIT");
    }

    private void noteCommitted() {
        begun = false;
        context.reached(FaultPoint.BATCH_COMMITTED);
    }
}
