package org.pgtandem.internal.stream.format;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.output.Change;
import org.pgtandem.output.ColumnDefinition;
import org.pgtandem.output.ColumnType;
import org.pgtandem.output.Quoting;
import org.pgtandem.output.TableDefinition;
import org.pgtandem.output.Values;

/** Builds the SQL statement that replays one row change. */
final class RowStatement {
    /** The types whose {@code =} is on the script's search path, and so can find a row through an index. */
    private static final Set<String> COMPARABLE = Set.of(
            "bool",
            "int2",
            "int4",
            "int8",
            "oid",
            "numeric",
            "float4",
            "float8",
            "text",
            "varchar",
            "bpchar",
            "name",
            "bytea",
            "uuid",
            "date",
            "time",
            "timestamp",
            "timestamptz",
            "interval",
            "inet",
            "macaddr",
            "jsonb");

    private final Change change;
    private final TableDefinition table;

    RowStatement(Change change) {
        this.change = change;
        this.table = change.table();
    }

    /**
     * Returns a condition that a column has exactly this value, which also works for a type without {@code =}. The CASE
     * gives the constant the column's type, so that the same output function prints both under the same settings. A
     * cast to text would not ensure that.
     */
    static String exactMatch(String column, String value) {
        return "num_nulls(" + column + ") = 0 AND format('%s', " + column
                + ") COLLATE \"C\" = format('%s', CASE WHEN false THEN " + column + " ELSE " + Quoting.literal(value)
                + " END)";
    }

    String text() {
        return switch (change.kind()) {
            case SNAPSHOT, INSERT -> insertion("VALUES (", ")");
            case UPDATE -> update();
            case DELETE -> "DELETE FROM ONLY " + table.sqlName() + where();
        };
    }

    private String insertion(String beforeValues, String afterValues) {
        List<Integer> written = writableColumns().boxed().toList();
        if (written.isEmpty()) {
            return "INSERT INTO " + table.sqlName() + " DEFAULT VALUES";
        }
        boolean overrides = table.columns().stream().anyMatch(ColumnDefinition::isAlwaysIdentity);
        return "INSERT INTO " + table.sqlName()
                + written.stream().map(this::name).collect(joining(", ", " (", ") "))
                + (overrides ? "OVERRIDING SYSTEM VALUE " : "")
                + written.stream().map(this::newValue).collect(joining(", ", beforeValues, afterValues));
    }

    private String update() {
        Values after = change.after().orElseThrow();
        if (writableColumns()
                .anyMatch(column -> table.columns().get(column).isAlwaysIdentity() && !isUnchanged(column))) {
            return "WITH old AS (DELETE FROM ONLY " + table.sqlName() + where() + " RETURNING *) "
                    + insertion("SELECT ", " FROM old");
        }
        String assignments = writableColumns()
                .filter(column ->
                        after.isKnown(column) && !table.columns().get(column).isAlwaysIdentity())
                .mapToObj(column -> name(column) + " = " + newValue(column))
                .collect(joining(", "));
        return assignments.isEmpty()
                ? "-- an update that changed nothing"
                : "UPDATE ONLY " + table.sqlName() + " SET " + assignments + where();
    }

    /** Returns whether an update is known to have left a column's value unchanged. */
    private boolean isUnchanged(int column) {
        return table.identity().contains(column)
                && change.before()
                        .map(before -> Objects.equals(
                                before.text(column),
                                change.after().orElseThrow().text(column)))
                        .orElse(true);
    }

    /**
     * Returns the WHERE clause that finds the row. Under REPLICA IDENTITY FULL it picks a single ctid, because the
     * source changed only one of possibly several equal rows.
     */
    private String where() {
        Values old = change.before().or(change::after).orElseThrow();
        String condition = table.identity().stream()
                // Skip generated columns when matching the whole row, where they add nothing. A key needs all its
                // columns.
                .filter(column ->
                        !(table.hasFullIdentity() && table.columns().get(column).isGenerated()))
                .map(column -> matches(column, old.text(column)))
                .collect(joining(" AND "));
        return table.hasFullIdentity()
                ? " WHERE ctid = (SELECT ctid FROM ONLY " + table.sqlName()
                        + (condition.isEmpty() ? "" : " WHERE " + condition) + " LIMIT 1)"
                : " WHERE " + condition;
    }

    private String matches(int column, @Nullable String value) {
        if (value == null) {
            return "num_nulls(" + name(column) + ") = 1";
        }
        ColumnType type = table.columns().get(column).type().base();
        String equal = name(column) + " = " + Quoting.literal(value);
        String exact = exactMatch(name(column), value);
        if (type.isBuiltIn() && COMPARABLE.contains(type.catalogName())) {
            return table.hasFullIdentity() ? equal + " AND " + exact : equal;
        }
        return exact;
    }

    private String newValue(int column) {
        Values after = change.after().orElseThrow();
        if (!after.isKnown(column)) {
            return "old." + name(column);
        }
        String text = after.text(column);
        return text == null ? "NULL" : Quoting.literal(text);
    }

    private IntStream writableColumns() {
        return IntStream.range(0, table.columns().size())
                .filter(column -> !table.columns().get(column).isGenerated());
    }

    private String name(int column) {
        return Quoting.identifier(table.columns().get(column).name());
    }
}
