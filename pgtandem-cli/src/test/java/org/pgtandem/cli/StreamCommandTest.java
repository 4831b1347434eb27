package org.pgtandem.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;
import java.util.stream.Collectors;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.pgtandem.sandbox.Postgres;
import org.pgtandem.sandbox.Server;

/** {@code stream} from the outside, on a real server. Each test has a database of its own. */
class StreamCommandTest {
    private static final AtomicInteger DATABASES = new AtomicInteger();
    private static final Duration TIMEOUT = Duration.ofMinutes(1);
    private static final String PLUGIN = """
            import java.io.*;
            import java.util.*;
            import org.pgtandem.output.*;

            public class Greeter implements OutputPlugin {
                private PluginContext context;

                public Set<String> optionNames() { return Set.of("word"); }

                public Optional<String> start(PluginContext context) {
                    this.context = context;
                    return Optional.empty();
                }

                public void row(Change change) throws IOException {
                    String word = Objects.requireNonNull(context.options().get("word"), "no word to greet with");
                    context.output().write((word + " " + change.after().get().text("name") + "\\n").getBytes("UTF-8"));
                }
            }
            """;
    private static Server source;

    private final String database = "test" + DATABASES.incrementAndGet();

    @TempDir
    Path folder;

    @BeforeAll
    static void startServer() {
        source = Server.start(Postgres.closestTo("18"), Map.of("max_replication_slots", "20"));
    }

    @AfterAll
    static void removeServer() {
        source.close();
    }

    @BeforeEach
    void createDatabase() throws SQLException {
        Queries.run(source, "postgres", "CREATE DATABASE " + database);
        sql("""
                CREATE TABLE people (id int PRIMARY KEY, name text, email text, "Phone" text);
                INSERT INTO people VALUES (1, 'Zoë', 'zoe@example.com', '555-0100')
                """);
    }

    @Test
    void aClosedPipeEndsQuietlyAndATemporaryStreamLeavesNothing() throws Exception {
        try (CliProcess stream = startWith(Redirect.PIPE, "stream", "--format", "text", "--temporary")) {
            try (BufferedReader pipe = stream.pipe()) {
                assertThat(pipe.readLine()).contains("existing rows");
            }
            sql("INSERT INTO people VALUES (2, 'Al')");
            assertThat(stream.exits(0).stderr())
                    .doesNotContainIgnoringCase("error")
                    .doesNotContain("pipe");
        }
        assertNothingIsLeft();
    }

    @Test
    void aClosedPipeIsNoErrorInTheStatus() throws Exception {
        try (CliProcess stream = startWith(Redirect.PIPE, "stream", "--format", "jsonl")) {
            stream.pipe().close();
            stream.exits(0);
        }
        assertThat(start("status").exits(0).stdout()).contains("stopped").doesNotContain("error");
        assertThat(rows(start("stream", "--format", "jsonl", "--once").exits(0).stdout()))
                .hasSize(1);
    }

    @Test
    void whatLiesUnreadInAPipeComesAgainAndWhatWasReadDoesNot() throws Exception {
        String[] once = {"stream", "--format", "jsonl", "--once"};
        start(once).exits(0);
        sql("INSERT INTO people VALUES (2, 'Al')");

        try (CliProcess readerGoes = startWith(Redirect.PIPE, once)) {
            await().atMost(TIMEOUT).until(() -> readerGoes.bytesInPipe() > 0);
            readerGoes.pipe().close();
            assertThat(readerGoes.exits(0).stderr()).doesNotContain("have not been read");
        }
        try (CliProcess stopped = startWith(Redirect.PIPE, "stream", "--format", "jsonl")) {
            await().atMost(TIMEOUT).until(() -> stopped.bytesInPipe() > 0);
            assertThat(stopped.signal().exits(0).stderr()).contains("have not been read");
        }
        sql("INSERT INTO people VALUES (3, repeat('x', 500000))");
        try (CliProcess stoppedInAWrite = startWith(Redirect.PIPE, "stream", "--format", "jsonl")) {
            await().atMost(TIMEOUT).until(() -> stoppedInAWrite.bytesInPipe() > 30_000);
            stoppedInAWrite.signal().exits(0);
        }
        try (CliProcess read = startWith(Redirect.PIPE, once)) {
            assertThat(rows(read.pipe().lines().collect(Collectors.joining("\n"))))
                    .map(row -> row.get("id").asInt())
                    .containsExactly(2, 3);
            read.exits(0);
        }
        assertThat(rows(start(once).exits(0).stdout())).isEmpty();
    }

