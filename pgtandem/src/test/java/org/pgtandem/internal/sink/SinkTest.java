package org.pgtandem.internal.sink;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.pgtandem.testing.Conditions.eventually;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.pgtandem.ChangeStream;
import org.pgtandem.Replication;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.model.TopicRecord;
import org.pgtandem.output.OutputPlugin;
import org.pgtandem.output.Plugins;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Streams;

/** The sink, fed from a list where it would be fed from a topic. */
class SinkTest {
    private static final String TOPIC = "shop";

    private final List<TopicRecord> topic = new ArrayList<>();
    private Pair pair;

    @AfterEach
    void dropDatabases() {
        pair.close();
    }

    @ParameterizedTest
    @CsvSource({
        "types, NEWEST_SOURCE",
        "names, NEWEST_SOURCE",
        "keyless, NEWEST_SOURCE",
        "keys, NEWEST_SOURCE",
        "toast, OLDEST_SOURCE",
        "generated, NEWEST_SOURCE",
        "generated, OLDEST_SOURCE",
        "hierarchies, NEWEST_SOURCE",
        "side-effects, NEWEST_SOURCE",
        "sequences, NEWEST_SOURCE",
        "ddl-columns, NEWEST_SOURCE",
        "ddl-objects, NEWEST_SOURCE",
        "ddl-tables, NEWEST_SOURCE",
        "ddl-statements, NEWEST_SOURCE",
        "objects, NEWEST_SOURCE"
    })
    void theTargetEndsEqualThoughTheSinkIsCutOffAgainAndAgain(String name, Servers source) throws IOException {
        String[] parts =
                Files.readString(Path.of("src/test/cases", name + ".sql")).split("(?m)^-- changes$", 2);
        begin(source, parts[0]);
        // EXPLAIN fires no event trigger, so the stream cannot tell how to create its table.
        change(parts[1].replace("EXPLAIN ANALYZE ", ""));

        int step = topic.size() / 5 + 1;
        for (int end = step; end < topic.size(); end += step) {
            apply(topic.subList(0, end));
        }
        apply(topic);

        assertEqual();
        assertThat(pair.target.sql("SELECT conname FROM pg_constraint WHERE NOT convalidated ORDER BY 1"))
                .isEqualTo(pair.source.sql("SELECT conname FROM pg_constraint WHERE NOT convalidated ORDER BY 1"));
    }

    @Test
    void concurrentDdlLeavesTheSourcesConstraintsAndIndexNames() {
        begin("""
                CREATE TABLE log (day int, note text) PARTITION BY RANGE (day);
                CREATE TABLE old PARTITION OF log FOR VALUES FROM (5) TO (10);
                """);
        // Recent servers add no constraint for the bounds, so the target is made to lack one in another way.
        pair.source.sql("SET event_triggers = off; ALTER TABLE old ADD CONSTRAINT early CHECK (day < 10)");
        change("ALTER TABLE log DETACH PARTITION old CONCURRENTLY; CREATE INDEX CONCURRENTLY ON old (day)");
        change("""
                SET event_triggers = off; CREATE VIEW old_note_idx AS SELECT; RESET event_triggers;
                CREATE INDEX ON old (note)
                """);

        apply(topic);

        String objects = """
                SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'old'::regclass ORDER BY 1;
                SELECT indexname FROM pg_indexes WHERE tablename = 'old' ORDER BY 1
                """;
        assertThat(pair.target.sql(objects)).isEqualTo(pair.source.sql(objects)).contains("early", "old_note_idx1");
    }

    @Test
    void ddlMeansOnANewerTargetWhatItMeantOnTheSource() {
        begin(Servers.OLDEST_SOURCE, "");
        change("""
                CREATE TABLE t (id int PRIMARY KEY, a int NOT NULL, system_user text);
                CREATE VIEW v AS SELECT system_user, extract(year FROM date '2020-01-01') / 7 FROM t;
                ALTER TABLE t DROP CONSTRAINT IF EXISTS t_a_not_null;
                INSERT INTO t VALUES (1, 1, 'ann');
                """);

        apply(topic);

        String answers =
                "TABLE v; SELECT attnotnull FROM pg_attribute WHERE attrelid = 't'::regclass AND attname = 'a'";
        assertThat(pair.target.sql(answers)).isEqualTo(pair.source.sql(answers));

        change("CREATE FUNCTION uuidv7() RETURNS int LANGUAGE sql AS 'SELECT 1'; CREATE VIEW w AS SELECT uuidv7()");
        apply(topic);
        assertThat(pair.target.sql("TABLE w")).isEqualTo("1");
    }

