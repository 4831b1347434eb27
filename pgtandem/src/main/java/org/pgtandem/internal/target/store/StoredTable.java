package org.pgtandem.internal.target.store;

import java.util.concurrent.CancellationException;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.mapping.TableMapping;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.source.TableLayout;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * A table's row in {@code pgtandem.tables}.
 *
 * @param oid its OID on the source
 * @param membership the OID of its row in {@code pg_publication_rel}, or 0
 * @param streams false for an unlogged table, which is only copied
 * @param attempt the number under which work on the table may commit; see {@link TableLifecycle}
 */
public record StoredTable(
        long oid,
        TableMapping mapping,
        Table.Storage storage,
        long membership,
        boolean streams,
        long sizeBytes,
        long estimatedRows,
        TableState state,
        long attempt,
        long copiedRows,
        long copiedBytes) {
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
        return state instanceof TableState.Ready;
    }

    /** Whether its entry in the publication is settled. Only such a table is copied. */
    public boolean isMember() {
        return !(state instanceof TableState.InTransit);
    }

    public boolean isJoining() {
        return state instanceof TableState.Joining;
    }

    /** Whether the target has been given the table, so that DDL on it is replayed. */
    public boolean isAdmitted() {
        return isMember() || state instanceof TableState.Republishing;
    }

    /** Whether a copy has loaded all its rows, and has still to catch up. */
    public boolean isLoaded() {
        return state instanceof TableState.HasSnapshot;
    }

    public boolean hasReaders() {
        return state.hasReaders();
    }

    /** An estimate, which stays short of 1 until the rows are all there. */
    public double copiedFraction() {
        if (isReady() || isLoaded()) {
            return 1;
        }
        double fraction =
                estimatedRows > 0 ? (double) copiedRows / estimatedRows : (double) copiedBytes / Math.max(1, sizeBytes);
        return Math.min(0.99, fraction);
    }

    StoredTable with(TableState next, long nextAttempt) {
        return new StoredTable(
                oid,
                mapping,
                storage,
                membership,
                streams,
                sizeBytes,
                estimatedRows,
                next,
                nextAttempt,
                copiedRows,
                copiedBytes);
    }

    /** The failure of work whose attempt number is no longer the table's. */
    CancellationException superseded() {
        return new CancellationException("a later copy of " + name() + " has taken over");
    }
}
