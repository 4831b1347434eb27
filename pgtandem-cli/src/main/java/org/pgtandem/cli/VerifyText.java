package org.pgtandem.cli;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import org.pgtandem.cli.terminal.Units;
import org.pgtandem.model.Comparison;
import org.pgtandem.model.Difference;
import org.pgtandem.model.VerifyReport;

/**
 * Formats the report of {@code verify} as text: each comparison whose outcome is not EQUAL, what was left out, and the
 * verdict.
 */
final class VerifyText {
    private static final Pattern CONTROL = Pattern.compile("\\p{Cc}");

    private VerifyText() {}

    static String of(VerifyReport report) {
        List<String> lines = new ArrayList<>();
        report.comparisons().stream()
                .filter(each -> each.outcome() != Comparison.Outcome.EQUAL)
                .forEach(each -> describe(each, lines));
        lines.add("Left out:");
        report.leftOut().forEach(line -> lines.add("  " + line));
        lines.add(summary(report));
        // Escape control characters, because a row's key is untrusted data that could forge a line or control the
        // terminal.
        return lines.stream()
                .map(line -> CONTROL.matcher(line)
                        .replaceAll(found ->
                                "\\\\x%02x".formatted((int) found.group().charAt(0))))
                .collect(joining("\n"));
    }

    private static void describe(Comparison comparison, List<String> lines) {
        String counts = comparison.differing() == 0
                ? ""
                : " (%s missing, %s extra, %s changed)"
                        .formatted(
                                Units.count(comparison.missing()),
                                Units.count(comparison.extra()),
                                Units.count(comparison.changed()));
        lines.add(comparison.name() + ": " + comparison.outcome().toString().replace('-', ' ') + counts);
        if (!comparison.reason().isEmpty()) {
            lines.add("  " + comparison.reason());
        }
        for (Difference difference : comparison.differences()) {
            lines.add("  %-7s  %s%s"
                    .formatted(
                            difference.kind(),
                            difference.key(),
                            difference.detail().isEmpty() ? "" : ": " + difference.detail()));
        }
        if (comparison.differing() > comparison.differences().size()) {
            lines.add("  and "
                    + Units.count(
                            comparison.differing() - comparison.differences().size()) + " more");
        }
    }

    private static String summary(VerifyReport report) {
        List<Comparison> equal =
                report.comparisons().stream().filter(Comparison::isEqual).toList();
        List<Comparison> tables = equal.stream()
                .filter(each -> each.subject() == Comparison.Subject.TABLE)
                .toList();
        List<String> parts = new ArrayList<>(List.of(Units.count(tables.size(), "table") + " with "
                + Units.count(tables.stream().mapToLong(Comparison::compared).sum(), "row")));
        for (Comparison each : equal) {
            switch (each.subject()) {
                case SCHEMA -> parts.add("the schema");
                case SEQUENCES -> parts.add(Units.count(each.compared(), "sequence"));
                case LARGE_OBJECTS -> parts.add(Units.count(each.compared(), "large object"));
                case TABLE -> {}
            }
        }
        String rest = String.join(", ", parts) + ".";
        return report.isEqual() ? "Equal: " + rest : "NOT EQUAL; see above. The rest matches: " + rest;
    }
}
