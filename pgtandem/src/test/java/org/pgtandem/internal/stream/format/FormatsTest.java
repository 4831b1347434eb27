package org.pgtandem.internal.stream.format;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;

/** Our own formats, read back as their consumers would. */
class FormatsTest {
    /** A script must not depend on the settings of the database that replays it. */
    private static final String ODD_SETTINGS = """
            ALTER DATABASE :DBNAME SET datestyle = 'German';
            ALTER DATABASE :DBNAME SET timezone = 'Asia/Tokyo';
            ALTER DATABASE :DBNAME SET intervalstyle = 'sql_standard';
            ALTER DATABASE :DBNAME SET extra_float_digits = -5;
            ALTER DATABASE :DBNAME SET standard_conforming_strings = off;
            ALTER DATABASE :DBNAME SET array_nulls = off;
            ALTER DATABASE :DBNAME SET bytea_output = 'escape';
            ALTER DATABASE :DBNAME SET xmloption = 'document';
            """;

    private Pair pair;

    @AfterEach
    void dropDatabases() {
        pair.close();
    }

    @ParameterizedTest
    @CsvSource({
        "types, NEWEST_SOURCE", "names, NEWEST_SOURCE", "keyless, NEWEST_SOURCE", "keys, NEWEST_SOURCE",
        "toast, NEWEST_SOURCE", "generated, NEWEST_SOURCE", "hierarchies, NEWEST_SOURCE", "side-effects, NEWEST_SOURCE",
        "sequences, NEWEST_SOURCE", "types, OLDEST_SOURCE", "toast, OLDEST_SOURCE", "generated, OLDEST_SOURCE"
    })
    void theRowsCanBeRebuiltFromEachFormat(String name, Servers source) throws Exception {
        Recording recording = record(source, caseNamed(name), "jsonl", "csv", "sql");

        Map<List<Object>, Long> rows = RebuiltTables.rowsOf(pair.source);
        assertThat(rows).isNotEmpty();
        assertThat(RebuiltTables.rowsAfter(RebuiltTables.fromJsonLines(recording.text("jsonl"))))
                .as("jsonl")
                .isEqualTo(rows);
        assertThat(RebuiltTables.rowsAfter(RebuiltTables.fromCsv(pair.target, recording.files("csv"))))
                .as("csv")
                .isEqualTo(rows);
        assertReplays(recording);
    }

    @ParameterizedTest
    @ValueSource(strings = {"ddl-objects", "ddl-tables", "ddl-statements"})
    void sqlReplaysDdlAndTheOthersAgreeOnTheRowsAroundIt(String name) throws Exception {
        Recording recording = record(Servers.NEWEST_SOURCE, caseNamed(name), "jsonl", "csv", "sql");

        assertThat(RebuiltTables.fromCsv(pair.target, recording.files("csv")))
                .isNotEmpty()
                .isEqualTo(RebuiltTables.fromJsonLines(recording.text("jsonl")));
        assertReplays(recording);
    }

    /** The limit in the manual: a constraint over values that DDL has just made. */
    @Test
    void sqlStopsAtDdlThatItCannotReplay() throws Exception {
        Recording recording = record(Servers.NEWEST_SOURCE, caseNamed("ddl-columns"), "jsonl", "csv", "sql");
        assertThat(RebuiltTables.fromCsv(pair.target, recording.files("csv")))
                .isNotEmpty()
                .isEqualTo(RebuiltTables.fromJsonLines(recording.text("jsonl")));
        assertThatThrownBy(() -> pair.target.sql(recording.text("sql"))).hasMessageContaining("part_token_fkey");
    }

    @Test
    void sqlKeepsPsqlOutOfDdlAndFindsRowsByEveryKindOfKey() throws Exception {
        assertReplays(record(Servers.NEWEST_SOURCE, """
                CREATE TYPE size AS ENUM ('s', 'm');
                CREATE TABLE half (a int, b int, c int GENERATED ALWAYS AS (b * 2) STORED, v text, PRIMARY KEY (a, c));
                CREATE TABLE sized (size size PRIMARY KEY, port int, list int[]);
                CREATE TABLE named (one regclass, several regtype[]);
                INSERT INTO named VALUES ('half', '{size}'), ('sized', '{size}');
                INSERT INTO half VALUES (1, 1), (1, 2), (1, 3);
                INSERT INTO sized VALUES ('s', 1, '{1,2,3}'), ('m', 2, '{1,2,3}');
                -- changes
                UPDATE half SET v = E':PORT \\\\echo \\r\\n' WHERE b = 1;
                DELETE FROM half WHERE b = 2;
                UPDATE sized SET port = 1 WHERE size = 'm';
                DO $$ BEGIN EXECUTE 'CREATE MATERIALIZED VIEW slice AS SELECT list[1:PORT] FROM sized'; END $$;
                DELETE FROM named WHERE one = 'half'::regclass;
                CREATE TABLE drawn AS SELECT random() AS r;
                ALTER TABLE drawn ADD again float8 DEFAULT random();
                SET standard_conforming_strings = off; SET datestyle = 'DMY';
                ALTER TABLE half ADD said text DEFAULT 'it\\'s', ADD day date DEFAULT '02/03/2026';
                SET application_name = '';
                SET app.note = '';
                ALTER TABLE sized ADD note text DEFAULT current_setting('app.note', true);
                """, "sql"));
    }

