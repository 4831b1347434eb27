package org.pgtandem.internal.target.write;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.pgtandem.internal.source.decode.RowChange;

/**
 * Writes inserts into one table through a COPY that stays open for the next batch, so that during a long run of inserts
 * the target never waits. There is no savepoint, so a refusal aborts the transaction: the batch must be expendable.
 */
public final class CopyWrite implements PreparedWrite {
    private final TableWriter table;
    private final List<RowChange> inserts;

    private CopyWrite(TableWriter table, List<RowChange> inserts) {
        this.table = table;
        this.inserts = inserts;
    }

    /** Empty unless the batch is expendable, and only inserts into one table that needs no code or settings. */
    public static Optional<PreparedWrite> of(WriteBatch batch) {
        if (!batch.expendable() || !batch.onlyInserts() || batch.tables().size() != 1) {
            return Optional.empty();
        }
        Map.Entry<TableWriter, List<RowChange>> only =
                batch.tables().entrySet().iterator().next();
        TableWriter table = only.getKey().current();
        return table.runsCode() || table.shape().code.needsSettings()
                ? Optional.empty()
                : Optional.of(new CopyWrite(table, only.getValue()));
    }

    @Override
    public Outcome run(BatchWriter writer, TransactionEnd end) {
        CopyIn copy = writer.copyInto(table);
        for (RowChange insert : inserts) {
            copy.add(insert.identifying());
        }
        end.addPosition();
        return Outcome.WRITTEN;
    }
}
