package org.pgtandem.internal.subscription.apply;

import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.testing.Conditions.eventually;

import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.model.RunOptions;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;

class ParallelApplyTest {
    private static final String SCHEMA = """
            CREATE TABLE numbered (id bigint PRIMARY KEY, n int); INSERT INTO numbered SELECT i, 0 FROM generate_series(-500, 500) i;
            CREATE TABLE named (name text, at date, n int, PRIMARY KEY (name, at));
            CREATE TABLE tokens (id uuid PRIMARY KEY, n int);
            CREATE TABLE events (id serial, n int);
            """;

    /** Each change fails or shows if it is applied twice, or not at all. The last lines make it a backlog, read in binary form. */
    private static final String CHANGES = """
            DELETE FROM numbered WHERE id % 2 = 0;
            INSERT INTO named SELECT 'né' || i, '2020-01-01', i FROM generate_series(1, 400) i;
            INSERT INTO tokens SELECT md5(i::text)::uuid, i FROM generate_series(1, 400) i;
            INSERT INTO events (n) SELECT generate_series(1, 100);
            UPDATE numbered SET n = id;
            SELECT pg_switch_wal(); SELECT pg_logical_emit_message(true, 'padding', ''); SELECT pg_switch_wal();
            """;

    private static final String COUNT_COMMITTED_PARTS = "SELECT count(*) FROM pgtandem.shares";

    /** No transaction is sent before its commit, so a backlog is one batch. */
    private static Pair stoppedAfter(String schema) {
        Pair pair = new Pair();
        pair.source.sql("ALTER DATABASE " + pair.source.name() + " SET logical_decoding_work_mem = '2MB'");
        pair.replicate(schema);
        pair.stop();
        return pair;
    }

    @Test
    void aBusyTableIsWrittenThroughSeveralConnections() {
        try (Pair pair = stoppedAfter(SCHEMA)) {
            pair.source.sql("UPDATE numbered SET n = 1");
            pair.start(RunOptions.builder().applyJobs(3));
            pair.assertCatchesUp();
            assertThat(pair.target.sql("SELECT count(DISTINCT xmin::text) FROM numbered"))
                    .isEqualTo("3");
            assertThat(pair.target.sql(COUNT_COMMITTED_PARTS)).isEqualTo("0");
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"SHARE_WRITTEN", "BATCH_WRITTEN"})
    void partsThatCommittedBeforeAFailureAreNotAppliedAgain(FaultPoint point) {
        try (Pair pair = stoppedAfter(SCHEMA)) {
            pair.source.sql(CHANGES);
            AtomicBoolean halfDone = new AtomicBoolean();
            pair.once(point, () -> {
                eventually(
                        () -> assertThat(pair.target.sql(COUNT_COMMITTED_PARTS)).isNotEqualTo("0"));
                halfDone.set(true);
                throw Failures.transientFailure("planted");
            });
            pair.start(RunOptions.builder().applyJobs(3));
            pair.assertCatchesUp();
            assertThat(halfDone).isTrue();
            assertThat(pair.status().conflicts().values()).allMatch(count -> count == 0);

            // The second is applied before its commit, and so before its position is known.
            for (int round = 1; round <= 2; round++) {
                pair.source.sql(
                        "INSERT INTO numbered SELECT i + " + round * 100_000 + " FROM generate_series(1, 30000) i");
                pair.assertCatchesUp();
            }
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "UPDATE t SET id = id + 1000",
                "DELETE FROM t WHERE id <= 500; UPDATE t SET code = code - 500",
                "UPDATE t SET code = -code; UPDATE t SET code = 1001 + code"
            })
    void changesThatDependOnEachOtherEndRight(String changes) {
        try (Pair pair = stoppedAfter(
                "CREATE TABLE t (id int PRIMARY KEY, code int UNIQUE); INSERT INTO t SELECT i, i FROM generate_series(1, 1000) i")) {
            pair.source.sql(changes);
            pair.start(RunOptions.builder().applyJobs(4));
            pair.assertCatchesUp();
        }
    }

    @Test
    void aTableWithASecondUniqueIndexIsNotDivided() {
        try (Pair pair = stoppedAfter(SCHEMA + "CREATE UNIQUE INDEX ON numbered (nullif(n, 0))")) {
            pair.source.sql("UPDATE numbered SET n = id");
            pair.start(RunOptions.builder().applyJobs(3));
            pair.assertCatchesUp();
            assertThat(pair.target.sql("SELECT count(DISTINCT xmin::text) FROM numbered"))
                    .isEqualTo("1");
        }
    }

    @Test
    void nothingIsAppliedInParallelWhileAViewIsRefreshed() {
        try (Pair pair = new Pair();
                OpenConnection gate = pair.target.connect()) {
            pair.source.sql(SCHEMA + "CREATE MATERIALIZED VIEW gated AS SELECT pg_advisory_xact_lock(7)::text;"
                    + "ALTER DATABASE :DBNAME SET logical_decoding_work_mem = '2MB'");
            gate.sql("SELECT pg_advisory_lock(7)");
            pair.start(RunOptions.builder().applyJobs(3));
            eventually(() -> assertThat(
                            gate.sql(
                                    "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'advisory' AND datname = current_database()"))
                    .isEqualTo("1"));
            pair.source.sql("UPDATE numbered SET n = 1");
            eventually(() -> assertThat(gate.sql("SELECT min(n) FROM numbered")).isEqualTo("1"));
            assertThat(gate.sql("SELECT count(DISTINCT xmin::text) FROM numbered"))
                    .isEqualTo("1");
            gate.sql("SELECT pg_advisory_unlock(7)");
            pair.assertCatchesUp();
        }
    }

    @Test
    void aConflictBlocksWithNoneOfItsTransactionApplied() {
        try (Pair pair = stoppedAfter(SCHEMA)) {
            pair.target.sql("DELETE FROM numbered WHERE id = 7");
            pair.source.sql("INSERT INTO events (n) VALUES (1); UPDATE numbered SET n = 1");
            pair.start(RunOptions.builder().applyJobs(3));
            assertThat(pair.awaitBlocked().key()).contains("(id)=(7)");
            assertThat(pair.target.sql("SELECT sum(n) FROM numbered; SELECT count(*) FROM events"))
                    .isEqualTo("0\n1");
        }
    }
}
