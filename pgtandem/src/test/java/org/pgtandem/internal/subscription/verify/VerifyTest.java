package org.pgtandem.internal.subscription.verify;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.pgtandem.testing.Conditions.eventually;
import static org.pgtandem.testing.Reports.lines;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.Subscription;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.model.Comparison;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.TableFilter;
import org.pgtandem.model.VerifyOptions;
import org.pgtandem.model.VerifyReport;
import org.pgtandem.testing.Bank;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.RepeatingStatement;
import org.pgtandem.testing.Reports;
import org.pgtandem.testing.Servers;

class VerifyTest {
    private static final VerifyOptions ALL = VerifyOptions.defaults();
    private static final String TWO_TABLES = """
            CREATE TABLE quiet (id int PRIMARY KEY, v text); INSERT INTO quiet SELECT i, 'same' FROM generate_series(1, 5000) i;
            CREATE TABLE busy (id int PRIMARY KEY, v text); INSERT INTO busy VALUES (1, 'first');
            """;

    @ParameterizedTest
    @EnumSource(names = {"OLDEST_SOURCE", "NEWEST_SOURCE"})
    void underLoadItFindsExactlyWhatDiffers(Servers source) {
        try (Pair pair = new Pair(source)) {
            pair.replicate(Bank.SCHEMA + TWO_TABLES + "CREATE TABLE event (at timestamptz, n int)");
            String commitAtOnce = "SET synchronous_commit = off; INSERT INTO event VALUES (now(), 1)";
            try (RepeatingStatement bank = Bank.traffic(pair.source);
                    RepeatingStatement small = new RepeatingStatement(pair.source, commitAtOnce);
                    RepeatingStatement streamedEarly = new RepeatingStatement(
                            pair.source,
                            "INSERT INTO event SELECT now(), i FROM generate_series(1, 700) i; DELETE FROM event WHERE n = 5; SELECT pg_sleep(0.2)");
                    OpenConnection neverEnding = pair.source.connect()) {
                neverEnding.sql("BEGIN; INSERT INTO busy VALUES (2, 'uncommitted')");
                for (int round = 0; round < 5; round++) {
                    Stream.of(bank, small, streamedEarly).forEach(load -> load.awaitMore(1));
                    pair.assertVerifies();
                }
                pair.target.sql(
                        "UPDATE quiet SET v = 'drift' WHERE id = 3137; DELETE FROM quiet WHERE id = 42; INSERT INTO quiet VALUES (77777)");
                VerifyReport report = pair.verify(ALL);
                assertThat(lines(report))
                        .containsExactly(
                                "public.quiet different: missing (id)=(42), extra (id)=(77777), changed (id)=(3137)");
                assertThat(report.isEqual()).isFalse();
            }
        }
    }

    /** Its output functions, by which alone the source sends it, drop a needless declaration and one newline. */
    @Test
    void xmlIsReplicatedAndComparedAsItPrints() {
        try (Pair pair = new Pair()) {
            String insert = """
                    INSERT INTO t VALUES (%d + 1, E'<?xml version="1.0"?>\\n<a/>'), (%<d + 2, E'\\n\\n<b/>');""";
            pair.replicate("CREATE TABLE t (id int PRIMARY KEY, body xml);" + insert.formatted(0));
            pair.source.sql(insert.formatted(10));
            pair.await();
            assertThat(pair.target.sql("SELECT string_agg(body::text, '' ORDER BY id) FROM t"))
                    .isEqualTo("<a/>\n<b/><a/>\n<b/>");
            assertThat(lines(pair.verify(ALL)))
                    .singleElement()
                    .asString()
                    .contains("(id)=(2)", "(id)=(12)")
                    .doesNotContain("(id)=(1)", "(id)=(11)");
        }
    }

