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

    static void writeRow(CopyWriter output, Tuple tuple, int[] places) {
        output.write(places.length >> 8);
        output.write(places.length);
        for (int place : places) {
            if (tuple.isNull(place)) {
                output.write(MINUS_ONE, 0, Integer.BYTES);
            } else {
                // The pgoutput message also has a value's length just before the value, so both are copied together.
                output.write(tuple.bytes(), tuple.offset(place) - Integer.BYTES, Integer.BYTES + tuple.length(place));
            }
        }
    }

    static void writeTrailer(CopyWriter output) {
        output.write(MINUS_ONE, 0, Short.BYTES);
    }
}
