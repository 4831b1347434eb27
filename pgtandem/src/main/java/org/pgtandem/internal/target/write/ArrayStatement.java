package org.pgtandem.internal.target.write;

import java.util.List;
import java.util.function.Function;
import java.util.function.LongConsumer;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.BinaryType;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Pipeline;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.source.decode.Tuple;

/**
 * A statement that handles many rows at once, with one array parameter for each column. Each row supplies its values
 * from two tuples, such as an old key and a new row.
 */
final class ArrayStatement {
    private final String sql;
    private final int[] firstIndexes;
    private final int[] secondIndexes;
    private final ColumnArray[] columns;
    private int rows;

    ArrayStatement(String sql, int[] firstIndexes, int[] secondIndexes, List<BinaryType> types) {
        this.sql = sql;
        this.firstIndexes = firstIndexes;
        this.secondIndexes = secondIndexes;
        this.columns = types.stream().map(ColumnArray::new).toArray(ColumnArray[]::new);
    }

    void add(Tuple first, Tuple second) {
        int column = 0;
        for (int index : firstIndexes) {
            columns[column++].add(first, index);
        }
        for (int index : secondIndexes) {
            columns[column++].add(second, index);
        }
        rows++;
    }

    /**
     * Adds the statement to a pipeline, expecting it to change one target row for each added row.
     *
     * @param onMissing is called with the number of rows that the target does not have, if there are any
     */
    void addTo(Pipeline pipeline, TableCode code, LongConsumer onMissing) {
        addExpecting(pipeline, code, rows, changed -> {
            if (changed > rows) {
                throw new RowCountException("The target has several rows with this key.");
            }
            onMissing.accept(rows - changed);
        });
    }

    void addExpecting(Pipeline pipeline, TableCode code, long expected, LongConsumer onOtherCount) {
        if (rows > 0) {
            TableOwnerSandbox.change(pipeline, code, sql, expected, onOtherCount, columns);
        }
    }

    /** Runs one of the {@code locate} queries of {@link StatementBuilder}, which find the tableoid and ctid of rows. */
    <T> List<T> locate(PgConnection target, TableCode code, Function<Row, T> reader) {
        return code.sandbox(target)
                .locate(
                        sql,
                        code.isSandboxed()
                                ? columns
                                : Stream.concat(Stream.of(rows), Stream.of(columns))
                                        .toArray(),
                        reader);
    }
}
