package org.pgtandem.internal.mapping;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import java.io.ByteArrayOutputStream;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.Replication;
import org.pgtandem.model.Activity;
import org.pgtandem.model.Mask;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.output.Plugins;
import org.pgtandem.output.SchemaChange;
import org.pgtandem.output.SequenceState;
import org.pgtandem.testing.Recorder;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Streams;

/** A masked value must not leave by another column, another table, a sequence or the text of DDL. */
@Timeout(120)
class MaskRoutesTest {
    private static final String PEOPLE = """
            CREATE TABLE person (id int PRIMARY KEY, email text); INSERT INTO person VALUES (1, 'secret');
            CREATE TABLE item (id int PRIMARY KEY, made date); INSERT INTO item VALUES (7, '2020-01-01');
            """;

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void generatedColumnsAreMaskedLikeTheirInput(boolean triggers) {
        try (Streams streams = new Streams("""
                CREATE TABLE person (id int, email text, low text GENERATED ALWAYS AS (lower(email)) STORED,
                    twice int GENERATED ALWAYS AS (2 * id) STORED) PARTITION BY LIST (id);
                CREATE TABLE one PARTITION OF person FOR VALUES IN (1);
                INSERT INTO person VALUES (1, 'secret');
                """)) {
            assertThat(streams.catchUp(masked(triggers)).lines())
                    .containsExactly("SNAPSHOT one (id=1 email=* low=* twice=2)");

            streams.source.sql("""
                    ALTER TABLE person RENAME low TO lowered; UPDATE person SET id = 1;
                    ALTER TABLE person ADD brief text GENERATED ALWAYS AS (email || '') STORED; UPDATE person SET id = 1;
                    ALTER TABLE person DROP brief;
                    ALTER TABLE person ALTER lowered DROP EXPRESSION;
                    ALTER TABLE person ADD later text GENERATED ALWAYS AS (email || '') STORED;
                    """);
            List<String> rows = rows(streams.catchUp());
            assertThat(rows)
                    .contains(
                            "UPDATE one (id=1 email=* lowered=* twice=2) (id=1 email=* lowered=* twice=2)",
                            "SNAPSHOT one (id=1 email=* lowered=* twice=2 later=*)")
                    .anyMatch(row -> row.contains("brief=*"))
                    .noneMatch(row -> row.contains("secret"));
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"OLDEST_SOURCE", "NEWEST_SOURCE"})
    void aColumnThatDdlComputedFromAMaskedOneStaysMasked(Servers server) {
        try (Streams streams = new Streams(server.get(), """
                CREATE TABLE person (id int PRIMARY KEY, email text, type text, copy text, whole text,
                    low text GENERATED ALWAYS AS (lower(email)) STORED);
                INSERT INTO person VALUES (1, 'secret', 'plain');
                """)) {
            streams.catchUp(masked(true));
            streams.source.sql("""
                    ALTER TABLE person ALTER low DROP EXPRESSION;
                    ALTER TABLE person ADD COLUMN late text GENERATED ALWAYS AS (email || '') STORED;
                    ALTER TABLE person ALTER late DROP EXPRESSION;
                    ALTER TABLE person ALTER COLUMN copy TYPE varchar USING person.email, ALTER type TYPE varchar USING upper(type);
                    ALTER TABLE person ALTER whole SET DATA TYPE text USING person::text;
                    """);
            assertThat(rows(streams.catchUp()))
                    .containsExactly("SNAPSHOT person (id=1 email=* type=PLAIN copy=* whole=* low=* late=*)");
        }
    }

    @Test
    void noFormatShowsAValueInAGeneratedKeyOrInDdl() {
        List<String> formats = List.of("jsonl", "csv", "sql", "text", "wal2json", "debezium");
        try (Streams streams = new Streams("""
                CREATE TABLE person (email text, low text GENERATED ALWAYS AS (lower(email)) STORED PRIMARY KEY, note text);
                INSERT INTO person (email, note) VALUES ('secret', 'first');
                """)) {
            for (String format : formats) {
                streams.source.sql("UPDATE person SET note = 'first'");
                ByteArrayOutputStream output = new ByteArrayOutputStream();
                StreamOptions options = StreamOptions.builder()
                        .mask(Mask.withHash("person", "email"))
                        .once(true)
                        .to(output)
                        .build();
                Streams.join(streams.stream.start(options, Plugins.named(format)));
                streams.source.sql("COMMENT ON TABLE person IS 'secret'; UPDATE person SET note = 'second'");
                Streams.join(streams.stream.start(options, Plugins.named(format)));
                assertThat(output.toString(UTF_8))
                        .as(format)
                        .contains("first", "second")
                        .doesNotContain("secret");
            }
        }
    }

