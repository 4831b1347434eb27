package org.pgtandem.internal.target.sequence;

import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.testing.Conditions.eventually;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.model.RunOptions;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.MatrixSampling;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.RepeatingStatement;
import org.pgtandem.testing.Servers;

class SequencesTest {
    private static final String IS_PROMOTABLE = """
            WITH seen AS MATERIALIZED (SELECT (SELECT max(id) FROM owned) AS owned, (SELECT max(id) FROM by_program) AS by_program, (SELECT min(id) FROM falling) AS falling)
            SELECT coalesce(owned <= (SELECT last_value FROM owned_id_seq WHERE owned IS NOT NULL), true)
                AND coalesce(by_program <= (SELECT last_value FROM numbers WHERE by_program IS NOT NULL), true)
                AND coalesce(falling >= (SELECT last_value FROM down WHERE falling IS NOT NULL), true) FROM seen
            """;

    @Test
    void areNeverBehindTheRowsThatAReaderSees() {
        try (Pair pair = new Pair()) {
            pair.source.sql("""
                    CREATE TABLE owned (id serial PRIMARY KEY); CREATE SEQUENCE numbers CACHE 3; CREATE TABLE by_program (id int PRIMARY KEY);
                    CREATE SEQUENCE down INCREMENT -1; CREATE TABLE falling (id int PRIMARY KEY DEFAULT nextval('down'));
                    """);
            try (RepeatingStatement writer = new RepeatingStatement(
                    pair.source,
                    "INSERT INTO owned DEFAULT VALUES; INSERT INTO by_program VALUES (nextval('numbers')); INSERT INTO falling DEFAULT VALUES")) {
                writer.awaitMore(50);
                pair.once(
                        FaultPoint.ROWS_LOADED,
                        () -> assertThat(pair.target.sql(IS_PROMOTABLE)).isEqualTo("t"));
                pair.start();
                pair.await();
                try (RepeatingStatement reader = new RepeatingStatement(pair.target, IS_PROMOTABLE)) {
                    writer.awaitMore(300);
                    pair.source.sql("ALTER SEQUENCE owned_id_seq RESTART 100000");
                    pair.subscription().resync(List.of("owned"));
                    writer.awaitMore(300);
                    pair.await();
                    assertThat(reader.outcomes()).containsOnly("t");
                }
            }
            pair.assertCatchesUp();
        }
    }

    /** The commits are asynchronous, so the source shows the sequence set back before it has flushed the delete. */
    @Test
    void movesBackOnlyOnceTheRowsBeforeThatAreApplied() {
        try (Server lazy = Servers.start("18", Map.of("wal_writer_delay", "10s"));
                Pair pair = new Pair(lazy, Servers.NEWEST_TARGET.get());
                OpenConnection blocker = pair.target.connect()) {
            pair.replicate(
                    "CREATE TABLE t (id serial); INSERT INTO t SELECT FROM generate_series(1, 50); CREATE SEQUENCE witness");
            blocker.sql("BEGIN; LOCK t IN SHARE MODE");
            pair.source.sql("SET synchronous_commit = off; DELETE FROM t; SELECT setval('t_id_seq', 1)");
            for (String value : List.of("5", "6", "7")) {
                pair.source.sql("SET synchronous_commit = off; SELECT setval('witness', " + value + ")");
                eventually(() -> assertThat(pair.target.sql("SELECT last_value FROM witness"))
                        .isEqualTo(value));
            }
            assertThat(pair.target.sql("SELECT last_value FROM t_id_seq")).isEqualTo("50");
            blocker.sql("COMMIT");
            eventually(() -> assertThat(pair.target.sql("SELECT last_value FROM t_id_seq"))
                    .isEqualTo("1"));
        }
    }

