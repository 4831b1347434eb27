package org.pgtandem;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.Jazzer;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.internal.pg.catalog.PatternFuzzer;
import org.pgtandem.internal.pg.conninfo.ConnectionStringFuzzer;
import org.pgtandem.internal.source.ddl.StatementFuzzer;
import org.pgtandem.internal.source.decode.DecoderFuzzer;
import org.pgtandem.testing.Jvm;
import org.pgtandem.testing.Servers;

/**
 * Runs Jazzer on each parser, in a JVM of its own, since it rewrites the classes that it watches. By default that is a fixed
 * number of inputs from a fixed seed; {@code -Dfuzz.seconds=N} searches for that long from a new seed.
 */
class FuzzTest {
    private static final String SANITIZERS = "com.code_intelligence.jazzer.sanitizers.";

    @ParameterizedTest
    @ValueSource(
            classes = {DecoderFuzzer.class, StatementFuzzer.class, ConnectionStringFuzzer.class, PatternFuzzer.class})
    void findsNothing(Class<?> fuzzer) throws IOException, InterruptedException {
        Path findings = Files.createDirectories(Path.of("target", "fuzz", fuzzer.getSimpleName()));
        Integer seconds = Integer.getInteger("fuzz.seconds");
        List<String> command = Jvm.command(
                Jazzer.class,
                "--target_class=" + fuzzer.getName(),
                "--instrumentation_includes=org.pgtandem.**",
                "--custom_hook_includes=org.pgtandem.**",
                // A pattern is meant to be a regular expression, and a spool to be a file.
                "--disabled_hooks=" + SANITIZERS + "RegexInjection:" + SANITIZERS + "SqlInjection:" + SANITIZERS
                        + "FilePathTraversal",
                "--reproducer_path=" + findings,
                "-artifact_prefix=" + findings + "/",
                "-max_len=400",
                "-len_control=0",
                "-timeout=120",
                seconds == null ? "-runs=3000" : "-max_total_time=" + seconds,
                seconds == null ? "-seed=1" : "-seed=0");
        command.set(command.indexOf("-cp") + 1, shortClassPath());
        command.addAll(
                1, List.of("-Xmx256m", "-Dport=" + Servers.NEWEST_SOURCE.get().port()));
        Path log = findings.resolve("log");

        Process process = new ProcessBuilder(command)
                .redirectErrorStream(true)
                .redirectOutput(log.toFile())
                .start();

        int exitCode = process.waitFor();
        List<String> lines = Files.readAllLines(log, ISO_8859_1).stream()
                .filter(line -> !line.matches("#\\d.*|INFO: .*"))
                .toList();
        assertThat(exitCode).as(String.join("\n", lines)).isZero();
        assertThat(lines).anyMatch(line -> line.matches("Done [1-9]\\d{3,} runs.*"));
    }

    /** Jazzer reads every class on the path before it starts. */
    private static String shortClassPath() {
        return Stream.of(System.getProperty("java.class.path").split(File.pathSeparator))
                .filter(entry -> !entry.endsWith(".jar")
                        || entry.matches(".*/(jazzer(-api)?|assertj-core|postgresql|slf4j-api)-\\d[^/]*"))
                .collect(joining(File.pathSeparator));
    }
}
