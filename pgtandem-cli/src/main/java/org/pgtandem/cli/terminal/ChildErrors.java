package org.pgtandem.cli.terminal;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/**
 * Redirects the stderr of a user's command. Normally it goes to pgtandem's stderr. With a JSON log it goes to a
 * temporary file, whose lines {@link #close} logs. A pipe is not used, because a process that the command left in the
 * background would be killed at its first write after pgtandem exits.
 *
 * <p>The file is unlinked once the command has started, so nothing that a password command printed stays on disk if
 * pgtandem is killed.
 */
public final class ChildErrors implements AutoCloseable {
    private @Nullable InputStream written;

    /** Starts one command. */
    public Process start(ProcessBuilder builder) throws IOException {
        Path file = Log.isJson() ? temporaryFile() : null;
        if (file == null) {
            return builder.redirectError(Redirect.INHERIT).start();
        }
        try {
            written = Files.newInputStream(file);
            return builder.redirectError(Redirect.appendTo(file.toFile())).start();
        } finally {
            Files.deleteIfExists(file);
        }
    }

    private static @Nullable Path temporaryFile() {
        try {
            return Files.createTempFile("pgtandem", ".stderr");
        } catch (IOException readOnly) {
            // Without a temporary file, run the command anyway and leave its output unformatted.
            return null;
        }
    }

    @Override
    public void close() {
        if (written != null) {
            try (InputStream input = written;
                    OutputStream lines = new LoggedLines()) {
                input.transferTo(lines);
            } catch (IOException lost) {
                Log.warning("could not pass on a command's output: " + lost);
            }
        }
    }
}
