package org.pgtandem.internal.target.write;

import java.nio.charset.StandardCharsets;
import org.pgtandem.internal.pg.CopyWriter;
import org.pgtandem.internal.source.decode.Tuple;

/** Writes tuples in COPY's binary format. Their values must already be in binary format. */
final class CopyBinary {
    /** The file header: the signature, no flags, and an empty header extension. */
    private static final byte[] HEADER = "PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0".getBytes(StandardCharsets.ISO_8859_1);

    private static final byte[] MINUS_ONE = {-1, -1, -1, -1};

    private CopyBinary() {}

    static void writeHeader(CopyWriter output) {
        output.write(HEADER, 0, HEADER.length);
    }

    static void writeRow(CopyWriter output, Tuple tuple, int[] indexes) {
        output.write(indexes.length >> 8);
        output.write(indexes.length);
        for (int index : indexes) {
            if (tuple.isNull(index)) {
                output.write(MINUS_ONE, 0, Integer.BYTES);
            } else {
                // The pgoutput message also has a value's length just before the value, so both are copied together.
                output.write(tuple.bytes(), tuple.offset(index) - Integer.BYTES, Integer.BYTES + tuple.length(index));
            }
        }
    }

    static void writeTrailer(CopyWriter output) {
        output.write(MINUS_ONE, 0, Short.BYTES);
    }
}
