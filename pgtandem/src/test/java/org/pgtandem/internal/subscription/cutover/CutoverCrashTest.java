package org.pgtandem.internal.subscription.cutover;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.pgtandem.Subscription;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.Status;
import org.pgtandem.testing.Bank;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.MatrixSampling;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.RepeatingStatement;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.WriteProbe;

class CutoverCrashTest {
    static Stream<FaultPoint> canBeFinishedAfterAKillAtAnyPoint() {
        return MatrixSampling.everyThird(
                0, Stream.of(FaultPoint.values()).filter(point -> point.name().startsWith("CUTOVER_")));
    }

    @ParameterizedTest
    @MethodSource
    void canBeFinishedAfterAKillAtAnyPoint(FaultPoint point) {
        try (Pair pair = new Pair()) {
            pair.replicate(Bank.SCHEMA + WriteProbe.SCHEMA);
            try (RepeatingStatement traffic = Bank.traffic(pair.source)) {
                traffic.awaitMore(5);
                pair.killAt("cutover", point, 1);
                boolean fenced = point.compareTo(FaultPoint.CUTOVER_FENCED) >= 0;
                assertThat(WriteProbe.takesWrites(pair.source)).isEqualTo(!fenced);
                if (fenced) {
                    assertThat(WriteProbe.takesWrites(pair.target))
                            .isEqualTo(point.compareTo(FaultPoint.CUTOVER_TARGET_OPENED) >= 0);
                }
                assertThat(pair.status().warnings())
                        .anyMatch(warning -> warning.contains(
                                "`pgtandem cutover` command, with its hooks and options, finishes it"));
                if (point.compareTo(FaultPoint.CUTOVER_COMMITTED) >= 0) {
                    assertThatThrownBy(() -> pair.subscription().abortCutover())
                            .hasMessageContaining("cannot be aborted");
                }
                assertThat(pair.cutover(CutoverOptions.defaults().withReverse(true))
                                .hasWayBack())
                        .isTrue();
            }
            WriteProbe.assertOnlyWritable(pair.target, pair.source);
            pair.target.sql("CALL pay(1, 1)");
            pair.assertCatchesUp();
            pair.stop();
            pair.subscription().dropAndUnfence();
            WriteProbe.assertClean(pair.source);
            WriteProbe.assertClean(pair.target);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"CUTOVER_BEGUN", "CUTOVER_WAY_BACK_MADE", "CUTOVER_DRAINED"})
    void canBeUndoneUntilItIsDecided(FaultPoint point) {
        try (Pair pair = new Pair()) {
            pair.replicate(Bank.SCHEMA + WriteProbe.SCHEMA);
            String before = pair.source.dump() + pair.target.dump() + pair.target.leftovers();
            pair.killAt("cutover", point, 1);
            assertThatThrownBy(() -> pair.subscription().resync(List.of("door")))
                    .hasMessageContaining("cut short");
            assertThat(pair.subscription().abortCutover()).isNotEmpty();
            assertThat(pair.subscription().abortCutover()).isEmpty();
            assertThat(pair.source.dump() + pair.target.dump() + pair.target.leftovers())
                    .isEqualTo(before);
            pair.source.sql("CALL pay(1, 1)");
            pair.assertCatchesUp();
        }
    }

    @Test
    void theSourceOpensWithoutTheTarget() {
        try (Pair pair = new Pair()) {
            pair.replicate(WriteProbe.SCHEMA);
            pair.killAt("cutover", FaultPoint.CUTOVER_DRAINED, 1);
            assertThatThrownBy(() -> Subscription.between(pair.source.uri(), pair.target.uri() + "_gone")
                            .abortCutover())
                    .hasMessageContaining(
                            "source: takes the application's writes; but could not connect to the target");
            WriteProbe.assertOnlyWritable(pair.source, pair.target);
            pair.subscription().abortCutover();
            assertThat(pair.target.sql("SELECT pubname FROM pg_publication")).isEmpty();
            assertThat(WriteProbe.takesWrites(pair.target)).isTrue();
        }
    }

    @Test
    void aFrozenCutoverLeavesAloneWhatALaterOneDecided() {
        try (Pair pair = new Pair()) {
            pair.replicate(WriteProbe.SCHEMA);
            pair.once(FaultPoint.CUTOVER_DRAINED, () -> {
                pair.subscription().abortCutover();
                pair.cutover(CutoverOptions.defaults().withReverse(true));
            });
            assertThatThrownBy(() -> pair.cutover(CutoverOptions.defaults().withMaxDowntime(Duration.ofMinutes(1))))
                    .hasMessageContaining("another command has decided");
            pair.target.sql("INSERT INTO door VALUES (1)");
            pair.assertCatchesUp();
        }
    }

    @Test
    void aLateFinishDoesNotOpenATargetThatHasBeenLeftInTurn() {
        try (Pair first = new Pair();
                Pair second = new Pair(first.target, Db.create(Servers.NEWEST_TARGET.get(), ""))) {
            first.replicate(WriteProbe.SCHEMA);
            assertThatThrownBy(() -> first.cutover(CutoverOptions.defaults().withOnReady(() -> {
                        throw new IllegalStateException("no pooler");
                    })))
                    .hasMessageContaining("no pooler");
            second.start();
            second.await();
            second.cutover(CutoverOptions.defaults());
            assertThatThrownBy(() -> first.cutover(CutoverOptions.defaults()))
                    .hasMessageContaining("a later cutover has fenced");
            WriteProbe.assertOnlyWritable(second.target, first.target);
        }
    }

    @Test
    void theTargetIsNotOpenedWhileATableIsCopiedAgain() {
        try (Pair pair = new Pair()) {
            pair.replicate(WriteProbe.SCHEMA + "CREATE UNLOGGED TABLE scratch AS SELECT 1 AS id");
            pair.killAt("cutover", FaultPoint.CUTOVER_COMMITTED, 1);
            pair.stop();
            // As a crash of the target leaves it.
            pair.target.sql("SET default_transaction_read_only = off; TRUNCATE scratch;"
                    + "UPDATE pgtandem.tables SET state = 'QUEUED' WHERE table_name = 'scratch'");
            assertThatThrownBy(() -> pair.cutover(CutoverOptions.defaults()))
                    .hasMessageContaining("not ready: public.scratch");
            pair.start();
            pair.await();
            pair.cutover(CutoverOptions.defaults());
            assertThat(pair.target.sql("TABLE scratch")).isEqualTo("1");
        }
    }

    @Test
    void anAbortBeatsACutoverThatWasOnlyFrozen() {
        try (Pair pair = new Pair()) {
            pair.replicate(WriteProbe.SCHEMA);
            pair.once(FaultPoint.CUTOVER_DRAINED, () -> {
                pair.subscription().abortCutover();
                pair.source.sql("INSERT INTO door VALUES (1)");
            });
            assertThatThrownBy(() -> pair.cutover(CutoverOptions.defaults()))
                    .hasMessageContaining("the source takes writes as before");
            pair.assertCatchesUp();
            assertThat(pair.status().state()).isEqualTo(Status.State.STREAMING);
        }
    }
}
