package org.pgtandem.internal.sink;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.UnaryOperator;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.pgtandem.ChangeStream;
import org.pgtandem.Replication;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.schema.RandomDdl;
import org.pgtandem.model.Mask;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.model.TopicRecord;
import org.pgtandem.output.OutputPlugin;
import org.pgtandem.output.Plugins;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.ReleasedLibrary;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Streams;

/**
 * The schema that a sink and the sql format make from a stream. {@code -Dstreamed.seeds=N} tries more random histories, and
 * {@code -Dstreamed.first=N} others.
 */
class StreamedSchemaTest {
    private static final String ROLES = """
            SELECT 'CREATE ROLE ' || name FROM unnest('{ann,bob}'::text[]) name WHERE to_regrole(name) IS NULL \\gexec
            """;

    /** DDL whose text means something else in another session, database or moment. */
    private static final String OF_ITS_SESSION = """
            SET app.tenant = 'north'; SET work_mem = '77MB';
            CREATE TEMP TABLE draft (id int PRIMARY KEY, note text DEFAULT 'none');
            CREATE FUNCTION pg_temp.size(text) RETURNS int LANGUAGE sql AS 'SELECT length($1)';
            CREATE TABLE copied (LIKE draft INCLUDING ALL);
            ALTER TABLE t ADD since timestamptz DEFAULT 'now', ADD CHECK (since <= 'now');
            ALTER TABLE t ADD tenant text NOT NULL DEFAULT current_setting('app.tenant');
            ALTER TABLE t ADD origin name DEFAULT current_database();
            ALTER TABLE t ALTER word TYPE int USING pg_temp.size(word);
            CREATE FUNCTION f() RETURNS text LANGUAGE sql SET work_mem FROM CURRENT AS 'SELECT current_setting(''work_mem'')';
            ALTER FUNCTION f SET work_mem FROM CURRENT;
            CREATE TABLE parted (a int, b text) PARTITION BY LIST (a); ALTER TABLE parted ALTER b TYPE date USING NULL;
            DROP TABLE parted;
            CREATE VIEW born AS SELECT 'now'::timestamp AS at;
            SET standard_conforming_strings = off; SET escape_string_warning = off;
            ALTER TABLE t ADD path text DEFAULT 'c:\\\\new';
            """;

    private final Pair pair = new Pair();
    private final List<TopicRecord> topic = new ArrayList<>();
    private UnaryOperator<StreamOptions.Builder> options = UnaryOperator.identity();

    @AfterEach
    void dropDatabases() {
        pair.close();
    }

