package org.pgtandem.decode;

import static java.util.Objects.requireNonNull;

import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;
import org.pgtandem.catalog.Lsn;

/**
 * An insert, update or delete.
 *
 * @param before the old key or the whole old row; null for an insert, and for an update that kept its key
 * @param after the new row; null for a delete
 * @param commit where its transaction commits; zero if that is not known
 * @param weight about how much of the heap it holds
 */
public record RowChange(@Nullable Tuple before, @Nullable Tuple after, boolean insert, Lsn commit, int weight) {
    private static final int OVERHEAD_BYTES = 220;

    public static RowChange read(Message message, Lsn commit) {
        ByteBuffer body = message.body();
        body.getInt(); // the table
        Tuple before = null;
        Tuple after = null;
        while (body.hasRemaining()) {
            if (body.get() == 'N') {
                after = Tuple.read(message.bytes(), body);
            } else {
                before = Tuple.read(message.bytes(), body);
            }
        }
        int columns = (before == null ? 0 : before.size()) + (after == null ? 0 : after.size());
        return new RowChange(
                before, after, message.type() == 'I', commit, OVERHEAD_BYTES + message.length() + 8 * columns);
    }

    /** The tuple that holds the key which the row had, or for an insert has. */
    public Tuple identifying() {
        return before != null ? before : requireNonNull(after);
    }

    public String verb() {
        if (insert) {
            return "INSERT";
        }
        return after == null ? "DELETE" : "UPDATE";
    }
}
