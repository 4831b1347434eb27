package org.pgtandem.kafka;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;
import static org.pgtandem.kafka.testing.Broker.header;
import static org.pgtandem.kafka.testing.Broker.text;
import static org.pgtandem.testing.Conditions.eventually;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedOutputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.TransactionState;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.common.utils.Utils;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.sink.Sink;
import org.pgtandem.kafka.testing.Broker;
import org.pgtandem.kafka.testing.ChildJvm;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.model.TopicRecord;
import org.pgtandem.output.Change;
import org.pgtandem.output.OutputPlugin;
import org.pgtandem.output.PluginContext;
import org.pgtandem.output.Plugins;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Streams;

/** Streams to a real broker. */
class KafkaOutputTest {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final String KEY = "[\"public\",\"item\",\"%s\"]";

    private final Broker broker = Broker.shared();
    private final String topic = Broker.newTopicName();
    private final Streams streams = new Streams("""
            CREATE TABLE item (id int PRIMARY KEY, name text);
            CREATE TABLE "odd one" (n int);
            INSERT INTO item VALUES (1, 'one');
            """);

    @AfterEach
    void close() {
        streams.close();
    }

    @Test
    void jsonlIsALineToARecordWithKeysAndNumbersAcrossStarts() {
        catchUp("jsonl");
        streams.source.sql("""
                BEGIN;
                UPDATE item SET id = 2, name = E'a\\nb';
                INSERT INTO "odd one" VALUES (7);
                DELETE FROM item;
                TRUNCATE item, "odd one";
                ALTER TABLE item ADD n int;
                COMMIT;
                SELECT pg_logical_emit_message(false, 'app', 'hello');
                CREATE SEQUENCE counter;
                """);
        catchUp("jsonl");

        assertThat(numbered(topic))
                .map(record ->
                        (line(record).get("op").asText() + " " + Objects.toString(text(record.key()), "")).strip())
                .containsExactly(
                        "format",
                        "schema",
                        "schema",
                        "schema",
                        "definition",
                        "snapshot " + KEY.formatted(1),
                        "commit",
                        "format",
                        "definition",
                        "update " + KEY.formatted(2),
                        "definition",
                        "insert",
                        "delete " + KEY.formatted(2),
                        "truncate",
                        "truncate",
                        "ddl",
                        "commit",
                        "message",
                        "ddl",
                        "commit",
                        "sequence");
        assertThat(broker.read(topic))
                .allMatch(record -> text(record.value()).lines().count() == 1);
    }

    @Test
    void aSchemaAndAChangeThatExceedARecordAreSplitAndReachASink() {
        String columns = IntStream.range(0, 100)
                .mapToObj(number -> "a_rather_long_name_of_column_" + number + " int")
                .collect(joining(", "));
        streams.source.sql("CREATE TABLE wide (" + columns + ") PARTITION BY HASH (a_rather_long_name_of_column_0);"
                + IntStream.range(0, 60)
                        .mapToObj(number ->
                                "CREATE TABLE wide_%1$s PARTITION OF wide FOR VALUES WITH (MODULUS 60, REMAINDER %1$s);"
                                        .formatted(number))
                        .collect(joining()));
        catchUp("jsonl");
        streams.source.sql(
                "ALTER TABLE wide RENAME a_rather_long_name_of_column_1 TO b; INSERT INTO wide VALUES (1, 2)");
        catchUp("jsonl");

        List<TopicRecord> records = new ArrayList<>();
        broker.read(topic)
                .forEach(record ->
                        records.add(new TopicRecord(records.size(), "one", records.size(), text(record.value()))));
        assertThat(records)
                .allMatch(record -> record.line().length() < 300_000)
                .anyMatch(record -> record.line().startsWith("{\"op\":\"ddl_part\""));
        Db target = Db.create(streams.source.server(), "");
        try (Sink sink = Sink.open(Endpoint.parse(Side.TARGET, target.uri(), Map.of()), topic, Set.of())) {
            sink.apply(records, false);
            assertThat(target.sql("SELECT b FROM wide")).isEqualTo("2");
        } finally {
            target.drop();
        }
    }

