package org.pgtandem.internal.runtime;

import java.util.Optional;
import java.util.OptionalLong;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * Identifies the source transaction, DDL statement or buffered change at which replication failed. The next replication
 * session and {@code skip} act on the origin, whereas the failure's {@link Problem} is only shown to the user. The
 * origin is attached to the exception as its cause, and is stored beside the problem.
 *
 * @param commit the commit LSN of the source transaction, or zero if it is not known
 * @param ddlSkipId the id under which {@code skip} records that a DDL statement or a changed definition is to be
 *     skipped
 * @param bufferedTable the source OID of the table, if the change had been buffered during that table's copy
 */
public record FailureOrigin(Lsn commit, Optional<String> ddlSkipId, OptionalLong bufferedTable) {
    /** The origin of a failure that no particular change caused. */
    public static final FailureOrigin NONE = ofTransaction(Lsn.ZERO);

    private static final class Cause extends RuntimeException {
        private static final long serialVersionUID = 1;
        private final transient FailureOrigin origin;

        Cause(FailureOrigin origin) {
            super(origin.toString(), null, false, false);
            this.origin = origin;
        }
    }

    public static FailureOrigin ofTransaction(Lsn commit) {
        return new FailureOrigin(commit, Optional.empty(), OptionalLong.empty());
    }

    public static FailureOrigin ofDdl(String skipId, Lsn commit) {
        return new FailureOrigin(commit, Optional.of(skipId), OptionalLong.empty());
    }

    public static FailureOrigin ofBufferedChange(long table) {
        return new FailureOrigin(Lsn.ZERO, Optional.empty(), OptionalLong.of(table));
    }

    /** Returns the origin that is attached to an exception, or {@link #NONE}. */
    public static FailureOrigin of(Throwable failure) {
        return failure.getCause() instanceof Cause cause ? cause.origin : NONE;
    }

    public boolean hasCommit() {
        return !commit.equals(Lsn.ZERO);
    }

    public PgtandemException blocked(Problem problem) {
        return new PgtandemException(PgtandemException.Kind.BLOCKED, problem, new Cause(this));
    }

    public PgtandemException transientFailure(Problem problem) {
        return new PgtandemException(PgtandemException.Kind.FAILED, problem, new Cause(this), true);
    }
}
