package org.pgtandem.sandbox;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Finds and runs other programs. An interrupt never ends the wait for a program, so none is still running when a call
 * returns.
 */
final class Programs {
    record Outcome(boolean succeeded, String output) {}

    private Programs() {}

    static List<Path> searchPath() {
        return Arrays.stream(System.getenv().getOrDefault("PATH", "").split(File.pathSeparator))
                .filter(folder -> !folder.isEmpty())
                .map(folder -> Path.of(folder).toAbsolutePath())
                .toList();
    }

    static Optional<Path> find(String name) {
        return searchPath().stream()
                .map(folder -> folder.resolve(name))
                .filter(file -> Files.isRegularFile(file) && Files.isExecutable(file))
                .findFirst();
    }

    static List<String> concat(List<String> first, List<String> rest) {
        return Stream.concat(first.stream(), rest.stream()).toList();
    }

    /** Runs a command with none of the user's PG* variables or locale, and collects what it prints. */
    static Outcome run(List<String> command) {
        // The servers' user may be unable to enter the current working directory.
        ProcessBuilder builder = new ProcessBuilder(command).directory(new File("/"));
        builder.environment().keySet().removeIf(name -> name.startsWith("PG"));
        builder.environment().put("LC_ALL", "C");
        try {
            Process process = start(builder);
            try (InputStream output = process.getInputStream()) {
                String text = new String(output.readAllBytes(), UTF_8).strip();
                return new Outcome(succeeds(process), text);
            }
        } catch (IOException e) {
            return new Outcome(false, String.valueOf(e.getMessage()));
        }
    }

    /** Runs an installer with its output on stderr, and ends it if the JVM exits first. */
    static void runShowingOutput(List<String> command) {
        System.err.println("  " + Shell.line(command));
        // Set the umask, so that the servers' user can read the installed files.
        List<String> readable = concat(List.of("/bin/sh", "-c", "umask 022 && exec \"$@\"", "sh"), command);
        try {
            Process process = start(new ProcessBuilder(readable));
            ExitHook hook = ExitHook.register(process::destroy);
            try (InputStream output = process.getInputStream()) {
                output.transferTo(System.err);
                if (!succeeds(process)) {
                    throw new SandboxException("could not install: `" + Shell.line(command) + "` failed");
                }
            } finally {
                hook.cancel();
            }
        } catch (IOException e) {
            throw new SandboxException("could not run " + command.get(0), e);
        }
    }

    private static Process start(ProcessBuilder builder) throws IOException {
        Process process = builder.redirectErrorStream(true).start();
        process.getOutputStream().close();
        return process;
    }

    private static boolean succeeds(Process process) {
        return process.onExit().join().exitValue() == 0;
    }
}