    @Test
    void generatedColumnsAreComputedUnderTheSourcesSettings() {
        begin(Servers.OLDEST_SOURCE, """
                ALTER DATABASE :DBNAME SET timezone = 'America/Los_Angeles';
                SET timezone = 'America/Los_Angeles';
                CREATE FUNCTION day(at timestamptz) RETURNS date IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN at::date; END';
                CREATE TABLE shift (at timestamptz PRIMARY KEY, day date GENERATED ALWAYS AS (day(at)) STORED);
                INSERT INTO shift VALUES ('2026-05-04 03:00+00')
                """);
        change("INSERT INTO shift VALUES ('2026-06-04 03:00+00')");

        apply(topic.subList(0, topic.size() - 2));
        apply(topic);

        assertThat(pair.target.sql("SELECT day FROM shift ORDER BY 1")).isEqualTo("2026-05-03\n2026-06-03");
    }

    @Test
    void aWriterThatIsOpenWhileLabelsAreSwappedEndsAsOnTheSource() {
        begin("CREATE TYPE side AS ENUM ('a', 'b'); CREATE TABLE t (id int PRIMARY KEY, side side)");
        try (OpenConnection writer = pair.source.connect()) {
            writer.sql("BEGIN");
            writer.sql("INSERT INTO t VALUES (1, 'a')");
            pair.source.sql("""
                    ALTER TYPE side RENAME VALUE 'a' TO 'c'; ALTER TYPE side RENAME VALUE 'b' TO 'a';
                    ALTER TYPE side RENAME VALUE 'c' TO 'b'
                    """);
            writer.sql("COMMIT");
        }
        catchUp();

        apply(topic);

        assertThat(pair.target.sql("TABLE t")).isEqualTo("1|b");
    }

    @Test
    void readersSeeWholeTransactions() {
        begin("CREATE TABLE t (id int PRIMARY KEY)");
        change("INSERT INTO t VALUES (1); INSERT INTO t VALUES (2), (3)");

        try (Sink sink = open()) {
            sink.apply(topic.subList(0, topic.size() - 1), false);
            assertThat(pair.target.sql("TABLE t")).isEqualTo("1");
            sink.apply(topic, false);
        }
        assertEqual();
    }

    @Test
    void aFrozenSinkCanNeitherBlockNorRepeatItsSuccessor() {
        begin("CREATE TABLE t (n int)");
        change("BEGIN; INSERT INTO t VALUES (1); TRUNCATE t; INSERT INTO t VALUES (2); COMMIT");

        try (Sink frozen = open()) {
            frozen.apply(topic.subList(0, topic.size() - 1), false);
            apply(topic);
            assertThatThrownBy(() -> frozen.apply(topic, false)).matches(Failures::isTransient);
        }
        assertEqual();
    }

    @Test
    void aSequenceThatIsMadeAnewGetsItsValueThoughThatIsTheOldOne() {
        String make = "CREATE SEQUENCE s; SELECT setval('s', 7);";
        pair = new Pair();
        pair.source.sql(make + "CREATE TABLE t (n int)");
        pair.target.sql(pair.source.dump());
        ByteArrayOutputStream output = new ByteArrayOutputStream();
        Supplier<String> written = () -> output.toString(StandardCharsets.UTF_8);
        try (Replication stream = start(StreamOptions.builder().to(output), Plugins.named("jsonl"))) {
            eventually(() -> assertThat(written.get()).contains("\"last_value\":7"));
            pair.source.sql("BEGIN; DROP SEQUENCE s;" + make + "COMMIT");
            eventually(() -> assertThat(written.get()).containsPattern("(?s)CREATE SEQUENCE.*\"last_value\":7"));
        }
        append(output);

        apply(topic);
        assertEqual();
    }