    @Test
    void sqlComputesUnderTheSourcesSettings() throws Exception {
        Recording recording = record(Servers.OLDEST_SOURCE, """
                ALTER DATABASE :DBNAME SET timezone = 'America/Los_Angeles'; ALTER DATABASE :DBNAME SET search_path = lib;
                ALTER DATABASE :DBNAME SET intervalstyle = sql_standard; ALTER DATABASE :DBNAME SET datestyle = 'SQL, DMY';
                ALTER DATABASE :DBNAME SET app.note = 'private';
                CREATE SCHEMA lib; SET search_path = lib;
                CREATE FUNCTION day_of(at timestamptz) RETURNS date IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN at::date; END';
                CREATE FUNCTION day(at timestamptz) RETURNS date IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN day_of(at); END';
                CREATE TABLE shift (at timestamptz, length interval, day date GENERATED ALWAYS AS (day(at)) STORED);
                INSERT INTO shift VALUES ('2026-05-04 03:00+00', '-1 day +2 hours'), ('2026-01-02 03:00+00', '-1 year');
                -- changes
                CREATE TABLE other ();
                UPDATE shift SET at = at + interval '1 day';
                """, "sql");

        assertThat(recording.text("sql")).doesNotContain("private");
        assertReplays(recording);
    }

    @Test
    void jsonlAndCsvAreAsTheManualShows() throws Exception {
        Recording recording = record(Servers.NEWEST_SOURCE, example("sql"), "jsonl", "csv");

        assertThat(withoutPositions(recording.text("jsonl"))).isEqualTo(withoutPositions(example("json")));
        assertThat(withoutPositions(recording.text("csv"))).isEqualTo(withoutPositions(example("csv")));
    }

    @Test
    void jsonlWritesNumbersWithTheServersDigits() throws Exception {
        Recording recording = record(Servers.NEWEST_SOURCE, """
                CREATE DOMAIN tally AS int;
                CREATE TABLE t (big int8, exact numeric, f float8, nan float4, zero float8, yes bool, d tally, j jsonb, "𝄞" text);
                -- changes
                INSERT INTO t VALUES (9007199254740993, 1.50, 1e100, 'NaN', '-0', true, 3, 'null', E'𝄞\\x01');
                """, "jsonl");

        assertThat(recording.text("jsonl")).contains("""
                "new":{"big":9007199254740993,"exact":"1.50","f":1e+100,"nan":"NaN","zero":-0,"yes":true,"d":3,"j":"null","𝄞":"𝄞\\u0001"}\
                """);
    }

    @Test
    void csvKeepsNullApartAndFormulasAsText() throws Exception {
        Recording recording = record(Servers.NEWEST_SOURCE, """
                CREATE TABLE t ("=v" text);
                -- changes
                INSERT INTO t VALUES (NULL), (''), ('=1+1'), (' +A1'), ('-A1'), ('@x'), (E'\\t=1'), ('''a'), ('＝1'), ('-1.5'), ('a=b'), (E'\\n\\\\.\\n');
                """, "csv", "csv spreadsheet");

        assertThat(inserted(recording.files("csv"), "new"))
                .containsExactly(null, "", "=1+1", " +A1", "-A1", "@x", "\t=1", "'a", "＝1", "-1.5", "a=b", "\n\\.\n");
        assertThat(inserted(recording.files("csv spreadsheet"), "new"))
                .containsExactly(
                        null, "", "'=1+1", "' +A1", "'-A1", "'@x", "'\t=1", "''a", "'＝1", "-1.5", "a=b", "'\n\\.\n");
        assertThat(inserted(recording.files("csv spreadsheet"), "column")).containsOnly("'=v");
        assertThat(recording.text("csv spreadsheet")).startsWith("\uFEFFlsn,");
        assertThat(recording.text("csv")).startsWith("lsn,");
    }

