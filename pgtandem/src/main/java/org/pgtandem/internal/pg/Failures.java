package org.pgtandem.internal.pg;

import java.io.UncheckedIOException;
import java.util.concurrent.CancellationException;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/** Turns any exception into a {@link Problem} for the user, and decides whether a retry can succeed. */
public final class Failures {
    public static final String ALLOW_PGOUTPUT_HINT =
            "Have an administrator add pgoutput to the source's output_plugin_libraries, and reload its configuration.";

    private Failures() {}

    /** Returns whether a retry can succeed without the user's help. */
    public static boolean isTransient(Throwable failure) {
        if (failure instanceof PgtandemException ours) {
            return ours.isRetryable();
        }
        return failure instanceof CancellationException
                || (failure instanceof DatabaseException database
                        && database.isTransientOrDiskFull()
                        && !database.hasState(DatabaseException.DISK_FULL));
    }

    /**
     * Returns the message, detail and hint for a failure.
     *
     * @param action what was being done, worded to follow "could not"
     */
    public static Problem describe(String action, Throwable failure) {
        if (failure instanceof PgtandemException ours) {
            return ours.problem();
        }
        if (failure instanceof DatabaseException database) {
            return Problem.of("could not " + action, database.explanation(), hint(database));
        }
        if (failure instanceof UncheckedIOException) {
            return Problem.of(
                    "could not " + action,
                    failure.getMessage(),
                    "Check the space and permissions in " + System.getProperty("java.io.tmpdir") + ".");
        }
        if (failure instanceof OutOfMemoryError) {
            return Problem.of(
                    "could not " + action,
                    "The heap of " + (Runtime.getRuntime().maxMemory() >> 20)
                            + " MB is full. It must hold six times the largest row, and 24 kB for each table.",
                    "Start again with more, as in JAVA_OPTS=-Xmx2g. Nothing is lost.");
        }
        return Problem.of("could not " + action, failure.toString(), "Run with -v for a stack trace, and report it.");
    }

    public static Problem unreachable(Endpoint endpoint, DatabaseException failure) {
        return Problem.of(
                "could not connect to the " + endpoint.side() + ", " + endpoint,
                failure.getMessage(),
                failure.hasState(Connector.THROUGH_POOLER)
                        ? hint(failure)
                        : "Check --" + endpoint.side() + ", and that psql can connect with it.");
    }

    /** Returns a retryable exception, for a failure that the next attempt is not expected to meet. */
    public static PgtandemException transientFailure(String message) {
        return transientFailure(Problem.of(message, null, null));
    }

    public static PgtandemException transientFailure(Problem problem) {
        return new PgtandemException(PgtandemException.Kind.FAILED, problem, null, true);
    }

    /** Wraps a failure in a {@link PgtandemException}, unless it is one already. */
    public static PgtandemException wrap(String action, Throwable failure) {
        return failure instanceof PgtandemException ours
                ? ours
                : causedBy(PgtandemException.Kind.FAILED, describe(action, failure), failure);
    }

    /** Returns an exception that is retryable if its cause is transient. */
    public static PgtandemException causedBy(PgtandemException.Kind kind, Problem problem, Throwable cause) {
        return new PgtandemException(kind, problem, cause, isTransient(cause));
    }

    private static String hint(DatabaseException failure) {
        if (failure.hintMentions("output_plugin_libraries")) {
            return ALLOW_PGOUTPUT_HINT;
        }
        if (failure.hasState(Connector.THROUGH_POOLER)) {
            return "Point --" + failure.side() + " at PostgreSQL's own port. The application can keep its pooler.";
        }
        if (failure.hasState(DatabaseException.INSUFFICIENT_PRIVILEGE)) {
            return "Grant what is missing on the " + failure.side() + "; `pgtandem check` prints the statements.";
        }
        if (failure.hasState(DatabaseException.DISK_FULL)) {
            return "Free some disk space on the " + failure.side() + ".";
        }
        if (failure.mayLackSearchPath()) {
            return "If a function relies on the search path, give it its own on the source, with ALTER FUNCTION ... SET search_path."
                    + " If the stream is blocked too, run the same on the target."
                    + " For code that runs as our role, the search path omits schemas in which ordinary roles can create objects. From version 17, index builds and refreshes ignore the search path.";
        }
        if (failure.hasState("40P01")) {
            return "See the " + failure.side() + "'s log for the other session of the deadlock.";
        }
        return failure.isTransientOrDiskFull()
                ? "Check that the " + failure.side() + " is up and can be reached."
                : "Remove the cause on the " + failure.side() + ".";
    }
}
