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
 * @param oid the table's OID on the source
 * @param publicationRelOid the OID of the table's row in {@code pg_publication_rel}, or 0
 * @param logged false for an unlogged table, which is only copied
 * @param attempt the attempt number under which work on the table may commit; see {@link TableLifecycle}
 */
public record StoredTable(
        long oid,
        TableMapping mapping,
        Table.Storage storage,
        long publicationRelOid,
        boolean logged,
        long sizeBytes,
        long estimatedRows,
        TableState state,
        long attempt,
        long copiedRows,
        long copiedBytes) {
    /** Returns the table's name on the source, which is the name used in messages and commands. */
    public TableName name() {
        return mapping.sourceName();
    }

    public TargetName targetName() {
        return mapping.targetName();
    }

    public TableLayout layout() {
        return mapping.layout();
    }

    public PgtandemException blocked(String description, @Nullable String detail, String hint) {
        return PgtandemException.blocked(
                Problem.of("table " + name() + " " + description, detail, hint).at(name().toString(), null, null));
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

    /** Returns whether the table is neither joining nor leaving the publication. Only such a table is copied. */
    public boolean isMember() {
        return !(state instanceof TableState.JoiningOrLeaving);
    }

    public boolean isJoining() {
        return state instanceof TableState.Joining;
    }

    /** Returns whether the table has been set up on the target, in which case DDL on it is replayed. */
    public boolean isAdmitted() {
        return isMember() || state instanceof TableState.Republishing;
    }

    /** Returns whether a copy has loaded all the table's rows, but has not yet caught up. */
    public boolean isLoaded() {
        return state instanceof TableState.HasSnapshot;
    }

    /** Returns whether the table waits for, or is in, a copy that rewrites only the rows that differ. */
    public boolean isRepairing() {
        return state instanceof TableState.NeedsCopy copy && copy.plan().mode() == TableState.LoadMode.REPAIR;
    }

    public boolean hasReaders() {
        return state.hasReaders();
    }

    /** Estimates the fraction of the table that is copied. The result is below 1 until all rows are loaded. */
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
                publicationRelOid,
                logged,
                sizeBytes,
                estimatedRows,
                next,
                nextAttempt,
                copiedRows,
                copiedBytes);
    }

    /** Returns the exception for work whose attempt number is no longer the table's current one. */
    CancellationException superseded() {
        return new CancellationException("a later copy of " + name() + " has taken over");
    }
}
