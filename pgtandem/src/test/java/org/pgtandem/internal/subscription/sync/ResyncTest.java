package org.pgtandem.internal.subscription.sync;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;
import static org.pgtandem.testing.Conditions.eventually;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.Status;
import org.pgtandem.model.TableStatus;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Bank;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.RepeatingStatement;
import org.pgtandem.testing.Servers;

class ResyncTest {
    @Test
    void tablesSwitchTogetherWhileReadersAndOtherTablesContinue() {
        try (Pair pair = new Pair()) {
            pair.replicate(
                    Bank.SCHEMA
                            + "CREATE VIEW rich AS SELECT * FROM account WHERE balance > 50; GRANT SELECT ON account TO PUBLIC; CREATE TABLE other (id int PRIMARY KEY)");
            pair.target.sql("UPDATE account SET note = 'drift' WHERE id % 2 = 0; INSERT INTO branch VALUES (2, 0)");
            String probe =
                    "SELECT concat_ws(' ', count(*), count(*) FILTER (WHERE note = 'drift'), (SELECT count(*) FROM branch), sum(balance) = (SELECT sum(total) FROM branch)) FROM account";
            try (RepeatingStatement traffic = Bank.traffic(pair.source);
                    RepeatingStatement reader = new RepeatingStatement(pair.target, probe)) {
                pair.once(FaultPoint.RANGE_COPIED, () -> {
                    pair.source.sql("INSERT INTO other VALUES (1)");
                    eventually(() -> assertThat(pair.target.sql("TABLE other")).isEqualTo("1"));
                    reader.awaitMore(3);
                    traffic.awaitMore(20);
                });
                assertThat(pair.subscription().resync(List.of("account", "public.branch")))
                        .containsExactly("public.account", "public.branch");
                pair.await();
                reader.awaitMore(2);
                // The traffic rewrites whole rows, so it repairs a few of the damaged ones before the resync begins.
                assertThat(reader.outcomes())
                        .contains("6000 0 1 t")
                        .allMatch(seen -> seen.matches("6000 (0 1|[23]\\d{3} 2) t"));
            }
            pair.assertCatchesUp();
            pair.assertSameSchemaAfterDrop();
        }
    }

    @Test
    void aReferencedTableOrAPartitionedOneIsResyncedAlone() {
        try (Pair pair = new Pair()) {
            pair.replicate("""
                    CREATE TABLE p (id int PRIMARY KEY, v text) PARTITION BY LIST (id); CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1); CREATE TABLE p2 PARTITION OF p DEFAULT;
                    CREATE TABLE child (p int REFERENCES p ON DELETE CASCADE); INSERT INTO p VALUES (1), (2); INSERT INTO child VALUES (1), (2);
                    """);
            String untouched = pair.target.sql("SELECT xmin, * FROM child");
            pair.target.sql("UPDATE p SET v = 'drift'");
            assertThat(pair.subscription().resync(List.of("p"))).containsExactly("public.p1", "public.p2");
            pair.assertCatchesUp();
            assertThat(pair.target.sql("SELECT xmin, * FROM child")).isEqualTo(untouched);
        }
    }

