package org.pgtandem.state;

import org.jspecify.annotations.Nullable;
import org.pgtandem.catalog.Layout;
import org.pgtandem.catalog.Snapshot;
import org.pgtandem.catalog.Table;
import org.pgtandem.catalog.TableName;
import org.pgtandem.model.TableStatus;

/**
 * A table's row.
 *
 * @param oid its OID on the source
 * @param membership the OID of its row in {@code pg_publication_rel}; 0 for an unlogged table, which does not stream
 * @param group tables with the same number are copied under one snapshot and become ready together
 * @param attempt the number of the only copy that may write to it
 * @param hasReaders whether the target's table has been in use, so that it may never look empty or half filled
 * @param snapshot the snapshot as of which all its rows are loaded; null until they are
 */
public record StoredTable(
        long oid,
        Layout layout,
        Table.Storage storage,
        long membership,
        long sizeBytes,
        long estimatedRows,
        TableStatus.State state,
        long group,
        long attempt,
        boolean hasReaders,
        @Nullable Snapshot snapshot,
        long copiedRows,
        long copiedBytes) {
    public TableName name() {
        return layout.name();
    }

    public boolean streams() {
        return membership != 0;
    }

    public boolean isReady() {
        return state == TableStatus.State.READY;
    }

    /** An estimate, which stays short of 1 until the rows are all there. */
    public double copiedFraction() {
        if (isReady() || snapshot != null) {
            return 1;
        }
        double fraction =
                estimatedRows > 0 ? (double) copiedRows / estimatedRows : (double) copiedBytes / Math.max(1, sizeBytes);
        return Math.min(0.99, fraction);
    }
}
