package org.pgtandem.internal.source.decode;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.stream.Stream;

/**
 * A row's values as the source sent them, in text or binary form. The bytes stay in the array in which they arrived.
 * Column indexes start at 0.
 */
public final class Tuple {
    private static final byte NULL = 'n';
    private static final byte UNCHANGED = 'u';
    private static final byte TEXT = 't';
    private static final byte BINARY = 'b';
    private static final int TEXT_HEADER = 5;

    /** The hash multiplier. It must be far above 256, or many binary numbers would have the same hash. */
    private static final int MULTIPLIER = 0x9E3779B1;

    private final byte[] bytes;

    /** Where each column begins, and where the last one ends. */
    private final int[] starts;

    private Tuple(byte[] bytes, int[] starts) {
        this.bytes = bytes;
        this.starts = starts;
    }

    /** Reads pgoutput's TupleData. */
    public static Tuple read(byte[] bytes, int offset) {
        int[] starts = new int[(bytes[offset] << 8 | (bytes[offset + 1] & 0xFF)) + 1];
        int position = offset + Short.BYTES;
        for (int column = 0; column < starts.length - 1; column++) {
            starts[column] = position;
            position += switch (bytes[position]) {
                case TEXT, BINARY -> TEXT_HEADER + lengthAt(bytes, position);
                case NULL, UNCHANGED -> 1;
                default -> throw new IllegalStateException("unknown kind of value in the stream: " + bytes[position]);
            };
        }
        starts[starts.length - 1] = position;
        return new Tuple(bytes, starts);
    }

    private static int lengthAt(byte[] bytes, int value) {
        int length = Message.intAt(bytes, value + 1);
        if (length < 0 || length > bytes.length - value - TEXT_HEADER) {
            throw new IllegalStateException("a value in the stream is longer than its message");
        }
        return length;
    }

    int end() {
        return starts[size()];
    }

    public int byteCount() {
        return end() - starts[0];
    }

    /** Returns a tuple of ASCII text values. */
    public static Tuple of(String... values) {
        byte[] bytes = new byte
                [2
                        + Stream.of(values)
                                .mapToInt(value -> TEXT_HEADER + value.length())
                                .sum()];
        ByteBuffer buffer = ByteBuffer.wrap(bytes).putShort((short) values.length);
        for (String value : values) {
            buffer.put(TEXT).putInt(value.length()).put(value.getBytes(StandardCharsets.US_ASCII));
        }
        return read(bytes, 0);
    }

    public int size() {
        return starts.length - 1;
    }

    /**
     * Returns whether the values are in binary form. All values of a tuple have the same form. A tuple with only nulls
     * and unchanged values is reported as not binary, and can be used with either form.
     */
    public boolean isBinary() {
        for (int column = 0; column < size(); column++) {
            if (bytes[starts[column]] == BINARY || bytes[starts[column]] == TEXT) {
                return bytes[starts[column]] == BINARY;
            }
        }
        return false;
    }

    public boolean isNull(int column) {
        return bytes[starts[column]] == NULL;
    }

    /**
     * Returns whether the column is a TOAST value that an update did not change, and that the source therefore did not
     * send.
     */
    public boolean isUnchanged(int column) {
        return bytes[starts[column]] == UNCHANGED;
    }

    public boolean hasUnchanged(int[] columns) {
        for (int column : columns) {
            if (isUnchanged(column)) {
                return true;
            }
        }
        return false;
    }

    /** The array that holds the values. It must not be written to. */
    public byte[] bytes() {
        return bytes;
    }

    public int offset(int column) {
        return starts[column] + TEXT_HEADER;
    }

    /** Returns the length of a value in bytes. The column must be neither null nor unchanged. */
    public int length(int column) {
        return starts[column + 1] - offset(column);
    }

    public boolean sameValue(Tuple other, int column) {
        return Arrays.equals(
                bytes, starts[column], starts[column + 1], other.bytes, other.starts[column], other.starts[column + 1]);
    }

    public int hash(int[] columns) {
        int hash = 0;
        for (int column : columns) {
            for (int position = starts[column]; position < starts[column + 1]; position++) {
                hash = MULTIPLIER * hash + bytes[position];
            }
        }
        return hash;
    }

    /** Returns a sort key that orders non-negative integers by value, and other values by their first bytes. */
    public long sortKey(int column) {
        int end = starts[column + 1];
        if (bytes[starts[column]] == BINARY) {
            return prefix(column, Math.min(Long.BYTES, length(column)));
        }
        long number = 0;
        int position = offset(column);
        for (; position < end && bytes[position] >= '0' && bytes[position] <= '9'; position++) {
            number = 10 * number + bytes[position] - '0';
        }
        return position >= end ? number : prefix(column, Long.BYTES - 1);
    }

    private long prefix(int column, int count) {
        long prefix = 0;
        for (int index = 0; index < count; index++) {
            prefix = prefix << 8 | (index < length(column) ? bytes[offset(column) + index] & 0xFF : 0);
        }
        return prefix;
    }

    /**
     * Returns this tuple with its unchanged TOAST values, among the given columns, filled in from an earlier version of
     * the row.
     */
    public Tuple withUnchangedFrom(Tuple earlier, int[] columns) {
        if (!hasUnchanged(columns)) {
            return this;
        }
        Tuple[] suppliers = new Tuple[size()];
        Arrays.fill(suppliers, this);
        for (int column : columns) {
            suppliers[column] = isUnchanged(column) && !earlier.isNull(column) ? earlier : this;
        }
        int[] merged = new int[starts.length];
        for (int column = 0; column < size(); column++) {
            merged[column + 1] =
                    merged[column] + suppliers[column].starts[column + 1] - suppliers[column].starts[column];
        }
        byte[] values = new byte[merged[size()]];
        for (int column = 0; column < size(); column++) {
            System.arraycopy(
                    suppliers[column].bytes,
                    suppliers[column].starts[column],
                    values,
                    merged[column],
                    merged[column + 1] - merged[column]);
        }
        return new Tuple(values, merged);
    }

    /** The value of a column of type bytea, which as text is in hex. */
    public byte[] bytea(int column) {
        return bytes[starts[column]] == BINARY
                ? Arrays.copyOfRange(bytes, offset(column), starts[column + 1])
                : HexFormat.of()
                        .parseHex(new String(bytes, offset(column) + 2, length(column) - 2, StandardCharsets.US_ASCII));
    }

    /** Formats a value for an error or a log line, truncated to 100 bytes. */
    public String describe(int column) {
        if (isNull(column) || isUnchanged(column)) {
            return isNull(column) ? "null" : "unchanged";
        }
        int shown = Math.min(100, length(column));
        return new String(bytes, offset(column), shown, StandardCharsets.UTF_8) + (shown < length(column) ? "..." : "");
    }
}
