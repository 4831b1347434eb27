package org.pgtandem.internal.stream.format;

import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.testing.Conditions.eventually;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.sink.Sink;
import org.pgtandem.model.Mask;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.model.TopicRecord;
import org.pgtandem.output.Plugins;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Streams;

/** Money in currencies other than the C locale's. */
class MoneyTest {
    private static final String SCHEMA = """
            CREATE DOMAIN price AS money;
            CREATE TYPE span AS RANGE (subtype = money);
            CREATE TYPE item AS (note text, gone int, cost price, parts money[], band span);
            ALTER TYPE item DROP ATTRIBUTE gone;
            CREATE TABLE fare (id money PRIMARY KEY);
            CREATE TABLE nested (one price, many money[], line item, lines item[], bands span_multirange);
            CREATE VIEW sample AS SELECT 1500::money::price AS one, array_fill((-1234567)::money, '{2,1}', '{0,1}') AS many,
                line, ARRAY[line, NULL, ROW('', NULL, '{NULL}', 'empty')::item] AS lines,
                span_multirange(span(NULL, 1::money), span(5::money, 7000::money, '[]')) AS bands
            FROM CAST(ROW('$5.00, "or" \\ (6)', 0::money, ARRAY[1::money, 2000::money], span(1::money, NULL)) AS item) AS r,
                LATERAL (SELECT r AS line) whole;
            INSERT INTO fare VALUES (1500); INSERT INTO nested TABLE sample;
            """;

    private static final String CHANGES = """
            INSERT INTO fare VALUES (-1234.567); UPDATE fare SET id = 2500 WHERE id = 1500::money;
            INSERT INTO nested TABLE sample; DELETE FROM nested WHERE ctid = '(0,1)';
            ALTER TABLE nested ADD fee money DEFAULT pg_backend_pid()::money, ADD fees money[] DEFAULT ARRAY[3000::money];
            UPDATE nested SET one = 1;
            """;

    private static Server server;

    @BeforeAll
    static void startServer() {
        server = Servers.start("18", Map.of());
        server.addLocales(List.of("ja_JP", "ar_KW", "de_DE"));
    }

    @AfterAll
    static void removeServer() {
        server.close();
    }

    @ParameterizedTest
    @CsvSource({"ja_JP, -1235.00", "ar_KW, -1234.567", "de_DE, -1234.57"})
    void everyFormatAndTheSinkKeepTheAmounts(String locale, BigDecimal inserted) throws Exception {
        try (Pair pair = new Pair(server, server);
                Pair other = new Pair(Db.create(server, ""), Db.create(Servers.NEWEST_TARGET.get(), ""))) {
            use(locale, pair.source);
            use(locale, pair.target);
            pair.source.sql(SCHEMA);
            pair.target.sql(SCHEMA + "TRUNCATE fare, nested");
            other.target.sql(SCHEMA + "TRUNCATE fare, nested");
            Recording recording = new Recording(pair.source, "jsonl", "csv", "text", "wal2json", "sql", "debezium");
            recording.catchUp();
            String[] snapshot = pair.source
                    .sql("SELECT id FROM fare; SELECT many FROM nested")
                    .split("\n", 2);
            pair.source.sql(CHANGES);
            recording.catchUp();

            for (String format : List.of("jsonl", "csv", "text", "wal2json")) {
                assertThat(recording.files(format).get(0)).as(format).contains(snapshot[0]);
                assertThat(recording.files(format).get(1))
                        .as(format)
                        .contains(pair.source.sql("SELECT min(id) FROM fare"));
            }
            assertThat(recording.text("jsonl"))
                    .contains("\"money_locale\":\"" + locale + ".UTF-8\"")
                    .contains("\"fee\":\"" + pair.source.sql("SELECT fee FROM nested") + "\"");
            assertThat(faresIn(recording.text("debezium")))
                    .usingElementComparator(BigDecimal::compareTo)
                    .containsExactly(new BigDecimal(1500), inserted, new BigDecimal(2500));
            pair.target.sql(recording.text("sql"));
            assertThat(pair.target.rows()).isEqualTo(pair.source.rows());

            // This target's server has no such locale.
            applyThroughSink(recording.text("jsonl"), other.target);
            use("C", pair.source);
            assertThat(other.target.rows()).isEqualTo(pair.source.rows());
        }
    }

    /** The first release wrote all money under C, so its topics and folders continue as they do after such a change. */
    @Test
    void aChangeOfLocaleIsFollowedAndKeepsRowsAndHashes() {
        String schema = "CREATE TABLE tip (amount money); CREATE TABLE wage (amount %s);";
        try (Streams streams = new Streams(
                        server,
                        schema.formatted("money") + "INSERT INTO tip VALUES (15), (16); INSERT INTO wage VALUES (15)");
                Pair pair = new Pair(server, server)) {
            ByteArrayOutputStream output = new ByteArrayOutputStream();
            streams.start(
                    StreamOptions.builder().to(output).mask(Mask.withHash("wage", "amount")), Plugins.named("jsonl"));
            eventually(() -> assertThat(textOf(output)).contains("\"$15.00\"", "commit"));

            use("ja_JP", streams.source);
            eventually(() -> {
                streams.source.sql("UPDATE tip SET amount = amount WHERE amount = 1600::money");
                assertThat(textOf(output)).contains("1,600");
            });
            streams.source.sql("BEGIN; DELETE FROM wage; DELETE FROM tip WHERE amount = 1500::money; COMMIT");
            eventually(() -> assertThat(textOf(output)).containsPattern("(?s)1,500.*commit"));

            pair.target.sql(schema.formatted("text"));
            applyThroughSink(textOf(output), pair.target);
            assertThat(pair.target.sql("TABLE tip; TABLE wage")).isEqualTo("$16.00");
        }
    }

    private static void use(String locale, Db db) {
        db.sql("ALTER DATABASE :DBNAME SET lc_monetary = '" + (locale.equals("C") ? locale : locale + ".UTF-8") + "'");
    }

    private static String textOf(ByteArrayOutputStream output) {
        return output.toString(StandardCharsets.UTF_8);
    }

    private static void applyThroughSink(String lines, Db target) {
        List<TopicRecord> topic = new ArrayList<>();
        lines.lines().forEach(line -> topic.add(new TopicRecord(topic.size(), "one", topic.size(), line)));
        try (Sink sink = Sink.open(Endpoint.parse(Side.TARGET, target.uri(), Map.of()), "shop", Set.of())) {
            sink.apply(topic, false);
        }
    }

    /** The new values of fare.id, read by their schema as Kafka's converter would. */
    private static List<BigDecimal> faresIn(String records) throws IOException {
        List<BigDecimal> fares = new ArrayList<>();
        for (String line : records.lines().toList()) {
            JsonNode record = new ObjectMapper().readTree(line);
            JsonNode id = record.at("/value/payload/after/id");
            if (!id.isMissingNode()) {
                int scale = record.at("/value/schema/fields/1/fields/0/parameters/scale")
                        .asInt(-9);
                fares.add(new BigDecimal(new BigInteger(id.binaryValue()), scale));
            }
        }
        return fares;
    }
}
