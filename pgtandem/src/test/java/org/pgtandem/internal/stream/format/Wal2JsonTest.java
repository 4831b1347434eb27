package org.pgtandem.internal.stream.format;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.ByteArrayOutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.ChangeStream;
import org.pgtandem.Replication;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.output.Plugins;
import org.pgtandem.sandbox.Postgres;
import org.pgtandem.sandbox.Server;
import org.pgtandem.sandbox.ServerModule;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Wal2JsonComparison;

/** Our output must equal the real wal2json's byte for byte, but for the differences that each test names. */
class Wal2JsonTest {
    private static final String EVERYTHING =
            "include-xids=1;include-timestamp=1;include-lsn=1;include-pk=1;include-type-oids=1";
    private static final List<String> OPTIONS =
            List.of("", EVERYTHING, "include-typmod=0", "include-types=0;include-schemas=0;include-pk=1");

    /** A table with a column of each built-in type and of its array, and a row with a value for each. */
    private static final String EVERY_TYPE = """
            CREATE FUNCTION sample(type regtype) RETURNS text LANGUAGE plpgsql AS $$
            DECLARE candidate text;
            BEGIN
                FOREACH candidate IN ARRAY ARRAY['1', '2024-01-02 03:04:05.5+06', '(1,2)', '((0,0),(1,1))', '<(0,0),1>',
                    'empty', '{}', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '08:00:2b:01:02:03', '10.0.0.0/8', '0/1',
                    '1:2:', '=r/postgres']
                LOOP
                    BEGIN
                        EXECUTE format('SELECT %L::%s', candidate, type);
                        RETURN format('%L::%s', candidate, type);
                    EXCEPTION WHEN OTHERS THEN
                    END;
                END LOOP;
                RAISE 'no sample of %', type;
            END $$;
            CREATE VIEW samples AS SELECT typname, oid::regtype AS type, sample(oid) FROM pg_type
                WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'r', 'm') AND typarray <> 0
                AND typname <> 'gtsvector' ORDER BY oid;
            SELECT 'CREATE TABLE every (id int PRIMARY KEY, '
                || string_agg(format('%I %s, %I %2$s[]', typname, type, typname || 's'), ', ') || ')' FROM samples \\gexec
            CREATE TYPE "Up" AS ENUM ('a');
            CREATE SCHEMA other;
            CREATE TYPE other.plain AS ENUM ('a');
            CREATE TYPE other."Up" AS ENUM ('a');
            CREATE DOMAIN counted AS int;
            CREATE DOMAIN agreed AS bool;
            CREATE DOMAIN blob AS bytea;
            CREATE TABLE named (a "Up", b "Up"[], c other.plain, d other."Up", e counted, f agreed, g blob, h counted[],
                i varchar(10), j numeric(10,2), k timestamp(3), l interval day to second(2), m varbit(3)[], n bpchar);
            CREATE TABLE edges (id int8 PRIMARY KEY, exact numeric, ratio float8, raw bytea, words text);
            """;

    private static Server server;

    /** A rewrite of our output into wal2json's. */
    private record Difference(String ours, String real) {}

    @BeforeAll
    static void startServer() {
        server = Server.start(Postgres.with(ServerModule.WAL2JSON), Map.of());
        server.allowOutputPlugin("wal2json");
    }

    @AfterAll
    static void stopServer() {
        server.close();
    }

    @Test
    void everyTypeHasTheSameNameAndValue() throws Exception {
        try (Wal2JsonComparison comparison = new Wal2JsonComparison(server, EVERY_TYPE, """
                SELECT 'INSERT INTO every VALUES (1, ' || string_agg(format('%s, ARRAY[%1$s, NULL]', sample), ', ') || ')'
                    FROM samples \\gexec
                INSERT INTO every VALUES (2);
                INSERT INTO named VALUES ('a', '{a}', 'a', 'a', 3, true, '\\xdead', '{3}', 'x', 1.5, now(), '1 day', '{1}', 'x ');
                INSERT INTO edges VALUES (9007199254740993, 1e-30, 1e100, '', '/é𝄞\u2028'), (-1, -1.50, '-0', '\\x00', '');
                INSERT INTO edges (id, words) SELECT 0, string_agg(chr(i), '') FROM generate_series(1, 300) i;
                """)) {
            assertAlike(comparison, OPTIONS);
        }
    }

