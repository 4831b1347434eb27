package org.pgtandem.cli.monitor;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.pgtandem.cli.SampleRun;

class HistoryTest {
    private final History history = new History();

    @Test
    void aRateIsUnknownAfterARestartAndInAWaitingProcess() {
        record(0, 100, false);
        record(2, 300, false);
        assertThat(history.rates()).containsEntry(Series.CHANGES_PER_SECOND, 100.0);
        record(3, 5, false);
        assertThat(history.rates()).isEmpty();
        record(4, 12, false);
        assertThat(history.rates()).containsEntry(Series.CHANGES_PER_SECOND, 7.0);
        record(5, 12, true);
        assertThat(history.rates()).isEmpty();
    }

    @Test
    void aStepHasTheWorstLagAndTheMeanRateAndNothingThatWasUnknown() {
        Timeline timeline = new Timeline(Duration.ofMinutes(10));
        timeline.add(Instant.ofEpochSecond(0), Map.of(Series.LAG_SECONDS, 9.0, Series.CHANGES_PER_SECOND, 10.0));
        timeline.add(Instant.ofEpochSecond(1), Map.of(Series.LAG_SECONDS, 1.0, Series.CHANGES_PER_SECOND, 30.0));
        timeline.add(Instant.ofEpochSecond(2), Map.of());
        assertThat(timeline.points())
                .containsExactly(
                        new Timeline.Point(0, Map.of(Series.LAG_SECONDS, 9.0, Series.CHANGES_PER_SECOND, 20.0)),
                        new Timeline.Point(2, Map.of()));
    }

    @Test
    void eachSpanForgetsWhatIsOlder() {
        for (int second = 0; second < 3600; second++) {
            record(second, second, false);
        }
        assertThat(history.points(History.Span.MINUTES)).hasSize(300);
        assertThat(history.points(History.Span.MINUTES).get(0).epochSecond()).isEqualTo(3000);
        assertThat(history.points(History.Span.DAY).get(0).epochSecond()).isZero();
    }

    private void record(int second, long changes, boolean waiting) {
        history.record(
                Instant.ofEpochSecond(second),
                Optional.empty(),
                Optional.of(new SampleRun.Counts(0, changes, List.of(), waiting)));
    }
}