    @Test
    void textShowsDifferentThingsDifferently() throws Exception {
        Recording recording = record(Servers.NEWEST_SOURCE, """
                CREATE TABLE "a.b" (id int PRIMARY KEY, "v=1 w" text);
                -- changes
                INSERT INTO "a.b" VALUES (1, NULL), (2, 'NULL'), (3, ''), (4, E'a\\nb'), (5, 'a\\nb'), (6, U&'\\+0E0041'),
                    (7, U&'\\001B[2J\\202E\\00A0'), (8, '(unchanged)'), (9, 'it''s 𝄞');
                UPDATE "a.b" SET id = 0, "v=1 w" = repeat('𝄞', 81) WHERE id = 1;
                COMMENT ON TABLE "a.b" -- why
                IS 'two  spaces';
                SELECT pg_logical_emit_message(true, 'a  b', '\\xff'::text), pg_logical_emit_message(true, 'p', '\\xff'::bytea);
                SELECT pg_logical_emit_message(false, 'p', 'alone');
                """, "text");

        assertThat(recording.text("text").replaceAll("(?m)^\\d.*  transaction \\d+ at \\S+$", "transaction"))
                .isEqualTo("""
                transaction
                  INSERT   public."a.b"  id=1 "v=1 w"=NULL
                  INSERT   public."a.b"  id=2 "v=1 w"='NULL'
                  INSERT   public."a.b"  id=3 "v=1 w"=''
                  INSERT   public."a.b"  id=4 "v=1 w"='a\\nb'
                  INSERT   public."a.b"  id=5 "v=1 w"='a\\\\nb'
                  INSERT   public."a.b"  id=6 "v=1 w"='\\U000e0041'
                  INSERT   public."a.b"  id=7 "v=1 w"='\\u001b[2J\\u202e\\u00a0'
                  INSERT   public."a.b"  id=8 "v=1 w"='(unchanged)'
                  INSERT   public."a.b"  id=9 "v=1 w"='it''s 𝄞'
                transaction
                  UPDATE   public."a.b"  id=1  ->  id=0 "v=1 w"='%s'...
                transaction
                  DDL      COMMENT ON TABLE "a.b" -- why
                           IS 'two  spaces'
                transaction
                  MESSAGE  'a  b'  '\\\\xff'
                  MESSAGE  p  x'ff'
                message p  alone
                """.formatted("𝄞".repeat(80)));
    }

    /** Streams what a case sets up, and then its changes. The target gets the schema alone. */
    private Recording record(Servers source, String script, String... formats) throws InterruptedException {
        String[] parts = script.split("(?m)^-- changes$", 2);
        pair = new Pair(source);
        pair.source.sql(parts[0]);
        if (List.of(formats).contains("sql")) {
            pair.target.sql(pair.source.dump() + ODD_SETTINGS);
        }
        Recording recording = new Recording(pair.source, formats);
        recording.catchUp();
        pair.source.sql(parts[1]);
        recording.catchUp();
        return recording;
    }

    private void assertReplays(Recording recording) {
        pair.target.sql(recording.text("sql"));
        pair.target.sql("ALTER DATABASE :DBNAME RESET ALL");
        assertThat(pair.target.rows()).isEqualTo(pair.source.rows());
        assertThat(pair.target.sequences()).isEqualTo(pair.source.sequences());
    }

    private List<String> inserted(List<String> files, String field) throws IOException {
        return RebuiltTables.loadWithCopy(pair.target, files)
                .valueStream()
                .filter(record -> record.get("op").asText().equals("insert"))
                .map(record -> record.get(field).textValue())
                .toList();
    }

    private static String caseNamed(String name) throws IOException {
        return Files.readString(Path.of("src/test/cases", name + ".sql"))
                // EXPLAIN fires no event trigger, so the stream cannot tell how to create its table.
                .replace("EXPLAIN ANALYZE ", "");
    }

    private static String example(String language) throws IOException {
        String examples =
                Files.readString(Path.of("../docs/reference/formats.md")).split("## Example\n", 2)[1];
        return examples.split("```" + language + "\n", 2)[1].split("```", 2)[0];
    }

    /** Also without OIDs, models and the settings of DDL, which depend on the server, and with the samples of sequences last. */
    private static List<String> withoutPositions(String output) {
        return output.replaceAll("\\b[0-9A-F]+/[0-9A-F]+\\b", "LSN")
                .replaceAll("(\"xid\":|LSN,\\d+,)\\d+", "$1XID")
                .replaceAll("\\d{4}-\\d\\d-\\d\\dT\\d\\d:\\d\\d:\\d\\d\\.\\d{6}Z", "TIME")
                .replaceAll("(settings\"+:)\\{[^}]*}", "$1{}")
                .replaceAll("(id\"+:)\\d{5,}", "$1OID")
                .replaceAll("\"model\":\\[.*],\"lsn\"", "\"model\":[],\"lsn\"")
                .lines()
                .sorted(Comparator.comparing(line -> line.contains("\"sequence\"")))
                .toList();
    }
}