    @Test
    void valuesAtTheEdgesDifferOnlyInNanAndQualifiedNames() throws Exception {
        try (Wal2JsonComparison comparison = ofCase("types.sql")) {
            assertAlike(
                    comparison,
                    OPTIONS,
                    new Difference("\"NaN\"", "null"),
                    new Difference("\"public\\.keyed\"", "\"keyed\""));
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"toast.sql", "keyless.sql", "names.sql"})
    void rowsAndOldKeysAreTheSame(String file) throws Exception {
        try (Wal2JsonComparison comparison = ofCase(file)) {
            assertAlike(comparison, OPTIONS);
        }
    }

    @Test
    void versionOneGivesThePrimaryKeyUnderAnyIdentity() throws Exception {
        try (Wal2JsonComparison comparison = ofCase("keys.sql")) {
            assertAlike(
                    comparison,
                    OPTIONS,
                    new Difference("(\"table\":\"(?:stock|full_with_key|queue)\"[^{]*),\"pk\":\\{[^}]*}", "$1"));
            assertThat(comparison.ours("include-pk=1"))
                    .contains(
                            "\"pk\":{\"pknames\":[\"id\"],\"pktypes\":[\"integer\"]},\"oldkeys\":{\"keynames\":[\"depot\",\"item\"]");
        }
    }

    @Test
    void partitionsAndChildTablesHaveTheirOwnNames() throws Exception {
        try (Wal2JsonComparison comparison = ofCase("hierarchies.sql")) {
            assertAlike(
                    comparison,
                    List.of("actions=insert,update,delete;" + EVERYTHING, "add-tables=public.trip,public.bus"));
        }
    }

    @Test
    void optionsMeanTheSame() throws Exception {
        try (Wal2JsonComparison comparison = new Wal2JsonComparison(server, """
                CREATE SCHEMA "a b";
                CREATE TABLE t (v text, b int, a int, PRIMARY KEY (a, b));
                CREATE TABLE "a b".t (id int PRIMARY KEY);
                CREATE TABLE "a b"."x.y,*" (id int PRIMARY KEY);
                CREATE TABLE nothing ();
                """, """
                SELECT pg_logical_emit_message(false, 'alone', 'é"');
                BEGIN;
                INSERT INTO t VALUES ('x', 1, 2), (NULL, 3, 4);
                SELECT pg_logical_emit_message(true, 'in, side', '');
                SELECT pg_logical_emit_message(true, 'in\\,side', '');
                UPDATE t SET v = 'y';
                SAVEPOINT undone; DELETE FROM t; ROLLBACK TO undone;
                UPDATE t SET a = 9 WHERE a = 2;
                INSERT INTO "a b".t VALUES (1);
                INSERT INTO "a b"."x.y,*" VALUES (1);
                INSERT INTO nothing DEFAULT VALUES;
                COMMIT;
                BEGIN; ALTER TABLE t ADD w numeric(3,1); UPDATE t SET w = 1; ALTER TABLE t DROP v; DELETE FROM t; COMMIT;
                """)) {
            assertAlike(comparison, OPTIONS);
            assertAlike(
                    comparison,
                    List.of(
                            "include-xids=on",
                            "include-timestamp=true",
                            "include-lsn=yes",
                            "include-transaction=off",
                            "include-types=0;include-type-oids=1;include-pk=1",
                            "pretty-print=1",
                            "pretty-print=1;" + EVERYTHING,
                            "write-in-chunks=1;" + EVERYTHING,
                            "write-in-chunks=1;pretty-print=1",
                            "actions=insert",
                            "actions=update, delete",
                            "add-tables=*.t",
                            "add-tables=a\\ b.*",
                            "add-tables=a\\ b.x\\.y\\,\\* , public.nothing",
                            "filter-tables=public.*",
                            "add-tables=*.t;filter-tables=public.t",
                            "add-msg-prefixes=alone,other",
                            "filter-msg-prefixes=in\\,\\ side",
                            "filter-msg-prefixes=in\\,side , alone",
                            "add-msg-prefixes=alone;filter-msg-prefixes=alone"));
        }
    }

    @Test
    void aTransactionTooLargeToHoldInMemoryIsTheSame() throws Exception {
        try (Wal2JsonComparison comparison =
                new Wal2JsonComparison(server, "CREATE TABLE t (id int PRIMARY KEY, v text)", """
                INSERT INTO t SELECT i, repeat(md5(i::text), 1000) FROM generate_series(1, 200) i;
                INSERT INTO t VALUES (0, 'after');
                """)) {
            assertAlike(comparison, List.of(EVERYTHING));
        }
    }

