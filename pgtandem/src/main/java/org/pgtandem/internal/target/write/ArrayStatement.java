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

/** One statement, and the rows that it is for. Its parameters are the columns of a first and a second tuple of each. */
final class ArrayStatement {
    private final String sql;
    private final int[] firstPlaces;
    private final int[] secondPlaces;
    private final ColumnArray[] columns;
    private int rows;

    ArrayStatement(String sql, int[] firstPlaces, int[] secondPlaces, List<BinaryType> types) {
        this.sql = sql;
        this.firstPlaces = firstPlaces;
        this.secondPlaces = secondPlaces;
        this.columns = types.stream().map(ColumnArray::new).toArray(ColumnArray[]::new);
    }

    void add(Tuple first, Tuple second) {
        int column = 0;
        for (int place : firstPlaces) {
            columns[column++].add(first, place);
        }
        for (int place : secondPlaces) {
            columns[column++].add(second, place);
        }
        rows++;
    }

    /** @param onMissing told how many of the rows the target does not have, if any */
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

    /** For the queries of {@link StatementBuilder} that find where rows lie. */
    <T> List<T> locate(PgConnection target, TableCode code, Function<Row, T> reader) {
        return code.on(target)
                .locate(
                        sql,
                        code.isConfined()
                                ? columns
                                : Stream.concat(Stream.of(rows), Stream.of(columns))
                                        .toArray(),
                        reader);
    }
}
