package org.pgtandem.internal.stream;

import static java.util.stream.Collectors.joining;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.source.decode.Tuple;
import org.pgtandem.output.Values;

/** A row's values, read directly from the received tuple. */
final class TupleValues implements Values {
    private final DescribedTable table;
    private final Tuple tuple;
    private final boolean wholeRow;

    TupleValues(DescribedTable table, Tuple tuple, boolean wholeRow) {
        this.table = table;
        this.tuple = tuple;
        this.wholeRow = wholeRow;
    }

    static byte[] copy(Tuple tuple, int column) {
        return Arrays.copyOfRange(tuple.bytes(), tuple.offset(column), tuple.offset(column) + tuple.length(column));
    }

    @Override
    public State state(int column) {
        if (tuple.isNull(Objects.checkIndex(column, tuple.size()))) {
            return wholeRow || table.isInIdentity(column) ? State.NULL : State.NOT_SENT;
        }
        return tuple.isUnchanged(column) ? State.UNCHANGED : State.PRESENT;
    }

    @Override
    public @Nullable String text(int column) {
        if (state(column) == State.NULL) {
            return null;
        }
        requirePresent(column);
        return new String(tuple.bytes(), tuple.offset(column), tuple.length(column), StandardCharsets.UTF_8);
    }

    @Override
    public @Nullable String text(String column) {
        return text(table.indexOf(column));
    }

    @Override
    public byte[] utf8(int column) {
        requirePresent(column);
        return copy(tuple, column);
    }

    @Override
    public @Nullable Object value(int column) {
        String text = text(column);
        return text == null ? null : table.columns().get(column).type().parse(text);
    }

    @Override
    public @Nullable Object value(String column) {
        return value(table.indexOf(column));
    }

    @Override
    public String toString() {
        return IntStream.range(0, tuple.size())
                .filter(column -> state(column) != State.NOT_SENT)
                .mapToObj(column -> table.columns().get(column).name() + "=" + tuple.describe(column))
                .collect(joining(", ", "{", "}"));
    }

    private void requirePresent(int column) {
        if (state(column) != State.PRESENT) {
            throw new IllegalStateException(
                    "column " + Sql.readable(table.columns().get(column).name()) + " of " + table + " is "
                            + state(column) + " in this change; see Values.state");
        }
    }
}
