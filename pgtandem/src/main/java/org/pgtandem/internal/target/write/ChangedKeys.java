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
    private final ColumnBinding binding;
    private final boolean findable;
    private final List<ColumnArray> columns;
    private int count;

    public ChangedKeys(TableWriter writer) {
        this.binding = writer.binding();
        // Only keys of built-in types are used, because parsing a value of any other type could run users' code.
        this.findable = !binding.keyless
                && binding.columnsAt(binding.keyIndexes).stream().allMatch(ChangedKeys::isBuiltIn);
        this.columns = binding.parameterTypesAt(binding.keyIndexes).stream()
                .map(ColumnArray::new)
                .toList();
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
        if (!findable || after.hasUnchanged(binding.keyIndexes)) {
            return false;
        }
        for (int index = 0; index < columns.size(); index++) {
            columns.get(index).add(after, binding.keyIndexes[index]);
        }
        count++;
        return true;
    }

    public long bytes() {
        return columns.stream().mapToLong(ColumnArray::lengthInBytes).sum();
    }

    /** Returns whether the table has the key's columns with the same types, so that {@link #locate} can search it. */
    public boolean canLocateIn(Table table) {
        return binding.columnsAt(binding.keyIndexes).stream()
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
        List<Column> key = binding.columnsAt(binding.keyIndexes).stream()
                .map(column -> table.findColumn(column.name()).orElseThrow())
                .toList();
        return connection.query(
                new StatementBuilder(table, connection.encoding(), false, false, binding.binary).locateByKey(key),
                reader,
                Stream.concat(Stream.of(count), columns.stream()).toArray());
    }

    private static boolean isBuiltIn(Column column) {
        return BinaryType.named(column.type()).isPresent();
    }
}
