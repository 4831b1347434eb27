package org.pgtandem.batch;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.pgtandem.connect.DatabaseException;
import org.pgtandem.connect.Pipeline;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A small parcel that is all of its transaction, written and committed in one round trip. The target checks the counts
 * itself. At any conflict all is undone, and the parcel is left to a {@link ParcelWriter}.
 */
public final class QuickWrite {
    private static final Logger LOG = LoggerFactory.getLogger(QuickWrite.class);

    /** For more, a round trip no longer matters, and doing the work twice would. */
    private static final int MOST_CHANGES = 100;

    private final List<TableWriter.Prepared> tables;

    private QuickWrite(List<TableWriter.Prepared> tables) {
        this.tables = tables;
    }

    /** Empty if the parcel is large, or a table needs more than plain statements. It does not use the connection. */
    public static Optional<QuickWrite> of(Parcel parcel) {
        if (parcel.expendable() || parcel.size() > MOST_CHANGES) {
            return Optional.empty();
        }
        List<TableWriter.Prepared> tables = ParcelWriter.statementsFor(parcel.tables());
        return tables.stream().allMatch(TableWriter.Prepared::hasFixedPlans)
                ? Optional.of(new QuickWrite(tables))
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
                ParcelWriter.addPreamble(pipeline, tables);
                // A delete that misses a row fails here, so there are none to count.
                tables.forEach(table -> table.addTo(pipeline, Map.of()));
                ending.run();
            });
            pipeline.send();
            return true;
        } catch (RowMismatch mismatch) {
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
