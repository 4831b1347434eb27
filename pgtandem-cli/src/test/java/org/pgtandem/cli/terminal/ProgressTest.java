package org.pgtandem.cli.terminal;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.cli.Samples.status;
import static org.pgtandem.cli.Samples.table;
import static org.pgtandem.model.TableStatus.State.COPYING;
import static org.pgtandem.model.TableStatus.State.READY;

import java.io.ByteArrayOutputStream;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.pgtandem.model.Status;

class ProgressTest {
    private static final Window WINDOW = new Window(24, 76);

    private final ProgressBars bars = new ProgressBars();

    @Test
    void barsShowRateAndTimeLeftAndWeighTablesBySize() {
        frame(0, 2500, 0.25);
        assertThat(frame(10, 5000, 0.5))
                .containsExactly(
                        "public.big               [#####-----]  50%       250 rows/s  20s left",
                        "total                    [######----]  62%       250 rows/s  20s left",
                        "1 of 2 tables ready, 5,010 rows copied");
    }

    @Test
    void aCopyThatBeginsAgainIsTimedAfresh() {
        frame(0, 5000, 0.5);
        frame(1, 0, 0);
        assertThat(frame(2, 2500, 0.25).get(0)).endsWith("2,500 rows/s  3.0s left");
    }

    @Test
    void isCompleteOnlyWhenStreamingWithEveryTableReady() {
        assertThat(ProgressDisplay.isComplete(status(Status.State.STREAMING, table("a", READY, 0, 1, 0))))
                .isTrue();
        assertThat(ProgressDisplay.isComplete(status(Status.State.STREAMING, table("a", COPYING, 0, 1, 0))))
                .isFalse();
        assertThat(ProgressDisplay.isComplete(status(Status.State.COPYING))).isFalse();
    }

    @Test
    void aLogLineErasesTheFooterAndDrawsItAgainBelow() {
        ByteArrayOutputStream written = new ByteArrayOutputStream();
        Screen screen = new Screen(written);
        screen.println("plain");
        assertThat(written.toString(UTF_8)).isEqualTo("plain\n");
        screen.showFooter(List.of("too wide", "two", "too many"), new Window(3, 5));
        written.reset();

        screen.println("log");

        assertThat(written.toString(UTF_8)).isEqualTo("\r\033[2A\033[Jlog\n\033[?7ltoo w\ntwo\n\033[?7h");
    }

    @Test
    void figuresAreShort() {
        assertThat(Units.duration(Duration.ofSeconds(125))).isEqualTo("2m05s");
        assertThat(Units.duration(Duration.ofMinutes(1501))).isEqualTo("25h01m");
        assertThat(Units.bytes(3L << 29)).isEqualTo("1.5 GB");
        assertThat(Units.percent(0.999)).isEqualTo("99%");
    }

    private List<String> frame(int second, long rows, double fraction) {
        Status status = status(
                Status.State.COPYING,
                table("public.big", COPYING, rows, fraction, 3000),
                table("public.small", READY, 10, 1, 1000));
        return bars.lines(status, Duration.ofSeconds(second), WINDOW);
    }
}
