package org.pgtandem.internal.subscription;

import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.testing.Conditions.eventually;

import java.time.Duration;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.pgtandem.Replication;
import org.pgtandem.Subscription;
import org.pgtandem.model.RunOptions;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Bank;
import org.pgtandem.testing.FaultProxy;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.RepeatingStatement;
import org.pgtandem.testing.Servers;

/** Counts the work that speed depends on, such as round trips and scans. The benchmarks measure the times. */
class WorkCountsTest {
    @Test
    void aBatchTakesAsManyRoundTripsForAHundredTablesAsForOne() throws InterruptedException {
        try (Pair pair = new Pair();
                FaultProxy link = new FaultProxy(pair.target, Duration.ofMillis(3))) {
            pair.replicate(
                    "SELECT format('CREATE TABLE t%s (id serial PRIMARY KEY, n int); INSERT INTO t%1$s (n) VALUES (1), (2)', i) FROM generate_series(1, 100) i \\gexec");
            pair.stop();
            Subscription far = Subscription.between(pair.source.uri(), link.uri());
            try (Replication unused = far.start(RunOptions.defaults())) {
                pair.await();
                int port = Integer.parseInt(
                        pair.target.sql(
                                "SELECT client_port FROM pg_stat_activity WHERE datname = current_database() AND application_name ~ ' apply$'"));
                long before = link.roundTrips(port);
                pair.source.sql("""
                        BEGIN;
                        SELECT format('UPDATE t%s SET n = 0 WHERE id = 1; DELETE FROM t%1$s WHERE id = 2; INSERT INTO t%1$s (n) VALUES (3)', i)
                        FROM generate_series(1, 100) i \\gexec
                        COMMIT
                        """);
                pair.assertCatchesUp();
                assertThat(link.roundTrips(port) - before).isLessThan(100);
            }
        }
    }

    @Test
    void aTableThatLooksEmptyToThePlannerIsStillNotScanned() {
        try (Pair pair = new Pair()) {
            pair.replicate("CREATE TABLE t (id int PRIMARY KEY, n int) WITH (autovacuum_enabled = false)");
            pair.target.sql("INSERT INTO t VALUES (0); DELETE FROM t; ANALYZE t");
            pair.source.sql("INSERT INTO t SELECT generate_series(1, 20000)");
            pair.await();
            pair.source.sql("UPDATE t SET n = 1 WHERE id <= 300");
            pair.await();
            pair.stop();
            eventually(() -> assertThat(
                            pair.target.sql(
                                    "SELECT n_tup_upd, seq_tup_read + idx_tup_fetch < 2000 FROM pg_stat_user_tables WHERE relname = 't'"))
                    .isEqualTo("300|t"));
        }
    }

    @Test
    void onlyWhatSurvivesACrashOfTheTargetIsConfirmedToTheSource() {
        // Left to itself, this target writes no asynchronous commit for a long time.
        try (Server target = Servers.start("18", Map.of("wal_writer_delay", "10s", "wal_writer_flush_after", "1GB"));
                Pair pair = new Pair(Servers.NEWEST_SOURCE.get(), target)) {
            pair.replicate(Bank.SCHEMA);
            try (RepeatingStatement traffic = Bank.traffic(pair.source)) {
                for (int round = 0; round < 2; round++) {
                    traffic.awaitMore(300);
                    target.crash();
                    pair.await();
                }
            }
            pair.assertCatchesUp();
            String end = pair.source.sql("CALL pay(1, 1); SELECT pg_current_wal_lsn()");
            eventually(() -> assertThat(pair.source.sql("SELECT confirmed_flush_lsn >= '" + end
                            + "' FROM pg_replication_slots WHERE database = current_database()"))
                    .isEqualTo("t"));
        }
    }

    @Test
    void aLimitedCopyBringsEveryRow() {
        try (Pair pair = new Pair()) {
            pair.replicate(Bank.SCHEMA, RunOptions.builder().maxCopyRate(1 << 20));
            pair.assertCatchesUp();
        }
    }
}
