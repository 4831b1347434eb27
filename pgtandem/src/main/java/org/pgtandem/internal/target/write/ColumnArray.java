package org.pgtandem.internal.target.write;

import java.nio.ByteBuffer;
import java.util.Arrays;
import org.pgtandem.internal.pg.BinaryType;
import org.pgtandem.internal.source.decode.Tuple;
import org.postgresql.util.PGBinaryObject;
import org.postgresql.util.PGobject;

/**
 * Holds one column's values from many tuples as an array parameter in binary format, so that no value needs to be
 * decoded or escaped.
 */
final class ColumnArray extends PGobject implements PGBinaryObject {
    private static final long serialVersionUID = 1;
    private static final int HEADER_BYTES = 20;

    private final int elementOid;
    private byte[] elements = new byte[64];
    private int size;
    private int count;

    ColumnArray(BinaryType element) {
        this.elementOid = element.oid();
        setType(element.arrayName());
    }

    void add(Tuple tuple, int index) {
        int length = tuple.isNull(index) ? -1 : tuple.length(index);
        int needed = size + Integer.BYTES + Math.max(0, length);
        if (needed > elements.length) {
            elements = Arrays.copyOf(elements, Math.max(needed, 2 * elements.length));
        }
        for (int shift = 24; shift >= 0; shift -= 8) {
            elements[size++] = (byte) (length >> shift);
        }
        if (length > 0) {
            System.arraycopy(tuple.bytes(), tuple.offset(index), elements, size, length);
        }
        size = needed;
        count++;
    }

    @Override
    public int lengthInBytes() {
        return HEADER_BYTES + size;
    }

    @Override
    public void toBytes(byte[] bytes, int offset) {
        // The header has the number of dimensions, a flag that allows nulls, the element type, the length and the lower
        // bound.
        ByteBuffer.wrap(bytes)
                .position(offset)
                .putInt(1)
                .putInt(1)
                .putInt(elementOid)
                .putInt(count)
                .putInt(1)
                .put(elements, 0, size);
    }

    @Override
    public void setByteValue(byte[] value, int offset) {
        throw new UnsupportedOperationException("only ever sent");
    }
}
