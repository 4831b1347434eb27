package org.pgtandem.internal.target.write;

import java.util.List;
import java.util.Optional;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.runtime.FailureOrigin;
import org.pgtandem.model.Conflict;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * Describes one change that the target refused, and the reason.
 *
 * @param action what the change was to do, such as {@code INSERT of (id)=(7)}
 * @param commit the commit LSN of the change's transaction, or zero if that is not known
 * @param lsnOrXid the change's own LSN, or its transaction's xid if the change was buffered
 */
public record ConflictDetail(
        Conflict.Kind kind,
        TableName table,
        String action,
        Optional<String> key,
        Lsn commit,
        long lsnOrXid,
        String cause,
        Optional<String> sourceRow,
        Optional<String> targetRow) {

    /** Returns the kind of conflict, as far as the error alone shows it. */
    static Conflict.Kind kindOf(RuntimeException refusal) {
        if (!(refusal instanceof DatabaseException error)) {
            return refusal instanceof RowCountException mismatch && mismatch.isMissingRow()
                    ? Conflict.Kind.UPDATE_MISSING
                    : Conflict.Kind.OTHER;
        }
        // A violated exclusion constraint, such as that of a key WITHOUT OVERLAPS, counts as a unique collision.
        if (error.hasState("23505", "23P01")) {
            return Conflict.Kind.UNIQUE_COLLISION;
        }
        if (error.hasState(DatabaseException.INSUFFICIENT_PRIVILEGE)) {
            return Conflict.Kind.PERMISSION;
        }
        // These classes are invalid data, a violated constraint, and an exception that a trigger raised.
        return error.hasState("22", "23", "P0") ? Conflict.Kind.CONSTRAINT : Conflict.Kind.OTHER;
    }

    static String causeOf(RuntimeException refusal) {
        return refusal instanceof DatabaseException error ? error.explanation() : String.valueOf(refusal.getMessage());
    }

    /** Returns a conflict for which neither the source's row nor the target's is known. */
    static ConflictDetail of(TableName table, String action, Lsn commit, long lsnOrXid, RuntimeException refusal) {
        Optional<String> none = Optional.empty();
        return new ConflictDetail(kindOf(refusal), table, action, none, commit, lsnOrXid, causeOf(refusal), none, none);
    }

    /**
     * Returns a string that is the same at each retry of this conflict, and different for any other conflict of this
     * kind in the table.
     */
    public String identity() {
        return (commit.equals(Lsn.ZERO) ? "xid " + lsnOrXid : commit.toString()) + " " + action;
    }

    /** Returns a problem that says which change failed, why, and at which LSN. */
    private Problem describe(String hint) {
        String position = commit.equals(Lsn.ZERO) ? null : commit.toString();
        return Problem.of(
                        "could not apply " + action + " to table " + table + " on the target"
                                + (position == null ? "" : ", at " + position),
                        cause,
                        hint)
                .at(table.toString(), key.orElse(null), position);
    }

    /**
     * Returns the failure that ends this replication session, for a conflict that the next replication session can get
     * past.
     */
    public PgtandemException transientFailure(String hint) {
        return FailureOrigin.ofTransaction(commit).transientFailure(describe(hint));
    }

    /** Returns the failure that blocks the stream. */
    public PgtandemException blocked(long xid, List<String> changes) {
        return FailureOrigin.ofTransaction(commit).blocked(describeBlock(xid, changes, resolutionHint()));
    }

    /**
     * Returns a blocking failure with the caller's hint, for cases in which pgtandem's commands cannot resolve the
     * conflict.
     */
    public PgtandemException blocked(String hint) {
        return PgtandemException.blocked(describeBlock(0, List.of(), hint));
    }

    /**
     * Returns the failure that blocks the table with this source OID, for a change that was buffered during its copy.
     */
    public PgtandemException blockedInBuffer(long oid) {
        return FailureOrigin.ofBufferedChange(oid).blocked(describeBlock(lsnOrXid, List.of(), resolutionHint()));
    }

    private Problem describeBlock(long xid, List<String> changes, String hint) {
        return describe(hint).causedBy(new Conflict(kind, xid, changes, sourceRow, targetRow));
    }

    private String resolutionHint() {
        String skip =
                "`pgtandem skip` drops the transaction; `pgtandem verify --repair` then repairs the rows that differ.";
        String resync = "`pgtandem resync " + table + "` replaces all of the table's rows.";
        return switch (kind) {
            case INSERT_EXISTS, UPDATE_MISSING, UNIQUE_COLLISION, DELETE_MISSING ->
                "Correct the target's row, and the change is retried. Or:\n"
                        + "`pgtandem run --on-conflict source-wins`, in place of this run, overwrites the target's conflicting rows.\n"
                        + resync + "\n" + skip;
            case PERMISSION -> "Grant what is missing on the target, and the change is retried. Or:\n" + skip;
            case CONSTRAINT, OTHER ->
                "Remove the cause on the target, and the change is retried. Or:\n" + resync + "\n" + skip;
        };
    }
}
