package org.pgtandem.internal.target.write;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.source.decode.Message;
import org.pgtandem.internal.source.decode.RowChange;
import org.pgtandem.internal.source.decode.Tuple;

/**
 * Encodes row changes as pgoutput does. A row is a list of values, in which a {@code byte[]} is a value in binary form, a
 * {@link Special} has no bytes, and anything else is sent as its text.
 */
public final class Changes {
    /** The values that have no bytes. */
    public enum Special {
        NULL,
        UNCHANGED
    }

    private Changes() {}

    public static RowChange insert(long table, List<?> row) {
        return change('I', table, null, row);
    }

    /** Returns an update. {@code oldKey} is null if the update keeps the key and the table's replica identity is not FULL */
    public static RowChange update(long table, @Nullable List<?> oldKey, List<?> row) {
        return change('U', table, oldKey, row);
    }

    public static RowChange delete(long table, List<?> oldKey) {
        return change('D', table, oldKey, null);
    }

    static Tuple tuple(List<?> row) {
        return insert(1, row).keyTuple();
    }

    /** The inverse of {@link #tuple} for values in text form. */
    static List<Object> valuesOf(Tuple tuple) {
        List<Object> values = new ArrayList<>();
        for (int column = 0; column < tuple.size(); column++) {
            if (tuple.isNull(column) || tuple.isUnchanged(column)) {
                values.add(tuple.isNull(column) ? Special.NULL : Special.UNCHANGED);
            } else {
                values.add(
                        new String(tuple.bytes(), tuple.offset(column), tuple.length(column), StandardCharsets.UTF_8));
            }
        }
        return values;
    }

    /** The binary form of an integer type that is this many bytes wide. */
    static byte[] binary(long number, int width) {
        return Arrays.copyOfRange(
                ByteBuffer.allocate(Long.BYTES).putLong(number).array(), Long.BYTES - width, Long.BYTES);
    }

    private static RowChange change(char type, long table, @Nullable List<?> before, @Nullable List<?> after) {
        ByteArrayOutputStream message = new ByteArrayOutputStream();
        message.write(type);
        message.writeBytes(binary(table, Integer.BYTES));
        if (before != null) {
            message.write('K');
            writeTuple(message, before);
        }
        if (after != null) {
            message.write('N');
            writeTuple(message, after);
        }
        return RowChange.read(Message.at(message.toByteArray(), 0), Lsn.ZERO, 0);
    }

    private static void writeTuple(ByteArrayOutputStream message, List<?> row) {
        message.writeBytes(binary(row.size(), Short.BYTES));
        for (Object value : row) {
            if (value instanceof Special) {
                message.write(value == Special.NULL ? 'n' : 'u');
            } else {
                byte[] bytes =
                        value instanceof byte[] raw ? raw : value.toString().getBytes(StandardCharsets.UTF_8);
                message.write(value instanceof byte[] ? 'b' : 't');
                message.writeBytes(binary(bytes.length, Integer.BYTES));
                message.writeBytes(bytes);
            }
        }
    }
}
