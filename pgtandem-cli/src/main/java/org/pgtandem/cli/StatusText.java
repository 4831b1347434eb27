package org.pgtandem.cli;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.pgtandem.cli.terminal.Columns;
import org.pgtandem.cli.terminal.TableProgress;
import org.pgtandem.cli.terminal.Units;
import org.pgtandem.model.Conflict;
import org.pgtandem.model.Problem;
import org.pgtandem.model.Status;
import org.pgtandem.model.TableStatus;

/**
 * Formats a status as text. Errors and warnings come before the tables, because {@code --watch} shows only what fits on
 * the screen.
 */
final class StatusText {
    private StatusText() {}

    /** @param kind what the status describes: "Subscription" or "Stream" */
    static String of(String kind, Status status) {
        List<String> paragraphs = new ArrayList<>();
        paragraphs.add(summary(kind, status));
        errors(status).forEach(error -> paragraphs.add("error: " + error));
        status.warnings().forEach(warning -> paragraphs.add("warning: " + warning));
        if (!status.needingVerify().isEmpty()) {
            paragraphs.add("May differ from the source until `pgtandem verify --repair`:\n  "
                    + String.join("\n  ", status.needingVerify()));
        }
        if (!status.tables().isEmpty()) {
            paragraphs.add(tables(status.tables()));
        }
        if (!status.copiedOnce().isEmpty()) {
            paragraphs.add("Not streamed, and refreshed only by wait:\n  " + String.join("\n  ", status.copiedOnce()));
        }
        return String.join("\n\n", paragraphs);
    }

    private static String summary(String kind, Status status) {
        Columns summary = new Columns("<<");
        summary.add(kind, status.name());
        summary.add("State", status.state().toString());
        if (status.reversed()) {
            summary.add("Direction", "back, from --target to --source");
        }
        status.position().ifPresent(position -> summary.add("Position", position));
        summary.add("Lag", lag(status));
        status.retainedWalBytes().ifPresent(bytes -> summary.add("WAL held", Units.bytes(bytes) + " on the source"));
        if (status.parkedBytes() > 0) {
            summary.add("Parked", Units.bytes(status.parkedBytes()) + " on the target");
        }
        long ready = status.tables().stream()
                .filter(table -> table.state() == TableStatus.State.READY)
                .count();
        summary.add("Tables", ready + " of " + status.tables().size() + " ready");
        status.sequenceAge()
                .ifPresent(age -> summary.add(
                        "Sequences", Units.count(status.sequenceCount()) + ", read " + Units.duration(age) + " ago"));
        if (status.pendingSchemaSteps() > 0) {
            summary.add("Schema", Units.count(status.pendingSchemaSteps(), "step") + " to go");
        }
        if (!status.conflicts().isEmpty()) {
            summary.add("Conflicts", conflicts(status.conflicts()));
        }
        status.waitingFor().forEach(cause -> summary.add("Waiting for", cause));
        return String.join("\n", summary.lines());
    }

    /** Returns indented lines about a conflict's transaction, to append to a problem's text. */
    static String transactionOf(Conflict conflict) {
        return "\n  conflict: " + conflict.kind() + "\n  transaction: " + conflict.transaction()
                + (conflict.changes().isEmpty() ? "" : ", with " + String.join(", ", conflict.changes()));
    }

    private static String conflicts(Map<Conflict.Kind, Long> counts) {
        return new TreeMap<>(counts)
                .entrySet().stream()
                        .map(count -> Units.count(count.getValue()) + " " + count.getKey())
                        .collect(Collectors.joining(", "));
    }

    private static String lag(Status status) {
        List<String> figures = new ArrayList<>();
        status.lag().ifPresent(lag -> figures.add(Units.duration(lag)));
        status.lagBytes().ifPresent(bytes -> figures.add(Units.bytes(bytes)));
        return figures.isEmpty() ? "unknown" : String.join(", ", figures);
    }

    /** Returns all errors without duplicates, since the subscription's error is often also a table's. */
    private static List<String> errors(Status status) {
        List<Problem> errors = new ArrayList<>();
        status.error().ifPresent(errors::add);
        status.tables().forEach(table -> table.error().ifPresent(errors::add));
        return errors.stream().map(StatusText::withContext).distinct().toList();
    }

    private static String withContext(Problem error) {
        StringBuilder text = new StringBuilder(error.toString());
        error.table().ifPresent(table -> text.append("\n  table: ").append(table));
        error.key().ifPresent(key -> text.append("\n  key: ").append(key));
        error.position().ifPresent(position -> text.append("\n  position: ").append(position));
        error.conflict().map(StatusText::transactionOf).ifPresent(text::append);
        return text.toString();
    }

    private static String tables(List<TableStatus> tables) {
        Columns columns = new Columns("<<>>");
        columns.add("TABLE", "STATE", "ROWS COPIED", "SIZE");
        tables.stream()
                .sorted(TableProgress.MOST_URGENT_FIRST)
                .forEach(table -> columns.add(
                        table.name(), state(table), Units.count(table.copiedRows()), Units.bytes(table.sizeBytes())));
        return String.join("\n", columns.lines());
    }

    private static String state(TableStatus table) {
        return table.state()
                + (table.state() == TableStatus.State.COPYING ? " " + Units.percent(table.copiedFraction()) : "");
    }
}