    @Test
    void aForeignKeyOverRowsThatAreStillToComeIsValidatedOnceTheyArrive() {
        begin("""
                CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child (id int PRIMARY KEY, token uuid);
                INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1)
                """);
        change("""
                ALTER TABLE parent ADD token uuid UNIQUE DEFAULT gen_random_uuid();
                UPDATE parent SET id = 2;
                UPDATE child SET token = (SELECT token FROM parent);
                ALTER TABLE child ADD CONSTRAINT never FOREIGN KEY (token) REFERENCES parent (token) NOT VALID;
                ALTER TABLE child ADD CONSTRAINT late FOREIGN KEY (token) REFERENCES parent (token) NOT VALID;
                ALTER TABLE child VALIDATE CONSTRAINT late;
                ALTER TABLE child ADD note text, ADD CONSTRAINT at_once FOREIGN KEY (token) REFERENCES parent (token);
                """);

        apply(topic);

        assertEqual();
        assertThat(
                        pair.target.sql(
                                "SELECT conname, convalidated FROM pg_constraint WHERE confrelid = 'parent'::regclass ORDER BY 1"))
                .isEqualTo("at_once|t\nlate|t\nnever|f");
    }

    @Test
    void recordsThatAreMissingRepeatedOrForeignStopIt() {
        begin("CREATE TABLE t (n int)");
        change("INSERT INTO t VALUES (1)");
        assertThatThrownBy(() -> apply(topic.subList(1, topic.size()))).hasMessageContaining("needs record 0");
        apply(topic);

        int number = topic.size();
        String line = topic.get(number - 1).line();
        Map.of(
                        new TopicRecord(900, "one", number + 1, line), "in between were deleted",
                        new TopicRecord(900, "one", number - 1, line), "a second time",
                        new TopicRecord(900, "two", number, line), "from another stream",
                        new TopicRecord(0, "two", 0, line), "from another stream",
                        new TopicRecord(0, "one", number + 1, line), "in between were deleted",
                        new TopicRecord(900, "one", number, "{\"op\":\"commit\"}"), "field \"time\"",
                        new TopicRecord(
                                        900,
                                        "one",
                                        number,
                                        "{\"op\":\"sequence\",\"schema\":\"s\",\"sequence\":\"n\",\"last_value\":\"x\"}"),
                                "field \"last_value\"",
                        new TopicRecord(900, "one", number, "lsn,index"), "not in the jsonl format",
                        new TopicRecord(900, "one", number, "{\"change\":[]}"), "not in the jsonl format")
                .forEach((entry, error) ->
                        assertThatThrownBy(() -> apply(List.of(entry))).hasMessageContaining(error));
        assertEqual();
    }

    @Test
    void aConflictStopsItAtItsTransactionAndShowsBothRows() {
        beginPrepared("CREATE TABLE t (id int PRIMARY KEY, v text)");
        change("INSERT INTO t VALUES (1, 'a'); INSERT INTO t VALUES (2, 'b'); INSERT INTO t VALUES (3, 'c')");
        pair.target.sql("INSERT INTO t VALUES (2, 'mine')");

        try (Sink sink = open()) {
            assertThatThrownBy(() -> sink.apply(topic, true)).hasMessageContainingAll("(2, b)", "(2, mine)");
        }
        assertThat(pair.target.sql("DELETE FROM t WHERE id = 2; TABLE t")).isEqualTo("1|a");
        apply(topic);
        assertEqual();
    }

    @Test
    void aTargetThatIsNotFitIsNamed() {
        beginPrepared("CREATE TABLE t (n numeric); INSERT INTO t VALUES (1.25)");

        pair.target.sql("INSERT INTO t VALUES (1.25)");
        assertThatThrownBy(() -> apply(topic)).hasMessageContaining("already has rows");
        pair.target.sql("DELETE FROM t; ALTER TABLE t ALTER n TYPE numeric(5,1)");
        assertThatThrownBy(() -> apply(topic)).hasMessageContaining("numeric(5,1) on the target");
        pair.target.sql("DROP TABLE t");
        assertThatThrownBy(() -> apply(topic)).hasMessageContaining("pg_dump --schema-only");
    }

