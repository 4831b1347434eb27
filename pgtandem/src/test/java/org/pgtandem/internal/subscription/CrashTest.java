package org.pgtandem.internal.subscription;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.Status;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Bank;
import org.pgtandem.testing.MatrixSampling;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.RepeatingStatement;
import org.pgtandem.testing.Servers;

class CrashTest {
    static Stream<FaultPoint> continuesAfterAKillAtAnyPoint() {
        return MatrixSampling.everyThird(
                1, EnumSet.range(FaultPoint.INTENT_STORED, FaultPoint.BATCH_COMMITTED).stream());
    }

    @ParameterizedTest
    @MethodSource
    void continuesAfterAKillAtAnyPoint(FaultPoint point) {
        try (Pair pair = new Pair()) {
            pair.source.sql(Bank.SCHEMA);
            try (RepeatingStatement traffic = Bank.traffic(pair.source)) {
                pair.killAt("run", point, point.name().startsWith("BATCH") ? 100 : 1);
                traffic.awaitMore(20);
                pair.start();
                pair.await();
                assertThat(traffic.outcomes()).containsExactly("");
            }
            pair.assertCatchesUp();
            pair.assertSameSchemaAfterDrop();
            assertThat(pair.source.leftovers() + pair.target.leftovers()).isEmpty();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"DROP_BEGUN", "SLOT_DROPPED", "SOURCE_CLEANED"})
    void aKilledDropCanOnlyBeFinished(FaultPoint point) {
        try (Pair pair = new Pair()) {
            pair.replicate("CREATE TABLE keyless (n int)");
            pair.stop();
            pair.killAt("drop", point, 1);
            assertThatThrownBy(() -> pair.start().join()).hasMessageContaining("half dropped");
            pair.subscription().drop();
            assertThat(pair.source.leftovers() + pair.target.leftovers()).isEmpty();
        }
    }

    @Test
    void readersSeeWholeTransactionsThroughServerCrashes() {
        try (Server source = Servers.start("18", Map.of());
                Server target = Servers.start("18", Map.of());
                Pair pair = new Pair(source, target)) {
            pair.replicate(Bank.SCHEMA);
            try (RepeatingStatement traffic = Bank.traffic(pair.source);
                    RepeatingStatement reader = new RepeatingStatement(pair.target, Bank.BALANCED)) {
                for (Runnable fault :
                        List.<Runnable>of(source::crash, target::crash, source::restart, target::restart)) {
                    traffic.awaitMore(50);
                    fault.run();
                    pair.await();
                }
                assertThat(reader.outcomes()).contains("t").doesNotContain("f");
            }
            pair.assertCatchesUp();
        }
    }

    @Test
    void aFinishedTableIsNotCopiedAgain() {
        try (Pair pair = new Pair()) {
            pair.source.sql("CREATE TABLE a AS SELECT generate_series(1, 100) AS n");
            pair.killAt("run", FaultPoint.ROWS_LOADED, 1);
            String writtenBy = pair.target.sql("SELECT DISTINCT xmin::text FROM a");
            pair.source.sql("CREATE TABLE later (n int); DELETE FROM a WHERE n > 90");
            pair.start();
            pair.await();
            assertThat(pair.target.sql("SELECT xmin::text, count(*) FROM a GROUP BY 1"))
                    .isEqualTo(writtenBy + "|90");
            assertThat(pair.tableStates()).containsOnlyKeys("public.a", "public.later");
        }
    }

    @Test
    void unloggedTablesAreCopiedAgainAfterTheTargetCrashes() {
        try (Server target = Servers.start("18", Map.of());
                Pair pair = new Pair(Servers.NEWEST_SOURCE.get(), target)) {
            pair.replicate("CREATE UNLOGGED TABLE cache AS SELECT 1 AS n");
            target.crash();
            pair.assertCatchesUp();
        }
    }

    @Test
    void aWaitingProcessTakesOver() {
        try (Pair pair = new Pair()) {
            pair.source.sql(Bank.SCHEMA);
            try (RepeatingStatement traffic = Bank.traffic(pair.source)) {
                SubscriptionRunner first = pair.start();
                pair.await();
                pair.start();
                traffic.awaitMore(50);
                assertThatThrownBy(() -> pair.subscription().drop()).hasMessageContaining("is running");
                first.close();
                traffic.awaitMore(50);
            }
            pair.assertCatchesUp();
        }
    }

    @Test
    void onceEndsByItselfAndLeavesNoThread() throws InterruptedException {
        try (Pair pair = new Pair()) {
            pair.source.sql(Bank.SCHEMA);
            pair.subscription().start(RunOptions.builder().once(true).build()).join();
            assertThat(pair.target.rows()).isEqualTo(pair.source.rows());
            assertThat(pair.status().state()).isEqualTo(Status.State.STOPPED);
            assertThat(Thread.getAllStackTraces().keySet())
                    .noneMatch(thread -> thread.getName().startsWith("pgtandem-"));
        }
    }
}