    static LongStream seeds() {
        long first = Long.getLong("streamed.first", 1);
        return LongStream.range(first, first + Long.getLong("streamed.seeds", 1));
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void aSinkMakesARandomSchemaAndItsChangesInAnEmptyDatabase(long seed) {
        RandomDdl ddl = new RandomDdl(seed);
        pair.source.sql(ROLES);
        pair.target.sql(ROLES);
        tryEach(pair.source, ddl.creations(150));
        catchUp();
        tryEach(pair.source, ddl.changes(150));
        catchUp();
        apply();
        assertSameSchemaAndRows();
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void theSqlFormatMakesRandomChanges(long seed) {
        RandomDdl ddl = new RandomDdl(seed);
        List<String> creations = ddl.creations(150);
        for (Db db : List.of(pair.source, pair.target)) {
            db.sql(ROLES);
            tryEach(db, creations);
        }
        options = builder -> builder.snapshot(false);
        String script = output(Plugins.named("sql"));
        tryEach(pair.source, ddl.changes(150));
        pair.target.sql(script + output(Plugins.named("sql")));
        assertSameSchemaAndRows();
    }

    @Test
    void aSinkDependsOnNothingOfTheSourcesSession() {
        pair.source.sql("CREATE TABLE t (id int PRIMARY KEY, word text NOT NULL); INSERT INTO t VALUES (1, 'one')");
        catchUp();
        pair.source.sql(OF_ITS_SESSION);
        catchUp();
        apply();
        assertSameSchemaAndRows();
    }

    @Test
    void theSqlFormatDependsOnNothingOfTheSourcesSession() {
        pair.source.sql("CREATE TABLE t (id int PRIMARY KEY, word text NOT NULL); INSERT INTO t VALUES (1, 'one')");
        pair.target.sql(pair.source.dump());
        String script = output(Plugins.named("sql"));
        pair.source.sql(OF_ITS_SESSION);
        pair.target.sql(script + output(Plugins.named("sql")));
        assertSameSchemaAndRows();
    }

    @Test
    void anUnloggedTableIsConvertedByTheStatementSinceNoSnapshotFollows() {
        pair.source.sql("CREATE UNLOGGED TABLE t (n int); INSERT INTO t VALUES (1)");
        catchUp();
        pair.source.sql("ALTER TABLE t ALTER n TYPE bigint USING n * 100");
        catchUp();
        apply();
        assertThat(pair.target.sql("TABLE t")).isEqualTo("100");
    }

    @Test
    void aRewriteForWhichNoSnapshotFollowsKeepsTheRows() {
        pair.source.sql("CREATE TABLE t (id int PRIMARY KEY, today int); INSERT INTO t VALUES (1, 2)");
        pair.target.sql(pair.source.dump());
        String script = output(Plugins.named("sql"));
        pair.source.sql("ALTER TABLE t ALTER today TYPE bigint USING today::bigint");
        pair.target.sql(script + output(Plugins.named("sql")));
        assertSameSchemaAndRows();
    }

    @Test
    void aStatementThatRewritesAnUnloggedTableMayRebuildItsKey() {
        pair.source.sql("CREATE TABLE t (id int PRIMARY KEY, old int); INSERT INTO t VALUES (1)");
        catchUp();
        pair.source.sql(
                "ALTER TABLE t SET UNLOGGED, ADD n int DEFAULT 5; ALTER TABLE t DROP old, ALTER id TYPE bigint");
        catchUp();
        apply();
        assertThat(pair.target.sql("TABLE t")).isEqualTo("1|5");
    }

    @Test
    void theTargetsOwnTableOutlastsAnUnstreamedOneOfItsName() {
        String audit = "CREATE TABLE audit (n int); INSERT INTO audit VALUES (1);";
        pair.source.sql(audit + "CREATE TABLE t (n int)");
        options = builder -> builder.table("t");
        catchUp();
        apply();
        pair.target.sql(audit);
        pair.source.sql("DROP TABLE t, audit");
        catchUp();
        apply();
        assertThat(pair.target.sql("SELECT n, to_regclass('t') FROM audit")).isEqualTo("1|");
    }

    @Test
    void anEmptyDatabaseGetsRareKindsAndFilledViews() {
        pair.source.sql("""
                CREATE EXTENSION citext; CREATE TYPE span AS RANGE (subtype = float8); CREATE COLLATION plain FROM "C";
                CREATE AGGREGATE total(int) (sfunc = int4pl, stype = int);
                CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, s span, c citext, w text COLLATE plain);
                INSERT INTO t (s) VALUES ('[1,2)');
                CREATE MATERIALIZED VIEW b AS SELECT total(id) FROM t; CREATE MATERIALIZED VIEW a AS TABLE b;
                CREATE MATERIALIZED VIEW unfilled AS TABLE t WITH NO DATA
                """);
        catchUp();
        apply();
        assertThat(pair.target.sql("TABLE a; SELECT ispopulated FROM pg_matviews WHERE matviewname = 'unfilled'"))
                .isEqualTo("1\nf");
        assertSameSchemaAndRows();
    }

    @Test
    void whatOnlyTheTargetHasIsNeverDropped() {
        pair.source.sql(
                "CREATE EXTENSION citext; CREATE TABLE t (id int PRIMARY KEY, a int, b int, c citext DEFAULT '' UNIQUE); CREATE VIEW v AS SELECT c FROM t");
        catchUp();
        apply();
        pair.target.sql(
                "CREATE VIEW report AS SELECT a FROM t; CREATE INDEX own ON t (b); CREATE TABLE notes (word citext)");
        for (List<String> step : List.of(
                List.of("ALTER TABLE t DROP b", "DROP INDEX \"public\".\"own\""),
                List.of("DROP EXTENSION citext CASCADE", "DROP TABLE notes", "public.notes.word"),
                List.of("DROP TABLE t CASCADE", "DROP VIEW \"public\".\"report\""))) {
            pair.source.sql(step.get(0));
            catchUp();
            assertThatThrownBy(this::apply)
                    .hasMessageContainingAll("what only the target has", step.get(step.size() - 1));
            pair.target.sql(step.get(1));
            apply();
        }
        assertSameSchemaAndRows();
    }

    @Test
    void whatDependsOnATableThatIsNotStreamedIsLeftOut() {
        pair.source.sql("""
                CREATE TABLE other (id serial PRIMARY KEY); CREATE TABLE t (id int PRIMARY KEY, o int REFERENCES other);
                CREATE VIEW earlier AS TABLE other
                """);
        options = builder -> builder.table("t");
        catchUp();
        pair.source.sql("""
                CREATE VIEW later AS TABLE other; ALTER TABLE t ADD p int REFERENCES other; INSERT INTO t VALUES (1);
                GRANT SELECT ON ALL TABLES IN SCHEMA public TO PUBLIC
                """);
        catchUp();
        apply();
        assertThat(pair.target.sql(
                        "TABLE t; SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace ORDER BY 1"))
                .isEqualTo("1||\nt\nt_pkey");
    }

    @Test
    void masksKeepLiteralsOutOfTheDescriptionAndTheModel() {
        pair.source.sql("""
                CREATE TYPE kind AS ENUM ('secret1'); CREATE SEQUENCE s START 424242;
                CREATE TABLE t (id serial PRIMARY KEY, email text DEFAULT 'secret2' CHECK (email <> 'secret3'));
                COMMENT ON TABLE t IS 'secret4'; CREATE FUNCTION f() RETURNS text STABLE LANGUAGE sql AS $$SELECT 'secret5'$$
                """);
        String dump = pair.source.dump();
        options = builder -> builder.mask(Mask.withHash("t", "email"));
        catchUp();
        assertThatThrownBy(this::apply).hasMessageContainingAll("has masks", "table public.t", "--allow-clear-ddl");
        pair.target.sql(dump);
        pair.source.sql("""
                ALTER TABLE t RENAME email TO mail; ALTER TABLE t ADD n int; ALTER TABLE t ALTER mail DROP DEFAULT;
                CREATE TABLE u (id serial PRIMARY KEY); ALTER TYPE kind RENAME TO sort; DROP SEQUENCE s
                """);
        catchUp();
        apply();
        assertThat(pair.target.sql("SELECT mail, n FROM t, u")).isEmpty();
        pair.source.sql("""
                ALTER TABLE t ALTER mail SET DEFAULT 'secret6'; CREATE INDEX ON t (id) WHERE mail = 'secret7';
                CREATE TABLE v (LIKE u INCLUDING ALL); COMMENT ON TABLE t IS NULL; ALTER FUNCTION f() STRICT
                """);
        catchUp();
        assertThatThrownBy(this::apply).hasMessageContaining("--allow-clear-ddl");
        assertThat(topic.stream().map(TopicRecord::line).filter(line -> !line.contains("\"op\":\"sequence\"")))
                .noneMatch(line -> line.matches(".*(secret|424242|\"[0-9a-f]{32}\").*"));
    }

    @Test
    void aMaskedColumnsComputedDefaultStaysOutThoughDdlIsClear() {
        pair.source.sql("""
                CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1);
                SET app.x = 'secret'; ALTER TABLE t ADD email text DEFAULT current_setting('app.x', true)
                """);
        options = builder -> builder.mask(Mask.withHash("t", "email")).allowClearDdl(true);
        catchUp();
        pair.source.sql("""
                ALTER TABLE t RENAME email TO mail; ALTER TABLE t DROP mail;
                SET app.x = 'secret'; ALTER TABLE t ADD email text DEFAULT current_setting('app.x', true)
                """);
        catchUp();
        apply();
        assertThat(topic).noneMatch(record -> record.line().contains("secret"));
    }

    @Test
    void aDescriptionThatACrashCutShortIsReplacedOrEndedByTheNextEvent() {
        pair.source.sql("CREATE TABLE t (n int); INSERT INTO t VALUES (1)");
        List<String> lines = output(Plugins.named("jsonl"))
                .lines()
                .filter(line -> !line.contains("\"last\":true"))
                .toList();
        append(lines.stream()
                .filter(line -> line.contains("\"op\":\"schema\""))
                .map(line -> line.replace("\"name\":\"t\"", "\"name\":\"earlier\"")));
        apply();
        append(lines.stream());
        apply();
        assertSameSchemaAndRows();
    }

    @Test
    void aTopicThatTheReleaseBeganIsApplied(@TempDir Path folder) throws IOException {
        pair.source.sql("CREATE TABLE t (id serial PRIMARY KEY, unused text); INSERT INTO t DEFAULT VALUES");
        pair.target.sql(pair.source.dump());
        ReleasedLibrary.stream(pair.source, "default", folder, "t.unused");
        pair.source.sql("ALTER TABLE t ADD at timestamptz DEFAULT now(); INSERT INTO t DEFAULT VALUES");
        ReleasedLibrary.stream(pair.source, "default", folder, "t.unused");
        pair.source.sql("ALTER TABLE t ADD logged_by_it int");
        options = builder -> builder.to(folder);
        run(StreamOptions.builder(), Plugins.named("jsonl"));
        pair.source.sql("ALTER TABLE t RENAME at TO made; INSERT INTO t DEFAULT VALUES");
        run(StreamOptions.builder(), Plugins.named("jsonl"));
        try (Stream<Path> files = Files.list(folder)) {
            for (Path file : files.filter(each -> each.toString().endsWith(".jsonl"))
                    .sorted()
                    .toList()) {
                append(Files.readAllLines(file).stream());
            }
        }
        apply();
        String rows = "SELECT id, made, logged_by_it FROM t ORDER BY 1";
        assertThat(pair.target.sql(rows)).isEqualTo(pair.source.sql(rows));
    }

    @Test
    void ddlWhileTheSchemaIsDescribedLeadsToAnotherDescription() {
        pair.source.sql("CREATE TABLE t (n int); CREATE VIEW v AS SELECT n FROM t; INSERT INTO t VALUES (1)");
        OutputPlugin format = Plugins.named("jsonl");
        AtomicBoolean renamed = new AtomicBoolean();
        append(output((OutputPlugin) Proxy.newProxyInstance(
                        getClass().getClassLoader(),
                        new Class<?>[] {OutputPlugin.class},
                        (proxy, method, arguments) -> {
                            if (method.getName().equals("schema") && !renamed.getAndSet(true)) {
                                pair.source.sql("ALTER TABLE t RENAME TO u");
                            }
                            return method.invoke(format, arguments);
                        }))
                .lines());
        assertThat(topic)
                .filteredOn(record -> record.line().contains("\"first\":true"))
                .hasSize(2);
        apply();
        assertSameSchemaAndRows();
    }

    @Test
    void aLargeSchemaIsCreatedInBatchesAndContinuedAfterAFailure() {
        pair.source.sql("""
                SELECT format('CREATE SCHEMA s%s', n) FROM generate_series(1, 250) n \\gexec
                CREATE TABLE s1.t (id serial PRIMARY KEY); CREATE VIEW s1.v AS TABLE s1.t; INSERT INTO s1.t DEFAULT VALUES
                """);
        catchUp();
        pair.target.sql("CREATE SCHEMA s1; CREATE TYPE s1.v AS ENUM ()");
        assertThatThrownBy(this::apply).hasMessageContaining("already exists");
        assertThat(pair.target.sql("SELECT to_regnamespace('s100'), to_regclass('s1.t')"))
                .isEqualTo("s100|");
        pair.target.sql("DROP TYPE s1.v");
        apply();
        assertSameSchemaAndRows();
    }

    private void catchUp() {
        append(output(Plugins.named("jsonl")).lines());
    }

    private void append(Stream<String> lines) {
        lines.forEach(line -> topic.add(new TopicRecord(topic.size(), "one", topic.size(), line)));
    }

    private String output(OutputPlugin format) {
        ByteArrayOutputStream output = new ByteArrayOutputStream();
        run(StreamOptions.builder().to(output), format);
        return output.toString(UTF_8);
    }

    private void run(StreamOptions.Builder builder, OutputPlugin format) {
        try (Replication stream = ChangeStream.from(pair.source.uri())
                .withPgBin(Servers.programs())
                .start(options.apply(builder).once(true).build(), format)) {
            Streams.join(stream);
        }
    }

    private void apply() {
        try (Sink sink = Sink.open(Endpoint.parse(Side.TARGET, pair.target.uri(), Map.of()), "shop", Set.of())) {
            sink.apply(topic, false);
        }
    }

    private void assertSameSchemaAndRows() {
        assertThat(pair.target.rows()).isEqualTo(pair.source.rows());
        ChangeStream.from(pair.source.uri()).drop();
        pair.target.sql("DROP SCHEMA IF EXISTS pgtandem CASCADE");
        assertThat(pair.target.dump().lines())
                .containsExactlyInAnyOrderElementsOf(pair.source.dump().lines().toList());
    }

    /** Many random statements make no sense for the schema as it is. The server's refusal of those is ignored. */
    private static void tryEach(Db db, List<String> statements) {
        db.sql("""
                CREATE FUNCTION pg_temp.attempt(statement text) RETURNS void LANGUAGE plpgsql AS
                    'BEGIN EXECUTE statement; EXCEPTION WHEN OTHERS THEN END';
                SET search_path = public, s1, s2;
                """
                + statements.stream()
                        .map(sql -> "SELECT pg_temp.attempt($sql$" + sql + "$sql$);\n")
                        .collect(joining()));
    }
}