    @Test
    void aKillInASnapshotStartsItOverAndOneInATransactionRepeatsNothing() {
        streams.source.sql("INSERT INTO item SELECT i, repeat('s', 1000) FROM generate_series(2, 5000) i");
        killAtRow(4500);
        assertThat(lines()).hasSizeBetween(1000, 4500);
        streams.source.sql("DELETE FROM item WHERE id > 1");
        int cut = lines().size();
        catchUp("jsonl");
        assertThat(lines().stream()
                        .skip(cut)
                        .filter(line -> line.path("table").asText().equals("item")))
                .map(line ->
                        line.get("op").asText() + line.path("before_snapshot").asText())
                .containsExactly("truncatetrue", "definition", "snapshot");

        // Several rows of a COPY have the same LSN.
        streams.source.sql("BEGIN; ALTER TABLE item ADD early int;\nCOPY item (id, name) FROM STDIN;\n"
                + IntStream.rangeClosed(2, 9001)
                        .mapToObj(id -> id + "\t" + "c".repeat(1000) + "\n")
                        .collect(joining())
                + "\\.\nALTER TABLE item ADD late int; COMMIT;");
        int before = lines().size();
        killAtRow(4000);
        int afterKill = lines().size();
        assertThatThrownBy(() -> catchUp(topic, Map.of(), RowHook.jsonl(8000, () -> {
                    throw new IllegalStateException("once more");
                })))
                .hasMessageContaining("once more");
        assertThat(afterKill).isStrictlyBetween(before + 1000, lines().size() - 1000);
        catchUp("jsonl");

        List<JsonNode> all = lines();
        List<JsonNode> events =
                all.stream().skip(before).filter(line -> line.has("index")).toList();
        assertThat(events.stream().map(line -> line.get("index").asInt()).toList())
                .isEqualTo(IntStream.range(0, 9003).boxed().toList());
        assertThat(events.stream()
                        .skip(1)
                        .limit(9000)
                        .map(line -> line.at("/new/id").asInt())
                        .toList())
                .isEqualTo(IntStream.rangeClosed(2, 9001).boxed().toList());
        assertThat(all.subList(afterKill, afterKill + 3))
                .map(line -> line.get("op").asText())
                .containsExactly("format", "definition", "insert");
    }

    @Test
    void theRecordsOfEachFormatAddUpToItsFile() {
        List<String> formats = List.of("csv", "sql", "text", "wal2json", "wal2json format-version=2");
        Map<String, ByteArrayOutputStream> files = new HashMap<>();
        Runnable deliver = () -> formats.parallelStream().forEach(format -> {
            String[] words = format.split("[ =]", -1);
            StreamOptions.Builder options = StreamOptions.builder()
                    .snapshot(false)
                    .ddl(RunOptions.Ddl.OFF)
                    .once(true);
            if (words.length > 1) {
                options.option(words[1], words[2]);
            }
            String name = topic + "-" + formats.indexOf(format);
            Streams.join(streams.stream
                    .named(name)
                    .start(options.build(), toKafka(name, Map.of(), Plugins.named(words[0]))));
            Streams.join(streams.stream
                    .named(format)
                    .start(options.to(files.get(format)).build(), Plugins.named(words[0])));
        });
        formats.forEach(format -> files.put(format, new ByteArrayOutputStream()));
        streams.source.sql("DROP TABLE \"odd one\"");
        deliver.run();
        streams.source.sql("BEGIN; INSERT INTO item VALUES (2, E'a\\nb'); DELETE FROM item WHERE id = 1; COMMIT");
        deliver.run();

        for (String format : formats) {
            List<ConsumerRecord<byte[], byte[]>> records = numbered(topic + "-" + formats.indexOf(format));
            assertThat(records.stream().map(record -> text(record.value())).collect(joining()))
                    .isEqualTo(text(files.get(format).toByteArray()));
            if (format.equals("wal2json")) {
                assertThat(records).singleElement().matches(record -> record.key() == null);
            } else {
                assertThat(records.stream().filter(record -> record.key() != null))
                        .as(format)
                        .satisfiesExactly(
                                insert -> assertThat(text(insert.key()) + text(insert.value()))
                                        .startsWith(KEY.formatted(2))
                                        .containsIgnoringCase(format.startsWith("wal") ? "\"I\"" : "insert"),
                                delete -> assertThat(text(delete.key())).isEqualTo(KEY.formatted(1)));
            }
        }
    }

