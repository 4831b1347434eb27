package org.pgtandem.internal.util;

import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * Limits on the size of a row, the size of a statement and the number of tables, derived from the heap's size. An error
 * that names the cause is better than an {@code OutOfMemoryError} in whichever thread allocates next.
 */
public final class HeapLimits {
    private static final long HEAP_BYTES = Runtime.getRuntime().maxMemory();

    /**
     * How many copies of a row the heap must have room for: as read, as spooled, as a parameter, and in the driver's
     * buffer.
     */
    private static final int COPIES_OF_ROW = 6;

    /** A DDL statement needs more copies than a row, because it is also rewritten, quoted and stored. */
    private static final int COPIES_OF_STATEMENT = 12;

    private static final int BYTES_PER_TABLE = 24 << 10;
    private static final long LARGEST_ROW_BYTES = HEAP_BYTES / COPIES_OF_ROW;

    private HeapLimits() {}

    public static boolean rowFits(int bytes) {
        return bytes <= LARGEST_ROW_BYTES;
    }

    /** @param owner what the row belongs to, as in "table public.orders" */
    public static PgtandemException rowTooLarge(String owner, int bytes) {
        return PgtandemException.blocked(Problem.of(
                "a row of " + owner + " on the source is too large for the heap",
                "It takes " + ByteCounts.format(bytes) + ", and the limit is a sixth of the heap, "
                        + ByteCounts.format(LARGEST_ROW_BYTES) + ".",
                "Start again with " + heapOption((long) bytes * COPIES_OF_ROW) + ". Nothing is lost."));
    }

    /** @param tag the kind of statement, such as ALTER TABLE */
    public static void requireRoomForStatement(String tag, int bytes) {
        if (bytes > HEAP_BYTES / COPIES_OF_STATEMENT) {
            throw PgtandemException.blocked(Problem.of(
                    "a " + tag + " statement on the source is too large for the heap",
                    "It takes " + ByteCounts.format(bytes) + ", and the limit is a twelfth of the heap, "
                            + ByteCounts.format(HEAP_BYTES / COPIES_OF_STATEMENT) + ".",
                    "Start again with " + heapOption((long) bytes * COPIES_OF_STATEMENT) + ". Nothing is lost."));
        }
    }

    public static void requireRoomForTables(int count) {
        if (count > HEAP_BYTES / BYTES_PER_TABLE) {
            throw PgtandemException.refused(
                    count + " tables are too many for the heap",
                    "The limit is one for each 24 kB of heap, which makes " + HEAP_BYTES / BYTES_PER_TABLE + ".",
                    "Use " + heapOption((long) count * BYTES_PER_TABLE) + ", or divide them among subscriptions.");
        }
    }

    /** Returns the option for a heap a quarter larger than needed, since not all of -Xmx is usable. */
    private static String heapOption(long neededBytes) {
        return "JAVA_OPTS=-Xmx" + (((neededBytes * 5 / 4) >> 20) + 1) + "m";
    }
}
