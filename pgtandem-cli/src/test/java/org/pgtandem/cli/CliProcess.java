package org.pgtandem.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.BufferedReader;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;

/** The command line in a JVM of its own. */
final class CliProcess implements AutoCloseable {
    private final Process process;
    private final Path stdout;
    private final Path stderr;

    CliProcess(Path folder, Map<String, String> environment, String... arguments) throws IOException {
        this(folder, environment, file -> ProcessBuilder.Redirect.to(file.toFile()), arguments);
    }

    /** @param output where stdout goes, given the file that {@link #stdout} reads */
    CliProcess(
            Path folder,
            Map<String, String> environment,
            Function<Path, ProcessBuilder.Redirect> output,
            String... arguments)
            throws IOException {
        stdout = Files.createTempFile(folder, "stdout", "");
        stderr = Files.createTempFile(folder, "stderr", "");
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1",
                "-XX:+UseSerialGC",
                "-cp",
                System.getProperty("java.class.path"),
                Main.class.getName()));
        command.addAll(List.of(arguments));
        ProcessBuilder builder = new ProcessBuilder(command)
                .directory(folder.toFile())
                .redirectOutput(output.apply(stdout))
                .redirectError(stderr.toFile());
        builder.environment().keySet().removeIf(CliProcess::wouldShow);
        builder.environment().putAll(environment);
        process = builder.start();
    }

    /** The JVM announces its option variables on stderr. */
    private static boolean wouldShow(String variable) {
        return variable.matches("PG.*|.*JAVA.*_OPTIONS") && !variable.matches("PGTANDEM_(POSTGRES_CACHE|SUDO)");
    }

    CliProcess exits(int code) throws IOException, InterruptedException {
        boolean ended = process.waitFor(3, TimeUnit.MINUTES);
        if (!ended) {
            close();
        }
        assertThat(ended).as("ended in time; stderr: %s", stderr()).isTrue();
        assertThat(process.exitValue())
                .as("exit code; stdout: %s%nstderr: %s", stdout(), stderr())
                .isEqualTo(code);
        return this;
    }

    CliProcess terminate() {
        process.destroy();
        return this;
    }

    /** Unlike {@link #terminate}, this leaves our end of its pipe open. */
    CliProcess signal() {
        process.toHandle().destroy();
        return this;
    }

    int bytesInPipe() throws IOException {
        return process.getInputStream().available();
    }

    BufferedReader pipe() {
        return process.inputReader(StandardCharsets.UTF_8);
    }

    String stdout() throws IOException {
        return Files.readString(stdout);
    }

    String stderr() throws IOException {
        return Files.readString(stderr);
    }

    @Override
    public void close() {
        process.destroy();
        process.onExit().completeOnTimeout(process, 30, TimeUnit.SECONDS).join();
        process.destroyForcibly();
    }
}
