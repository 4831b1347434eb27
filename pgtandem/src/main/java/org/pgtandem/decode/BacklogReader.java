package org.pgtandem.decode;

import java.time.Instant;
import java.util.Map;
import java.util.function.BooleanSupplier;
import org.pgtandem.catalog.Lsn;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Failures;
import org.pgtandem.connect.Sql;
import org.pgtandem.connect.Waits;
import org.postgresql.copy.CopyOut;

/**
 * Reads a backlog through the SQL decoding function. The replication protocol makes the source do two system calls for
 * each change, which cost it more than decoding does; the function makes none.
 *
 * <p>The function holds its whole result on the source, in temporary space, and starts each call from the slot's restart
 * point. So it is used for slices of bounded size, and only while that point is near. It only peeks: the slot moves once
 * the consumer has confirmed a slice.
 */
final class BacklogReader {
    private static final long SMALLEST_BACKLOG_BYTES = 16 << 20;
    private static final long SLICE_BYTES = 1 << 30;

    /** The first releases in which advancing a slot keeps the catalog rows that open transactions still need. */
    private static final Map<Integer, Integer> FIRST_SAFE_MINOR = Map.of(14, 18, 15, 13, 16, 9, 17, 5);

    /** Binary COPY puts a header before the first row, and a field count and a length before each. */
    private static final int FILE_HEADER_BYTES = 19;

    private static final int ROW_HEADER_BYTES = 6;

    private record Extent(Lsn end, Instant time, long temporaryLimitBytes, long rereadBytes) {}

    private final Database connection;
    private final String slot;
    private final Decoder decoder;
    private final Handoff handoff;
    private final BooleanSupplier binary;

    /** @param binary whether the consumer can take values in binary form just now, which both servers handle faster */
    BacklogReader(Database connection, String slot, Decoder decoder, Handoff handoff, BooleanSupplier binary) {
        this.binary = binary;
        this.connection = connection;
        this.slot = Sql.literal(slot);
        this.decoder = decoder;
        this.handoff = handoff;
    }

    /** Reads while it pays, and returns the position reached, which is confirmed. */
    Lsn read(Lsn start) {
        // Version 13 cannot send a large transaction in pieces, and would hold it on disk twice.
        if (connection.major() < 14
                || connection.number("SELECT current_setting('server_version_num')::int % 100")
                        < FIRST_SAFE_MINOR.getOrDefault(connection.major(), 0)) {
            return start;
        }
        Lsn position = start;
        for (Extent extent = extent(position); isWorthIt(extent, position); extent = extent(position)) {
            advanceSlot(position);
            Lsn end = new Lsn(Math.min(extent.end().value(), position.value() + SLICE_BYTES));
            readSlice(end, extent);
            Waits.until(() -> !end.isAfter(handoff.confirmed()), 5);
            position = handoff.confirmed();
            advanceSlot(position);
        }
        if (position.isAfter(start)) {
            // The restart point moves only on a pass over WAL that was confirmed before.
            advanceSlot(position);
        }
        return position;
    }

    private static boolean isWorthIt(Extent extent, Lsn position) {
        long backlog = Math.min(SLICE_BYTES, extent.end().value() - position.value());
        // Text can be several times the size of the WAL that it is decoded from.
        boolean fits = extent.temporaryLimitBytes() < 0 || extent.temporaryLimitBytes() >= 4 * backlog;
        return backlog >= SMALLEST_BACKLOG_BYTES && extent.rereadBytes() <= backlog && fits;
    }

    private Extent extent(Lsn position) {
        return connection
                .queryOnce(
                        "SELECT pg_current_wal_flush_lsn(), (extract(epoch FROM now()) * 1000)::int8, pg_size_bytes(current_setting('temp_file_limit')), ("
                                + Sql.literal(position.toString())
                                + " - restart_lsn)::int8 FROM pg_replication_slots WHERE slot_name = " + slot,
                        row -> new Extent(
                                Lsn.parse(row.text(1)),
                                Instant.ofEpochMilli(row.number(2)),
                                row.number(3),
                                row.number(4)))
                .stream()
                .findFirst()
                .orElseThrow(() -> Failures.passing("the slot is gone"));
    }

    private void advanceSlot(Lsn position) {
        connection.execute(
                "SELECT pg_replication_slot_advance(" + slot + ", " + Sql.literal(position.toString()) + ")");
    }

    private void readSlice(Lsn end, Extent extent) {
        handoff.setBacklog(true);
        decoder.setCanReadAgain(true);
        String changes = "pg_logical_slot_peek_binary_changes(" + slot + ", " + Sql.literal(end.toString())
                + ", NULL, 'proto_version', '2', 'streaming', 'on', 'binary', '" + binary.getAsBoolean()
                + "', 'publication_names', " + slot
                + ")";
        connection.call(() -> {
            CopyOut rows = connection
                    .driver()
                    .getCopyAPI()
                    .copyOut("COPY (SELECT data FROM " + changes + ") TO STDOUT (FORMAT binary)");
            int place = FILE_HEADER_BYTES + ROW_HEADER_BYTES;
            for (byte[] row = rows.readFromCopy(); row != null; row = rows.readFromCopy()) {
                if (row.length > place) {
                    decoder.accept(Message.at(row, place));
                }
                place = ROW_HEADER_BYTES;
            }
            return true;
        });
        decoder.endStretch();
        decoder.setCanReadAgain(false);
        decoder.advance(end, end.equals(extent.end()) ? extent.time() : Instant.EPOCH);
        handoff.setBacklog(false);
        handoff.deliver(true);
    }
}