    @Test
    void aSnapshotInWal2jsonsFirstVersionComesInDocumentsThatFit() {
        streams.source.sql("INSERT INTO item SELECT i, 'n' FROM generate_series(2, 12000) i");
        catchUp("wal2json");
        assertThat(lines().stream()
                        .mapToInt(document -> document.get("change").size())
                        .sum())
                .isEqualTo(12000);
    }

    @Test
    void debeziumHasItsKeysTombstonesAndHeadersInATopicForEachTable() {
        String template = topic + ".{schema}.{table}";
        Map<String, String> settings = Map.of("topic.partitions", "3");
        catchUp(template, settings, Plugins.named("debezium"));
        streams.source.sql("""
                UPDATE item SET id = 2;
                INSERT INTO "odd one" SELECT generate_series(1, 3);
                SELECT pg_logical_emit_message(true, 'app', 'hello');
                """);
        catchUp(template, settings, Plugins.named("debezium"));

        List<ConsumerRecord<byte[], byte[]>> items = new ArrayList<>(broker.read(topic + ".public.item"));
        items.sort(Comparator.comparing(record -> Long.valueOf(header(record, RecordHeaders.NUMBER))));
        assertThat(items)
                .map(record -> parse(text(record.key())).get("payload") + " "
                        + (record.value() == null
                                ? "tombstone"
                                : line(record).at("/payload/op").asText()))
                .containsExactly("{\"id\":1} r", "{\"id\":1} d", "{\"id\":1} tombstone", "{\"id\":2} c");
        assertThat(header(items.get(1), "__debezium.newkey"))
                .isEqualTo(text(items.get(3).key()));
        assertThat(items.get(3).partition())
                .isEqualTo(Utils.toPositive(Utils.murmur2(items.get(3).key())) % 3);
        assertThat(broker.read(topic + ".public.odd_one"))
                .hasSize(3)
                .allMatch(record -> record.key() == null && record.partition() == 0);
        assertThat(broker.read(topic + ".pgtandem.events"))
                .map(record -> line(record).at("/payload/op").asText())
                .containsExactly("m");
    }

    @Test
    void tablesWhoseTopicsKafkaCannotTellApartEachGetOne() {
        String template = topic + ".{schema}.{table}";
        streams.source.sql("CREATE SCHEMA a; CREATE SCHEMA a_b; CREATE TABLE a.b_c AS SELECT 1 AS n");
        catchUp(template, Map.of(), Plugins.named("debezium"));
        streams.source.sql("CREATE TABLE a_b.c (n int); INSERT INTO a_b.c VALUES (2); INSERT INTO a.b_c VALUES (3)");
        catchUp(template, Map.of(), Plugins.named("debezium"));

        String second = topic + ".a_b.c";
        assertThat(broker.read(topic + ".a.b_c"))
                .map(record -> line(record).at("/payload/after/n").asInt())
                .containsSubsequence(1, 3)
                .doesNotContain(2);
        assertThat(broker.read(second + "-%08x".formatted(second.hashCode())))
                .map(record -> line(record).at("/payload/after/n").asInt())
                .containsExactly(2);
    }

