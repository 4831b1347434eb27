package org.pgtandem.internal.source.decode;

import static java.util.Objects.requireNonNull;

import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Lsn;

/**
 * An insert, update or delete.
 *
 * @param before the old key or the whole old row; null for an insert, and for an update that did not change its key
 * @param after the new row; null for a delete
 * @param commit the commit LSN of its transaction; zero if that is not known
 * @param lsnOrXid the change's own LSN; meaningful only if the slot is read for output. A buffered change has its
 *     transaction's id here instead, which is all that is known of its origin
 */
public record RowChange(
        Message message, @Nullable Tuple before, @Nullable Tuple after, Lsn commit, long lsnOrXid) {
    private static final int OVERHEAD_BYTES = 180;
    private static final byte[] NO_BYTES = {};

    public static RowChange read(Message message, Lsn commit, long lsnOrXid) {
        byte[] bytes = message.bytes();
        // The table's OID comes first. Each tuple follows a letter, which is N for the new row.
        int letter = message.start() + Integer.BYTES;
        Tuple first = Tuple.read(bytes, letter + 1);
        if (bytes[letter] == 'N') {
            return new RowChange(message, null, first, commit, lsnOrXid);
        }
        return new RowChange(
                message, first, message.type() == 'D' ? null : Tuple.read(bytes, first.end() + 1), commit, lsnOrXid);
    }

    /**
     * Creates a change that did not come from pgoutput. Its message has only a type, so it has no {@link #table} and
     * cannot be buffered or parked.
     *
     * @param type I, U or D, as in pgoutput
     */
    public static RowChange of(char type, @Nullable Tuple before, @Nullable Tuple after, Lsn commit) {
        return new RowChange(new Message((byte) type, NO_BYTES, 0, 0), before, after, commit, 0);
    }

    /** Returns the OID of the changed table on the source. */
    public long table() {
        return Integer.toUnsignedLong(message.intAt(0));
    }

    /** Returns an insert of the given row, with this change's table and LSNs. */
    public RowChange asInsert(Tuple row) {
        return new RowChange(retyped('I'), null, row, commit, lsnOrXid);
    }

    /** Converts this insert to an update, which sets the row with the same key to the inserted values. */
    public RowChange asUpdate() {
        return new RowChange(retyped('U'), null, after, commit, lsnOrXid);
    }

    private Message retyped(char type) {
        return new Message((byte) type, message.bytes(), message.start(), message.start() + message.length());
    }

    public boolean isInsert() {
        return message.type() == 'I';
    }

    public boolean isBinary() {
        return (after != null && after.isBinary()) || (before != null && before.isBinary());
    }

    /** Returns whether this is an insert that lacks a TOAST value, as when an update makes a row match a row filter. */
    public boolean isInsertMissingToast() {
        return isInsert() && IntStream.range(0, keyTuple().size()).anyMatch(keyTuple()::isUnchanged);
    }

    /**
     * Estimates the heap bytes that this change needs. The values of an update or delete count three times, because
     * they are also copied into arrays, and again by the driver.
     */
    public int weight() {
        int bytes = message.length() > 0 ? message.length() : byteCount(before) + byteCount(after);
        return OVERHEAD_BYTES + bytes * (isInsert() ? 1 : 3) + 8 * keyTuple().size();
    }

    private static int byteCount(@Nullable Tuple tuple) {
        return tuple == null ? 0 : tuple.byteCount();
    }

    /** Returns the tuple that holds the row's key: the old tuple if there is one, and otherwise the new tuple. */
    public Tuple keyTuple() {
        return before != null ? before : requireNonNull(after);
    }

    public String verb() {
        if (isInsert()) {
            return "INSERT";
        }
        return after == null ? "DELETE" : "UPDATE";
    }
}