    @Test
    void valuesThatAreEasilyTakenForEqualAreToldApart() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE)) {
            pair.source.sql("ALTER DATABASE " + pair.source.name() + " SET extra_float_digits = -5; ALTER DATABASE "
                    + pair.source.name() + " SET datestyle = German");
            pair.target.sql("ALTER DATABASE " + pair.target.name() + " SET timezone = 'Asia/Tokyo'; ALTER DATABASE "
                    + pair.target.name() + " SET bytea_output = escape");
            pair.replicate("""
                    CREATE EXTENSION citext;
                    CREATE TABLE t (id int PRIMARY KEY, big bigint, exact numeric, ratio float8, a text, b text, loose citext, open bpchar, at timestamptz, raw bytea, yes bool);
                    INSERT INTO t SELECT i, 1, 1.0, 0.3, 'a', '', 'x', 'x', '2020-01-01', '\\x00ff', false FROM generate_series(1, 14) i;
                    UPDATE t SET a = 'other' WHERE id = 11;
                    CREATE TABLE codes AS SELECT '{ab}'::char(2)[] AS padded, '{ab}'::varchar(2)[] AS plain;
                    CREATE TABLE twins (n int, note text); INSERT INTO twins VALUES (1, NULL), (1, NULL), (1, NULL), (2, 'b');
                    CREATE TABLE part (id int, day date, twice int GENERATED ALWAYS AS (id * 2) STORED, PRIMARY KEY (id, day)) PARTITION BY RANGE (id);
                    CREATE TABLE part_low PARTITION OF part FOR VALUES FROM (0) TO (9); INSERT INTO part VALUES (1, '2020-02-03');
                    """);
            pair.assertVerifies();
            pair.target.sql("""
                    UPDATE t SET big = 4294967296 WHERE id = 1; UPDATE t SET exact = 1.00 WHERE id = 2; UPDATE t SET ratio = 0.1::float8 + 0.2 WHERE id = 3;
                    UPDATE t SET b = NULL WHERE id = 4; UPDATE t SET a = b, b = a WHERE id = 5; UPDATE t SET loose = 'X' WHERE id = 6;
                    UPDATE t SET open = 'x ' WHERE id = 7; UPDATE t SET at = at + interval '1 microsecond' WHERE id = 8; UPDATE t SET yes = NULL WHERE id = 9;
                    UPDATE t SET a = CASE id WHEN 10 THEN 'other' ELSE 'a' END WHERE id IN (10, 11);
                    DELETE FROM twins WHERE ctid IN ('(0,1)', '(0,2)'); INSERT INTO twins VALUES (2, 'b'), (2, 'b'); DELETE FROM part;
                    """);
            assertThat(lines(pair.verify(ALL)))
                    .containsExactly(
                            "public.part_low different: missing (id, day)=(1, 2020-02-03)",
                            "public.t different: "
                                    + IntStream.rangeClosed(1, 11)
                                            .mapToObj(id -> "changed (id)=(" + id + ")")
                                            .collect(joining(", ")),
                            "public.twins different: missing (n, note)=(1, null), missing (n, note)=(1, null), extra (n, note)=(2, b), extra (n, note)=(2, b)");
        }
    }

    @Test
    void allDifferencesAreCountedAndTheFirstFewListed() {
        try (Pair pair = new Pair()) {
            pair.replicate(
                    "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t SELECT i, i FROM generate_series(1, 30000) i; CREATE TABLE other ()");
            pair.target.sql(
                    "DELETE FROM t WHERE id <= 7000; UPDATE t SET v = 0 WHERE id > 19000; INSERT INTO t SELECT -i FROM generate_series(1, 6000) i");
            VerifyReport report = pair.verify(ALL.only(List.of("t")).withMaxKeys(7));
            assertThat(report.comparisons()).singleElement().satisfies(table -> {
                assertThat(List.of(table.compared(), table.missing(), table.extra(), table.changed()))
                        .containsExactly(30000L, 7000L, 6000L, 11000L);
                assertThat(table.differences()).hasSize(7);
            });
            assertThatThrownBy(() -> pair.verify(ALL.only(List.of("t", "nowhere"))))
                    .isInstanceOfSatisfying(
                            PgtandemException.class,
                            refusal -> assertThat(refusal.kind()).isEqualTo(PgtandemException.Kind.REFUSED));
        }
    }

    @Test
    void onlyFilteredRowsAndListedColumnsCount() {
        try (Pair pair = new Pair()) {
            pair.replicate(
                    """
                    CREATE TABLE t (id int PRIMARY KEY, v text, secret text NOT NULL); INSERT INTO t SELECT i, 'v', 's' FROM generate_series(1, 9) i;
                    CREATE TABLE child (id int PRIMARY KEY REFERENCES t); INSERT INTO child VALUES (9); CREATE TABLE excluded (id serial PRIMARY KEY)
                    """,
                    RunOptions.builder()
                            .exclude("excluded")
                            .filter(TableFilter.of("t").where("id <= 5").only(List.of("id", "v"))));
            pair.assertVerifies();
            pair.target.sql("UPDATE t SET secret = 'local'; INSERT INTO t VALUES (7, 'v')");
            VerifyReport report = pair.verify(ALL);
            assertThat(lines(report)).containsExactly("public.t different: extra (id)=(7)");
            assertThat(report.leftOut()).contains("relations that --exclude names: public.excluded");
            assertThat(pair.verify(ALL.repairing(true)).isEqual()).isTrue();
            assertThat(pair.target.sql("SELECT count(*), min(secret) FROM t")).isEqualTo("5|local");
        }
    }

    @Test
    void aTargetOfItsOwnMakingIsComparedByValue() {
        try (Pair pair = new Pair()) {
            pair.target.sql("""
                    CREATE TABLE t (own int DEFAULT 1, yes text, n numeric, id bigint PRIMARY KEY) PARTITION BY HASH (id);
                    CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0); CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1)
                    """);
            pair.replicate(
                    "CREATE TABLE t (id int PRIMARY KEY, n smallint, yes bool); INSERT INTO t SELECT i, i, true FROM generate_series(1, 20) i",
                    RunOptions.builder().noSchema(true));
            pair.assertVerifies();
            pair.target.sql("UPDATE t SET own = 2; UPDATE t SET n = 0 WHERE id = 3");
            assertThat(lines(pair.verify(ALL.repairing(true)))).containsExactly("public.t repaired: changed (id)=(3)");
            assertThat(pair.target.sql("SELECT count(*) FROM t WHERE own = 2")).isEqualTo("20");
        }
    }

    @Test
    void sequencesThatNoRunHasListedAreNotPassedOver() {
        try (Pair pair = new Pair()) {
            pair.replicate("CREATE SEQUENCE lost", RunOptions.builder().onlySequences(true));
            pair.stop();
            pair.source.sql("CREATE SEQUENCE late; CREATE SEQUENCE twin; SELECT setval('twin', 9)");
            pair.target.sql("DROP SEQUENCE lost; CREATE SEQUENCE twin");
            assertThat(lines(pair.verify(ALL)))
                    .containsExactly("sequences behind: missing public.late, missing public.lost, changed public.twin");
        }
    }

    @Test
    void rowSecurityHidesNothing() {
        try (Pair pair = new Pair()) {
            pair.replicate(
                    "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2); ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY first ON t USING (id = 1)");
            pair.target.sql("DELETE FROM t WHERE id = 2");
            pair.source.sql("CREATE ROLE verifier LOGIN IN ROLE pg_read_all_data");
            Subscription restricted =
                    Subscription.between(pair.source.as("verifier").uri(), pair.target.uri());
            Comparison table = Reports.of(restricted.verify(ALL.only(List.of("t"))), "public.t");
            assertThat(table.outcome()).isEqualTo(Comparison.Outcome.NOT_COMPARED);
            assertThat(table.reason()).contains("row-level security");
            assertThat(lines(pair.verify(ALL))).containsExactly("public.t different: missing (id)=(2)");
        }
    }

    @Test
    void theSchemaAndWhatDoesNotStreamAreComparedToo() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE)) {
            pair.replicate("""
                    CREATE TABLE t (id serial PRIMARY KEY, v text); CREATE INDEX by_v ON t (v); INSERT INTO t (v) VALUES ('a'); CREATE VIEW names AS SELECT v FROM t;
                    CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT 1'; CREATE UNLOGGED TABLE cache (n int); INSERT INTO cache VALUES (1), (2), (3);
                    SELECT lo_from_bytea(7001, 'one'), lo_from_bytea(7002, 'two');
                    """);
            pair.assertVerifies();
            pair.source.sql("INSERT INTO cache VALUES (4); SELECT lo_put(7001, 0, 'O'), lo_from_bytea(7003, 'three')");
            pair.target.sql("""
                    DROP INDEX by_v; ALTER TABLE t ADD CONSTRAINT strict CHECK (v <> ''); CREATE OR REPLACE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT 2';
                    CREATE INDEX own ON t (v, id); SELECT setval('t_id_seq', 50)
                    """);
            assertThat(lines(pair.verify(ALL)))
                    .containsExactly(
                            "public.cache different: missing (n)=(4)",
                            "schema different: missing index public.by_v, extra table constraint strict on public.t, changed function public.f()",
                            "sequences different: changed public.t_id_seq",
                            "large-objects different: missing 7003, changed 7001");
            VerifyReport report = pair.verify(ALL.repairing(true));
            assertThat(lines(report))
                    .containsExactly(
                            "public.cache repaired: missing (n)=(4)",
                            "schema different: extra table constraint strict on public.t",
                            "sequences repaired: changed public.t_id_seq",
                            "large-objects repaired: missing 7003, changed 7001");
            assertThat(report.isEqual()).isFalse();
            assertThat(report.leftOut())
                    .contains(
                            "objects that only the target has: index public.own",
                            "definitions that the two versions may word differently: view public.names");
        }
    }

    @Test
    void withoutARunThatAppliesWaitingChangesAreNotTakenForDamage() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE)) {
            pair.replicate(TWO_TABLES + "CREATE TABLE applied (id int PRIMARY KEY)");
            pair.source.sql("INSERT INTO applied VALUES (1)");
            pair.await();
            pair.subscription().pause();
            pair.assertVerifies();
            pair.source.sql("INSERT INTO busy VALUES (2)");
            pair.target.sql("DELETE FROM applied");
            List<String> expected =
                    List.of("public.applied different: missing (id)=(1)", "public.busy behind: missing (id)=(2)");
            assertThat(lines(pair.verify(ALL))).isEqualTo(expected);
            assertThatThrownBy(() -> pair.verify(ALL.repairing(true))).hasMessageContaining("is paused");
            pair.stop();
            pair.subscription().resume();
            assertThat(lines(pair.verify(ALL))).isEqualTo(expected);

            // A run that comes up in time is used.
            pair.once(FaultPoint.VERIFY_ALIGNED, pair::start);
            assertThat(lines(pair.verify(ALL))).isEqualTo(expected.subList(0, 1));
        }
    }

    @Test
    void aTableThatIsNotReadyIsNeverPassedOver() {
        try (Pair pair = new Pair()) {
            pair.replicate(TWO_TABLES);
            List<VerifyReport> reports = new CopyOnWriteArrayList<>();
            pair.once(FaultPoint.ROWS_LOADED, () -> reports.add(pair.verify(ALL)));
            pair.subscription().resync(List.of("busy"));
            pair.assertCatchesUp();
            assertThat(lines(reports.get(0))).containsExactly("public.busy not-compared:");
            assertThat(reports.get(0).isEqual()).isFalse();
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "TRUNCATE t; INSERT INTO t VALUES (5)",
                "ALTER TABLE t RENAME a TO c; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME c TO b",
                "DROP TABLE t"
            })
    void ddlThatOvertakesTheSnapshotRaisesNoAlarm(String ddl) {
        try (Pair pair = new Pair();
                OpenConnection holder = pair.target.connect()) {
            overtakeTheNextVerify(pair, holder, ddl);
            pair.assertVerifies();
        }
    }

    /** A renamed label has its tables copied again, and the next round may come before that copy's end. */
    @Test
    void aRenamedLabelThatOvertakesTheSnapshotIsNoDifference() {
        try (Pair pair = new Pair();
                OpenConnection holder = pair.target.connect()) {
            overtakeTheNextVerify(pair, holder, "ALTER TYPE mood RENAME VALUE 'sad' TO 'glad'");
            assertThat(lines(pair.verify(ALL))).isSubsetOf("public.t not-compared:");
            pair.await();
            pair.assertVerifies();
        }
    }

    private static void overtakeTheNextVerify(Pair pair, OpenConnection holder, String ddl) {
        pair.replicate(
                TWO_TABLES
                        + "CREATE TYPE mood AS ENUM ('sad'); CREATE TABLE t (id int PRIMARY KEY, a int, b int, mood mood); INSERT INTO t VALUES (1, 2, 3, 'sad')");
        // The target stays without it until the next round begins.
        pair.once(FaultPoint.VERIFY_ALIGNED, () -> {
            holder.sql("BEGIN; LOCK busy IN SHARE MODE");
            pair.source.sql("BEGIN; UPDATE busy SET v = 'next'; " + ddl + "; COMMIT");
            pair.once(FaultPoint.VERIFY_ASKED, () -> holder.sql("COMMIT"));
        });
    }

    @Test
    void itYieldsToDdlThatWaitsForIt() {
        try (Pair pair = new Pair()) {
            pair.replicate(TWO_TABLES);
            pair.once(
                    FaultPoint.VERIFY_ALIGNED,
                    () -> pair.source.sql("SET lock_timeout = '20s'; CREATE INDEX CONCURRENTLY ON quiet (v)"));
            pair.assertVerifies();
        }
    }

    @Test
    void aKilledVerifyHoldsNothingUpAndARestartedRunStillAnswers() {
        try (Pair pair = new Pair()) {
            pair.replicate(TWO_TABLES);
            pair.killAt("verify", FaultPoint.VERIFY_ASKED, 1);
            pair.source.sql("INSERT INTO busy VALUES (2)");
            pair.assertCatchesUp();
            pair.once(
                    FaultPoint.VERIFY_ASKED,
                    () -> pair.target.sql(
                            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND application_name ~ ' (apply|snapshots)$'"));
            try (RepeatingStatement load = new RepeatingStatement(pair.source, "UPDATE busy SET v = random()")) {
                load.awaitMore(1);
                pair.assertVerifies();
            }
            eventually(() -> assertThat(pair.target.sql("SELECT count(*) FROM pgtandem.requests"))
                    .isEqualTo("0"));
        }
    }

    @Test
    void onlyMarksFromBeforeTheSnapshotAreClearedAndOnlyOnEqualTables() {
        try (Pair pair = new Pair()) {
            pair.replicate(TWO_TABLES + "CREATE TABLE late ()");
            pair.target.sql("UPDATE pgtandem.tables SET needs_verify = lsn FROM pgtandem.position; DELETE FROM busy");
            pair.once(FaultPoint.VERIFY_ALIGNED, () -> {
                pair.await();
                pair.target.sql(
                        "UPDATE pgtandem.tables SET needs_verify = lsn FROM pgtandem.position WHERE table_name = 'late'");
            });
            pair.verify(ALL);
            assertThat(pair.target.sql(
                            "SELECT table_name FROM pgtandem.tables WHERE needs_verify IS NOT NULL ORDER BY 1"))
                    .isEqualTo("busy\nlate");
        }
    }
}