    @Test
    void aPluginThatBuffersGetsARecordForEachEvent() {
        streams.source.sql("INSERT INTO item VALUES (2, 'two')");
        catchUp(topic, Map.of(), new OutputPlugin() {
            private OutputStream output;

            @Override
            public Optional<String> start(PluginContext context) {
                output = new BufferedOutputStream(context.output());
                return Optional.empty();
            }

            @Override
            public void row(Change change) throws IOException {
                output.write(change.after().orElseThrow().utf8(1));
            }

            @Override
            public void flush(String position) throws IOException {
                output.flush();
            }
        });
        assertThat(numbered(topic))
                .map(record -> text(record.key()) + text(record.value()))
                .containsExactly(KEY.formatted(1) + "one", KEY.formatted(2) + "two");
    }

    @Test
    void aRecordThatIsTooLargeStopsTheStreamUntilBothLimitsAreRaised() throws Exception {
        catchUp("jsonl");
        streams.source.sql("INSERT INTO item VALUES (2, 'a'), (3, repeat('b', 1200000)), (4, 'c')");
        Map<String, String> raised = Map.of("max.request.size", "2000000");
        for (Map<String, String> settings : List.of(Map.<String, String>of(), raised)) {
            assertThatThrownBy(() -> catchUp(topic, settings, Plugins.named("jsonl")))
                    .hasMessageContainingAll("of table public.item is too large", "max.message.bytes");
        }
        assertThat(ids()).containsExactly(1);

        try (Admin admin = broker.admin()) {
            ConfigResource resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
            ConfigEntry limit = new ConfigEntry("max.message.bytes", "2000000");
            admin.incrementalAlterConfigs(Map.of(resource, List.of(new AlterConfigOp(limit, AlterConfigOp.OpType.SET))))
                    .all()
                    .get();
        }
        eventually(() -> catchUp(topic, raised, Plugins.named("jsonl")));
        assertThat(ids()).containsExactly(1, 2, 3, 4);
    }

    @Test
    void anOlderProcessIsFencedAndATransactionThatWasAbortedIsSentAgain() {
        catchUp("jsonl");
        try (KafkaProducer<String, String> older = rival()) {
            older.beginTransaction();
            var unused = older.send(new ProducerRecord<>(topic, "never committed"));
            unused = older.send(new ProducerRecord<>("pgtandem-position." + topic, "position", "never committed"));
            older.flush();
            streams.start(toKafka(topic, Map.of(), Plugins.named("jsonl")));
            streams.source.sql("INSERT INTO item VALUES (2)");
            eventually(() -> assertThat(ids()).containsExactly(1, 2));
            assertThatThrownBy(older::commitTransaction).isInstanceOf(KafkaException.class);
        }
        // To the stream, this is what the broker does when a transaction times out.
        rival().close();
        streams.source.sql("INSERT INTO item VALUES (3)");
        eventually(() -> assertThat(ids()).containsExactly(1, 2, 3));
    }

    @Test
    void aProcessThatWasReplacedEndsWithoutFencingItsSuccessor() {
        TopicNames names = new TopicNames(topic);
        Transport older = new ProducerTransport(new ClientSettings(broker.address(), Map.of()), names);
        Transport newer = new ProducerTransport(new ClientSettings(broker.address(), Map.of()), names);
        Progress first = new Progress("jsonl", "1:a:0/1:0/0,0/0,0", 0, Optional.empty(), false, Set.of());
        Progress second = new Progress("jsonl", "1:a:0/2:0/0,0/0,0", 1, Optional.empty(), false, Set.of());
        try {
            older.open(stored -> {});
            older.commit(List.of(), first);
            assertThat(newer.open(stored -> {})).contains(first);
            newer.commit(List.of(new OutgoingRecord(topic, null, new byte[] {'n'}, Map.of(), null)), second);
            assertThatThrownBy(() -> older.commit(
                            List.of(new OutgoingRecord(topic, null, new byte[] {'o'}, Map.of(), null)), second))
                    .hasMessageContaining("Another process has taken the stream over");
            settle(topic);
            assertThat(broker.read(topic)).map(record -> text(record.value())).containsExactly("n");
        } finally {
            older.close();
            newer.close();
        }
    }

