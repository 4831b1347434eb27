package org.pgtandem.internal.subscription.parking;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;
import static org.pgtandem.testing.Conditions.eventually;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.model.Comparison;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.Problem;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.VerifyOptions;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Bank;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.ReleasedLibrary;
import org.pgtandem.testing.RepeatingStatement;
import org.pgtandem.testing.Servers;

/** What cannot be applied waits on the target, and not in the source's WAL. */
class ParkingTest {
    private static final String OUR_SLOT = " FROM pg_replication_slots WHERE database = current_database()";

    /** It has no key, so a change that came twice would show. */
    private static final String LOG = "CREATE TABLE log (n int, v text);";

    /** Several chunks, also when compressed. */
    private static final String LARGE = "INSERT INTO log SELECT i, md5(i::text) FROM generate_series(1, 40000) i;";

    @ParameterizedTest
    @EnumSource(names = {"OLDEST_SOURCE", "NEWEST_SOURCE"})
    void aBlockHoldsNoWalAndEverythingIsAppliedOnceLater(Servers source) {
        try (Pair pair = new Pair(source);
                OpenConnection spanning = pair.source.connect()) {
            pair.replicate(
                    LOG
                            + "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE emptied AS SELECT 1 AS n; CREATE TABLE untouched (n int)");
            pair.target.sql(
                    "INSERT INTO t VALUES (1), (2); INSERT INTO untouched VALUES (1); CREATE TABLE taken (n int)");
            pair.source.sql("INSERT INTO t VALUES (1)");
            Problem first = pair.awaitBlocked();
            pair.source.sql("BEGIN;" + LARGE + "SAVEPOINT s;" + LARGE + "ROLLBACK TO s; COMMIT; TRUNCATE emptied");
            awaitWalFreed(pair);
            assertThat(pair.status().parkedBytes()).isGreaterThan(500_000);

            String reader = pair.source.sql("SELECT active_pid" + OUR_SLOT);
            assertThat(pair.awaitBlocked().position()).isEqualTo(first.position());
            assertThat(pair.source.sql("SELECT active_pid" + OUR_SLOT))
                    .as("the slot's reader after a retry")
                    .isEqualTo(reader);
            assertThat(pair.verify(VerifyOptions.defaults()).comparisons())
                    .extracting(Comparison::name, Comparison::outcome)
                    .contains(
                            tuple("public.log", Comparison.Outcome.BEHIND),
                            tuple("public.emptied", Comparison.Outcome.BEHIND),
                            tuple("public.untouched", Comparison.Outcome.DIFFERENT));

            spanning.sql("BEGIN;" + LARGE);
            pair.source.sql("INSERT INTO t VALUES (2); ALTER TABLE t ADD note text; INSERT INTO t VALUES (3, 'new')");
            awaitParked(pair);
            pair.stop();
            pair.start();
            spanning.sql("UPDATE t SET note = 'later' WHERE id = 3; COMMIT");
            pair.source.sql("CREATE TABLE taken (n int); INSERT INTO taken VALUES (1)");
            pair.subscription().skip();
            assertThat(pair.awaitBlocked().key()).contains("(id)=(2)");
            pair.subscription().resync(List.of("t", "untouched"));
            eventually(() -> assertThat(pair.awaitBlocked().toString()).contains("taken"));
            pair.source.sql("INSERT INTO taken VALUES (2)");
            awaitWalFreed(pair);
            pair.target.sql("DROP TABLE taken");
            pair.assertCatchesUp();
            awaitHandOver(pair);
        }
    }

    @Test
    void continuesAfterAKillAtEachStepWhileTheSourceWrites() {
        try (Pair pair = new Pair()) {
            pair.replicate(Bank.SCHEMA + LOG);
            pair.subscription().pause();
            pair.stop();
            try (RepeatingStatement traffic = Bank.traffic(pair.source);
                    RepeatingStatement reader = new RepeatingStatement(pair.target, Bank.BALANCED)) {
                pair.source.sql(LARGE + LARGE);
                pair.killAt("run", FaultPoint.PARKED_CHUNK_WRITTEN, 3);
                pair.killAt("run", FaultPoint.PARKED_SEGMENT_COMMITTED, 3);
                assertThat(pair.status().parkedBytes()).isPositive();
                pair.subscription().resume();
                pair.killAt("run", FaultPoint.PARKING_ENDED, 1);
                pair.subscription().pause();
                pair.source.sql(LARGE);
                pair.killAt("run", FaultPoint.PARKED_SEGMENT_COMMITTED, 2);
                pair.subscription().resume();
                pair.killAt("run", FaultPoint.PARKED_APPLIED, 1);
                pair.start();
                awaitHandOver(pair);
                traffic.awaitMore(20);
                assertThat(traffic.outcomes()).containsExactly("");
                assertThat(reader.outcomes()).containsExactly("t");
            }
            pair.assertCatchesUp();
        }
    }

