package org.pgtandem.internal.target.write;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.source.decode.RowChange;

/**
 * Writes a batch that the target has refused as a whole. Each table's changes are halved until they go through, which
 * comes down to applying them in order. A change that is refused alone, and not by a constraint of the source's, is a
 * conflict: either the source wins it, or the write ends with a {@link BatchRejectedException}.
 */
final class HalvingWrite implements PreparedWrite {
    private final WriteBatch batch;

    HalvingWrite(WriteBatch batch) {
        this.batch = batch;
    }

    /** After one table's rejection, the others' earlier transactions are still tried, so that the first is reported. */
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
        } else if (bypassesCauseOf(refusal.get(), writer, current, changes.get(0))) {
            write(writer, table, changes);
        } else {
            resolve(refusal.get(), writer, current, changes.get(0));
        }
    }

    private void resolve(RuntimeException refusal, BatchWriter writer, TableWriter table, RowChange change) {
        if (table.isBinary()) {
            // The next replication session reads text, in which the rows can be shown.
            throw new BatchRejectedException(
                    ConflictDetail.of(table.sourceName(), change.verb(), change.commit(), change.place(), refusal));
        }
        ConflictResolver resolver = new ConflictResolver(writer.pipeline(), table, change);
        // A transaction that may yet be withdrawn overwrites nothing, or the log would report what never happened.
        if (!writer.sourceWins() || batch.expendable()) {
            throw resolver.reject(refusal);
        }
        resolver.overrule(
                refusal,
                writer.conflictCounts(),
                (failure, changed) -> bypassesCauseOf(failure, writer, table, changed));
    }

    /** Returns whether a constraint of the source's has refused the change, and no longer does. */
    private static boolean bypassesCauseOf(
            RuntimeException refusal, BatchWriter writer, TableWriter table, RowChange change) {
        PgConnection target = writer.connection();
        return refusal instanceof DatabaseException failure
                && writer.checks()
                        .setAsideCauseOf(
                                failure,
                                List.of(table.table().name().sql()),
                                false,
                                () -> repeat(writer, target, table, change));
    }

    /** Writes the change to the table as it is now. A wrong row count is ignored, since no constraint causes that. */
    private static void repeat(BatchWriter writer, PgConnection target, TableWriter table, RowChange change) {
        Optional<RuntimeException> refusal =
                writer.tryWrite(BatchStatements.of(table.reopen(target), List.of(change)), TransactionEnd.NONE);
        writer.pipeline().send();
        if (refusal.orElse(null) instanceof DatabaseException failure) {
            throw failure;
        }
    }

    /** A table that is gone, or that we may no longer lock, is left to be reported as a conflict. */
    private static TableWriter refreshed(PgConnection target, TableWriter table) {
        ConflictResolver.refusalOf(() -> target.inSavepoint(() -> table.refresh(target)));
        return table.current();
    }
}