    @Test
    void aTopicThatWouldHaveAGapOrAMixtureIsRefused() throws Exception {
        catchUp("jsonl");
        assertThatThrownBy(() -> catchUp(topic + "-other", Map.of(), Plugins.named("jsonl")))
                .hasMessageContaining("would begin after a gap");
        assertThatThrownBy(() -> catchUp("csv")).hasMessageContaining("has written format jsonl");
        assertThatThrownBy(() -> Streams.join(streams.stream
                        .named("other")
                        .start(StreamOptions.defaults(), toKafka(topic, Map.of(), Plugins.named("jsonl")))))
                .hasMessageContaining("does not belong to stream 'other'");

        broker.createTopic("pgtandem-position." + topic + "-expiring", 1, Map.of());
        eventually(() -> assertThatThrownBy(() -> catchUp(topic + "-expiring", Map.of(), Plugins.named("jsonl")))
                .hasMessageContaining("position would expire"));
        try (Admin admin = broker.admin()) {
            admin.deleteTopics(List.of(topic)).all().get();
        }
        eventually(() -> assertThatThrownBy(() -> catchUp("jsonl")).hasMessageContaining("has been deleted"));
    }

    private KafkaProducer<String, String> rival() {
        KafkaProducer<String, String> producer = new KafkaProducer<>(
                Map.of("bootstrap.servers", broker.address(), "transactional.id", "pgtandem-" + topic),
                new StringSerializer(),
                new StringSerializer());
        producer.initTransactions();
        return producer;
    }

    private void killAtRow(int row) {
        try (ChildJvm child = ChildJvm.of(RowHook.class, streams.source.uri(), address(topic), Integer.toString(row))) {
            await().atMost(Duration.ofMinutes(2)).until(() -> {
                child.requireAlive();
                return child.log().contains("tripped");
            });
        }
        settle(topic);
    }

    private void catchUp(String format) {
        catchUp(topic, Map.of(), Plugins.named(format));
    }

    private void catchUp(String template, Map<String, String> settings, OutputPlugin format) {
        try {
            streams.catchUp(StreamOptions.builder(), toKafka(template, settings, format));
        } finally {
            settle(new TopicNames(template).defaultTopic());
        }
    }

    /** A commit returns a moment before consumers can see it. */
    private void settle(String name) {
        try (Admin admin = broker.admin()) {
            eventually(() -> assertThat(
                            KafkaFailures.await(admin.listTransactions().all()))
                    .noneMatch(transaction -> transaction.transactionalId().equals("pgtandem-" + name)
                            && transaction.state() == TransactionState.PREPARE_COMMIT));
        }
    }

    private OutputPlugin toKafka(String template, Map<String, String> settings, OutputPlugin format) {
        return KafkaOutput.to(address(template), settings, format);
    }

    private String address(String template) {
        return "kafka://" + broker.address() + "/" + template;
    }

    /** A topic's records, which must be one stream's, numbered from 0. */
    private List<ConsumerRecord<byte[], byte[]>> numbered(String name) {
        settle(name);
        List<ConsumerRecord<byte[], byte[]>> records = broker.read(name);
        assertThat(records.stream()
                        .map(record -> header(record, RecordHeaders.NUMBER))
                        .toList())
                .isEqualTo(IntStream.range(0, records.size())
                        .mapToObj(Integer::toString)
                        .toList());
        assertThat(records.stream()
                        .map(record -> header(record, RecordHeaders.STREAM))
                        .distinct())
                .singleElement()
                .matches(id -> id.matches("\\p{XDigit}{16}"));
        return records;
    }

    private List<JsonNode> lines() {
        return numbered(topic).stream().map(KafkaOutputTest::line).toList();
    }

    private List<Integer> ids() {
        return lines().stream()
                .filter(line -> line.has("new"))
                .map(line -> line.at("/new/id").asInt())
                .toList();
    }

    private static JsonNode line(ConsumerRecord<byte[], byte[]> record) {
        return parse(text(record.value()));
    }

    private static JsonNode parse(String json) {
        try {
            return JSON.readTree(json);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
