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

/** The keys of the rows that one writer has inserted or updated, by which either side can find those rows. */
public final class ChangedKeys {
    private final ColumnBinding shape;
    private final boolean findable;
    private final List<ColumnArray> columns;
    private int count;

    public ChangedKeys(TableWriter writer) {
        this.shape = writer.shape();
        // Reading a value of any other type could run users' code.
        this.findable =
                !shape.keyless && shape.columnsAt(shape.keyPlaces).stream().allMatch(ChangedKeys::isBuiltIn);
        this.columns =
                shape.carriersAt(shape.keyPlaces).stream().map(ColumnArray::new).toList();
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
        return columns.stream().mapToLong(ColumnArray::lengthInBytes).sum();
    }

    /** Whether {@link #locate} can look in this table. */
    public boolean fit(Table table) {
        return shape.columnsAt(shape.keyPlaces).stream()
                .allMatch(key -> table.findColumn(key.name())
                        .filter(column -> column.type().equals(key.type()))
                        .isPresent());
    }

    /** @param reader is given a number, a table's OID and a ctid for each row that is there */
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
