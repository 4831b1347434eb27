package org.pgtandem.internal.target.write;

import java.util.List;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Table;

/**
 * A TRUNCATE from the stream.
 *
 * @param commit the commit LSN of its transaction, or zero if that is not known
 * @param lsnOrXid the change's own LSN, or its transaction's xid if the change was buffered
 */
public record TruncateCommand(List<TableWriter> writers, Lsn commit, long lsnOrXid) {
    /**
     * Empties tables with TRUNCATE if possible. Returns false if it had to use DELETE, as when another table has a
     * foreign key to one of them.
     */
    public static boolean empty(PgConnection target, List<Table> tables) {
        try {
            target.inSavepoint(() -> TableOwnerSandbox.truncate(target, tables));
            return true;
        } catch (DatabaseException failure) {
            if (!failure.hasState("0A000", "55006", DatabaseException.INSUFFICIENT_PRIVILEGE)) {
                throw failure;
            }
        }
        tables.forEach(table -> TableOwnerSandbox.execute(target, table, from -> "DELETE FROM " + from.fromItem()));
        return false;
    }

    /** Empties the tables inside the open transaction, and reports a refusal as a conflict. */
    void run(PgConnection target) {
        List<Table> tables = writers.stream().map(TableWriter::table).toList();
        ConflictResolver.refusalOf(() -> target.inSavepoint(() -> empty(target, tables)))
                .ifPresent(refusal -> {
                    throw new BatchRejectedException(
                            ConflictDetail.of(writers.get(0).sourceName(), "TRUNCATE", commit, lsnOrXid, refusal));
                });
    }
}
