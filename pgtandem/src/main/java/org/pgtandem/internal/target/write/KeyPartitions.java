package org.pgtandem.internal.target.write;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.pgtandem.internal.pg.BinaryType;
import org.pgtandem.internal.source.TableLayout;
import org.pgtandem.internal.source.decode.RowChange;
import org.pgtandem.internal.source.decode.Tuple;

/**
 * Divides a table's rows into parts by their keys, for a parallel batch.
 *
 * <p>The part depends on the key's values and not on their bytes. The replication session that finishes an interrupted
 * batch may receive as text what the previous one received in binary format. Part numbers are stored on the target, so
 * their computation must never change.
 */
public final class KeyPartitions {
    /**
     * The number of low bits of an integer key that are ignored. Adjacent keys then fall in the same part, so two
     * connections seldom need the same page.
     */
    private static final int IGNORED_LOW_BITS = 7;

    private static final Set<BinaryType> INTEGER_TYPES = Set.of(BinaryType.INT2, BinaryType.INT4, BinaryType.INT8);
    private static final Set<BinaryType> OTHER_TYPES = Set.of(BinaryType.UUID, BinaryType.TEXT, BinaryType.VARCHAR);

    private record Field(int index, BinaryType type) {}

    private final List<Field> fields = new ArrayList<>();

    public KeyPartitions(TableLayout layout) {
        for (int index : layout.indexesOf(layout.key())) {
            BinaryType.named(layout.types().get(index))
                    .filter(type -> INTEGER_TYPES.contains(type) || OTHER_TYPES.contains(type))
                    .ifPresent(type -> fields.add(new Field(index, type)));
        }
    }

    /** Returns whether the table has a usable key column, and no change moves a row from one part to another. */
    public boolean canDivide(List<RowChange> changes) {
        for (RowChange change : changes) {
            Tuple after = change.after();
            for (Field field : fields) {
                if (change.keyTuple().isUnchanged(field.index())
                        || (after != null && !after.sameValue(change.keyTuple(), field.index()))) {
                    return false;
                }
            }
        }
        return !fields.isEmpty();
    }

    public int partOf(RowChange change, int parts) {
        long sum = 0;
        for (Field field : fields) {
            sum += digest(change.keyTuple(), field);
        }
        return Math.floorMod(sum, parts);
    }

    private static long digest(Tuple row, Field field) {
        byte[] bytes = row.bytes();
        int start = row.offset(field.index());
        int end = start + row.length(field.index());
        if (field.type() == BinaryType.UUID) {
            return row.isBinary() ? bytes[end - 1] & 0xF : Character.digit(bytes[end - 1], 16);
        }
        if (INTEGER_TYPES.contains(field.type()) && !row.isBinary()) {
            return Long.parseLong(new String(bytes, start, end - start, StandardCharsets.US_ASCII)) >> IGNORED_LOW_BITS;
        }
        boolean isNumber = INTEGER_TYPES.contains(field.type());
        long value = isNumber && bytes[start] < 0 ? -1 : 0;
        for (int position = start; position < end; position++) {
            value = (isNumber ? value << Byte.SIZE : value) + (bytes[position] & 0xFF);
        }
        return isNumber ? value >> IGNORED_LOW_BITS : value;
    }
}
