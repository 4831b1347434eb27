package org.pgtandem.cli;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import org.pgtandem.cli.terminal.Units;
import org.pgtandem.model.CheckReport;

/**
 * Formats a check's report as text. The obstacles and the verdict come last, so that a long plan cannot scroll them off
 * the screen.
 */
final class CheckText {
    private CheckText() {}

    static String of(String command, CheckReport report) {
        List<String> paragraphs = new ArrayList<>();
        if (!report.plan().isEmpty()) {
            paragraphs.add(report.plan().stream()
                    .collect(Collectors.joining("\n  ", "What `" + command + "` would do:\n  ", "")));
        }
        report.warnings().forEach(warning -> paragraphs.add("warning: " + warning));
        report.obstacles().forEach(obstacle -> paragraphs.add("obstacle: " + obstacle));
        int obstacles = report.obstacles().size();
        paragraphs.add(
                obstacles == 0
                        ? "No obstacles: `pgtandem " + command + "` can start."
                        : Units.count(obstacles, "obstacle") + ": `pgtandem " + command + "` would be refused.");
        return String.join("\n\n", paragraphs);
    }
}
