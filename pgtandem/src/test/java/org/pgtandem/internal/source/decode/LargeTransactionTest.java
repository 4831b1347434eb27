package org.pgtandem.internal.source.decode;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.RepeatingStatement;
import org.pgtandem.testing.Servers;

class LargeTransactionTest {
    private static final String TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text);";

    @Test
    void interleavedTransactionsArriveWholeAndInCommitOrder() {
        try (Pair pair = new Pair();
                OpenConnection first = pair.source.connect();
                OpenConnection second = pair.source.connect();
                OpenConnection aborted = pair.source.connect()) {
            pair.replicate(TABLE);
            try (RepeatingStatement reader = new RepeatingStatement(pair.target, "SELECT count(*) FROM t")) {
                first.sql("BEGIN;" + insert(1, 5000));
                second.sql("BEGIN;" + insert(10_001, 13_000));
                aborted.sql("BEGIN;" + insert(20_001, 25_000));
                pair.source.sql("INSERT INTO t VALUES (0)");
                pair.await();
                second.sql("SAVEPOINT s;" + insert(30_001, 35_000) + "ROLLBACK TO s; COMMIT");
                aborted.sql("ROLLBACK");
                first.sql("UPDATE t SET v = 'last'; COMMIT");
                pair.assertCatchesUp();
                reader.awaitMore(2);
                assertThat(reader.outcomes()).contains("8001").isSubsetOf("0", "1", "3001", "8001");
            }
        }
    }

    /** Before the fix in 17.5 and older branches, the source describes the table in the savepoint, after the DDL, and not again. */
    @Test
    void aDescriptionFromARolledBackSavepointDoesNotOutliveLaterDdl() {
        try (Server server = Servers.start("16.4", Map.of());
                Pair pair = new Pair(server, Servers.NEWEST_TARGET.get());
                OpenConnection open = pair.source.connect()) {
            pair.replicate(TABLE);
            open.sql("BEGIN; SAVEPOINT s;" + insert(1, 5000));
            pair.await();
            open.sql("ROLLBACK TO s");
            pair.source.sql("ALTER TABLE t ADD note text; INSERT INTO t VALUES (1)");
            pair.await();
            String copies = "SELECT attempt FROM pgtandem.tables";
            String before = pair.target.sql(copies);
            open.sql("COMMIT");
            pair.source.sql("INSERT INTO t VALUES (2)");
            pair.assertCatchesUp();
            assertThat(pair.target.sql(copies)).isEqualTo(before);
        }
    }

    /** After a restart the source first spills such a savepoint's rows to disk, and streams them from there. */
    @Test
    void aSavepointThatSpansARestartIsStillRolledBack() {
        try (Pair pair = new Pair();
                OpenConnection open = pair.source.connect()) {
            pair.replicate(TABLE);
            open.sql("BEGIN; INSERT INTO t VALUES (0); SAVEPOINT s;" + insert(1, 20_000) + "SAVEPOINT inner_one");
            pair.await();
            pair.stop();
            open.sql(insert(30_001, 32_000) + "ROLLBACK TO s;" + insert(40_001, 40_010) + "COMMIT");
            pair.start();
            pair.assertCatchesUp();
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"COMMIT", "ROLLBACK", "ROLLBACK TO s; COMMIT", "TRUNCATE t; INSERT INTO t VALUES (1); COMMIT"})
    void aLoneTransactionEndsAsOnTheSource(String ending) {
        try (Pair pair = new Pair()) {
            pair.replicate(TABLE);
            pair.source.sql("BEGIN;" + insert(1, 100_000) + "SAVEPOINT s;" + insert(100_001, 200_000) + ending);
            pair.assertCatchesUp();
        }
    }

    private static String insert(int first, int last) {
        return "INSERT INTO t SELECT i, md5(i::text) FROM generate_series(" + first + ", " + last + ") i;";
    }
}
