package org.pgtandem.cli.terminal;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/**
 * Where the stderr of a user's command goes: to ours, or with a JSON log to a file that is logged on closing. A pipe
 * would kill whatever the command leaves running in the background, at its first write after our exit.
 *
 * <p>The file has no name once the command has started, so a kill leaves nothing of what a password command printed.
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
            // The command matters more than the form of its output.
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
