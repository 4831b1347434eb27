package org.pgtandem.internal.source;

import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.testing.Conditions.eventually;

import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.model.RunOptions;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Bank;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.RepeatingStatement;
import org.pgtandem.testing.Servers;

/** The application never suffers from being replicated. */
class SourceSafetyTest {
    @Test
    void aCopyYieldsToDdl() {
        try (Pair pair = new Pair()) {
            pair.source.sql(Bank.SCHEMA);
            AtomicBoolean truncated = new AtomicBoolean();
            // The copy stands still here, holding its lock, so the TRUNCATE gets through only if the copy is ended.
            pair.once(FaultPoint.RANGE_COPIED, () -> {
                pair.source.sql("SET lock_timeout = '30s'; TRUNCATE account; INSERT INTO account VALUES (1, 1, 0)");
                truncated.set(true);
            });
            pair.start();
            pair.assertCatchesUp();
            assertThat(truncated).isTrue();
            assertThat(pair.target.sql("SELECT count(*) FROM account")).isEqualTo("1");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"SELECT count(*) FROM keyless", "INSERT INTO keyed VALUES (1)"})
    void whatWeWaitForIsNamedWhileWritersContinue(String openStatement) {
        try (Pair pair = new Pair();
                OpenConnection open = pair.source.connect()) {
            pair.source.sql(
                    "CREATE TABLE keyless (n int); CREATE TABLE keyed (id int PRIMARY KEY); INSERT INTO keyless VALUES (0)");
            String pid = open.sql("SELECT pg_backend_pid()");
            open.sql("BEGIN;" + openStatement);
            try (RepeatingStatement writer =
                    new RepeatingStatement(pair.source, "SET lock_timeout = '20s'; UPDATE keyless SET n = n + 1")) {
                pair.start();
                eventually(() -> assertThat(pair.status().waitingFor()).anyMatch(wait -> wait.contains("pid " + pid)));
                writer.awaitMore(20);
                open.sql("COMMIT");
                pair.await();
                assertThat(writer.outcomes()).containsExactly("");
            }
            pair.assertCatchesUp();
        }
    }

    @Test
    void anIdentityStaysUntilItsLastSubscriptionGoes() {
        try (Pair first = new Pair()) {
            Db otherTarget = Db.create(first.target.server(), "");
            Pair second = new Pair(first.source, otherTarget);
            first.replicate(
                    "CREATE TABLE t (id int PRIMARY KEY); ALTER TABLE t REPLICA IDENTITY NOTHING; INSERT INTO t VALUES (1)");
            second.replicate("");
            first.stop();
            first.subscription().drop();
            first.source.sql("UPDATE t SET id = 2");
            second.assertCatchesUp();
            second.assertSameSchemaAfterDrop();
            assertThat(first.source.sql("SELECT relreplident FROM pg_class WHERE relname = 't'"))
                    .isEqualTo("n");
            assertThat(first.source.leftovers()).isEmpty();
            otherTarget.drop();
        }
    }

    @Test
    void aTableThatLosesItsKeyIsMadeWritableAgain() {
        try (Pair pair = new Pair()) {
            pair.replicate("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
            pair.source.sql("ALTER TABLE t DROP CONSTRAINT t_pkey");
            eventually(() -> pair.source.sql("UPDATE t SET id = 2"));
            pair.assertCatchesUp();
        }
    }

    @Test
    void theSlotIsGivenUpPastTheLimitEvenWhileBlocked() {
        try (Server source = Servers.start("18", Map.of());
                Pair pair = new Pair(source, Servers.NEWEST_TARGET.get());
                OpenConnection holding = pair.source.connect()) {
            pair.source.sql("CREATE TABLE t (id int PRIMARY KEY)");
            pair.start(RunOptions.builder().maxRetainedWal(10 << 20));
            pair.await();
            holding.sql("BEGIN; SELECT pg_logical_emit_message(true, 'keeps the WAL from here', '')");
            pair.target.sql("INSERT INTO t VALUES (1)");
            pair.source.sql("INSERT INTO t VALUES (1)");
            pair.awaitBlocked();
            pair.source.sql("SELECT pg_logical_emit_message(true, 'noise', repeat('x', 6000000))");
            assertThat(pair.status().warnings()).anyMatch(warning -> warning.contains("of WAL for our slot"));
            pair.source.sql("SELECT pg_logical_emit_message(true, 'noise', repeat('x', 6000000))");
            eventually(() ->
                    assertThat(pair.status().error().orElseThrow().message()).contains("gave up the replication slot"));
            assertThat(pair.source.sql("SELECT count(*) FROM pg_replication_slots"))
                    .isEqualTo("0");
        }
    }

    @Test
    void theSlotFollowsWalThatIsNoneOfOurs() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE)) {
            pair.replicate("CREATE TABLE t (id int PRIMARY KEY)");
            String noise = new Db(pair.source.server(), "postgres", "postgres")
                    .sql("SELECT pg_logical_emit_message(true, 'noise', 'x')");
            eventually(() -> assertThat(pair.source.sql("SELECT confirmed_flush_lsn >= '" + noise
                            + "' FROM pg_replication_slots WHERE database = current_database()"))
                    .isEqualTo("t"));
        }
    }
}
