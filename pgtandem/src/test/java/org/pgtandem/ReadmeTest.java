package org.pgtandem;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.contentOf;
import static org.pgtandem.testing.Conditions.eventually;

import java.io.File;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import java.util.spi.ToolProvider;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;

/** Compiles the README's Java examples as they stand, and runs each as a program of its own. */
class ReadmeTest {
    private static final String CLASS_PATH = System.getProperty("java.class.path");
    private static final Pattern EXAMPLE = Pattern.compile("(?ms)^```java\\R(.*?)^```$");

    /** Of the library, it imports only what the module exports. */
    private static final String PROGRAM = """
            import java.io.*;
            import java.nio.file.*;
            import java.util.*;
            import org.pgtandem.*;
            import org.pgtandem.model.*;
            import org.pgtandem.output.*;

            public class Example {
                public static void main(String[] arguments) throws Exception {
                    String source = arguments[0], target = arguments[1];
                    %s
                }
            }
            """;

    private final Pair pair = new Pair();
    private final List<Process> programs = new ArrayList<>();
    private final Path folder;

    ReadmeTest(@TempDir Path folder) {
        this.folder = folder;
        pair.source.sql(
                "CREATE TABLE orders (id serial PRIMARY KEY, item text); CREATE TABLE others (id int PRIMARY KEY)");
        addOrders(2);
    }

    @AfterEach
    void cleanUp() {
        killPrograms();
        pair.close();
    }

    @Test
    void theFirstCopiesADatabaseAndLeavesNothingBehind() throws Exception {
        compile(0);
        Process program = launch();

        assertThat(program.waitFor(90, TimeUnit.SECONDS))
                .as("the program ends by itself")
                .isTrue();
        assertThat(program.exitValue())
                .as(Files.readString(folder.resolve("errors")))
                .isZero();
        assertThat(pair.target.rows()).hasSize(2).isEqualTo(pair.source.rows());
        assertThat(pair.target.sequences()).isEqualTo(pair.source.sequences());
        assertThat(pair.source.leftovers() + pair.target.leftovers()).isEmpty();
    }

    @Test
    void theSecondPrintsOneTablesRowsAndThenItsChanges() throws Exception {
        compile(1);
        launch();
        awaitFile("output", "SNAPSHOT order 1\nSNAPSHOT order 2\n");

        addOrders(1);
        pair.source.sql(
                "INSERT INTO others VALUES (9); UPDATE orders SET item = 'tea' WHERE id = 1; DELETE FROM orders WHERE id = 2");

        awaitFile("output", "SNAPSHOT order 1\nSNAPSHOT order 2\nINSERT order 3\nUPDATE order 1\nDELETE order 2\n");
    }

    @Test
    void theThirdCountsEachChangeOnceThoughTheSourceSendsSomeAgain() throws Exception {
        compile(2);
        launch();
        awaitFile("count", "0\n");
        String slot = pair.source.sql(
                "SELECT slot_name FROM pg_replication_slots WHERE database = current_database() AND NOT temporary");
        copySlot(slot, "earlier_" + pair.source.name());
        addOrders(100);
        awaitFile("count", "100\n");

        // As if it had died after storing its position, and before confirming that to the source.
        killPrograms();
        eventually(() -> pair.source.sql("SELECT pg_drop_replication_slot('" + slot + "')"));
        copySlot("earlier_" + pair.source.name(), slot);
        addOrders(7);
        launch();

        awaitFile("count", "107\n");
    }

    private void compile(int index) throws IOException {
        List<String> examples = EXAMPLE.matcher(Files.readString(Path.of("../README.md")))
                .results()
                .map(found -> found.group(1))
                .toList();
        assertThat(examples).as("one example for each test").hasSize(3);
        String example = examples.get(index);
        assertThat(example).doesNotContain("org.pgtandem");
        assertThat(example.lines()).hasSizeLessThan(15);

        Path file = Files.writeString(folder.resolve("Example.java"), PROGRAM.formatted(example));
        StringWriter messages = new StringWriter();
        PrintWriter writer = new PrintWriter(messages, true);
        int exitCode = ToolProvider.findFirst("javac")
                .orElseThrow()
                .run(writer, writer, "-proc:none", "-cp", CLASS_PATH, file.toString());
        assertThat(exitCode).as(messages.toString()).isZero();
    }

    private Process launch() throws IOException {
        ProcessBuilder builder = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "-XX:TieredStopAtLevel=1",
                        "-cp",
                        folder + File.pathSeparator + CLASS_PATH,
                        "Example",
                        pair.source.uri(),
                        pair.target.uri())
                .directory(folder.toFile())
                .redirectOutput(folder.resolve("output").toFile())
                .redirectError(folder.resolve("errors").toFile());
        builder.environment()
                .merge("PATH", Servers.programs().toString(), (path, bin) -> bin + File.pathSeparator + path);
        Process program = builder.start();
        programs.add(program);
        return program;
    }

    private void killPrograms() {
        programs.forEach(program -> program.destroyForcibly().onExit().join());
    }

    private void awaitFile(String name, String beginning) {
        eventually(() -> assertThat(folder.resolve(name))
                .content()
                .as(() -> contentOf(folder.resolve("errors").toFile()))
                .startsWith(beginning));
    }

    private void addOrders(int count) {
        pair.source.sql("INSERT INTO orders (item) SELECT 'jam' FROM generate_series(1, " + count + ")");
    }

    private void copySlot(String from, String to) {
        pair.source.sql("SELECT pg_copy_logical_replication_slot('" + from + "', '" + to + "')");
    }
}
