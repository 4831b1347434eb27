package org.pgtandem.cli.terminal;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.lang.ProcessBuilder.Redirect;
import java.util.Optional;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The size of a terminal. It comes from {@code stty}, because Java 17 cannot test whether a single stream is a
 * terminal.
 */
public record Window(int rows, int columns) {
    private static final Pattern SIZE = Pattern.compile("(\\d+) (\\d+)");
    private static final Window DEFAULT = new Window(24, 80);

    /** Returns the size, or empty unless stderr is a terminal that can move its cursor. */
    static Optional<Window> ofStderr() {
        return readSize(shell("stty size <&2 2>/dev/null").redirectError(Redirect.INHERIT), Process::getInputStream);
    }

    /** Returns the size, or empty unless stdout is a terminal that can move its cursor. */
    public static Optional<Window> ofStdout() {
        return readSize(
                shell("stty size <&1 >&2 2>/dev/null").redirectOutput(Redirect.INHERIT), Process::getErrorStream);
    }

    private static ProcessBuilder shell(String command) {
        return new ProcessBuilder("/bin/sh", "-c", command);
    }

    private static Optional<Window> readSize(ProcessBuilder stty, Function<Process, InputStream> outputOf) {
        if (System.getenv().getOrDefault("TERM", "dumb").equals("dumb")) {
            return Optional.empty();
        }
        try (InputStream output = outputOf.apply(stty.start())) {
            Matcher size = SIZE.matcher(new String(output.readAllBytes(), UTF_8).strip());
            if (!size.matches()) {
                return Optional.empty();
            }
            Window window = new Window(Integer.parseInt(size.group(1)), Integer.parseInt(size.group(2)));
            return Optional.of(window.rows > 1 && window.columns > 1 ? window : DEFAULT);
        } catch (IOException noShell) {
            return Optional.empty();
        }
    }
}