    @Test
    void ddlThatCannotBeReplayedIsMadeByHandAndSkipped() {
        begin("CREATE TABLE t (n int)");
        change("CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1)");
        pair.target.sql("CREATE TABLE u (id int PRIMARY KEY)");
        long number = numberOf("CREATE TABLE u");
        assertThatThrownBy(() -> apply(topic)).hasMessageContaining("add shop:" + number + " to the setting skip.ddl");
        try (Sink sink = Sink.open(endpoint(), TOPIC, Set.of(number))) {
            sink.apply(topic, false);
        }
        assertEqual();
    }

    @Test
    void aDropTakesOnlyWhatItTookOnTheSource() {
        pair = new Pair();
        String role = "sink_owner_" + pair.source.name();
        pair.source.sql("CREATE ROLE " + role);
        pair.target.sql("CREATE ROLE " + role);
        pair.source.sql("""
                CREATE TABLE t (n int); CREATE TABLE gone (n int); CREATE TABLE kept (n int);
                INSERT INTO t VALUES (1); INSERT INTO kept VALUES (2);
                ALTER TABLE kept OWNER TO %1$s; GRANT SELECT ON t TO %1$s
                """.formatted(role));
        pair.target.sql(pair.source.dump());
        catchUp();
        String reassign = "REASSIGN OWNED BY " + role + " TO postgres;";
        change("CREATE TEMP TABLE t (n int); DROP TABLE t, gone;" + reassign + """
                CREATE SCHEMA own AUTHORIZATION %1$s; CREATE TABLE own.u (n int); DROP OWNED BY %1$s CASCADE
                """.formatted(role));

        assertThatThrownBy(() -> apply(topic)).hasMessageContainingAll("kept", "REASSIGN OWNED");
        pair.target.sql("ALTER TABLE kept OWNER TO postgres");
        apply(topic);

        assertEqual();
        assertThat(pair.target.sql("SELECT has_table_privilege('" + role + "', 't', 'SELECT')"))
                .isEqualTo("f");
    }

    @Test
    void aViewWaitsForTheSnapshotThatBringsItsRows() {
        begin("CREATE TABLE a (n int); CREATE TABLE b (n int); INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)");
        pair.source.sql("""
                ALTER TABLE a ADD r float8 DEFAULT random(); ALTER TABLE b ADD r float8 DEFAULT random();
                SET timezone = 'Asia/Tokyo';
                CREATE MATERIALIZED VIEW v AS SELECT r, to_timestamp(n)::text FROM b
                """);
        // A table that is rewritten under a snapshot comes from a later one.
        catchUp(onFirstTruncation(() -> pair.source.sql("VACUUM FULL b")));

        apply(topic);

        assertEqual();
        assertThat(pair.target.sql("SELECT count(*) FROM pgtandem.sink_views")).isEqualTo("0");
    }

    @Test
    void aColumnThatIsAddedByHandGetsTheSourcesValues() {
        beginPrepared("CREATE TABLE t (n int); INSERT INTO t VALUES (1)");
        String add = "ALTER TABLE t ADD made timestamptz DEFAULT now(), ADD CHECK (n::text <> 'password=secret')";
        change(add);
        pair.target.sql(add);

        assertThatThrownBy(() -> apply(topic)).hasMessageContaining("ADD made").hasMessageNotContaining("secret");
        try (Sink sink = Sink.open(endpoint(), TOPIC, Set.of(numberOf("ADD made")))) {
            sink.apply(topic, false);
        }
        assertEqual();
    }

    @Test
    void anotherTopicMayNotEmptyOrFillItsTable() {
        begin("CREATE TABLE t (n int)");
        change("TRUNCATE t; INSERT INTO t VALUES (1)");
        apply(topic);

        try (Sink other = Sink.open(endpoint(), "other", Set.of())) {
            assertThatThrownBy(() -> other.apply(topic, false)).hasMessageContaining("topic shop");
        }
        assertEqual();
    }

