package org.pgtandem.internal.source.decode;

import java.nio.ByteBuffer;

/** Makes a {@link Tuple} of text values, one column after another. */
public final class TupleBuilder {
    private static final int VALUE_HEADER = 5;

    private final ByteBuffer buffer;
    private final int start;

    /**
     * Builds the tuple in a new buffer.
     *
     * @param valueBytes at least the values' total length
     */
    public TupleBuilder(int columns, int valueBytes) {
        this(ByteBuffer.allocate(bytesFor(columns, valueBytes)), columns);
    }

    /** Writes the tuple into a message that is being built, from the buffer's position on. */
    public TupleBuilder(ByteBuffer buffer, int columns) {
        this.start = buffer.position();
        this.buffer = buffer.putShort((short) columns);
    }

    /** Returns the largest size in bytes of a tuple whose values have this total length. */
    public static int bytesFor(int columns, int valueBytes) {
        return Short.BYTES + columns * VALUE_HEADER + valueBytes;
    }

    /** Reads one line of COPY's text format. */
    public static Tuple fromCopy(byte[] line, int columns) {
        TupleBuilder builder = new TupleBuilder(columns, line.length);
        int position = 0;
        for (int column = 0; column < columns; column++) {
            position = builder.addCopied(line, position) + 1;
        }
        return builder.build();
    }

    public void addNull() {
        buffer.put((byte) 'n');
    }

    /** Adds the placeholder for a TOAST value that an update did not change. */
    public void addUnchanged() {
        buffer.put((byte) 'u');
    }

    public void add(byte[] value) {
        buffer.put((byte) 't').putInt(value.length).put(value);
    }

    /** Adds another tuple's column as it is. */
    public void add(Tuple other, int column) {
        if (other.isNull(column) || other.isUnchanged(column)) {
            buffer.put((byte) (other.isNull(column) ? 'n' : 'u'));
        } else {
            buffer.put((byte) 't')
                    .putInt(other.length(column))
                    .put(other.bytes(), other.offset(column), other.length(column));
        }
    }

    public Tuple build() {
        return Tuple.read(buffer.array(), start);
    }

    /** Adds the COPY value that begins at an offset in the line, and returns the offset at which it ends. */
    private int addCopied(byte[] line, int from) {
        if (line[from] == '\\' && line[from + 1] == 'N') {
            addNull();
            return from + 2;
        }
        byte[] bytes = buffer.array();
        int first = buffer.arrayOffset() + buffer.position() + VALUE_HEADER;
        int written = first;
        int position = from;
        for (; line[position] != '\t' && line[position] != '\n'; position++) {
            bytes[written++] = line[position] == '\\' ? unescaped(line[++position]) : line[position];
        }
        buffer.put((byte) 't').putInt(written - first).position(written);
        return position;
    }

    private static byte unescaped(byte letter) {
        return switch (letter) {
            case 'b' -> '\b';
            case 'f' -> '\f';
            case 'n' -> '\n';
            case 'r' -> '\r';
            case 't' -> '\t';
            case 'v' -> 11;
            default -> letter;
        };
    }
}