    @Test
    void updatesAndDeletesOfKeylessTablesAreKept() throws Exception {
        String setup = "CREATE TABLE t (a int); INSERT INTO t VALUES (1);";
        String changes = "UPDATE t SET a = 2; DELETE FROM t;";
        Db untouched = Db.create(server, "");
        untouched.sql(setup + "SELECT pg_create_logical_replication_slot('untouched', 'wal2json');" + changes);
        assertThat(untouched.sql("SELECT data FROM pg_logical_slot_peek_changes('untouched', NULL, NULL)"))
                .contains("{\"change\":[]}")
                .doesNotContain("kind");
        untouched.drop();
        try (Wal2JsonComparison comparison = new Wal2JsonComparison(server, setup, changes)) {
            assertThat(comparison.ours(""))
                    .contains("\"kind\":\"update\"", "\"keyvalues\":[1]", "\"kind\":\"delete\"", "\"keyvalues\":[2]");
        }
    }

    @Test
    void aLoneMessageAfterSeveralRowsIsValidJson() throws Exception {
        try (Wal2JsonComparison comparison =
                new Wal2JsonComparison(server, "CREATE TABLE t (id int PRIMARY KEY)", """
                INSERT INTO t VALUES (1), (2);
                SELECT pg_logical_emit_message(false, 'p', 'alone');
                INSERT INTO t VALUES (3);
                """)) {
            assertThat(withoutEmpty(comparison.ours("")))
                    .contains("{\"change\":[{\"kind\":\"message\"")
                    .isEqualTo(withoutEmpty(comparison.real("")).replace("[,{", "[{"));
        }
    }

    @Test
    void numbersThatJsonLacksAreStrings() throws Exception {
        try (Wal2JsonComparison comparison = new Wal2JsonComparison(
                server,
                "CREATE TABLE t (a int, b numeric, c float4, d float8)",
                "INSERT INTO t VALUES (1, 'NaN', 'Infinity', '-Infinity')")) {
            assertThat(comparison.real("")).contains("[1,null,null,null]");
            assertThat(comparison.ours("")).contains("[1,\"NaN\",\"Infinity\",\"-Infinity\"]");
            assertThat(comparison.ours("numeric-data-types-as-string=1"))
                    .contains("[\"1\",\"NaN\",\"Infinity\",\"-Infinity\"]");
        }
    }

    @Test
    void truncatesAreInBothVersionsWithTheirOptionsAndWithoutPartitionedParents() throws Exception {
        try (Wal2JsonComparison comparison =
                new Wal2JsonComparison(server, """
                CREATE TABLE parent (id int PRIMARY KEY) PARTITION BY LIST (id);
                CREATE TABLE t PARTITION OF parent DEFAULT;
                """, "TRUNCATE t; TRUNCATE parent RESTART IDENTITY CASCADE")) {
            assertThat(withoutEmpty(comparison.real(""))).isEmpty();
            assertThat(withoutEmpty(comparison.ours("actions=insert,update,delete")))
                    .isEmpty();
            assertThat(comparison.ours("")).isEqualTo("""
                    {"change":[{"kind":"truncate","schema":"public","table":"t"}]}
                    {"change":[{"kind":"truncate","schema":"public","table":"t","cascade":true,"restart_identity":true}]}
                    """);
            String options = "format-version=2;" + EVERYTHING;
            assertThat(comparison.real(options)).contains("\"table\":\"parent\"");
            assertThat(comparison.ours(options).replace(",\"cascade\":true,\"restart_identity\":true", ""))
                    .isEqualTo(withoutEmpty(comparison.real(options + ";filter-tables=public.parent")));
        }
    }

    @Test
    void binaryMessagesAreWhole() throws Exception {
        try (Wal2JsonComparison comparison = new Wal2JsonComparison(server, "CREATE TABLE t ()", """
                SELECT pg_logical_emit_message(true, 'p', '\\x610062'::bytea);
                SELECT pg_logical_emit_message(true, 'p', '\\x6300ff'::bytea);
                """)) {
            assertThat(comparison.real("")).contains("\"content\":\"a\"}", "\"content\":\"c\"}");
            assertThat(comparison.ours("")).contains("\"content\":\"a\\u0000b\"}", "\"content_base64\":\"YwD/\"}");
        }
    }

    @Test
    void typesWithOddNamesAreValidJson() throws Exception {
        try (Wal2JsonComparison comparison = new Wal2JsonComparison(server, """
                CREATE SCHEMA "S";
                CREATE TYPE "S".e AS ENUM ();
                CREATE TYPE "a""b" AS ENUM ();
                CREATE TYPE public.line AS ENUM ();
                CREATE TABLE t (a "S".e, b "a""b", c public.line);
                """, "INSERT INTO t DEFAULT VALUES")) {
            assertThat(comparison.real("")).contains("[\"S\".e,\"a\"\"b\",\"public.line\"]");
            assertThat(comparison.ours("")).contains("[\"\\\"S\\\".e\",\"\\\"a\\\"\\\"b\\\"\",\"line\"]");
        }
    }