    @Test
    void theSourcesChecksAndTriggersNeitherRefuseNorAddARow() {
        begin("""
                CREATE TABLE log (id int); CREATE TABLE t (id int PRIMARY KEY, n int, at timestamptz DEFAULT now() CONSTRAINT fresh CHECK (at >= now()));
                CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.log VALUES (NEW.id); RETURN NULL; END';
                CREATE TRIGGER noted AFTER INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION note(); ALTER TABLE t ENABLE ALWAYS TRIGGER noted;
                CREATE TABLE stock (units int); INSERT INTO stock VALUES (-1); ALTER TABLE stock ADD CONSTRAINT no_debt CHECK (units > 0) NOT VALID;
                INSERT INTO t VALUES (1, 1)""");
        change("""
                ALTER TABLE stock ADD made timestamptz DEFAULT now();
                CREATE TABLE u (id int); CREATE TRIGGER noted AFTER INSERT ON u FOR EACH ROW EXECUTE FUNCTION note(); ALTER TABLE u ENABLE ALWAYS TRIGGER noted;
                INSERT INTO u VALUES (1);
                BEGIN; TRUNCATE t; INSERT INTO t VALUES (2, 2); ALTER TABLE t ADD CONSTRAINT exact CHECK (at = now()); COMMIT""");
        apply(topic);
        assertEqual();

        pair.target.sql("ALTER TABLE u ADD CONSTRAINT own CHECK (id < 5)");
        change("INSERT INTO u VALUES (5)");
        assertThatThrownBy(() -> apply(topic)).hasMessageContaining("check constraint \"own\"");

        assertThat(pair.target.sql("SELECT pgtandem.put_back('sink shop') ORDER BY 1"))
                .isEqualTo(
                        "ALTER TABLE public.t VALIDATE CONSTRAINT exact\nALTER TABLE public.t VALIDATE CONSTRAINT fresh");
        assertThat(pair.target.dump())
                .contains(
                        "ENABLE ALWAYS TRIGGER noted",
                        "fresh CHECK ((at >= now())) NOT VALID",
                        "no_debt CHECK ((units > 0)) NOT VALID");
    }

    private void begin(String schema) {
        begin(Servers.NEWEST_SOURCE, schema);
    }

    private void begin(Servers source, String schema) {
        pair = new Pair(source);
        pair.source.sql(schema);
        catchUp();
    }

    /** Gives the target the schema by hand, as the first release's manual says. */
    private void beginPrepared(String schema) {
        pair = new Pair();
        pair.source.sql(schema);
        pair.target.sql(pair.source.dump());
        catchUp();
    }

    private void change(String script) {
        pair.source.sql(script);
        catchUp();
    }

    private void catchUp() {
        catchUp(Plugins.named("jsonl"));
    }

    private void catchUp(OutputPlugin format) {
        ByteArrayOutputStream output = new ByteArrayOutputStream();
        try (Replication stream = start(StreamOptions.builder().once(true).to(output), format)) {
            Streams.join(stream);
        }
        append(output);
    }

    private Replication start(StreamOptions.Builder options, OutputPlugin format) {
        return ChangeStream.from(pair.source.uri())
                .withPgBin(Servers.programs())
                .start(options.build(), format);
    }

    private static OutputPlugin onFirstTruncation(Runnable action) {
        OutputPlugin format = Plugins.named("jsonl");
        AtomicBoolean done = new AtomicBoolean();
        return (OutputPlugin) Proxy.newProxyInstance(
                OutputPlugin.class.getClassLoader(),
                new Class<?>[] {OutputPlugin.class},
                (proxy, method, arguments) -> {
                    if (method.getName().equals("truncate") && !done.getAndSet(true)) {
                        action.run();
                    }
                    return method.invoke(format, arguments);
                });
    }

    private long numberOf(String text) {
        return topic.stream()
                .filter(entry -> entry.line().contains(text))
                .findFirst()
                .orElseThrow()
                .number();
    }

    /** Kafka's own records of commits leave gaps between offsets. */
    private void append(ByteArrayOutputStream output) {
        output.toString(StandardCharsets.UTF_8)
                .lines()
                .forEach(line -> topic.add(new TopicRecord(2L * topic.size(), "one", topic.size(), line)));
    }

    private void apply(List<TopicRecord> entries) {
        try (Sink sink = open()) {
            Lists.split(entries, 500).forEach(some -> sink.apply(some, false));
        }
    }

    private Sink open() {
        return Sink.open(endpoint(), TOPIC, Set.of());
    }

    private Endpoint endpoint() {
        return Endpoint.parse(Side.TARGET, pair.target.uri(), Map.of());
    }

    private void assertEqual() {
        assertThat(pair.target.rows()).isEqualTo(pair.source.rows());
        assertThat(pair.target.sequences()).isEqualTo(pair.source.sequences());
    }
}