    @Test
    void aPauseOutlastsCrashesARestoreAndTheIdleTimeout() {
        try (Server source = Servers.start("18", Map.of("idle_replication_slot_timeout", "1h"));
                Server target = Servers.start("18", Map.of("synchronous_commit", "off", "wal_writer_delay", "10s"));
                Pair pair = new Pair(source, target)) {
            pair.replicate(LOG);
            pair.subscription().pause();
            for (Runnable fault : List.<Runnable>of(target::crash, source::crash, source::restart)) {
                pair.source.sql("INSERT INTO log VALUES (1)");
                awaitParked(pair);
                assertThat(pair.source.sql("SELECT active, inactive_since" + OUR_SLOT))
                        .isEqualTo("t|");
                fault.run();
            }
            pair.stop();
            source.stop();
            source.saveFiles();
            source.start();
            pair.start();
            pair.source.sql("INSERT INTO log VALUES (2, 'parked, and then lost by the source')");
            awaitParked(pair);
            pair.stop();
            source.kill();
            source.restoreFiles();
            source.start();
            pair.source.sql("INSERT INTO log VALUES (3, 'in its place');" + LARGE);
            assertThat(pair.target.sql("TABLE log")).isEmpty();
            pair.start();
            pair.subscription().resume();
            pair.assertCatchesUp();
            assertThat(pair.target.sql("SELECT attempt FROM pgtandem.tables"))
                    .as("copies")
                    .isEqualTo("1");
        }
    }

    @Test
    void theSlotMovesWhileTheApplierWaitsForALockInABacklogOrLive() {
        try (Pair pair = new Pair();
                OpenConnection holder = pair.target.connect()) {
            pair.replicate(LOG);
            pair.stop();
            String small =
                    "DO $$ BEGIN FOR i IN 1..300 LOOP INSERT INTO log SELECT i, repeat('x', 1000) FROM generate_series(1, 100); COMMIT; END LOOP; END $$";
            holder.sql("BEGIN; LOCK log IN SHARE MODE");
            pair.source.sql(small);
            pair.start();
            awaitWalFreed(pair);
            holder.sql("COMMIT");
            pair.assertCatchesUp();
            awaitHandOver(pair);

            holder.sql("BEGIN; LOCK log IN SHARE MODE");
            pair.source.sql("BEGIN;" + LARGE.repeat(5) + "COMMIT");
            awaitWalFreed(pair);
            holder.sql("COMMIT");
            pair.assertCatchesUp();
        }
    }

    @Test
    void whatTheTargetCannotTakeIsNotConfirmedAndWhatItLosesIsNamed() {
        try (Pair pair = new Pair()) {
            pair.replicate(LOG);
            pair.subscription().pause();
            awaitParked(pair);
            pair.target.sql(
                    "CREATE SEQUENCE pgtandem.refusals; ALTER TABLE pgtandem.parked ADD CONSTRAINT full_disk CHECK (nextval('pgtandem.refusals') < 0) NOT VALID");
            String written = pair.source.sql("INSERT INTO log VALUES (1); SELECT pg_current_wal_lsn()");
            eventually(() -> assertThat(pair.target.sql("SELECT last_value > 1 FROM pgtandem.refusals"))
                    .isEqualTo("t"));
            assertThat(pair.source.sql("SELECT confirmed_flush_lsn < '" + written + "'" + OUR_SLOT))
                    .isEqualTo("t");
            pair.target.sql("DROP SEQUENCE pgtandem.refusals CASCADE");
            awaitParked(pair);
            pair.source.sql("INSERT INTO log VALUES (2)");
            awaitParked(pair);

            pair.target.sql("DELETE FROM pgtandem.parked WHERE chunk_offset = 0");
            pair.subscription().resume();
            assertThat(pair.awaitBlocked().toString()).contains("parked changes are missing", "resync --all");
            pair.subscription().resyncAll();
            pair.assertCatchesUp();

            pair.subscription().pause();
            pair.source.sql("INSERT INTO log VALUES (3)");
            awaitParked(pair);
            pair.stop();
            pair.subscription().drop();
            assertThat(pair.source.leftovers() + pair.target.leftovers()).isEmpty();
        }
    }

