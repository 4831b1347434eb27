package org.pgtandem.internal.target.store;

import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.mapping.TableMapping;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.catalog.Snapshot;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.source.TableLayout;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.pgtandem.model.TableStatus;

/**
 * A table's row.
 *
 * @param oid its OID on the source
 * @param membership the OID of its row in {@code pg_publication_rel}, or 0
 * @param group tables with the same number are copied under one snapshot and become ready together
 * @param attempt the number of the only copy that may write to it
 * @param hasReaders whether the target's table has been in use, so that it may never look empty or half filled
 * @param streams false for an unlogged table, which is only copied
 * @param request the last request that changed its standing
 * @param snapshot the snapshot as of which all its rows are loaded; null until they are
 */
public record StoredTable(
        long oid,
        TableMapping mapping,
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
        long copiedBytes,
        boolean streams,
        Standing standing,
        long request) {
    /** Where a table stands with the publication. Only a member is copied. */
    public enum Standing {
        MEMBER,
        /** Still to be published and given its schema. */
        JOINING,
        /** Still to be published again, after someone took it out. */
        REPUBLISHING,
        /** Removed; what we did for it on the source is still to be undone. */
        LEAVING
    }

    /** The table's name on the source, by which messages and commands know it. */
    public TableName name() {
        return mapping.sourceName();
    }

    public TargetName targetName() {
        return mapping.targetName();
    }

    public TableLayout layout() {
        return mapping.layout();
    }

    public PgtandemException blocked(String fact, @Nullable String detail, String hint) {
        return PgtandemException.blocked(
                Problem.of("table " + name() + " " + fact, detail, hint).at(name().toString(), null, null));
    }

    public PgtandemException blockedAsDropped() {
        return blocked(
                "was dropped on the source",
                null,
                "Run `pgtandem remove " + name() + "`, which leaves the target's table.");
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
