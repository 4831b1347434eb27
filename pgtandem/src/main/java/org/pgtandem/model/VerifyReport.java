package org.pgtandem.model;

import java.util.List;

/**
 * The result of comparing the target with the source.
 *
 * @param leftOut a line for each thing that is deliberately not compared, and so does not affect {@link #isEqual}
 */
public record VerifyReport(List<Comparison> comparisons, List<String> leftOut) {
    public VerifyReport {
        comparisons = List.copyOf(comparisons);
        leftOut = List.copyOf(leftOut);
    }

    /** Returns whether everything is equal. It returns false if anything differs or could not be compared. */
    public boolean isEqual() {
        return comparisons.stream().allMatch(Comparison::isEqual);
    }
}
