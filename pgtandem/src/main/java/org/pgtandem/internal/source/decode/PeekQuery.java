package org.pgtandem.internal.source.decode;

import static java.util.stream.Collectors.joining;

import java.nio.ByteBuffer;
import java.sql.SQLException;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.postgresql.copy.CopyOut;

/**
 * One call of the SQL decoding function, read as pgoutput messages. The function returns nothing until the source has
 * decoded everything up to the requested LSN.
 */
final class PeekQuery {
    /** Binary COPY puts a header before the first row, and a field count and a length before each. */
    private static final int FILE_HEADER_BYTES = 19;

    private static final int ROW_HEADER_BYTES = 6;

    /** The size of the change's LSN and of the next field's length. */
    private static final int LSN_FIELD_BYTES = 12;

    private final PgConnection source;
    private final boolean hasLsns;
    private final CopyOut rows;
    private byte @Nullable [] firstRow;
    private int start = FILE_HEADER_BYTES + ROW_HEADER_BYTES;
    private long lsn;

    /** Calls the function, and blocks until the source has decoded everything up to {@code end}. */
    PeekQuery(PgConnection source, PgoutputOptions pgoutputOptions, String slot, Lsn end, boolean binary) {
        String options = pgoutputOptions.options(source.major(), binary).entrySet().stream()
                .map(option -> Sql.literal(option.getKey()) + ", " + Sql.literal(option.getValue()))
                .collect(joining(", "));
        String changes = "pg_logical_slot_peek_binary_changes(" + Sql.literal(slot) + ", " + Sql.literal(end.toString())
                + ", NULL, " + options + ")";
        this.source = source;
        this.hasLsns = pgoutputOptions.forOutput();
        this.rows = source.call(() -> source.driver()
                .getCopyAPI()
                .copyOut("COPY (SELECT " + (hasLsns ? "lsn, " : "") + "data FROM " + changes
                        + ") TO STDOUT (FORMAT binary)"));
        this.firstRow = source.call(rows::readFromCopy);
    }

    /**
     * Passes messages to the reader. Returns true as soon as the reader returns false, and returns false when no
     * messages are left.
     */
    boolean read(Predicate<Message> reader) {
        return source.call(() -> {
            for (byte[] row = nextRow(); row != null; row = nextRow()) {
                int offset = start;
                start = ROW_HEADER_BYTES;
                if (row.length > offset && !reader.test(messageIn(row, offset))) {
                    return true;
                }
            }
            return false;
        });
    }

    /** Returns the LSN of the last message's change, if the slot is read for output. */
    long lsn() {
        return lsn;
    }

    private byte @Nullable [] nextRow() throws SQLException {
        byte[] row = firstRow == null ? rows.readFromCopy() : firstRow;
        firstRow = null;
        return row;
    }

    private Message messageIn(byte[] row, int offset) {
        if (!hasLsns) {
            return Message.at(row, offset);
        }
        lsn = ByteBuffer.wrap(row).getLong(offset);
        return Message.at(row, offset + LSN_FIELD_BYTES);
    }
}
