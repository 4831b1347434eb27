package org.pgtandem.kafka;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Instant;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.pgtandem.output.Transaction;
import org.pgtandem.output.WalPosition;

/** The deliveries that differ from the first, which a real source makes only by chance. */
class DuplicateDetectorTest {
    private record Source(long xid, WalPosition position, Instant time, boolean isSnapshot) implements Transaction {}

    private static final Transaction EARLIER = transaction(50, 1);
    private static final Transaction MARKED = transaction(100, 2);

    @Test
    void rowsThatOnlyTheSecondDeliveryHasDoNotShiftTheMark() {
        DuplicateDetector first = new DuplicateDetector(Optional.empty());
        first.begin(MARKED);
        changes(first, 10, 30, 30);
        first.ddl();

        DuplicateDetector second = after(first);
        assertThat(List.of(second.begin(EARLIER), second.change(at(40)), second.commit()))
                .containsOnly(false);
        second.flush(at(60));
        assertThat(second.mark()).isEqualTo(first.mark());
        assertThat(second.begin(MARKED)).isFalse();
        assertThat(changes(second, 10, 20, 30, 30, 35)).containsExactly(false, false, false, false, true);
        assertThat(second.mark().orElseThrow().ddlCount()).isEqualTo(1);
        assertThat(List.of(second.ddl(), second.ddl(), second.commit())).containsExactly(false, true, true);
        second.flush(at(110));
        assertThat(second.mark()).isEmpty();
    }

    @Test
    void aCommitMayBeginWhereAMessageEnds() {
        DuplicateDetector first = new DuplicateDetector(Optional.empty());
        first.nonTransactionalMessage(at(100));
        DuplicateDetector second = after(first);
        assertThat(List.of(second.nonTransactionalMessage(at(100)), second.begin(MARKED), second.commit()))
                .containsExactly(false, true, true);

        DuplicateDetector third = after(second);
        assertThat(List.of(
                        third.nonTransactionalMessage(at(100)), third.begin(MARKED), third.commit(), third.sequence()))
                .containsExactly(false, false, false, true);
    }

    @Test
    void aSourceThatLacksTheMarkedTransactionIsAnError() {
        DuplicateDetector first = new DuplicateDetector(Optional.empty());
        first.begin(MARKED);
        List<Consumer<DuplicateDetector>> otherHistories = List.of(
                replay -> replay.begin(transaction(100, 3)),
                replay -> replay.begin(transaction(101, 2)),
                replay -> replay.begin(new Source(0, at(70), Instant.EPOCH, true)),
                replay -> replay.flush(at(101)),
                DuplicateDetector::sequence);
        assertThat(otherHistories)
                .allSatisfy(history -> assertThatThrownBy(() -> history.accept(after(first)))
                        .hasMessageContaining("a transaction that the source does not have"));
    }

    private static DuplicateDetector after(DuplicateDetector crashed) {
        Progress stored = new Progress("jsonl", "1:a:0/1:0/0,0/0,0", 0, crashed.mark(), false, Set.of());
        return new DuplicateDetector(Progress.of(stored.fields(), "a test").mark());
    }

    private static List<Boolean> changes(DuplicateDetector replay, long... lsns) {
        return Arrays.stream(lsns).mapToObj(lsn -> replay.change(at(lsn))).toList();
    }

    private static Transaction transaction(long lsn, long second) {
        return new Source(7, at(lsn), Instant.ofEpochSecond(second), false);
    }

    private static WalPosition at(long lsn) {
        return new WalPosition(lsn);
    }
}
