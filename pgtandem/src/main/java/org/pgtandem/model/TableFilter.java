package org.pgtandem.model;

import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Limits what is replicated of a table, in its copy and in the stream alike. Needs a source of version 15 or later.
 * Immutable.
 *
 * <p>A filter that would make the source's own UPDATEs fail is refused: the condition may use only columns of the
 * replica identity, and the columns must include them all.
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

    /** All rows and columns of the tables that match a pattern, and of their partitions. */
    public static TableFilter of(String table) {
        return new TableFilter(table, null, List.of());
    }

    /** Only the rows for which an SQL condition is true. */
    public TableFilter where(String condition) {
        return new TableFilter(table, condition, columns);
    }

    /** Only these columns, named exactly and without quotes. */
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

    /** Empty for all columns. */
    public List<String> columns() {
        return columns;
    }
}
