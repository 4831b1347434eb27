package org.pgtandem.internal.source;

import java.util.List;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.Table;

/**
 * A table's entry in a publication.
 *
 * @param columns its column list; empty for all columns
 * @param condition its row filter as SQL; empty for all rows
 */
public record PublishedTable(Table table, List<String> columns, String condition) {
    public static PublishedTable whole(Table table) {
        return new PublishedTable(table, List.of(), "");
    }

    /** Returns the entry in the syntax of CREATE PUBLICATION and ALTER PUBLICATION. */
    public String sql() {
        return table.fromItem() + restrictions();
    }

    /**
     * Returns the column list and WHERE clause that follow the table's name. Generated columns are not listed, because
     * the target computes them.
     */
    public String restrictions() {
        List<String> listed = table.columns().stream()
                .filter(column -> columns.contains(column.name()) && !column.isGenerated())
                .map(Column::name)
                .toList();
        return (columns.isEmpty() ? "" : " (" + Sql.identifiers(listed) + ")")
                + (condition.isEmpty() ? "" : " WHERE (" + condition + ")");
    }
}
