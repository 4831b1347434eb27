package org.pgtandem.internal.stream;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.UncheckedIOException;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/** Wraps an exception that a plugin threw. Any such exception ends the stream, and is never retried. */
final class PluginFailure extends RuntimeException {
    private static final long serialVersionUID = 1;

    PluginFailure(String plugin, Exception cause) {
        super(plugin, cause);
    }

    PgtandemException toPgtandemException() {
        Throwable cause = requireNonNull(getCause());
        if (cause instanceof PgtandemException ours) {
            return ours;
        }
        boolean writing = cause instanceof IOException || cause instanceof UncheckedIOException;
        return new PgtandemException(
                PgtandemException.Kind.FAILED,
                Problem.of(
                        writing ? "could not write the output" : "output plugin " + getMessage() + " failed",
                        cause.toString(),
                        "Remove the cause, and run the same command. It resumes from what was last flushed."),
                cause);
    }
}