    @Test
    void oneInTroubleIsNamedAndHoldsUpNothingElse() {
        try (Pair pair = new Pair();
                OpenConnection holder = pair.source.connect()) {
            pair.replicate("CREATE SEQUENCE locked; CREATE SEQUENCE narrow; CREATE TABLE t (id serial)");
            pair.target.sql("ALTER SEQUENCE narrow MAXVALUE 10");
            holder.sql("BEGIN; ALTER SEQUENCE locked RENAME TO renamed");
            pair.source.sql("SELECT setval('narrow', 11); INSERT INTO t SELECT FROM generate_series(1, 3)");
            eventually(() -> assertThat(pair.status().warnings().toString())
                    .contains("public.locked is locked on the source", "public.narrow has a value"));
            assertThat(pair.target.sql("SELECT count(*), (SELECT last_value FROM t_id_seq) FROM t"))
                    .isEqualTo("3|3");
            holder.sql("COMMIT");
            assertThat(pair.awaitBlocked().message()).contains("public.narrow");
            pair.target.sql("ALTER SEQUENCE narrow NO MAXVALUE");
            pair.assertCatchesUp();
            assertThat(pair.status().sequenceCount()).isEqualTo(3);
            assertThat(pair.status().sequenceAge()).isPresent();
        }
    }

    @Test
    void onlyThoseThatMovedAreWrittenUntilAResync() {
        try (Pair pair = new Pair()) {
            pair.replicate("CREATE SEQUENCE still; CREATE SEQUENCE moving");
            pair.target.sql("SELECT setval('still', 99)");
            pair.source.sql("SELECT setval('moving', 5)");
            eventually(() ->
                    assertThat(pair.target.sql("SELECT last_value FROM moving")).isEqualTo("5"));
            assertThat(pair.target.sql("SELECT last_value FROM still")).isEqualTo("99");
            pair.subscription().resyncSequences();
            eventually(() -> assertThat(pair.target.sequences()).isEqualTo(pair.source.sequences()));
        }
    }

    @Test
    void aloneTheyNeedNoSlotAndLeaveTheSourceUntouched() {
        try (Server plain = Servers.start("13", Map.of("wal_level", "replica"));
                Pair pair = new Pair(plain, Servers.NEWEST_TARGET.get())) {
            pair.target.sql("CREATE TABLE t (id serial); SELECT setval('t_id_seq', 70)");
            pair.source.sql("CREATE ROLE watcher LOGIN; ALTER DEFAULT PRIVILEGES GRANT SELECT ON SEQUENCES TO watcher");
            Pair watched = new Pair(pair.source.as("watcher"), pair.target);
            pair.source.sql(
                    "CREATE TABLE t (id serial); INSERT INTO t DEFAULT VALUES; CREATE SEQUENCE brief; CREATE SEQUENCE closed");
            watched.replicate("", RunOptions.builder().onlySequences(true));
            assertThat(pair.target.sequences()).isEqualTo(pair.source.sequences());
            pair.source.sql(
                    "DROP SEQUENCE brief; CREATE SEQUENCE later INCREMENT -2; SELECT nextval('later'), nextval('later'), setval('t_id_seq', 1, false)");
            eventually(() -> assertThat(pair.target.sequences()).isEqualTo(pair.source.sequences()));
            pair.source.sql("ALTER SEQUENCE later RENAME TO earlier; CREATE SEQUENCE later START 5");
            eventually(() -> assertThat(pair.target.sequences()).isEqualTo(pair.source.sequences()));
            pair.source.sql("REVOKE ALL ON closed FROM watcher; ALTER SEQUENCE later INCREMENT 10");
            assertThat(watched.awaitBlocked().message())
                    .contains("public.closed cannot be read", "another INCREMENT or CYCLE on the target: public.later");
            assertThat(pair.source.leftovers()).isEmpty();
            assertThat(watched.tableStates()).isEmpty();
            watched.stop();
            watched.subscription().drop();
            assertThat(pair.target.leftovers()).isEmpty();
        }
    }

    @Test
    @Tag(MatrixSampling.THOROUGH)
    void twentyThousandFitInTheDefaultLockTable() {
        try (Pair pair = new Pair()) {
            pair.source.sql(forTwentyThousand("CREATE SEQUENCE s%s"));
            pair.start(RunOptions.builder().onlySequences(true));
            pair.await();
            pair.source.sql(forTwentyThousand("SELECT setval(''s%s'', %1$s)"));
            pair.await();
            assertThat(pair.status().sequenceCount()).isEqualTo(20_000);
            assertThat(pair.target.sequences()).isEqualTo(pair.source.sequences());
        }
    }

    private static String forTwentyThousand(String format) {
        return "DO $$ BEGIN FOR n IN 1..20000 LOOP EXECUTE format('" + format
                + "', n); IF n % 500 = 0 THEN COMMIT; END IF; END LOOP; END $$";
    }
}
