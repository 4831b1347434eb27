package org.pgtandem.internal.stream.format;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.connect.json.JsonConverter;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.pgtandem.ChangeStream;
import org.pgtandem.Replication;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Servers;

/**
 * Runs the real Debezium and our format on the same rows and changes. A case is a SQL file, and a file of all the differences
 * that are allowed, each under its reason. One that no longer occurs fails the test too.
 */
class DebeziumTest {
    private static final Path CASES = Path.of("src/test/debezium");

    private Db db = Db.create(Servers.NEWEST_SOURCE.get(), "");
    private final ByteArrayOutputStream output = new ByteArrayOutputStream();

    @AfterEach
    void dropDatabase() {
        db.drop();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            events.sql         | events      | skipped.operations=none
            constraints.sql    | constraints | skipped.operations=none
            toast.sql          | toast       | skipped.operations=none
            types.sql          | types       | skipped.operations=none
            extensions.sql     | extensions  | skipped.operations=none
            ../cases/types.sql | edges       | skipped.operations=none
            options.sql        | strings     | decimal.handling.mode=string skipped.operations=c,t unavailable.value.placeholder=?
            options.sql        | doubles     | decimal.handling.mode=double skipped.operations=d
            options.sql        | no-updates  | schemas.enable=false tombstones.on.delete=false skipped.operations=u
            """)
    void differsFromDebeziumOnlyAsListed(String script, String allowed, String settings) throws Exception {
        String[] parts = Files.readString(CASES.resolve(script)).split("-- changes\n", -1);
        Map<String, String> options = options("topic.prefix=shop " + settings);
        db.sql(parts[0]);
        stream(options);
        List<JsonNode> theirs;
        try (RealDebezium real = new RealDebezium(db, options)) {
            real.awaitSnapshot();
            db.sql(parts[1]);
            theirs = real.records();
        }
        List<JsonNode> ours = stream(options);

        assertThat(DebeziumComparison.differences(theirs, ours))
                .containsExactlyInAnyOrderElementsOf(
                        Files.readAllLines(CASES.resolve(allowed + ".differences")).stream()
                                .filter(line -> !line.isEmpty() && !line.startsWith("#"))
                                .toList());
        assertKafkaReads(ours, !options.containsKey("schemas.enable"));
    }

    @Test
    void aNewKeyThatLacksALargeValueComesAsAnUpdateBeforeTheOldKeyGoes() throws Exception {
        Map<String, String> options = options("schemas.enable=false");
        db.sql("""
                CREATE TABLE t (id int PRIMARY KEY, words text);
                ALTER TABLE t ALTER words SET STORAGE EXTERNAL;
                INSERT INTO t VALUES (1, repeat('x', 3000));
                """);
        stream(options);
        db.sql("UPDATE t SET id = 2");

        assertThat(stream(options).stream().skip(1))
                .map(record -> Stream.of(
                                "/key/id",
                                "/value/op",
                                "/value/before/id",
                                "/value/after/words",
                                "/headers/__debezium.oldkey/id")
                        .map(path -> record.at(path).asText("-"))
                        .collect(Collectors.joining(" ")))
                .containsExactly("2 u 1 __debezium_unavailable_value 1", "1 d 1 - -", "1 - - - -");
    }

    @Test
    void aSnapshotOfManyPartsHasEveryRowAndOneFirstAndLast() throws Exception {
        db.sql("CREATE TABLE t AS SELECT id, repeat('x', 100000) FROM generate_series(1, 30) id");

        List<JsonNode> values = stream(options("values-only=true schemas.enable=false"));

        assertThat(values)
                .map(value -> value.at("/after/id").asInt())
                .containsExactlyElementsOf(IntStream.rangeClosed(1, 30).boxed().toList());
        assertThat(values.stream()
                        .map(value -> value.at("/source/snapshot").asText())
                        .collect(Collectors.joining(" ")))
                .isEqualTo("first " + "true ".repeat(28) + "last");
    }

    @Test
    void byDefaultTruncatesAreKeptAndTheDatabaseNamesTheTopics() throws Exception {
        db.drop();
        new Db(db.server(), "postgres", "postgres").sql("CREATE DATABASE \"odd$name\"");
        db = new Db(db.server(), "odd$name", "postgres");
        db.sql("CREATE TABLE t (id int PRIMARY KEY)");
        stream(Map.of());
        db.sql("TRUNCATE t; SELECT pg_logical_emit_message(true, 'p', '')");

        assertThat(stream(Map.of()))
                .map(record -> record.get("topic").asText() + " "
                        + record.at("/value/payload/op").asText())
                .containsExactly("odd_name.public.t t", "odd_name.message m");
    }

    @Test
    void theSequenceRisesAcrossRestarts() throws Exception {
        Map<String, String> options = options("values-only=true schemas.enable=false");
        db.sql("CREATE TABLE t (id serial PRIMARY KEY)");
        List<JsonNode> values = stream(options);
        for (int run = 0; run < 2; run++) {
            db.sql("INSERT INTO t DEFAULT VALUES; INSERT INTO t DEFAULT VALUES");
            values = stream(options);
        }

        assertThat(values.stream()
                        .map(value -> DebeziumComparison.parse(
                                        value.at("/source/sequence").asText())
                                .get(0))
                        .map(previous -> Long.parseLong(previous.asText()))
                        .toList())
                .hasSize(4)
                .doesNotHaveDuplicates()
                .isSorted();
    }

    @Test
    void theSequenceDoesNotCountATransactionThatHoldsOnlyDdl() throws Exception {
        Map<String, String> options = options("values-only=true schemas.enable=false");
        db.sql("CREATE TABLE t (id serial PRIMARY KEY)");
        stream(options);
        long beforeDdl = Long.parseLong(db.sql("""
                INSERT INTO t DEFAULT VALUES; SELECT pg_current_wal_insert_lsn() - '0/0';
                ALTER TABLE t ADD b int; INSERT INTO t DEFAULT VALUES"""));

        JsonNode sequence = DebeziumComparison.parse(
                stream(options).get(1).at("/source/sequence").asText());
        assertThat(sequence.get(0).asLong()).isPositive().isLessThanOrEqualTo(beforeDdl);
    }

    @Test
    void aValueThatDoesNotFitItsSchemaIsNullAndKeptAsText() throws Exception {
        db.sql("""
            CREATE TYPE vector AS (x int, y int);
            CREATE TYPE geometry AS ENUM ('flat');
            CREATE TYPE sparsevec AS (x int);
            CREATE TABLE t (id numeric PRIMARY KEY, arrow vector, kind geometry, few sparsevec, span interval);
            INSERT INTO t VALUES ('NaN', (1, 2), 'flat', ROW(1), '1000000 years');
            """);

        JsonNode record = stream(options("schemas.enable=false")).get(0);

        assertThat(record.get("key")).hasToString("{\"id\":null}");
        assertThat(record.at("/value/after"))
                .hasToString("{\"id\":null,\"arrow\":null,\"kind\":\"flat\",\"few\":null,\"span\":null}");
        assertThat(record.at("/value/pgtandem/after"))
                .hasToString("{\"id\":\"NaN\",\"arrow\":\"(1,2)\",\"few\":\"(1)\",\"span\":\"1000000 years\"}");
    }

    @Test
    void rowsThatDdlRewroteComeAgainAfterATruncate() throws Exception {
        Map<String, String> options = options("values-only=true schemas.enable=false");
        db.sql("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1)");
        stream(options);
        db.sql("ALTER TABLE t ALTER n TYPE int8 USING n + 1");

        assertThat(stream(options))
                .map(value ->
                        value.get("op").asText() + " " + value.at("/after/n").asText("-"))
                .containsExactly("r 1", "t -", "r 2");
    }

    @Test
    void valuesAloneHaveNoTombstones() throws Exception {
        db.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
        stream(options("values-only=true"));
        db.sql("DELETE FROM t");

        assertThat(stream(options("values-only=true")))
                .map(value -> value.at("/payload/op").asText())
                .containsExactly("r", "d");
    }

    @ParameterizedTest
    @CsvSource({
        "topic.prefix=a/b, option topic.prefix must be made of ASCII letters",
        "topic.prefix=, option topic.prefix must be made of ASCII letters",
        "skipped.operations=r, option skipped.operations must be one of",
        "time.precision.mode=connect, has no option time.precision.mode"
    })
    void refusesABadOption(String setting, String message) {
        db.sql("CREATE TABLE t (id int PRIMARY KEY)");

        assertThatThrownBy(() -> stream(options(setting))).hasMessageContaining(message);
        assertThat(db.leftovers()).isEmpty();
    }

    /** Catches up, and returns all the lines that this test's stream has written. */
    private List<JsonNode> stream(Map<String, String> options) throws InterruptedException {
        StreamOptions.Builder builder = StreamOptions.builder()
                .once(true)
                .keyless(RunOptions.Keyless.FULL)
                .to(output);
        options.forEach(builder::option);
        try (Replication running = ChangeStream.from(db.uri()).start(builder.build(), new Debezium())) {
            running.join();
        }
        return output.toString(StandardCharsets.UTF_8)
                .lines()
                .map(DebeziumComparison::parse)
                .toList();
    }

    private static Map<String, String> options(String settings) {
        return Stream.of(settings.split(" "))
                .map(setting -> setting.split("=", 2))
                .collect(Collectors.toMap(pair -> pair[0], pair -> pair[1]));
    }

    /** A sink connector reads records this way, and fails on a value that does not fit its schema. */
    private static void assertKafkaReads(List<JsonNode> records, boolean withSchemas) throws IOException {
        try (JsonConverter converter = new JsonConverter()) {
            converter.configure(Map.of("schemas.enable", withSchemas), false);
            for (JsonNode record : records) {
                for (JsonNode data : List.of(record.get("key"), record.get("value"))) {
                    if (!data.isNull()) {
                        assertThat(converter
                                        .toConnectData("topic", DebeziumComparison.JSON.writeValueAsBytes(data))
                                        .value())
                                .isNotNull();
                    }
                }
            }
        }
    }
}
