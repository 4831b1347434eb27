package org.pgtandem.model;

import org.jspecify.annotations.Nullable;

/** The one exception that the library throws for anything other than a programming error. */
public final class PgtandemException extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** What the caller can conclude. Later releases may add kinds. */
    public enum Kind {
        /** Refused before anything changed: bad input, a failed check or an unknown name. */
        REFUSED,
        /** Replication cannot go on until a person removes the cause. */
        BLOCKED,
        /** The time allowed ran out. */
        TIMED_OUT,
        /** Any other failure, such as a lost connection. See {@link PgtandemException#isRetryable}. */
        FAILED
    }

    private final Kind kind;
    private final transient Problem problem;

    private final boolean retryable;

    /** An exception that is not retryable. */
    public PgtandemException(Kind kind, Problem problem, @Nullable Throwable cause) {
        this(kind, problem, cause, false);
    }

    public PgtandemException(Kind kind, Problem problem, @Nullable Throwable cause, boolean retryable) {
        super(problem.toString(), cause);
        this.kind = kind;
        this.problem = problem;
        this.retryable = retryable;
    }

    /** A {@link Kind#REFUSED} exception. */
    public static PgtandemException refused(String message, @Nullable String detail, @Nullable String hint) {
        return new PgtandemException(Kind.REFUSED, Problem.of(message, detail, hint), null);
    }

    /** A {@link Kind#BLOCKED} exception. */
    public static PgtandemException blocked(Problem problem) {
        return new PgtandemException(Kind.BLOCKED, problem, null);
    }

    public Kind kind() {
        return kind;
    }

    /**
     * Whether the cause is known to be transient, such as a lost connection, a deadlock or a server that is starting, so
     * that the same call can succeed later with nothing changed. A call that was {@link Kind#REFUSED} because its
     * database could not be reached can be retryable too.
     */
    public boolean isRetryable() {
        return retryable;
    }

    public Problem problem() {
        return problem;
    }
}