    @Test
    void ddlLosesItsLiteralsUnlessTheyAreAllowed() {
        try (Streams streams = new Streams(PEOPLE)) {
            streams.catchUp(masked(true));
            streams.source.sql("""
                    ALTER TABLE person ADD CHECK (email NOT IN ('secret2', E'secret\\'', $x$secret3$x$) AND id <> 47.11 AND id <> 4711);
                    ALTER TABLE person ADD /* secret */ price numeric(10, 2) DEFAULT 0, ADD code varchar(20) DEFAULT '';
                    """);
            Recorder recorder = new Recorder();
            Replication replication = streams.start(StreamOptions.builder().once(true), recorder);
            Streams.join(replication);
            List<SchemaChange> changes = recorder.all(SchemaChange.class);
            String plain = "ALTER TABLE person ADD price numeric(10, 2) DEFAULT 0, ADD code varchar(20) DEFAULT ''";
            assertThat(changes)
                    .map(change -> change.statement().orElseThrow())
                    .containsExactly(
                            "ALTER TABLE person ADD CHECK (email NOT IN ('...', '...', '...') AND id <> '...' AND id <> '...')",
                            plain);
            assertThat(changes.get(0).script()).isEmpty();
            assertThat(changes.get(1).script().orElseThrow())
                    .contains("numeric(10,2)")
                    .doesNotContain("secret");
            assertThat(replication.activity().recentDdl())
                    .map(Activity.Ddl::statement)
                    .containsExactlyInAnyOrder(changes.get(0).statement().orElseThrow(), plain);

            streams.source.sql("COMMENT ON TABLE person IS 'told'");
            assertThat(streams.catchUp(StreamOptions.builder().allowClearDdl(true))
                            .all(SchemaChange.class))
                    .map(SchemaChange::script)
                    .containsExactly(Optional.of("COMMENT ON TABLE \"public\".\"person\" IS 'told'"));
        }
    }

    @Test
    void aTableThatIsMadeFromAMaskedOneWaitsForADecision() {
        try (Streams streams = new Streams(PEOPLE)) {
            streams.catchUp(masked(true));
            streams.source.sql("""
                    CREATE TABLE a AS SELECT id, email AS contact FROM person; UPDATE a SET id = 1;
                    SELECT email AS contact INTO b FROM item, person;
                    CREATE VIEW v AS SELECT email AS contact FROM person; CREATE TABLE c AS TABLE v; DROP VIEW v;
                    CREATE TABLE d (LIKE person); INSERT INTO d TABLE person;
                    CREATE TABLE scratch AS TABLE person; UPDATE scratch SET id = 2; DROP TABLE scratch;
                    CREATE TABLE fine AS SELECT extract(year FROM made)::int AS year FROM item;
                    SELECT id INTO good FROM item; CREATE TABLE heir () INHERITS (person);
                    INSERT INTO heir VALUES (3, 'secret'); DROP TABLE heir;
                    """);
            Recorder first = new Recorder();
            assertThat(blocked(streams, StreamOptions.builder(), first))
                    .contains("decision: public.a, public.b, public.c, public.d", "--mask public.a.", "--allow-clear");
            assertThat(rows(first))
                    .containsExactly("INSERT heir (id=3 email=*)", "SNAPSHOT fine (year=2020)", "SNAPSHOT good (id=7)");
            assertThat(streams.stream.status().error().orElseThrow().message()).contains("wait for a decision");

            streams.source.sql("DROP TABLE c");
            Recorder second = new Recorder();
            StreamOptions.Builder some = StreamOptions.builder()
                    .mask(Mask.withConstant("a", "contact", "*"))
                    .mask(Mask.withConstant("*", "email", "*"))
                    .mask(Mask.withConstant("d", "email", "*"));
            assertThat(blocked(streams, some, second)).contains("decision: public.b");
            assertThat(rows(second))
                    .contains("SNAPSHOT a (id=1 contact=*)")
                    .anyMatch(row -> row.endsWith(" d (id=1 email=*)"))
                    .noneMatch(row -> row.contains("secret"));

            assertThat(rows(streams.catchUp(StreamOptions.builder().allowClear("b"))))
                    .contains("SNAPSHOT b (contact=secret)");
            streams.source.sql("INSERT INTO b VALUES ('more')");
            assertThat(rows(streams.catchUp())).containsExactly("INSERT b (contact=more)");
        }
    }

