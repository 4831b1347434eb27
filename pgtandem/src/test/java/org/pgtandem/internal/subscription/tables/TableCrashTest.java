package org.pgtandem.internal.subscription.tables;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.model.AddOptions;
import org.pgtandem.model.RunOptions;
import org.pgtandem.testing.Bank;
import org.pgtandem.testing.MatrixSampling;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.RepeatingStatement;
import org.pgtandem.testing.Servers;

/** Kills during the steps that add, remove and resync take, and during a large table's copy. */
class TableCrashTest {
    static Stream<FaultPoint> addContinuesAfterAKill() {
        return MatrixSampling.everyThird(
                2,
                Stream.of(
                        FaultPoint.REQUEST_TAKEN,
                        FaultPoint.TABLE_PUBLISHED,
                        FaultPoint.TRANSACTIONS_AWAITED,
                        FaultPoint.TABLE_PUBLISHED_AGAIN,
                        FaultPoint.ROLES_CREATED,
                        FaultPoint.TABLE_ADMITTED,
                        FaultPoint.COPY_BEGUN,
                        FaultPoint.RANGE_COPIED,
                        FaultPoint.ROWS_LOADED,
                        FaultPoint.INDEX_BUILT,
                        FaultPoint.KEPT_CHANGES_APPLIED,
                        FaultPoint.TABLE_READY,
                        FaultPoint.STEP_FINISHED));
    }

    @ParameterizedTest
    @MethodSource
    void addContinuesAfterAKill(FaultPoint point) {
        try (Pair pair = new Pair()) {
            pair.source.sql(Bank.SCHEMA);
            pair.start(RunOptions.builder().table("branch"));
            pair.await();
            pair.stop();
            pair.subscription().add(List.of("account", "journal"), AddOptions.defaults());
            killUnderLoadAndRestart(pair, point);
            pair.assertSameSchemaAfterDrop();
        }
    }

    static Stream<FaultPoint> resyncContinuesAfterAKill() {
        return MatrixSampling.everyThird(
                1,
                Stream.of(
                        FaultPoint.REQUEST_TAKEN,
                        FaultPoint.COPY_BEGUN,
                        FaultPoint.RANGE_COPIED,
                        FaultPoint.ROWS_LOADED,
                        FaultPoint.KEPT_CHANGES_APPLIED,
                        FaultPoint.TABLE_READY));
    }

    @ParameterizedTest
    @MethodSource
    void resyncContinuesAfterAKill(FaultPoint point) {
        try (Pair pair = new Pair()) {
            pair.replicate(Bank.SCHEMA);
            pair.stop();
            pair.target.sql("UPDATE account SET note = 'drift'");
            pair.subscription().resync(List.of("public.*"));
            try (RepeatingStatement reader = new RepeatingStatement(
                    pair.target, "SELECT count(*) = 6000 AND (" + Bank.BALANCED + ") FROM account")) {
                killUnderLoadAndRestart(pair, point);
                assertThat(reader.outcomes()).containsExactly("t");
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"REQUEST_TAKEN", "TABLE_UNPUBLISHED"})
    void removeContinuesAfterAKill(FaultPoint point) {
        try (Pair pair = new Pair()) {
            pair.replicate("CREATE TABLE log (n int)");
            pair.stop();
            pair.subscription().remove(List.of("log"));
            pair.killAt("run", point, 1);
            pair.start();
            pair.await();
            assertThat(
                            pair.source.sql(
                                    "SELECT * FROM pg_publication_tables WHERE tablename = 'log'; SELECT relreplident FROM pg_class WHERE relname = 'log'"))
                    .isEqualTo("d");
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"OLDEST_SOURCE", "NEWEST_SOURCE"})
    void aKilledCopyKeepsItsFinishedRanges(Servers source) {
        try (Pair pair = new Pair(source)) {
            pair.source.sql("""
                    CREATE TABLE t (id int, name text, code int UNIQUE, body text, PRIMARY KEY (id, name)); ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
                    INSERT INTO t SELECT i, E'it''s\\t' || i, i, repeat('b', CASE WHEN i % 100 = 0 THEN 3000 ELSE 100 END) FROM generate_series(1, 20000) i;
                    """);
            pair.killAt("run", FaultPoint.RANGE_COPIED, 2);
            // Two workers finish ranges in any order. This is a row of a finished one that no change below touches.
            String untouched = "SELECT xmin, ctid FROM t WHERE id = "
                    + pair.target.sql("SELECT min(id) FROM t WHERE id % 21 = 1 AND id % 100 <> 0 AND id % 11 <> 0");
            String firstRow = pair.target.sql(untouched);
            assertThat(firstRow).isNotEmpty();
            pair.source.sql(
                    "UPDATE t SET id = id + 100000 WHERE id % 100 = 0; DELETE FROM t WHERE id % 7 = 0; UPDATE t SET code = -code WHERE id % 3 = 0; INSERT INTO t VALUES (-1, '', 3)");
            pair.killAt("run", FaultPoint.RANGE_COPIED, 1);
            pair.source.sql(
                    "UPDATE t SET id = 100 WHERE id = 119900; VACUUM (TRUNCATE off) t; UPDATE t SET body = NULL WHERE id % 11 = 0");
            pair.start();
            pair.assertCatchesUp();
            assertThat(pair.target.sql(untouched)).isEqualTo(firstRow);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"DELETE FROM account WHERE id < 3000; VACUUM FULL account", "TRUNCATE account"})
    void aCopyStartsAgainIfTheTablesFileWasReplaced(String change) {
        try (Pair pair = new Pair()) {
            pair.source.sql(Bank.SCHEMA);
            pair.killAt("run", FaultPoint.RANGE_COPIED, 2);
            pair.source.sql(change);
            pair.start();
            pair.assertCatchesUp();
        }
    }

    private static void killUnderLoadAndRestart(Pair pair, FaultPoint point) {
        try (RepeatingStatement traffic = Bank.traffic(pair.source)) {
            pair.killAt("run", point, 1);
            traffic.awaitMore(20);
            pair.start();
            pair.await();
            assertThat(traffic.outcomes()).containsExactly("");
        }
        pair.assertCatchesUp();
    }
}
