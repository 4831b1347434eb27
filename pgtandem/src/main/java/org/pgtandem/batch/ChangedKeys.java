package org.pgtandem.batch;

import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;
import org.pgtandem.catalog.Column;
import org.pgtandem.catalog.Table;
import org.pgtandem.connect.BinaryType;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Row;
import org.pgtandem.decode.RowChange;
import org.pgtandem.decode.Tuple;

/** The keys of the rows that one writer has inserted or updated, by which either side can find those rows. */
public final class ChangedKeys {
    private final TableShape shape;
    private final boolean findable;
    private final List<ColumnValues> columns;
    private int count;

    public ChangedKeys(TableWriter writer) {
        this.shape = writer.shape();
        // Reading a value of any other type could run users' code.
        this.findable =
                !shape.keyless && shape.columnsAt(shape.keyPlaces).stream().allMatch(ChangedKeys::isBuiltIn);
        this.columns = shape.carriersAt(shape.keyPlaces).stream()
                .map(ColumnValues::new)
                .toList();
    }

    /** Returns false, and adds nothing, if the row cannot be found by a key. A delete adds nothing either. */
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
        return columns.stream().mapToLong(ColumnValues::lengthInBytes).sum();
    }

    /** Whether {@link #locate} can look in this table. */
    public boolean fit(Table table) {
        return shape.columnsAt(shape.keyPlaces).stream()
                .allMatch(key -> table.findColumn(key.name())
                        .filter(column -> column.type().equals(key.type()))
                        .isPresent());
    }

    /** @param reader is given a number, a table's OID and a ctid for each row that is there */
    public <T> List<T> locate(Database database, Table table, Function<Row, T> reader) {
        if (count == 0) {
            return List.of();
        }
        List<Column> key = shape.columnsAt(shape.keyPlaces).stream()
                .map(column -> table.findColumn(column.name()).orElseThrow())
                .toList();
        return database.query(
                new Statements(table, database.encoding(), false, false, shape.binary).locateByKey(key),
                reader,
                Stream.concat(Stream.of(count), columns.stream()).toArray());
    }

    private static boolean isBuiltIn(Column column) {
        return BinaryType.named(column.type()).isPresent();
    }
}
