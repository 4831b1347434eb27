package org.pgtandem.internal.mapping;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.source.decode.Message;
import org.pgtandem.internal.source.decode.RowChange;
import org.pgtandem.internal.source.decode.Tuple;
import org.pgtandem.internal.source.decode.TupleBuilder;
import org.pgtandem.model.Mask;

/**
 * Turns one table's source rows into the rows that the target or the output receives. The number and order of the
 * columns do not change.
 *
 * <p>Rows that this process parses go through {@link #apply}. Rows that are copied from server to server without
 * parsing are selected with {@link #selectList}. The identity transform returns the object that it is given, and copies
 * nothing.
 */
public final class RowTransform {
    public static final RowTransform IDENTITY = new RowTransform(List.of());

    /** One entry for each column, or an empty list for the identity transform. */
    private final List<Optional<Masking>> maskings;

    private final boolean identity;

    private RowTransform(List<Optional<Masking>> maskings) {
        this.maskings = maskings;
        this.identity = maskings.isEmpty();
    }

    static RowTransform masking(List<Optional<Masking>> maskings) {
        return maskings.stream().anyMatch(Optional::isPresent) ? new RowTransform(List.copyOf(maskings)) : IDENTITY;
    }

    public boolean masks(int column) {
        return !identity && maskings.get(column).isPresent();
    }

    /** Whether the column's values become text, whatever its type on the source. */
    public boolean makesText(int column) {
        return masks(column) && maskings.get(column).orElseThrow().method() != Mask.Method.NULL;
    }

    /**
     * Transforms a change from the stream. A masked result has a new message, so it does not hold the original bytes of
     * any masked value.
     */
    public RowChange apply(RowChange change) {
        return identity ? change : mask(change);
    }

    /** Transforms a row from a snapshot. */
    public Tuple apply(Tuple row) {
        if (identity) {
            return row;
        }
        MaskedRow masked = new MaskedRow(row);
        return masked.addTo(new TupleBuilder(row.size(), masked.valueBytes));
    }

    /**
     * Returns the select list for reading these columns from the source. Throws if there are masks, because they cannot
     * be applied in SQL.
     */
    public String selectList(List<String> columns) {
        if (!identity) {
            throw new IllegalStateException("masked rows cannot be read by a query alone");
        }
        return Sql.identifiers(columns);
    }

    private RowChange mask(RowChange change) {
        List<MaskedRow> rows = Stream.of(change.before(), change.after())
                .filter(Objects::nonNull)
                .map(MaskedRow::new)
                .toList();
        Message original = change.message();
        // The message has the table's OID, and then each row preceded by a letter. A second row is always the new row,
        // with the letter N.
        ByteBuffer body = ByteBuffer.allocate(Integer.BYTES
                + rows.stream()
                        .mapToInt(row -> 1 + TupleBuilder.bytesFor(maskings.size(), row.valueBytes))
                        .sum());
        body.put(original.bytes(), original.start(), Integer.BYTES + 1);
        rows.get(0).addTo(new TupleBuilder(body, maskings.size()));
        if (rows.size() > 1) {
            rows.get(1).addTo(new TupleBuilder(body.put((byte) 'N'), maskings.size()));
        }
        return RowChange.read(
                new Message(original.type(), body.array(), 0, body.position()), change.commit(), change.lsnOrXid());
    }

    /** A row with the replacements for its masked values, which are computed first so that its size is known. */
    private final class MaskedRow {
        private final Tuple row;
        private final Map<Integer, byte[]> replacements = new HashMap<>();
        private int valueBytes;

        MaskedRow(Tuple row) {
            if (row.size() != maskings.size() || row.isBinary()) {
                throw new IllegalStateException("masks need rows as text, with the columns that they were chosen for");
            }
            this.row = row;
            for (int column = 0; column < row.size(); column++) {
                if (row.isNull(column) || row.isUnchanged(column)) {
                    continue;
                }
                if (masks(column)) {
                    int start = row.offset(column);
                    byte[] replacement = maskings.get(column)
                            .orElseThrow()
                            .replace()
                            .apply(Arrays.copyOfRange(row.bytes(), start, start + row.length(column)));
                    replacements.put(column, replacement);
                    valueBytes += replacement.length;
                } else {
                    valueBytes += row.length(column);
                }
            }
        }

        Tuple addTo(TupleBuilder builder) {
            for (int column = 0; column < row.size(); column++) {
                byte[] replacement = replacements.get(column);
                if (replacement == null) {
                    builder.add(row, column);
                } else if (makesText(column)) {
                    builder.add(replacement);
                } else {
                    builder.addNull();
                }
            }
            return builder.build();
        }
    }
}
