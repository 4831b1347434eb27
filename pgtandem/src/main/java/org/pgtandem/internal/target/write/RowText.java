package org.pgtandem.internal.target.write;

import static java.util.stream.Collectors.joining;

import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.IntStream;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.source.decode.RowChange;
import org.pgtandem.internal.source.decode.Tuple;

/** Formats rows for messages, as in {@code (id, note)=(4711, paid)}. */
final class RowText {
    static final int MAX_BYTES = 100;

    private final ColumnBinding binding;

    RowText(ColumnBinding binding) {
        this.binding = binding;
    }

    /** Formats the change's key, or in a keyless table its first few columns. */
    String key(RowChange change) {
        return of(change.keyTuple(), IntStream.of(binding.keyIndexes).limit(10).toArray());
    }

    String row(RowChange change) {
        Tuple after = change.after();
        return after == null ? of(change.keyTuple(), binding.keyIndexes) : of(after, binding.writtenIndexes);
    }

    /**
     * Formats one value, shortened if it is long.
     *
     * @param length the length of the whole value. The array need only contain its first {@link #MAX_BYTES} bytes
     */
    String value(byte[] bytes, int offset, int length) {
        int shown = Math.min(MAX_BYTES, length);
        // In an encoding other than UTF-8, bytes outside ASCII are escaped, because their meaning is unknown and the
        // message must be storable on the target.
        String text = binding.statements.takesText()
                ? new String(bytes, offset, shown, StandardCharsets.UTF_8)
                : IntStream.range(offset, offset + shown)
                        .mapToObj(at -> bytes[at] < 0
                                ? "\\x" + HexFormat.of().toHexDigits(bytes[at])
                                : Character.toString(bytes[at]))
                        .collect(joining());
        return shown < length ? text + "..." : text;
    }

    static String of(List<Column> columns, List<String> values) {
        return columns.stream().map(column -> Sql.readable(column.name())).collect(joining(", ", "(", ")=("))
                + String.join(", ", values) + ")";
    }

    private String of(Tuple tuple, int[] indexes) {
        return of(
                binding.columnsAt(indexes),
                IntStream.of(indexes).mapToObj(index -> value(tuple, index)).toList());
    }

    private String value(Tuple tuple, int index) {
        if (tuple.isNull(index) || tuple.isUnchanged(index)) {
            return tuple.isNull(index) ? "null" : "unchanged";
        }
        return value(tuple.bytes(), tuple.offset(index), tuple.length(index));
    }
}
