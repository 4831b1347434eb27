package org.pgtandem.internal.target.write;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Pipeline;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A small parcel that is all of its transaction, written and committed in one round trip. The target checks the counts
 * itself. At any conflict all is undone, and the parcel is left to a {@link BatchWriter}.
 */
public final class SingleRoundTripWrite {
    private static final Logger LOG = LoggerFactory.getLogger(SingleRoundTripWrite.class);

    /** For more, a round trip no longer matters, and doing the work twice would. */
    private static final int MOST_CHANGES = 100;

    private final List<TableWriter.Prepared> tables;

    private SingleRoundTripWrite(List<TableWriter.Prepared> tables) {
        this.tables = tables;
    }

    /** Empty if the parcel is large, or a table needs more than plain statements. It does not use the connection. */
    public static Optional<SingleRoundTripWrite> of(WriteBatch batch) {
        if (batch.expendable() || batch.size() > MOST_CHANGES) {
            return Optional.empty();
        }
        List<TableWriter.Prepared> tables = BatchWriter.statementsFor(batch.tables());
        return tables.stream().allMatch(TableWriter.Prepared::hasFixedPlans)
                ? Optional.of(new SingleRoundTripWrite(tables))
                : Optional.empty();
    }

    /**
     * Call inside the transaction.
     *
     * @param ending adds its last statements, up to the COMMIT
     * @return false if it has not committed, and must be rolled back
     */
    public boolean run(Pipeline pipeline, Runnable ending) {
        try {
            pipeline.strictly(() -> {
                BatchWriter.addPreamble(pipeline, tables);
                // A delete that misses a row fails here, so there are none to count.
                tables.forEach(table -> table.addTo(pipeline, Map.of()));
                ending.run();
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
