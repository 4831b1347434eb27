package org.pgtandem.internal.runtime;

import java.util.Optional;
import java.util.OptionalLong;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * The part of the source's changes at which replication failed. The next replication session and {@code skip} go by
 * this, while the failure's {@link Problem} is only shown to the user. It travels as the cause of the exception, and is
 * stored beside the problem.
 *
 * @param commit where the source transaction commits, or zero if that is not known
 * @param ddlSkipId the id under which {@code skip} records that a DDL statement or a changed definition is to be passed over
 * @param bufferedTable the source OID of the table, if the change was one that had been buffered during its copy
 */
public record FailureOrigin(Lsn commit, Optional<String> ddlSkipId, OptionalLong bufferedTable) {
    /** For a failure that no particular change caused. */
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

    /** The origin that made the exception, or {@link #NONE}. */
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
