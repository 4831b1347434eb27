package org.pgtandem.internal.target.write;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.pgtandem.internal.source.decode.RowChange;

/**
 * Writes inserts into one table through a COPY that stays open for the next batch, so that the target never waits
 * during a long series of inserts. There is no savepoint, so an error aborts the transaction. The batch must therefore
 * be {@link WriteBatch#expendable}.
 */
public final class CopyWrite implements PreparedWrite {
    private final TableWriter table;
    private final List<RowChange> inserts;

    private CopyWrite(TableWriter table, List<RowChange> inserts) {
        this.table = table;
        this.inserts = inserts;
    }

    /**
     * Returns nothing unless the batch is {@link WriteBatch#expendable} and has only inserts into one table, which runs
     * no code and needs no special settings.
     */
    public static Optional<PreparedWrite> of(WriteBatch batch) {
        if (!batch.expendable() || !batch.onlyInserts() || batch.tables().size() != 1) {
            return Optional.empty();
        }
        Map.Entry<TableWriter, List<RowChange>> only =
                batch.tables().entrySet().iterator().next();
        TableWriter table = only.getKey().current();
        return table.runsCode() || table.binding().code.needsSettings()
                ? Optional.empty()
                : Optional.of(new CopyWrite(table, only.getValue()));
    }

    @Override
    public Outcome run(BatchWriter writer, TransactionEnd end) {
        CopyIn copy = writer.copyInto(table);
        for (RowChange insert : inserts) {
            copy.add(insert.keyTuple());
        }
        end.addPosition();
        return Outcome.WRITTEN;
    }
}
