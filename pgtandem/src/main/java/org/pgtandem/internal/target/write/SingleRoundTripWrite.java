package org.pgtandem.internal.target.write;

import java.util.Map;
import java.util.Optional;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Pipeline;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Writes and commits a small batch in one round trip, with the target checking the row counts itself. At any conflict
 * the whole transaction is rolled back and {@link PipelinedWrite} takes over, so the batch must be all that it holds.
 */
public final class SingleRoundTripWrite implements PreparedWrite {
    private static final Logger LOG = LoggerFactory.getLogger(SingleRoundTripWrite.class);

    /** For more, a round trip no longer matters, and doing the work twice would. */
    private static final int MOST_CHANGES = 100;

    private final WriteBatch batch;
    private final BatchStatements statements;

    private SingleRoundTripWrite(WriteBatch batch, BatchStatements statements) {
        this.batch = batch;
        this.statements = statements;
    }

    /** Empty if the batch is large, or a table needs more than plain statements. */
    public static Optional<PreparedWrite> of(WriteBatch batch) {
        if (batch.expendable() || batch.size() > MOST_CHANGES) {
            return Optional.empty();
        }
        BatchStatements statements = BatchStatements.of(batch);
        return statements.haveFixedPlans()
                ? Optional.of(new SingleRoundTripWrite(batch, statements))
                : Optional.empty();
    }

    @Override
    public Outcome run(BatchWriter writer, TransactionEnd end) {
        if (tryCommit(writer.pipeline(), end)) {
            return Outcome.COMMITTED;
        }
        // Sequences that were advanced for this batch stay so, since a rollback does not undo that.
        writer.rollBack();
        writer.begin();
        return new PipelinedWrite(batch).run(writer, end);
    }

    private boolean tryCommit(Pipeline pipeline, TransactionEnd end) {
        try {
            pipeline.strictly(() -> {
                // A delete that misses a row fails here, so there are none to count.
                statements.addFixedPlans(pipeline, Map.of());
                end.addPosition();
                end.addCommit();
            });
            pipeline.send();
            return true;
        } catch (RowCountException mismatch) {
            return false;
        } catch (DatabaseException failure) {
            if (failure.isPassing() || !pipeline.isInTransaction()) {
                throw failure;
            }
            LOG.debug("a small transaction was refused", failure);
            return false;
        }
    }
}
