package org.pgtandem.internal.subscription.sync;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.pgtandem.testing.Reports.lines;

import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.Status;
import org.pgtandem.model.VerifyOptions;
import org.pgtandem.model.VerifyReport;
import org.pgtandem.testing.Bank;
import org.pgtandem.testing.Conditions;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.RepeatingStatement;
import org.pgtandem.testing.Servers;

class RepairTest {
    private static final VerifyOptions REPAIR = VerifyOptions.defaults().repairing(true);
    private static final String ROWS =
            "CREATE TABLE %1$s (id int PRIMARY KEY, code text UNIQUE); INSERT INTO %1$s SELECT i, 'c' || i FROM generate_series(1, 100) i;";

    @Test
    void onlyWrongRowsAreWrittenUnlessMostAre() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE)) {
            pair.replicate(ROWS.formatted("few") + ROWS.formatted("most")
                    + "CREATE TABLE twins AS SELECT i % 3 AS n FROM generate_series(1, 30) i");
            pair.target.sql("""
                    UPDATE few SET code = NULL WHERE id = 1; UPDATE few SET code = 'c1' WHERE id = 2; UPDATE few SET code = 'c2' WHERE id = 1;
                    UPDATE few SET id = -3 WHERE id = 3; DELETE FROM most WHERE id > 10; UPDATE twins SET n = 2 WHERE ctid = '(0,1)'
                    """);
            String written = "SELECT count(*) FROM %s WHERE xmin::text::int8 > "
                    + pair.target.sql("SELECT pg_current_xact_id()");
            VerifyReport report = pair.verify(REPAIR.withMaxKeys(0));
            assertThat(lines(report))
                    .containsExactly("public.few repaired:", "public.most repaired:", "public.twins repaired:");
            assertThat(report.isEqual()).isTrue();
            assertThat(Stream.of("few", "most", "twins").map(table -> pair.target.sql(written.formatted(table))))
                    .containsExactly("3", "100", "1");
            pair.assertCatchesUp();
        }
    }

    @Test
    void underLoadNoLaterChangeIsLost() {
        try (Pair pair = new Pair()) {
            pair.replicate(Bank.SCHEMA);
            try (RepeatingStatement traffic = Bank.traffic(pair.source)) {
                traffic.awaitMore(20);
                pair.target.sql(
                        "DELETE FROM account WHERE id % 10 = 0; UPDATE account SET note = 'drift' WHERE id % 10 = 1; INSERT INTO journal VALUES (-1)");
                pair.once(FaultPoint.ROWS_LOADED, () -> traffic.awaitMore(20));
                VerifyReport report = pair.verify(REPAIR.withMaxKeys(0));
                assertThat(lines(report)).containsExactly("public.account repaired:", "public.journal repaired:");
            }
            pair.assertCatchesUp();
        }
    }

    @Test
    void itGetsPastConflictsInOneTableAfterAnother() {
        try (Pair pair = new Pair()) {
            pair.replicate(ROWS.formatted("first") + ROWS.formatted("second") + ROWS.formatted("sound"));
            pair.target.sql("INSERT INTO first VALUES (101, 'same'); DELETE FROM second WHERE id = 5");
            pair.source.sql(
                    "INSERT INTO first VALUES (101, 'same'); UPDATE second SET code = 'new' WHERE id = 5; DELETE FROM sound WHERE id = 9");
            pair.awaitBlocked();
            assertThat(lines(pair.verify(VerifyOptions.defaults())))
                    .containsExactly("public.second behind: missing (id)=(5)", "public.sound behind: extra (id)=(9)");
            assertThat(lines(pair.verify(REPAIR)))
                    .containsExactly("public.first repaired:", "public.second repaired: missing (id)=(5)");
            pair.assertCatchesUp();
        }
    }

    @Test
    void itWritesNothingToATargetThatHasBecomeThePrimary() {
        try (Pair pair = new Pair()) {
            pair.replicate(ROWS.formatted("t") + "SELECT lo_from_bytea(501, 'one')");
            pair.source.sql("SELECT lo_put(501, 0, 'two')");
            pair.once(FaultPoint.VERIFY_ALIGNED, () -> {
                pair.cutover(CutoverOptions.defaults());
                pair.target.sql("SELECT lo_put(501, 0, 'new')");
            });
            Throwable refusal = catchThrowable(() -> pair.verify(REPAIR));
            assertThat(pair.target.sql("SELECT encode(lo_get(501), 'escape')")).isEqualTo("new");
            assertThat(refusal).hasMessageContaining("has been cut over");
        }
    }

    @Test
    void itIsRefusedDuringACutover() {
        try (Pair pair = new Pair()) {
            pair.replicate(ROWS.formatted("t"));
            pair.target.sql("DELETE FROM t WHERE id > 1");
            pair.killAt("cutover", FaultPoint.CUTOVER_COMMITTED, 1);
            assertThatThrownBy(() -> pair.verify(REPAIR)).hasMessageContaining("a cutover is under way");
        }
    }

    @Test
    void withNoRunUpItReplicatesForAsLongAsItTakes() {
        try (Pair pair = new Pair()) {
            pair.replicate(ROWS.formatted("t"));
            pair.stop();
            pair.target.sql("DELETE FROM t WHERE id = 5");
            pair.source.sql("INSERT INTO t VALUES (101)");
            assertThat(lines(pair.verify(REPAIR))).containsExactly("public.t repaired: missing (id)=(5)");
            assertThat(pair.target.rows()).isEqualTo(pair.source.rows());
            Conditions.eventually(() -> assertThat(pair.status().state()).isEqualTo(Status.State.STOPPED));
        }
    }
}