    @Test
    void aTemporaryStreamShowsChangesAtOnceAndTidiesUpOnASignal() throws Exception {
        sql("CREATE TABLE keyless AS SELECT 1 AS n");
        try (CliProcess stream = start("stream", "--format", "text", "--temporary")) {
            await().atMost(TIMEOUT).until(() -> stream.stdout().contains("name='Zoë'"));
            sql("UPDATE keyless SET n = 2");
            await().atMost(TIMEOUT).until(() -> stream.stdout().contains("UPDATE   public.keyless  n=1  ->  n=2"));
            stream.terminate().exits(0);
        }
        assertNothingIsLeft();
    }

    @Test
    void aFullDiskIsAnErrorThatLosesNothing() throws Exception {
        String[] command = {"stream", "--format", "jsonl", "--once"};
        Redirect full = Redirect.to(new File("/dev/full"));

        assertThat(startWith(full, command).exits(1).stderr()).contains("error: could not write the output");
        assertThat(rows(start(command).exits(0).stdout()))
                .map(row -> row.get("name").asText())
                .containsExactly("Zoë");

        sql("INSERT INTO people VALUES (2, 'Al')");
        assertThat(startWith(full, command).exits(1).stderr()).contains("error: could not write the output");
        assertThat(start("status").exits(0).stdout()).contains("could not write the output");
        assertThat(rows(start(command).exits(0).stdout()))
                .map(row -> row.get("name").asText())
                .containsExactly("Al");
        assertThat(start("status").exits(0).stdout()).doesNotContain("error");
    }

    @Test
    void aPluginIsFoundInAJarOrItsFolderAndItsFailureLosesNothing() throws Exception {
        compilePlugin(Files.createDirectory(folder.resolve("my plugins")).resolve("greeter.jar"));

        CliProcess failed = start("stream", "--once", "--format", "greeter", "--plugin-path", "my plugins");
        assertThat(failed.exits(1).stderr()).contains("output plugin greeter failed", "no word to greet with");
        CliProcess greeted = start(
                "stream",
                "--once",
                "--format",
                "greeter",
                "--plugin-path",
                "my plugins/greeter.jar",
                "-o",
                "word=a=b, c");
        assertThat(greeted.exits(0).stdout()).isEqualTo("a=b, c Zoë\n");
    }

    @Test
    void masksHideValuesAndOutlastTheirFlags() throws Exception {
        CliProcess first = start(
                "stream",
                "--once",
                "--format",
                "jsonl",
                "--mask",
                "People.EMAIL=hash",
                "--mask",
                "public.people.\"Phone\"",
                "--mask",
                "people.name=constant:a.b=c");
        JsonNode masked = rows(first.exits(0).stdout()).get(0);
        assertThat(masked.get("email").asText()).matches("[0-9a-f]{64}");
        assertThat(masked.get("Phone").isNull()).isTrue();
        assertThat(masked.get("name").asText()).isEqualTo("a.b=c");

        sql("UPDATE people SET name = 'Zoey'");
        assertThat(rows(start("stream", "--once", "--format", "jsonl").exits(0).stdout()))
                .containsExactly(masked);
    }

    @Test
    void statusAndDropFindAStreamWithoutATarget() throws Exception {
        try (CliProcess stream = start("stream", "--format", "csv", "--name", "audit")) {
            await().atMost(TIMEOUT).until(() -> stream.stdout().contains("commit"));
            await().atMost(TIMEOUT)
                    .untilAsserted(() -> assertThat(
                                    start("status", "--name", "audit").exits(0).stdout())
                            .containsPattern("Stream +audit\nState +streaming")
                            .containsPattern("public.people +ready +1 "));
            assertThat(start("drop", "--yes", "--name", "audit").exits(2).stderr())
                    .contains("'audit' is running");
            stream.terminate().exits(0);
        }
        assertThat(start("status", "--json", "--name", "audit").exits(0).stdout())
                .contains("\"state\":\"stopped\"");
        assertThat(start("status").exits(2).stderr()).contains("no stream named 'default'", "--target");
        assertThat(start("drop", "--yes", "--name", "misspelt").exits(2).stderr())
                .contains("--target", "--stream");
        assertThat(start("drop", "--yes", "--name", "audit").exits(0).stdout()).contains("slot");
        assertNothingIsLeft();
        assertThat(start("drop", "--yes", "--name", "audit").exits(0).stdout()).isEqualTo("Nothing to drop.\n");
        assertThat(start("drop", "--yes", "--stream", "--name", "audit")
                        .exits(0)
                        .stdout())
                .isEqualTo("Nothing to drop.\n");
    }

