package org.pgtandem.internal.subscription.verify;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import org.pgtandem.model.Comparison;
import org.pgtandem.model.Difference;

/** Counts differences, and keeps the first few. */
final class DifferenceCollector {
    /** Shorter keys sort first, so that numbers within keys sort numerically. */
    private static final Comparator<Difference> ORDER = Comparator.comparing(Difference::kind)
            .thenComparing(difference -> difference.key().length())
            .thenComparing(Difference::key);

    private final int maxListed;
    private final List<Difference> listed = new ArrayList<>();
    private final Map<Difference.Kind, Long> counts = new EnumMap<>(Difference.Kind.class);
    private long compared;

    DifferenceCollector(int maxListed) {
        this.maxListed = maxListed;
    }

    void countCompared(long more) {
        compared += more;
    }

    void add(Difference difference) {
        counts.merge(difference.kind(), 1L, Long::sum);
        if (listed.size() < maxListed) {
            listed.add(difference);
        }
    }

    void addUnlisted(Difference.Kind kind) {
        counts.merge(kind, 1L, Long::sum);
    }

    boolean isEmpty() {
        return counts.isEmpty();
    }

    Comparison toComparison(Comparison.Subject subject, String name, Comparison.Outcome outcome, String reason) {
        return new Comparison(
                subject,
                name,
                outcome,
                compared,
                count(Difference.Kind.MISSING),
                count(Difference.Kind.EXTRA),
                count(Difference.Kind.CHANGED),
                listed.stream().sorted(ORDER).toList(),
                reason);
    }

    private long count(Difference.Kind kind) {
        return counts.getOrDefault(kind, 0L);
    }
}
