package org.pgtandem.cli.terminal;

import static org.pgtandem.cli.terminal.TableProgress.fraction;
import static org.pgtandem.cli.terminal.TableProgress.inState;
import static org.pgtandem.cli.terminal.TableProgress.totalFraction;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import org.pgtandem.model.Status;
import org.pgtandem.model.TableStatus;

/** Turns successive statuses into lines: a bar for each table that is being copied, one for all, and a summary. */
final class ProgressBars {
    private static final int NAME_WIDTH = 24;
    private static final int WIDTH_WITHOUT_BAR = 66;
    private static final int LINES_BESIDE_TABLES = 4;

    private final RateEstimator totalEstimator = new RateEstimator();
    private final Map<String, RateEstimator> tableEstimators = new HashMap<>();

    /**
     * Returns the lines for a status.
     *
     * @param time the time since any fixed origin
     */
    List<String> lines(Status status, Duration time, Window window) {
        List<TableStatus> tables = status.tables();
        List<TableStatus> copying = inState(tables, TableStatus.State.COPYING);
        tableEstimators
                .keySet()
                .retainAll(copying.stream().map(TableStatus::name).toList());
        Frame frame = new Frame(time, Math.max(5, Math.min(40, window.columns() - WIDTH_WITHOUT_BAR)));
        List<String> lines = new ArrayList<>();
        for (TableStatus table : copying) {
            if (lines.size() < window.rows() - LINES_BESIDE_TABLES) {
                RateEstimator estimator = tableEstimators.computeIfAbsent(table.name(), name -> new RateEstimator());
                lines.add(frame.bar(table.name(), estimator, table.copiedRows(), fraction(table)));
            }
        }
        long rows = tables.stream().mapToLong(TableStatus::copiedRows).sum();
        lines.add(frame.bar("total", totalEstimator, rows, totalFraction(tables)));
        lines.add(summary(status, rows));
        status.waitingFor().stream().limit(1).forEach(cause -> lines.add("waiting for " + cause));
        return lines;
    }

    private static String summary(Status status, long rows) {
        int ready = inState(status.tables(), TableStatus.State.READY).size();
        int steps = status.pendingSchemaSteps();
        return ready + " of " + Units.count(status.tables().size(), "table") + " ready, " + Units.count(rows, "row")
                + " copied" + (steps == 0 ? "" : ", " + Units.count(steps, "schema step") + " to go");
    }

    private record Frame(Duration time, int barWidth) {
        String bar(String name, RateEstimator estimator, long rows, double fraction) {
            estimator.record(time, rows, fraction);
            int filled = (int) (fraction * barWidth);
            OptionalLong rate = fraction < 1 ? estimator.rowsPerSecond() : OptionalLong.empty();
            return "%s [%s] %4s %16s  %s"
                    .formatted(
                            fit(name),
                            "#".repeat(filled) + "-".repeat(barWidth - filled),
                            Units.percent(fraction),
                            rate.isPresent() ? Units.count(rate.getAsLong()) + " rows/s" : "",
                            estimator
                                    .timeLeft()
                                    .map(left -> Units.duration(left) + " left")
                                    .orElse(""))
                    .stripTrailing();
        }

        /** Pads or shortens a name. A long name keeps its end, because that is where the names of partitions differ. */
        private static String fit(String name) {
            return name.length() <= NAME_WIDTH
                    ? name + " ".repeat(NAME_WIDTH - name.length())
                    : "..." + name.substring(name.length() - NAME_WIDTH + 3);
        }
    }
}
