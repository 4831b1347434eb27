package org.pgtandem.testing;

import static java.util.stream.Collectors.joining;

import java.util.List;
import org.pgtandem.model.Comparison;
import org.pgtandem.model.VerifyReport;

/** Reads a verify's report. */
public final class Reports {
    private Reports() {}

    public static Comparison of(VerifyReport report, String name) {
        return report.comparisons().stream()
                .filter(each -> each.name().equals(name))
                .findFirst()
                .orElseThrow();
    }

    /** Returns a line for each comparison that is not equal, as in {@code public.t different: missing (id)=(1), extra (id)=(2)}. */
    public static List<String> lines(VerifyReport report) {
        return report.comparisons().stream()
                .filter(each -> each.outcome() != Comparison.Outcome.EQUAL)
                .map(each -> (each.name() + " " + each.outcome() + ": "
                                + each.differences().stream()
                                        .map(one -> one.kind() + " " + one.key())
                                        .collect(joining(", ")))
                        .strip())
                .toList();
    }
}
