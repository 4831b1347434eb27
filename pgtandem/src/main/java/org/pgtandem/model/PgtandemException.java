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
        /** Any other failure, such as a lost connection. */
        FAILED
    }

    private final Kind kind;
    private final transient Problem problem;

    public PgtandemException(Kind kind, Problem problem, @Nullable Throwable cause) {
        super(problem.toString(), cause);
        this.kind = kind;
        this.problem = problem;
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

    public Problem problem() {
        return problem;
    }
}
