package org.pgtandem.internal.mapping;

import java.util.List;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.source.Publication;
import org.pgtandem.internal.source.TableLayout;

/**
 * Describes how one source table becomes a target table. A subscription stores the mapping with the table, so that
 * every process uses the same one, until the table is copied again or DDL changes it.
 *
 * @param layout the source table, with the columns that the filter keeps
 */
public record TableMapping(TableLayout layout, TargetName targetName, Filter filter, RowTransform rows) {
    public TableName sourceName() {
        return layout.name();
    }

    public boolean filtersRows() {
        return !filter.condition().isEmpty();
    }

    /** Returns whether the source's table still has the name and the definition that this mapping was made for. */
    public boolean isCurrentFor(Table source, int sourceMajor) {
        return withLayoutOf(source, sourceMajor).equals(this);
    }

    /** Returns a mapping with the same target table and filter, for the source's table as it is now. */
    public TableMapping withLayoutOf(Table source, int sourceMajor) {
        return new TableMapping(TableLayout.of(source, sourceMajor, filter.columns()), targetName, filter, rows);
    }

    /**
     * Returns the mapping after replayed DDL has renamed the target's table. The same statement gave the source's table
     * that name too.
     */
    public TableMapping renamedByDdl(TargetName name) {
        return new TableMapping(layout.renamed(name.toTableName()), name, filter, rows);
    }

    /**
     * Returns the row filter as the user gave it, or {@code true} if there is none. Use it for a table that is not
     * published.
     */
    public String condition() {
        return filtersRows() ? filter.condition() : "true";
    }

    /**
     * Returns the row filter of the table's entry in the publication, or the user's text if that entry is gone. Only
     * the publication's filter follows a column's rename, and has its constants as the stream evaluates them.
     */
    public String condition(Publication publication, long membership) {
        return filtersRows() ? publication.rowFilter(membership).orElseGet(this::condition) : "true";
    }

    /** Returns the query that reads the written columns from the source, for the rows that meet a condition. */
    public String query(Table source, String condition) {
        return "SELECT " + rows.selectList(layout.writtenColumns()) + " FROM " + source.fromItem() + " WHERE "
                + condition;
    }

    /** The columns that must be equal on both sides: those that are replicated, and those that both sides compute and store. */
    public List<String> comparedColumns(Table source, Table target) {
        return source.columns().stream()
                .filter(column -> column.isGenerated()
                        ? isStored(column)
                                && target.findColumn(column.name())
                                        .filter(TableMapping::isStored)
                                        .isPresent()
                        : filter.includes(column))
                .map(Column::name)
                .toList();
    }

    private static boolean isStored(Column column) {
        return column.generation() == Column.Generation.STORED;
    }
}
