package org.pgtandem.model;

import org.jspecify.annotations.Nullable;

/** The only exception that the library throws for failures other than programming errors. */
public final class PgtandemException extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** The category of a failure. Later releases may add kinds. */
    public enum Kind {
        /** The call was refused before anything changed, because of bad input, a failed check or an unknown name. */
        REFUSED,
        /** Replication cannot continue until the cause is removed by hand. */
        BLOCKED,
        /** A time limit was reached. */
        TIMED_OUT,
        /** Any other failure, such as a lost connection. See {@link PgtandemException#isRetryable}. */
        FAILED
    }

    private final Kind kind;
    private final transient Problem problem;

    private final boolean retryable;

    /** Creates an exception that is not retryable. */
    public PgtandemException(Kind kind, Problem problem, @Nullable Throwable cause) {
        this(kind, problem, cause, false);
    }

    public PgtandemException(Kind kind, Problem problem, @Nullable Throwable cause, boolean retryable) {
        super(problem.toString(), cause);
        this.kind = kind;
        this.problem = problem;
        this.retryable = retryable;
    }

    /** Returns a new exception of kind {@link Kind#REFUSED}. */
    public static PgtandemException refused(String message, @Nullable String detail, @Nullable String hint) {
        return new PgtandemException(Kind.REFUSED, Problem.of(message, detail, hint), null);
    }

    /** Returns a new exception of kind {@link Kind#BLOCKED}. */
    public static PgtandemException blocked(Problem problem) {
        return new PgtandemException(Kind.BLOCKED, problem, null);
    }

    public Kind kind() {
        return kind;
    }

    /**
     * Returns whether the cause is known to be transient, so that the same call can succeed later. Examples are a lost
     * connection, a deadlock and a server that is starting. A call that was {@link Kind#REFUSED} because its database
     * was unreachable can be retryable too.
     */
    public boolean isRetryable() {
        return retryable;
    }

    public Problem problem() {
        return problem;
    }
}
