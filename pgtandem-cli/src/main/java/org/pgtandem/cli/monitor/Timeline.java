package org.pgtandem.cli.monitor;

import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.DoubleSummaryStatistics;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;

/** The chart data of a recent time span, aggregated into a fixed number of time steps. It is not thread-safe. */
final class Timeline {
    private static final int STEPS = 300;

    /** @param figures the value of each series, omitting those that were unknown throughout the time step */
    record Point(long epochSecond, Map<Series, Double> figures) {}

    private record Step(long epochSecond, Map<Series, DoubleSummaryStatistics> figures) {
        Point point() {
            Map<Series, Double> shown = new EnumMap<>(Series.class);
            figures.forEach((series, all) -> shown.put(series, series.isRate() ? all.getAverage() : all.getMax()));
            return new Point(epochSecond, shown);
        }
    }

    private final long stepSeconds;
    private final Deque<Step> steps = new ArrayDeque<>();

    Timeline(Duration span) {
        stepSeconds = stepSeconds(span);
    }

    static long stepSeconds(Duration span) {
        return span.toSeconds() / STEPS;
    }

    void add(Instant time, Map<Series, Double> figures) {
        long start = time.getEpochSecond() / stepSeconds * stepSeconds;
        // Drop the time steps that are too old, and those in the future, which remain after the clock was set back.
        steps.removeIf(step -> step.epochSecond() <= start - STEPS * stepSeconds || step.epochSecond() > start);
        if (steps.isEmpty() || steps.getLast().epochSecond() < start) {
            steps.add(new Step(start, new EnumMap<>(Series.class)));
        }
        figures.forEach((series, figure) -> steps.getLast()
                .figures()
                .computeIfAbsent(series, unused -> new DoubleSummaryStatistics())
                .accept(figure));
    }

    List<Point> points() {
        return steps.stream().map(Step::point).toList();
    }
}
