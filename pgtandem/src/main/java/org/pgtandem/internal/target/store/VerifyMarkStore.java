package org.pgtandem.internal.target.store;

import java.util.Collection;
import java.util.List;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;

/**
 * Stores marks on tables that may differ from the source's, as after a skipped transaction. A mark is independent of
 * the table's state. It remains until {@code verify} finds the table equal, or the table is requeued.
 */
public final class VerifyMarkStore {
    private final PgConnection target;
    private final String id;

    VerifyMarkStore(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    /** Marks the tables as of a position. Call it in the transaction that stores {@code position}. */
    public void mark(Collection<Long> oids, Lsn position) {
        target.update(
                "UPDATE pgtandem.tables SET needs_verify = greatest(needs_verify, ?::pg_lsn)" + TableStore.WHERE_OIDS,
                position.toString(),
                id,
                oids);
    }

    public List<StoredTable> marked() {
        return target.query(
                TableStore.SELECT
                        + " AND needs_verify IS NOT NULL AND standing <> 'LEAVING' ORDER BY source_schema, source_name",
                TableStore::read,
                id);
    }

    /**
     * Clears the marks of tables that were found equal.
     *
     * @param verifiedAt the applied position at which they were found equal. A mark made at a later position remains
     */
    public void clear(Collection<Long> oids, Lsn verifiedAt) {
        target.update(
                "UPDATE pgtandem.tables SET needs_verify = NULL" + TableStore.WHERE_OIDS
                        + " AND needs_verify <= ?::pg_lsn",
                id,
                oids,
                verifiedAt.toString());
    }
}