    @Test
    void theConfigFileSetsUpAStreamAndAFlagAddsAMask() throws Exception {
        Path settings = Files.createDirectory(folder.resolve("settings"));
        Files.writeString(settings.resolve("log.toml"), """
                format = "CSV"
                option = "spreadsheet"
                to = "changes"
                mask = ["people.email=constant:hidden"]
                no_snapshot = true
                once = true
                rotate-size = "1 MB"
                rotate-age = "1h"
                """);
        String[] command = {"stream", "--config", "settings/log.toml", "--mask", "people.name"};
        start(command).exits(0);
        sql("INSERT INTO people VALUES (2, 'Al', 'al@example.com', '=2')");

        assertThat(start(command).exits(0).stdout()).isEmpty();
        assertThat(Files.readString(settings.resolve("changes/000000000001.csv")))
                .contains("\"hidden\"", "\"'=2\"")
                .doesNotContain("example.com", "\"Al\"", "snapshot");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            --once                                   | no format given
            --format xml                             | There are: csv, debezium, jsonl, sql, text, wal2json
            --format csv -o excel                    | It takes spreadsheet
            --format csv -o spreadsheet=maybe        | must be on or off
            --format csv --mask email                | --mask must be table.column
            --format csv --mask people.mail          | mail
            --format csv --temporary --to changes    | cannot write to a folder
            --format csv --rotate-size 1MB           | --rotate-size needs --to
            --format csv --plugin-path absent.jar    | cannot read absent.jar
            --format csv --table peeple              | peeple
            """)
    void aMistakeExitsWithTwoAndChangesNothing(String arguments, String explanation) throws Exception {
        CliProcess child = start(("stream " + arguments).split(" ")).exits(2);

        assertThat(child.stderr()).contains(explanation);
        assertThat(child.stdout()).isEmpty();
        assertNothingIsLeft();
    }

    private void compilePlugin(Path jar) throws IOException {
        Path java = Files.writeString(folder.resolve("Greeter.java"), PLUGIN);
        assertThat(ToolProvider.getSystemJavaCompiler()
                        .run(
                                null,
                                null,
                                null,
                                "-proc:none",
                                "-cp",
                                System.getProperty("java.class.path"),
                                java.toString()))
                .isZero();
        try (JarOutputStream output = new JarOutputStream(Files.newOutputStream(jar))) {
            output.putNextEntry(new JarEntry("Greeter.class"));
            Files.copy(folder.resolve("Greeter.class"), output);
            output.putNextEntry(new JarEntry("META-INF/services/org.pgtandem.output.OutputPlugin"));
            output.write("Greeter\n".getBytes(StandardCharsets.UTF_8));
        }
        // The child's working directory must not offer it too.
        Files.delete(folder.resolve("Greeter.class"));
    }

    private static List<JsonNode> rows(String jsonLines) throws IOException {
        return new ObjectMapper()
                .readerFor(JsonNode.class).<JsonNode>readValues(jsonLines).readAll().stream()
                        .filter(event -> event.hasNonNull("new"))
                        .map(event -> event.get("new"))
                        .toList();
    }

    private void assertNothingIsLeft() throws SQLException {
        assertThat(sql("""
                SELECT concat_ws(' ',
                    (SELECT min(slot_name::text) FROM pg_replication_slots WHERE database = current_database()),
                    (SELECT min(pubname::text) FROM pg_publication), (SELECT min(evtname::text) FROM pg_event_trigger),
                    to_regnamespace('pgtandem'), (SELECT min(relname::text) FROM pg_class WHERE relreplident = 'f'))
                """)).isEmpty();
    }

    private CliProcess start(String... arguments) throws IOException {
        return new CliProcess(folder, Map.of("PGTANDEM_SOURCE", source.uri(database)), arguments);
    }

    private CliProcess startWith(Redirect stdout, String... arguments) throws IOException {
        return new CliProcess(folder, Map.of("PGTANDEM_SOURCE", source.uri(database)), unused -> stdout, arguments);
    }

    private String sql(String text) throws SQLException {
        return Queries.run(source, database, text);
    }
}
