package org.pgtandem.model;

import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Restricts which rows and columns of a table are replicated, both in the initial copy and in later changes. It needs
 * PostgreSQL 15 or later on the source. Instances are immutable.
 *
 * <p>A filter that would make UPDATE statements fail on the source is refused. The condition may use only columns of
 * the replica identity, and the column list must include all of them.
 */
public final class TableFilter {
    private final String table;
    private final @Nullable String condition;
    private final List<String> columns;

    private TableFilter(String table, @Nullable String condition, List<String> columns) {
        this.table = table;
        this.condition = condition;
        this.columns = columns;
    }

    /**
     * Returns a filter for the tables that match a pattern, and for their partitions. It passes all rows and columns
     * until it is restricted.
     */
    public static TableFilter of(String table) {
        return new TableFilter(table, null, List.of());
    }

    /** Returns a copy that passes only the rows for which an SQL condition is true. */
    public TableFilter where(String condition) {
        return new TableFilter(table, condition, columns);
    }

    /** Returns a copy that passes only these columns. Give their exact names, without quotes. */
    public TableFilter only(List<String> columns) {
        if (columns.isEmpty()) {
            throw PgtandemException.refused(
                    "the column list of " + table + " is empty",
                    null,
                    "Name the columns to replicate, or leave the list out.");
        }
        return new TableFilter(table, condition, List.copyOf(columns));
    }

    public String table() {
        return table;
    }

    public Optional<String> condition() {
        return Optional.ofNullable(condition);
    }

    /** Returns the columns to replicate. An empty list means all columns. */
    public List<String> columns() {
        return columns;
    }
}
