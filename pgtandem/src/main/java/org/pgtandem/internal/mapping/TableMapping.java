package org.pgtandem.internal.mapping;

import java.util.List;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.source.Publication;
import org.pgtandem.internal.source.TableLayout;

/**
 * How one source table becomes a target table. A subscription stores it with the table, so that every process goes by the
 * same one, until the table is copied again or DDL changes it.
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

    /** Whether the source's table still has the name and the definition that this was made for. */
    public boolean describes(Table source, int sourceMajor) {
        return withLayoutOf(source, sourceMajor).equals(this);
    }

    /** The same target table and filter, for the source's table as it is now. */
    public TableMapping withLayoutOf(Table source, int sourceMajor) {
        return new TableMapping(TableLayout.of(source, sourceMajor, filter.columns()), targetName, filter, rows);
    }

    /** The same after replayed DDL has renamed the target's table. The statement gave the source's the same name. */
    public TableMapping renamedByDdl(TargetName name) {
        return new TableMapping(layout.renamed(name.inCatalog()), name, filter, rows);
    }

    /** The condition that picks the source's rows, as the user gave it. It serves for a table that is not published. */
    public String condition() {
        return filtersRows() ? filter.condition() : "true";
    }

    /**
     * The condition of the table's entry in the publication, if it still has that entry. Only that one follows a column's
     * rename, and has its constants as the stream reads them.
     */
    public String condition(Publication publication, long membership) {
        return filtersRows() ? publication.condition(membership).orElseGet(this::condition) : "true";
    }

    /** The source's query for what is written to the target, from the rows that meet a condition. */
    public String query(Table source, String condition) {
        return "SELECT " + rows.selectList(layout.written()) + " FROM " + source.rows() + " WHERE " + condition;
    }

    /** The columns that must be equal on both sides: those that are replicated, and those that both sides compute and store. */
    public List<String> comparedColumns(Table source, Table target) {
        return source.columns().stream()
                .filter(column -> column.isGenerated()
                        ? isStored(column)
                                && target.findColumn(column.name())
                                        .filter(TableMapping::isStored)
                                        .isPresent()
                        : filter.keeps(column))
                .map(Column::name)
                .toList();
    }

    private static boolean isStored(Column column) {
        return column.generation() == Column.Generation.STORED;
    }
}
