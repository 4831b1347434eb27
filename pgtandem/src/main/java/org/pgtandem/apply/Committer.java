package org.pgtandem.apply;

import java.time.Instant;
import java.util.List;
import java.util.Optional;
import org.pgtandem.batch.Parcel;
import org.pgtandem.batch.ParcelWriter;
import org.pgtandem.batch.QuickWrite;
import org.pgtandem.batch.TableCode;
import org.pgtandem.catalog.LastCommit;
import org.pgtandem.catalog.Lsn;
import org.pgtandem.catalog.TableName;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Pipeline;
import org.pgtandem.model.RunOptions;
import org.pgtandem.sequence.SequenceMirror;
import org.pgtandem.state.Context;
import org.pgtandem.state.FaultPoint;
import org.pgtandem.state.PositionStore;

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

    private final Context context;
    private final ParcelWriter writer;
    private final PositionStore positions;
    private final String id;
    private final long epoch;
    private final SequenceMirror sequences;
    private final Spread spread;
    private boolean begun;

    Committer(
            Context context,
            Database target,
            String id,
            long epoch,
            Carriers carriers,
            RunOptions.OnConflict onConflict) {
        this.context = context;
        this.writer = new ParcelWriter(target, id, onConflict);
        this.positions = new PositionStore(target, id);
        this.id = id;
        this.epoch = epoch;
        this.sequences = carriers.sequences();
        this.spread = carriers.spread();
    }

    ParcelWriter writer() {
        return writer;
    }

    void begin() {
        if (!begun) {
            writer.begin();
            begun = true;
        }
    }

    /** Inside the transaction. */
    Database connection() {
        begin();
        return writer.connection();
    }

    /** Moves these tables' sequences forward. */
    void cover(List<TableName> tables, Lsn position) {
        sequences.cover(this::connection, tables, position);
    }

    /**
     * Returns what writes a transaction's last parcel, and commits.
     *
     * @param whole whether that parcel is all that the transaction has
     */
    Runnable prepare(Parcel parcel, boolean whole, List<TableName> tables, Checkpoint checkpoint) {
        boolean spreads = whole && spread.isWorthIt(parcel, checkpoint.before());
        Optional<QuickWrite> quick = whole ? QuickWrite.of(parcel) : Optional.empty();
        // The ordinary way is worked out here, beside the lane, unless it is only the fallback.
        ParcelWriter.Write write =
                spreads || quick.isPresent() ? trailer -> writer.prepare(parcel).run(trailer) : writer.prepare(parcel);
        return () -> {
            begin();
            cover(tables, checkpoint.position());
            if (quick.isPresent() && commitAtOnce(quick.get(), checkpoint)) {
                return;
            }
            List<Portions.Portion> portions = spreads ? spread.deal(writer.connection(), parcel) : List.of();
            if (!portions.isEmpty() && spread.write(portions, checkpoint.position())) {
                addPosition(checkpoint);
                writer.pipeline().send();
                spread.commit(portions, writer.pipeline(), checkpoint.position());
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
    private boolean commitAtOnce(QuickWrite quick, Checkpoint checkpoint) {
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
        writer.tally().save(writer::connection, id, checkpoint::position);
        // Deferred triggers run now.
        pipeline.add(TableCode.CODES_PATH);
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