    @Test
    void whatPgoutputDoesNotSendIsMissing() throws Exception {
        try (Wal2JsonComparison comparison = new Wal2JsonComparison(
                server, """
                CREATE TABLE t (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED);
                CREATE MATERIALIZED VIEW seen AS SELECT id FROM t;
                CREATE UNIQUE INDEX ON seen (id);
                """, "INSERT INTO t VALUES (4); ANALYZE t; REFRESH MATERIALIZED VIEW CONCURRENTLY seen")) {
            assertThat(comparison.real("")).contains("[4,8]", "\"table\":\"seen\"");
            assertThat(comparison.ours(""))
                    .contains(server.postgres().major() < 18 ? "[4]" : "[4,8]")
                    .doesNotContain("seen");
            assertThat(comparison.ours("").lines())
                    .hasSizeLessThan((int) comparison.real("").lines().count());
        }
    }

    @Test
    void existingRowsAreInsertsInUtcWhateverTheDatabasesSettings() throws Exception {
        Db db = Db.create(server, "");
        db.sql("""
                ALTER DATABASE :DBNAME SET timezone = 'Asia/Tokyo';
                ALTER DATABASE :DBNAME SET bytea_output = escape;
                CREATE TABLE t (at timestamptz PRIMARY KEY, raw bytea);
                INSERT INTO t VALUES ('2024-01-02 09:00+09', 'abc');
                """);
        ByteArrayOutputStream output = new ByteArrayOutputStream();
        stream(db, StreamOptions.builder().to(output).option("include-xids", "").option("include-types", "0"));
        assertThat(withoutEmpty(output.toString(UTF_8))).isEqualTo("""
                {"xid":0,"change":[{"kind":"insert","schema":"public","table":"t","columnnames":["at","raw"],\
                "columnvalues":["2024-01-02 00:00:00+00","616263"]}]}
                """);
        db.drop();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "format-version=3",
                "add-tables=t",
                "actions=merge",
                "add-msg-prefixes=a,,b",
                "include-origin=1",
                "filter-origins=1",
                "include-not-null=1",
                "include-default=1",
                "include-column-positions=1",
                "include-domain-data-type=1"
            })
    void aBadOrUnsupportedOptionIsRefusedByName(String option) {
        String[] parts = option.split("=", 2);
        Db db = new Db(server, "postgres", "postgres");
        assertThatThrownBy(() -> stream(db, StreamOptions.builder().option(parts[0], parts[1])))
                .hasMessageContaining(parts[0]);
        assertThat(db.leftovers()).isEmpty();
    }

    private static void stream(Db db, StreamOptions.Builder options) throws InterruptedException {
        try (Replication stream =
                ChangeStream.from(db.uri()).start(options.once(true).build(), Plugins.named("wal2json"))) {
            stream.join();
        }
    }

    private static Wal2JsonComparison ofCase(String file) throws Exception {
        String[] parts = Files.readString(Path.of("src/test/cases", file)).split("(?m)^-- changes$", 2);
        return new Wal2JsonComparison(server, parts[0], parts[1]);
    }

    private static void assertAlike(Wal2JsonComparison comparison, List<String> optionSets, Difference... differences)
            throws Exception {
        for (String options : optionSets) {
            for (String version : List.of("format-version=1;", "format-version=2;")) {
                String ours = comparison.ours(version + options);
                String real = withoutEmpty(comparison.real(version + options));
                for (Difference difference : differences) {
                    ours = ours.replaceAll(difference.ours(), difference.real());
                    // A later wal2json may write what we do.
                    real = real.replaceAll(difference.ours(), difference.real());
                }
                assertThat(real).as(version + options).isNotEmpty();
                assertSameText(withoutEmpty(ours), real, version + options);
            }
        }
    }

    /** Shows only the text around the first difference between two long texts. */
    private static void assertSameText(String ours, String real, String options) {
        int index = Arrays.mismatch(ours.toCharArray(), real.toCharArray());
        if (index >= 0) {
            assertThat(around(ours, index)).as(options).isEqualTo(around(real, index));
        }
    }

    private static String around(String text, int index) {
        return text.substring(Math.max(0, index - 200), Math.min(text.length(), index + 100));
    }

    /** The one difference that is allowed everywhere: wal2json has more empty transactions. */
    private static String withoutEmpty(String output) {
        return output.replaceAll("(?m)^\\{[^{\\[]*\"change\": ?\\[\\s*]\\s*}\n", "")
                .replaceAll("\\{\"action\":\"B\".*\n\\{\"action\":\"C\".*\n", "");
    }
}
