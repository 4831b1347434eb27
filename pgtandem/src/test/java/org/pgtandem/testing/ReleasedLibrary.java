package org.pgtandem.testing;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.pgtandem.internal.util.Waits;

/**
 * The released library, which stores version 1 of every format. It is built once from the repository's history, and runs
 * {@link ReleasedCommand} in a JVM of its own.
 */
public final class ReleasedLibrary {
    private static final String COMMIT = "c992252";
    private static final Path HOME = Path.of("target", "released-" + COMMIT).toAbsolutePath();
    private static final Path COMMAND = Path.of("src/test/java/org/pgtandem/testing/ReleasedCommand.java");

    private ReleasedLibrary() {}

    /** Runs a command of a pair's subscription to its end: run (until caught up), pause, cutover or cutover-reverse. */
    public static void run(Pair pair, String name, String command) {
        finish(start(pair, name, command));
    }

    /** Starts such a command and leaves it running; the command "follow" never ends by itself. */
    public static Process start(Pair pair, String name, String command) {
        return start(
                command,
                name,
                pair.source.uri(),
                pair.target.uri(),
                pair.target.server().postgres().bin().toString());
    }

    /** Streams jsonl to a folder until caught up. */
    public static void stream(Db source, String name, Path folder, String mask) {
        finish(start("stream", name, source.uri(), folder.toString(), mask));
    }

    private static Process start(String... arguments) {
        List<String> command = Jvm.command(ReleasedCommand.class, arguments);
        command.set(command.indexOf("-cp") + 1, build() + File.pathSeparator + libraries());
        return start(command);
    }

    /** Two test JVMs may build at once, so each build has its own folder until it is whole. */
    private static synchronized String build() {
        try {
            Path home = Path.of(
                    HOME + "-" + Integer.toHexString(Files.readString(COMMAND).hashCode()));
            if (!Files.exists(home)) {
                Path draft = Files.createTempDirectory(Files.createDirectories(home.getParent()), "released");
                compileInto(draft);
                assertThat(draft.toFile().renameTo(home.toFile()) || Files.exists(home))
                        .isTrue();
            }
            return home.resolve("classes") + File.pathSeparator + home.resolve("resources");
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private static void compileInto(Path folder) throws IOException {
        String archive = folder.resolve("main.tar").toString();
        finish(start(List.of("git", "-C", "..", "archive", "-o", archive, COMMIT + ":pgtandem/src/main")));
        finish(start(List.of("tar", "-xf", archive, "-C", folder.toString())));
        List<String> javac = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "javac").toString(),
                "-J-XX:TieredStopAtLevel=1",
                "-encoding",
                "UTF-8",
                "-proc:none",
                "-cp",
                libraries(),
                "-d",
                folder.resolve("classes").toString(),
                COMMAND.toString()));
        try (Stream<Path> files = Files.walk(folder.resolve("java/org"))) {
            files.filter(Files::isRegularFile).forEach(file -> javac.add(file.toString()));
        }
        finish(start(javac));
    }

    private static String libraries() {
        return Stream.of(System.getProperty("java.class.path").split(File.pathSeparator))
                .filter(entry -> entry.matches(".*/(postgresql|slf4j-\\w+|jackson-core|jspecify)-[^/]*\\.jar"))
                .collect(Collectors.joining(File.pathSeparator));
    }

    private static Process start(List<String> command) {
        try {
            return new ProcessBuilder(command)
                    .redirectErrorStream(true)
                    .redirectOutput(ProcessBuilder.Redirect.appendTo(log().toFile()))
                    .start();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private static void finish(Process process) {
        Waits.call(() -> process.waitFor(180, TimeUnit.SECONDS));
        assertThat(process.destroyForcibly().onExit().join().exitValue())
                .as("the exit code; see %s. The repository's history must reach back to %s", log(), COMMIT)
                .isZero();
    }

    private static Path log() {
        return Path.of(HOME + "." + ProcessHandle.current().pid() + ".log");
    }
}
