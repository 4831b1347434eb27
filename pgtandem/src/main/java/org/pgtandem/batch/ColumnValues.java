package org.pgtandem.batch;

import java.nio.ByteBuffer;
import java.util.List;
import org.pgtandem.decode.Tuple;
import org.postgresql.util.PGBinaryObject;
import org.postgresql.util.PGobject;

/** One column of many tuples, as an array parameter in binary form, so that no value is decoded or escaped. */
final class ColumnValues extends PGobject implements PGBinaryObject {
    private static final long serialVersionUID = 1;
    private static final int HEADER_BYTES = 20;
    private static final int TEXT_OID = 25;
    private static final int BYTEA_OID = 17;

    private final transient List<Tuple> tuples;
    private final int place;
    private final boolean asText;

    ColumnValues(List<Tuple> tuples, int place, boolean asText) {
        this.tuples = tuples;
        this.place = place;
        this.asText = asText;
        setType(asText ? "_text" : "_bytea");
    }

    @Override
    public int lengthInBytes() {
        int length = HEADER_BYTES;
        for (Tuple tuple : tuples) {
            length += Integer.BYTES + (tuple.isNull(place) ? 0 : tuple.length(place));
        }
        return length;
    }

    @Override
    public void toBytes(byte[] bytes, int offset) {
        ByteBuffer array = ByteBuffer.wrap(bytes).position(offset);
        // One dimension, may hold nulls, the elements' type, their number, and the first index.
        array.putInt(1)
                .putInt(1)
                .putInt(asText ? TEXT_OID : BYTEA_OID)
                .putInt(tuples.size())
                .putInt(1);
        for (Tuple tuple : tuples) {
            if (tuple.isNull(place)) {
                array.putInt(-1);
            } else {
                array.putInt(tuple.length(place)).put(tuple.bytes(), tuple.offset(place), tuple.length(place));
            }
        }
    }

    @Override
    public void setByteValue(byte[] value, int offset) {
        throw new UnsupportedOperationException("only ever sent");
    }
}
