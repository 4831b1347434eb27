package org.pgtandem.internal.target.write;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.source.decode.RowChange;

/**
 * Writes a batch that the target has refused as a whole. Each table's changes are split in half repeatedly until the
 * target accepts them, which in the worst case applies them one by one, in order.
 *
 * <p>If a replicated constraint refuses a single change, the constraint is bypassed. Any other refusal of a single
 * change is a conflict. It is either resolved in the source's favour, or the write ends with a
 * {@link BatchRejectedException}.
 */
final class HalvingWrite implements PreparedWrite {
    private final WriteBatch batch;

    HalvingWrite(WriteBatch batch) {
        this.batch = batch;
    }

    /**
     * Writes each table's changes. After one table's change is rejected, the other tables' changes from earlier
     * transactions are still tried, so that the earliest conflict is the one reported.
     */
    @Override
    public Outcome run(BatchWriter writer, TransactionEnd end) {
        BatchRejectedException first = null;
        for (Map.Entry<TableWriter, List<RowChange>> table : batch.tables().entrySet()) {
            Lsn limit = first == null ? Lsn.GREATEST : first.conflict().commit();
            List<RowChange> earlier = table.getValue().stream()
                    .filter(change -> limit.isAfter(change.commit()))
                    .toList();
            try {
                write(writer, table.getKey(), earlier);
            } catch (BatchRejectedException rejection) {
                first = rejection;
            }
        }
        if (first != null) {
            throw first;
        }
        end.addPosition();
        return Outcome.WRITTEN;
    }

    private void write(BatchWriter writer, TableWriter table, List<RowChange> changes) {
        TableWriter current = table.current();
        Optional<RuntimeException> refusal = writer.tryWrite(BatchStatements.of(current, changes), TransactionEnd.NONE);
        if (refusal.isEmpty()) {
            return;
        }
        if (!refreshed(writer.connection(), table).equals(current)) {
            write(writer, table, changes);
        } else if (changes.size() > 1) {
            write(writer, table, changes.subList(0, changes.size() / 2));
            write(writer, table, changes.subList(changes.size() / 2, changes.size()));
        } else if (bypassCauseOf(refusal.get(), writer, current, changes.get(0))) {
            write(writer, table, changes);
        } else {
            resolve(refusal.get(), writer, current, changes.get(0));
        }
    }

    private void resolve(RuntimeException refusal, BatchWriter writer, TableWriter table, RowChange change) {
        if (table.isBinary()) {
            // Binary values cannot be shown to the user. The next replication session reads the stream as text, and can
            // show the rows.
            throw new BatchRejectedException(
                    ConflictDetail.of(table.sourceName(), change.verb(), change.commit(), change.lsnOrXid(), refusal));
        }
        ConflictResolver resolver = new ConflictResolver(writer.pipeline(), table, change);
        // A transaction that may still abort on the source must overwrite nothing, or the log would report overwrites
        // that were rolled back.
        if (!writer.sourceWins() || batch.expendable()) {
            throw resolver.reject(refusal);
        }
        resolver.resolveForSource(
                refusal, writer.conflictCounts(), (failure, changed) -> bypassCauseOf(failure, writer, table, changed));
    }

    /** Bypasses a replicated constraint if that is what refused the change, and returns whether it did. */
    private static boolean bypassCauseOf(
            RuntimeException refusal, BatchWriter writer, TableWriter table, RowChange change) {
        PgConnection target = writer.connection();
        return refusal instanceof DatabaseException failure
                && writer.checks()
                        .bypassCauseOf(
                                failure,
                                List.of(table.table().name().sql()),
                                false,
                                () -> repeat(writer, target, table, change));
    }

    /**
     * Writes the change again, using the table's current definition. A wrong row count is ignored, because no
     * constraint causes that.
     */
    private static void repeat(BatchWriter writer, PgConnection target, TableWriter table, RowChange change) {
        Optional<RuntimeException> refusal =
                writer.tryWrite(BatchStatements.of(table.reopen(target), List.of(change)), TransactionEnd.NONE);
        writer.pipeline().send();
        if (refusal.orElse(null) instanceof DatabaseException failure) {
            throw failure;
        }
    }

    /**
     * Returns the table's writer, reopened if the table was altered. If the table is gone or may no longer be locked,
     * the old writer is returned, so that its failure is reported as a conflict.
     */
    private static TableWriter refreshed(PgConnection target, TableWriter table) {
        ConflictResolver.refusalOf(() -> target.inSavepoint(() -> table.refresh(target)));
        return table.current();
    }
}
