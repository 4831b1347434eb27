package org.pgtandem.dist;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** A process that sees none of our settings, with its output in files. */
final class Program implements AutoCloseable {
    private final Path stdout;
    private final Path stderr;
    private final Process process;

    Program(Path folder, Map<String, String> environment, List<String> command) throws IOException {
        stdout = Files.createTempFile(folder, "stdout", "");
        stderr = Files.createTempFile(folder, "stderr", "");
        ProcessBuilder builder = new ProcessBuilder(command).directory(folder.toFile());
        Map<String, String> variables = builder.environment();
        variables.keySet().removeIf(name -> name.matches("(?!PGTANDEM_POSTGRES_CACHE|PGTANDEM_SUDO)PG.*|JAVA_OPTS"));
        variables.put("JAVA_HOME", System.getProperty("java.home"));
        variables.putAll(environment);
        process = builder.redirectOutput(stdout.toFile())
                .redirectError(stderr.toFile())
                .start();
    }

    /** Returns the stdout of a command that must succeed. */
    static String output(Path folder, String... command) throws IOException, InterruptedException {
        try (Program program = new Program(folder, Map.of(), List.of(command))) {
            return program.exits(0).stdout();
        }
    }

    Program exits(int code) throws IOException, InterruptedException {
        String outcome = process.waitFor(3, TimeUnit.MINUTES) ? "exit " + process.exitValue() : "still running";
        assertThat(outcome).as("stdout: %s%nstderr: %s", stdout(), stderr()).isEqualTo("exit " + code);
        return this;
    }

    Program terminate() {
        process.destroy();
        return this;
    }

    String stdout() throws IOException {
        return Files.readString(stdout);
    }

    String stderr() throws IOException {
        return Files.readString(stderr);
    }

    @Override
    public void close() {
        terminate();
        process.onExit().completeOnTimeout(process, 30, TimeUnit.SECONDS).join().destroyForcibly();
    }
}
