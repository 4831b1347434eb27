package org.pgtandem.internal.target.write;

import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.BinaryType;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.source.decode.RowChange;
import org.pgtandem.internal.source.decode.Tuple;

/**
 * Collects the keys of the rows that one {@link TableWriter} has inserted or updated, so that those rows can be found
 * on the source and on the target.
 */
public final class ChangedKeys {
    private final ColumnBinding shape;
    private final boolean findable;
    private final List<ColumnArray> columns;
    private int count;

    public ChangedKeys(TableWriter writer) {
        this.shape = writer.shape();
        // Only keys of built-in types are used, because parsing a value of any other type could run users' code.
        this.findable =
                !shape.keyless && shape.columnsAt(shape.keyPlaces).stream().allMatch(ChangedKeys::isBuiltIn);
        this.columns =
                shape.carriersAt(shape.keyPlaces).stream().map(ColumnArray::new).toList();
    }

    /**
     * Adds the key of a changed row. Returns false, and adds nothing, if the row cannot be found by a key. For a
     * delete, it adds nothing and returns true.
     */
    public boolean add(RowChange change) {
        Tuple after = change.after();
        if (after == null) {
            return true;
        }
        if (!findable || after.hasUnchanged(shape.keyPlaces)) {
            return false;
        }
        for (int index = 0; index < columns.size(); index++) {
            columns.get(index).add(after, shape.keyPlaces[index]);
        }
        count++;
        return true;
    }

    public long bytes() {
        return columns.stream().mapToLong(ColumnArray::lengthInBytes).sum();
    }

    /** Returns whether the table has the key's columns with the same types, so that {@link #locate} can search it. */
    public boolean fit(Table table) {
        return shape.columnsAt(shape.keyPlaces).stream()
                .allMatch(key -> table.findColumn(key.name())
                        .filter(column -> column.type().equals(key.type()))
                        .isPresent());
    }

    /**
     * Finds the rows with the collected keys in a table.
     *
     * @param reader is called for each row found, with the key's number, the tableoid and the ctid
     */
    public <T> List<T> locate(PgConnection connection, Table table, Function<Row, T> reader) {
        if (count == 0) {
            return List.of();
        }
        List<Column> key = shape.columnsAt(shape.keyPlaces).stream()
                .map(column -> table.findColumn(column.name()).orElseThrow())
                .toList();
        return connection.query(
                new StatementBuilder(table, connection.encoding(), false, false, shape.binary).locateByKey(key),
                reader,
                Stream.concat(Stream.of(count), columns.stream()).toArray());
    }

    private static boolean isBuiltIn(Column column) {
        return BinaryType.named(column.type()).isPresent();
    }
}