    @Test
    void allBadNamesAreReportedTogetherAndNothingChanges() {
        try (Pair pair = new Pair()) {
            pair.source.sql(
                    "CREATE TABLE t (id serial PRIMARY KEY); CREATE TABLE outside (id int PRIMARY KEY); CREATE VIEW v AS SELECT");
            pair.start(RunOptions.builder().exclude("outside"));
            pair.await();
            pair.target.sql("INSERT INTO t VALUES (9)");
            PgtandemException refusal = catchThrowableOfType(
                    PgtandemException.class,
                    () -> pair.subscription()
                            .resync(List.of("t", "typo", "t_id_seq", "outside", "v", "public", "\"open")));
            assertThat(refusal.kind()).isEqualTo(PgtandemException.Kind.REFUSED);
            assertThat(refusal)
                    .hasMessageContainingAll(
                            "matches typo",
                            "t_id_seq is a sequence",
                            "outside is not in this subscription",
                            "v is a view",
                            "public is a schema",
                            "not closed");
            pair.await();
            assertThat(pair.target.sql("TABLE t")).isEqualTo("9");
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void unblocksTheSubscription(boolean whileDown) {
        try (Pair pair = new Pair()) {
            pair.replicate("CREATE TABLE t (id int PRIMARY KEY, v text); CREATE TABLE u (id int PRIMARY KEY)");
            pair.target.sql("INSERT INTO t VALUES (1, 'local')");
            pair.source.sql("BEGIN; INSERT INTO t VALUES (1, 'source'); INSERT INTO u VALUES (1); COMMIT");
            assertThat(pair.awaitBlocked().hint().orElseThrow()).contains("pgtandem resync public.t");
            if (whileDown) {
                pair.stop();
            }
            pair.subscription().resync(List.of("t"));
            if (whileDown) {
                assertThat(pair.tableStates()).containsEntry("public.t", TableStatus.State.QUEUED);
                pair.start();
            }
            pair.assertCatchesUp();
            assertThat(pair.status().state()).isEqualTo(Status.State.STREAMING);
        }
    }

    @Test
    void aSecondRequestOvertakesACopyInProgress() {
        try (Pair pair = new Pair()) {
            pair.replicate(Bank.SCHEMA);
            try (RepeatingStatement traffic = Bank.traffic(pair.source)) {
                pair.once(FaultPoint.ROWS_LOADED, () -> {
                    pair.target.sql("UPDATE account SET note = 'damaged again'");
                    pair.subscription().resync(List.of("account", "journal"));
                });
                pair.subscription().resync(List.of("account", "branch"));
                pair.await();
                traffic.awaitMore(10);
            }
            pair.assertCatchesUp();
        }
    }

    @Test
    void aWriterThatStaysOpenNeitherHoldsItUpNorLosesARow() {
        try (Pair pair = new Pair();
                OpenConnection writer = pair.source.connect()) {
            pair.replicate("CREATE TABLE t (n int)");
            writer.sql("BEGIN; INSERT INTO t SELECT generate_series(1, 5000)");
            pair.subscription().resync(List.of("t"));
            pair.await();
            writer.sql("INSERT INTO t VALUES (0); COMMIT");
            pair.assertCatchesUp();
        }
    }

    /** Such a commit is in the stream, and applied, long before any snapshot sees it. */
    @Test
    void waitsForACommitThatWaitsForAStandby() {
        try (Server source = Servers.start(
                        "18", Map.of("synchronous_standby_names", "absent", "synchronous_commit", "local"));
                Pair pair = new Pair(source, Servers.NEWEST_TARGET.get());
                OpenConnection writer = pair.source.connect()) {
            pair.replicate("CREATE TABLE t (id int PRIMARY KEY)");
            CompletableFuture<String> commit = CompletableFuture.supplyAsync(
                    () -> writer.sql("SET synchronous_commit = on; INSERT INTO t VALUES (1)"),
                    work -> new Thread(work).start());
            eventually(() -> assertThat(pair.target.sql("TABLE t")).isEqualTo("1"));
            pair.stop();
            pair.subscription().resync(List.of("t"));
            pair.start();
            eventually(() -> assertThat(
                            pair.source.sql(
                                    "SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE '% copy' AND query LIKE '%SyncRep%' AND query_start > backend_start + interval '0.5 s'"))
                    .isEqualTo("1"));
            pair.source.sql("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'");
            commit.join();
            pair.assertCatchesUp();
        }
    }

    @Test
    void repairsATableThatSomeoneTookOutOfThePublication() {
        try (Pair pair = new Pair()) {
            pair.replicate("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE u (id int PRIMARY KEY)");
            pair.source.sql("ALTER PUBLICATION " + pair.source.sql("SELECT pubname FROM pg_publication")
                    + " DROP TABLE t; INSERT INTO t VALUES (1)");
            assertThat(pair.awaitBlocked().hint().orElseThrow()).contains("resync public.t");
            assertThat(pair.tableStates())
                    .containsEntry("public.t", TableStatus.State.BLOCKED)
                    .containsEntry("public.u", TableStatus.State.READY);
            pair.subscription().resync(List.of("t"));
            pair.await();
            pair.source.sql("INSERT INTO t VALUES (2)");
            pair.assertCatchesUp();
        }
    }

    @Test
    void aPauseHoldsEverythingAcrossARestart() {
        try (Pair pair = new Pair()) {
            pair.replicate("CREATE TABLE t (id int PRIMARY KEY)");
            pair.subscription().pause();
            pair.source.sql("INSERT INTO t VALUES (1)");
            assertThatThrownBy(() -> pair.subscription().await(Duration.ofSeconds(1)))
                    .hasMessageContaining("paused");
            pair.stop();
            pair.start();
            assertThatThrownBy(() -> pair.subscription().await(Duration.ofSeconds(1)))
                    .hasMessageContaining("paused");
            assertThat(pair.target.sql("TABLE t")).isEmpty();
            Status status = pair.status();
            assertThat(status.state()).isEqualTo(Status.State.PAUSED);
            assertThat(status.error()).isEmpty();
            assertThat(status.retainedWalBytes().orElseThrow()).isPositive();
            pair.subscription().resume();
            pair.assertCatchesUp();
        }
    }
}