    @Test
    void atItsLimitParkingStopsAndTheSourceKeepsTheRest() {
        int limit = 1 << 20;
        try (Pair pair = new Pair()) {
            pair.replicate(
                    LOG + "CREATE TABLE t (id int PRIMARY KEY)",
                    RunOptions.builder().maxParked(limit));
            pair.subscription().pause();
            pair.source.sql(LARGE);
            awaitParked(pair);
            String written = pair.source.sql(LARGE + "SELECT pg_current_wal_insert_lsn()");
            eventually(() -> assertThat(pair.status().warnings()).anyMatch(line -> line.contains("--max-parked")));
            assertThat(pair.status().parkedBytes()).isBetween(500_000L, (long) limit);
            assertThat(pair.source.sql("SELECT confirmed_flush_lsn <= '" + written + "'" + OUR_SLOT))
                    .isEqualTo("t");
            pair.subscription().resume();
            pair.assertCatchesUp();
            awaitHandOver(pair);
            assertThat(pair.status().warnings()).noneMatch(line -> line.contains("--max-parked"));

            // The transaction that blocks is itself too large. Retries do not write it to the target again.
            pair.target.sql("INSERT INTO t VALUES (1)");
            pair.source.sql("BEGIN;" + LARGE + LARGE + "INSERT INTO t VALUES (1); COMMIT");
            pair.awaitBlocked();
            eventually(() -> assertThat(pair.status().warnings()).anyMatch(line -> line.contains("--max-parked")));
            pair.awaitBlocked();
            pair.target.sql(
                    "CREATE SEQUENCE pgtandem.chunks; ALTER TABLE pgtandem.parked ADD CONSTRAINT counted CHECK (octet_length(bytes) < 100000 OR nextval('pgtandem.chunks') > 0) NOT VALID");
            pair.awaitBlocked();
            pair.awaitBlocked();
            assertThat(pair.target.sql("SELECT is_called FROM pgtandem.chunks")).isEqualTo("f");
            pair.target.sql("DROP SEQUENCE pgtandem.chunks CASCADE; DELETE FROM t");
            pair.assertCatchesUp();
        }
    }

    @Test
    void aTransactionLargerThanTheHeapIsParked() {
        try (Pair pair = new Pair()) {
            pair.replicate("CREATE TABLE docs (id int PRIMARY KEY, v text COMPRESSION pglz)");
            pair.subscription().pause();
            long megabytes = Math.min(300, (Runtime.getRuntime().maxMemory() >> 20) + 20);
            pair.source.sql("BEGIN; INSERT INTO docs VALUES (0, repeat('x', 1 << 20));"
                    + "INSERT INTO docs SELECT i, v FROM docs, generate_series(1, " + megabytes + ") i; COMMIT");
            awaitParked(pair);
            pair.subscription().resume();
            pair.await();
            assertThat(pair.target.sql("SELECT sum(octet_length(v)) >> 20 FROM docs"))
                    .isEqualTo(String.valueOf(megabytes + 1));
        }
    }

    @Test
    void aCutoverAppliesWhatIsParkedFirst() {
        try (Pair pair = new Pair()) {
            pair.replicate(LOG);
            pair.subscription().pause();
            pair.source.sql(LARGE);
            awaitParked(pair);
            pair.subscription().resume();
            pair.cutover(CutoverOptions.defaults());
            assertThat(pair.target.sql("SELECT count(*) FROM log")).isEqualTo("40000");
        }
    }

    @Test
    void theMigrationGivesTheNewTablesTheOldOnesOwnerAndReaders() {
        try (Pair pair = new Pair()) {
            pair.source.sql(LOG);
            ReleasedLibrary.run(pair, "default", "run");
            Db target = pair.target;
            target.sql("""
                    SELECT format('ALTER TABLE pgtandem.%I OWNER TO pg_read_all_stats', tablename) FROM pg_tables WHERE schemaname = 'pgtandem' \\gexec
                    ALTER SCHEMA pgtandem OWNER TO pg_read_all_stats; GRANT SELECT ON pgtandem.position TO pg_monitor""");
            assertThat(pair.status().parkedBytes()).isZero();
            assertThat(target.sql("""
                    SELECT version, relname, relowner::regrole, relacl::text ~ 'pg_monitor=r/' FROM pgtandem.target_format, pg_class
                    WHERE relname IN ('parked', 'parking') ORDER BY 2""")).isEqualTo("2|parked|pg_read_all_stats|\n2|parking|pg_read_all_stats|t");
        }
    }

    /** Until the slot has confirmed all that the source has written. */
    private static void awaitParked(Pair pair) {
        String written = pair.source.sql("SELECT pg_logical_emit_message(true, 'test', '')");
        eventually(() -> assertThat(pair.source.sql("SELECT confirmed_flush_lsn >= '" + written + "'" + OUR_SLOT))
                .isEqualTo("t"));
    }

    private static void awaitWalFreed(Pair pair) {
        String written = pair.source.sql("SELECT pg_current_wal_lsn()");
        awaitParked(pair);
        eventually(() -> assertThat(pair.source.sql("CHECKPOINT; SELECT restart_lsn >= '" + written + "'" + OUR_SLOT))
                .isEqualTo("t"));
    }

    /** Until the applier's own reader has the slot, and nothing is left parked. */
    private static void awaitHandOver(Pair pair) {
        eventually(() -> assertThat(pair.source.sql(
                        "SELECT application_name ~ '^pgtandem \\w+ stream$' FROM pg_stat_activity WHERE pid = (SELECT active_pid"
                                + OUR_SLOT + ")"))
                .isEqualTo("t"));
        assertThat(pair.target.sql("SELECT count(*) FROM pgtandem.parked")).isEqualTo("0");
        assertThat(pair.status().parkedBytes()).isZero();
    }
}
