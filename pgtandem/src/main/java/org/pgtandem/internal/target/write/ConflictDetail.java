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
 * One change that the target refused, and why.
 *
 * @param action what was to be done, such as {@code INSERT of (id)=(7)}
 * @param commit where its transaction commits; zero if that is not known
 * @param place as in {@link RowChange#place}
 */
public record ConflictDetail(
        Conflict.Kind kind,
        TableName table,
        String action,
        Optional<String> key,
        Lsn commit,
        long place,
        String cause,
        Optional<String> sourceRow,
        Optional<String> targetRow) {

    /** The kind, as far as the error alone tells. */
    static Conflict.Kind kindOf(RuntimeException refusal) {
        if (!(refusal instanceof DatabaseException error)) {
            return refusal instanceof RowCountException mismatch && mismatch.isMissingRow()
                    ? Conflict.Kind.UPDATE_MISSING
                    : Conflict.Kind.OTHER;
        }
        // An exclusion constraint, as behind a key WITHOUT OVERLAPS, collides like a unique one.
        if (error.hasState("23505", "23P01")) {
            return Conflict.Kind.UNIQUE_COLLISION;
        }
        if (error.hasState(DatabaseException.INSUFFICIENT_PRIVILEGE)) {
            return Conflict.Kind.PERMISSION;
        }
        // Bad data, a violated constraint, or an exception that a trigger raised.
        return error.hasState("22", "23", "P0") ? Conflict.Kind.CONSTRAINT : Conflict.Kind.OTHER;
    }

    static String causeOf(RuntimeException refusal) {
        return refusal instanceof DatabaseException error ? error.explanation() : String.valueOf(refusal.getMessage());
    }

    /** A conflict of which no row is known. */
    static ConflictDetail of(TableName table, String action, Lsn commit, long place, RuntimeException refusal) {
        Optional<String> none = Optional.empty();
        return new ConflictDetail(kindOf(refusal), table, action, none, commit, place, causeOf(refusal), none, none);
    }

    /** The same at each retry, and different for any other conflict of this kind in the table. */
    public String identity() {
        return (commit.equals(Lsn.ZERO) ? "xid " + place : commit.toString()) + " " + action;
    }

    /** The fact, the cause and the place, with any hint. */
    private Problem describe(String hint) {
        String position = commit.equals(Lsn.ZERO) ? null : commit.toString();
        return Problem.of(
                        "could not apply " + action + " to table " + table + " on the target"
                                + (position == null ? "" : ", at " + position),
                        cause,
                        hint)
                .at(table.toString(), key.orElse(null), position);
    }

    /** The failure that ends this replication session, when the next one can get further. */
    public PgtandemException transientFailure(String hint) {
        return FailureOrigin.ofTransaction(commit).transientFailure(describe(hint));
    }

    /** The failure that blocks the stream. */
    public PgtandemException blocked(long xid, List<String> changes) {
        return FailureOrigin.ofTransaction(commit).blocked(describeBlock(xid, changes, waysOut()));
    }

    /** The same, where our commands are of no help. */
    public PgtandemException blocked(String hint) {
        return PgtandemException.blocked(describeBlock(0, List.of(), hint));
    }

    /** The failure that blocks the table with this source OID, for a change that was buffered during its copy. */
    public PgtandemException blockedInBuffer(long oid) {
        return FailureOrigin.ofBufferedChange(oid).blocked(describeBlock(place, List.of(), waysOut()));
    }

    private Problem describeBlock(long xid, List<String> changes, String hint) {
        return describe(hint).causedBy(new Conflict(kind, xid, changes, sourceRow, targetRow));
    }

    private String waysOut() {
        String skip = "`pgtandem skip` drops the transaction; `pgtandem verify --repair " + table
                + "` then mends the rows that differ.";
        String resync = "`pgtandem resync " + table + "` replaces all of the table's rows.";
        return switch (kind) {
            case INSERT_EXISTS, UPDATE_MISSING, UNIQUE_COLLISION, DELETE_MISSING ->
                "Correct the target's row, and the change is retried. Or:\n"
                        + "`pgtandem run --on-conflict source-wins`, in place of this run, makes the target's rows give way.\n"
                        + resync + "\n" + skip;
            case PERMISSION -> "Grant what is missing on the target, and the change is retried. Or:\n" + skip;
            case CONSTRAINT, OTHER ->
                "Remove the cause on the target, and the change is retried. Or:\n" + resync + "\n" + skip;
        };
    }
}
