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

/** One call of the SQL decoding function, as messages. It returns nothing until the source has decoded all of it. */
final class PeekQuery {
    /** Binary COPY puts a header before the first row, and a field count and a length before each. */
    private static final int FILE_HEADER_BYTES = 19;

    private static final int ROW_HEADER_BYTES = 6;

    /** Where the change was logged, and the length of the next field. */
    private static final int PLACE_BYTES = 12;

    private final PgConnection source;
    private final boolean hasPlaces;
    private final CopyOut rows;
    private byte @Nullable [] firstRow;
    private int start = FILE_HEADER_BYTES + ROW_HEADER_BYTES;
    private long place;

    /** Returns when the source has decoded everything. */
    PeekQuery(PgConnection source, PgoutputOptions pgoutputOptions, String slot, Lsn end, boolean binary) {
        String options = pgoutputOptions.options(source.major(), binary).entrySet().stream()
                .map(option -> Sql.literal(option.getKey()) + ", " + Sql.literal(option.getValue()))
                .collect(joining(", "));
        String changes = "pg_logical_slot_peek_binary_changes(" + Sql.literal(slot) + ", " + Sql.literal(end.toString())
                + ", NULL, " + options + ")";
        this.source = source;
        this.hasPlaces = pgoutputOptions.forOutput();
        this.rows = source.call(() -> source.driver()
                .getCopyAPI()
                .copyOut("COPY (SELECT " + (hasPlaces ? "lsn, " : "") + "data FROM " + changes
                        + ") TO STDOUT (FORMAT binary)"));
        this.firstRow = source.call(rows::readFromCopy);
    }

    /** Passes on messages until there are no more, and then returns false, or until the reader returns false. */
    boolean read(Predicate<Message> reader) {
        return source.call(() -> {
            for (byte[] row = nextRow(); row != null; row = nextRow()) {
                int at = start;
                start = ROW_HEADER_BYTES;
                if (row.length > at && !reader.test(messageIn(row, at))) {
                    return true;
                }
            }
            return false;
        });
    }

    /** Where the last message's change was logged, if the stream is read for output. */
    long place() {
        return place;
    }

    private byte @Nullable [] nextRow() throws SQLException {
        byte[] row = firstRow == null ? rows.readFromCopy() : firstRow;
        firstRow = null;
        return row;
    }

    private Message messageIn(byte[] row, int at) {
        if (!hasPlaces) {
            return Message.at(row, at);
        }
        place = ByteBuffer.wrap(row).getLong(at);
        return Message.at(row, at + PLACE_BYTES);
    }
}
