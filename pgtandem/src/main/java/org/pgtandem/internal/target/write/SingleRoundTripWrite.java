package org.pgtandem.internal.target.write;

import java.util.Map;
import java.util.Optional;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Pipeline;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Writes and commits a small batch in one round trip, with the target checking the row counts itself. On any conflict,
 * the whole transaction is rolled back and the batch is retried as a {@link PipelinedWrite}. The transaction must
 * therefore contain nothing but this batch.
 */
public final class SingleRoundTripWrite implements PreparedWrite {
    private static final Logger LOG = LoggerFactory.getLogger(SingleRoundTripWrite.class);

    /**
     * For a larger batch, saving a round trip matters little, while doing the work twice after a conflict would be
     * expensive.
     */
    private static final int MAX_CHANGES = 100;

    private final WriteBatch batch;
    private final BatchStatements statements;

    private SingleRoundTripWrite(WriteBatch batch, BatchStatements statements) {
        this.batch = batch;
        this.statements = statements;
    }

    /**
     * Returns nothing if the batch is large or {@link WriteBatch#expendable}, or if a table needs more than statements
     * with generic plans.
     */
    public static Optional<PreparedWrite> of(WriteBatch batch) {
        if (batch.expendable() || batch.size() > MAX_CHANGES) {
            return Optional.empty();
        }
        BatchStatements statements = BatchStatements.of(batch);
        return statements.allUseGenericPlans()
                ? Optional.of(new SingleRoundTripWrite(batch, statements))
                : Optional.empty();
    }

    @Override
    public Outcome run(BatchWriter writer, TransactionEnd end) {
        if (tryCommit(writer.pipeline(), end)) {
            return Outcome.COMMITTED;
        }
        // Sequences that were advanced for this batch stay advanced, because a rollback does not affect them.
        writer.rollBack();
        writer.begin();
        return new PipelinedWrite(batch).run(writer, end);
    }

    private boolean tryCommit(Pipeline pipeline, TransactionEnd end) {
        try {
            pipeline.withServerCheckedCounts(() -> {
                // A delete of a missing row fails in this mode, so there are no missing rows to count.
                statements.addWithGenericPlans(pipeline, Map.of());
                end.addPosition();
                end.addCommit();
            });
            pipeline.send();
            return true;
        } catch (RowCountException mismatch) {
            return false;
        } catch (DatabaseException failure) {
            if (failure.isTransientOrDiskFull() || !pipeline.isInTransaction()) {
                throw failure;
            }
            LOG.debug("a small transaction was refused", failure);
            return false;
        }
    }
}