    @Test
    void aQueryThatHidesWhatItReadsWaitsToo() {
        try (Streams streams = new Streams(PEOPLE)) {
            streams.catchUp(masked(true));
            streams.source.sql("""
                    CREATE FUNCTION f() RETURNS text LANGUAGE sql AS 'SELECT email FROM person';
                    CREATE TABLE a AS SELECT f(); DROP FUNCTION f;
                    CREATE TEMP TABLE item AS TABLE person; CREATE TABLE b AS SELECT email AS e FROM item;
                    PREPARE p AS SELECT email AS e FROM person; CREATE TABLE c AS EXECUTE p;
                    CREATE TABLE d AS SELECT query_to_xml('TABLE person', true, true, '') AS x;
                    CREATE TABLE e AS TABLE a;
                    CREATE TABLE fine AS WITH w AS (SELECT n FROM generate_series(5, 5) g(n)) SELECT coalesce(n, 0) AS n FROM w;
                    """);
            Recorder recorder = new Recorder();
            assertThat(blocked(streams, StreamOptions.builder(), recorder))
                    .contains("decision: public.a, public.b, public.c, public.d, public.e");
            assertThat(rows(recorder)).containsExactly("SNAPSHOT fine (n=5)");
        }
    }

    @Test
    void withoutTriggersANewTableIsJudgedByItsColumnsAndItsRows() {
        try (Streams streams = new Streams(PEOPLE)) {
            streams.catchUp(masked(false));
            streams.source.sql("""
                    CREATE TABLE a AS SELECT email AS contact FROM person; ALTER TABLE a ADD PRIMARY KEY (contact);
                    CREATE TABLE b (LIKE person); INSERT INTO b TABLE person;
                    CREATE TABLE fine (id int PRIMARY KEY); INSERT INTO fine VALUES (1);
                    """);
            Recorder recorder = new Recorder();
            assertThat(blocked(streams, StreamOptions.builder(), recorder)).contains("decision: public.a, public.b");
            assertThat(rows(recorder)).containsExactly("SNAPSHOT fine (id=1)");
        }
    }

    @Test
    void theSequenceOfAMaskedColumnIsNotSampled() {
        try (Streams streams = new Streams("""
                CREATE TABLE person (id serial PRIMARY KEY, email int GENERATED ALWAYS AS IDENTITY); INSERT INTO person DEFAULT VALUES;
                """)) {
            assertThat(streams.catchUp(masked(true)).all(SequenceState.class))
                    .map(SequenceState::name)
                    .containsOnly("person_id_seq");
        }
    }

    private static StreamOptions.Builder masked(boolean triggers) {
        return StreamOptions.builder()
                .mask(Mask.withConstant("person", "email", "*"))
                .ddl(triggers ? RunOptions.Ddl.ON : RunOptions.Ddl.OFF);
    }

    private static List<String> rows(Recorder recorder) {
        return recorder.lines().stream()
                .filter(line -> line.matches("(SNAPSHOT|INSERT|UPDATE|DELETE) .*"))
                .toList();
    }

    private static String blocked(Streams streams, StreamOptions.Builder options, Recorder recorder) {
        PgtandemException failure =
                catchThrowableOfType(PgtandemException.class, () -> streams.catchUp(options, recorder));
        assertThat(failure.kind()).as(failure.getMessage()).isEqualTo(PgtandemException.Kind.BLOCKED);
        return failure.problem().toString();
    }
}
