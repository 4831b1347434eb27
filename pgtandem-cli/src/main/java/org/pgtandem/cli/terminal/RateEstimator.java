package org.pgtandem.cli.terminal;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Optional;
import java.util.OptionalLong;

/** Estimates the rate and the remaining time of one copy from its last few samples. */
final class RateEstimator {
    private static final int MAX_SAMPLES = 10;

    private record Sample(Duration time, long rows, double fraction) {}

    private final Deque<Sample> samples = new ArrayDeque<>();

    void record(Duration time, long rows, double fraction) {
        if (!samples.isEmpty() && rows < samples.getLast().rows()) {
            samples.clear(); // The copy has restarted.
        }
        if (samples.size() == MAX_SAMPLES) {
            samples.removeFirst();
        }
        samples.addLast(new Sample(time, rows, fraction));
    }

    OptionalLong rowsPerSecond() {
        long rows = samples.getLast().rows() - samples.getFirst().rows();
        return rows > 0 && milliseconds() > 0 ? OptionalLong.of(rows * 1000 / milliseconds()) : OptionalLong.empty();
    }

    Optional<Duration> timeLeft() {
        double done = samples.getLast().fraction();
        double gained = done - samples.getFirst().fraction();
        return gained > 0 && done < 1
                ? Optional.of(Duration.ofMillis(Math.round((1 - done) / gained * (double) milliseconds())))
                : Optional.empty();
    }

    private long milliseconds() {
        return samples.getLast().time().minus(samples.getFirst().time()).toMillis();
    }
}
