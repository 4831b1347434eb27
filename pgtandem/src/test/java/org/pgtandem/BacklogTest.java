package org.pgtandem;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.model.Problem;
import org.pgtandem.testing.Open;
import org.pgtandem.testing.Pair;

/** Backlogs large enough to be read through the SQL decoding function. */
class BacklogTest {
    private static final String LOAD =
            "INSERT INTO t SELECT i, repeat(md5(i::text), 10) FROM generate_series(1, 80000) i;";

    @ParameterizedTest
    @ValueSource(
            strings = {
                "COMMIT",
                "ROLLBACK",
                "SAVEPOINT s; DELETE FROM t WHERE id < 9000; ROLLBACK TO s; COMMIT",
                "UPDATE t SET v = NULL WHERE id % 9 = 0; COMMIT"
            })
    void aBulkLoadEndsAsOnTheSource(String ending) {
        try (Pair pair = stopped()) {
            pair.source.sql("INSERT INTO t VALUES (-1); BEGIN;" + LOAD + ending + "; INSERT INTO t VALUES (-2)");
            pair.start();
            pair.assertCatchesUp();
            assertThat(pair.status().error()).isEmpty();
        }
    }

    @Test
    void aTransactionThatIsOpenAtTheBacklogsEndArrivesOnceItCommits() {
        try (Pair pair = stopped();
                Open open = pair.source.connect()) {
            open.sql("BEGIN;" + LOAD);
            pair.source.sql("INSERT INTO t VALUES (-1)");
            pair.start();
            pair.assertCatchesUp();
            open.sql("UPDATE t SET v = 'last' WHERE id = 1; COMMIT");
            pair.assertCatchesUp();
        }
    }

    @Test
    void aConflictInABulkLoadIsNamed() {
        try (Pair pair = stopped()) {
            pair.target.sql("INSERT INTO t VALUES (70000)");
            pair.source.sql(LOAD);
            pair.start();
            Problem problem = pair.awaitBlocked();
            assertThat(problem.key()).contains("(id)=(70000)");
            assertThat(problem.position()).isPresent();
        }
    }

    @Test
    void aSourceWithoutTemporarySpaceIsStreamedInstead() {
        try (Pair pair = stopped()) {
            pair.source.sql(LOAD + "ALTER DATABASE :DBNAME SET temp_file_limit = '1MB'");
            pair.start();
            pair.assertCatchesUp();
        }
    }

    private static Pair stopped() {
        Pair pair = new Pair();
        pair.replicate("CREATE TABLE t (id int PRIMARY KEY, v text)");
        pair.stop();
        return pair;
    }
}
