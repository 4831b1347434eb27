package org.pgtandem.cli.monitor;

import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.pgtandem.model.Activity;
import org.pgtandem.model.Status;

/**
 * Holds up to a day of chart data in memory. One thread records, and any thread may read. This object's monitor guards
 * all fields.
 */
final class History {
    /** How far back a chart goes. */
    enum Span {
        MINUTES(Duration.ofMinutes(10)),
        HOURS(Duration.ofHours(2)),
        DAY(Duration.ofDays(1));

        private final Duration length;

        Span(Duration length) {
            this.length = length;
        }

        long stepSeconds() {
            return Timeline.stepSeconds(length);
        }
    }

    /** How many samples of the counters a rate spans. It takes several, because commits come in bursts. */
    private static final int SAMPLES_PER_RATE = 4;

    private record Counts(Instant time, long changes, long copiedRows) {
        boolean follows(Counts earlier) {
            return time.isAfter(earlier.time) && changes >= earlier.changes && copiedRows >= earlier.copiedRows;
        }
    }

    private final Map<Span, Timeline> timelines = new EnumMap<>(Span.class);
    private final Deque<Counts> counts = new ArrayDeque<>();

    synchronized void record(Instant time, Optional<Status> status, Optional<Activity> activity) {
        activity.ifPresentOrElse(known -> count(time, known), counts::clear);
        Map<Series, Double> figures = rates();
        status.ifPresent(known -> {
            known.lag().ifPresent(lag -> figures.put(Series.LAG_SECONDS, (double) lag.toMillis() / 1000));
            known.lagBytes().ifPresent(bytes -> figures.put(Series.LAG_BYTES, (double) bytes));
            known.retainedWalBytes().ifPresent(bytes -> figures.put(Series.RETAINED_WAL_BYTES, (double) bytes));
        });
        for (Span span : Span.values()) {
            timeline(span).add(time, figures);
        }
    }

    private void count(Instant time, Activity activity) {
        Counts now = new Counts(time, activity.changes(), activity.copiedRows());
        // Report no rate for a waiting process, whose idle counters say nothing about the active one. Also start over
        // if a counter or the clock went backwards.
        if (activity.isStandby() || (!counts.isEmpty() && !now.follows(counts.getLast()))) {
            counts.clear();
        }
        counts.add(now);
        if (counts.size() > SAMPLES_PER_RATE) {
            counts.remove();
        }
    }

    /** Returns the latest rates, or an empty map if they are unknown. */
    synchronized Map<Series, Double> rates() {
        Map<Series, Double> rates = new EnumMap<>(Series.class);
        if (counts.size() > 1) {
            Counts first = counts.getFirst();
            Counts last = counts.getLast();
            double seconds =
                    (double) Duration.between(first.time(), last.time()).toNanos() / 1e9;
            rates.put(Series.CHANGES_PER_SECOND, (double) (last.changes() - first.changes()) / seconds);
            rates.put(Series.COPIED_ROWS_PER_SECOND, (double) (last.copiedRows() - first.copiedRows()) / seconds);
        }
        return rates;
    }

    synchronized List<Timeline.Point> points(Span span) {
        return timeline(span).points();
    }

    private Timeline timeline(Span span) {
        return timelines.computeIfAbsent(span, unused -> new Timeline(span.length));
    }
}
