package org.pgtandem.internal.target.write;

import org.pgtandem.internal.pg.CopyWriter;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.source.decode.Tuple;

/**
 * Writes tuples in COPY's text format. Values are escaped byte by byte, which is safe because in every server encoding
 * a byte below 128 is an ASCII character.
 */
public final class CopyText {
    private CopyText() {}

    public static void writeRow(CopyWriter output, Tuple tuple, int[] indexes) {
        for (int index = 0; index < indexes.length; index++) {
            if (index > 0) {
                output.write('\t');
            }
            int column = indexes[index];
            if (tuple.isNull(column)) {
                output.write('\\');
                output.write('N');
            } else {
                writeValue(output, tuple.bytes(), tuple.offset(column), tuple.offset(column) + tuple.length(column));
            }
        }
        output.write('\n');
    }

    /** Returns the COPY options under which text stays in the database's own encoding, without conversion. */
    public static String options(PgConnection connection) {
        return "ENCODING " + Sql.literal(connection.encoding());
    }

    private static void writeValue(CopyWriter output, byte[] bytes, int start, int end) {
        int unwritten = start;
        for (int position = start; position < end; position++) {
            byte next = bytes[position];
            if (next == '\\' || next == '\t' || next == '\n' || next == '\r') {
                output.write(bytes, unwritten, position - unwritten);
                output.write('\\');
                output.write(escapeLetter(next));
                unwritten = position + 1;
            }
        }
        output.write(bytes, unwritten, end - unwritten);
    }

    private static char escapeLetter(byte special) {
        return switch (special) {
            case '\t' -> 't';
            case '\n' -> 'n';
            case '\r' -> 'r';
            default -> '\\';
        };
    }
}
