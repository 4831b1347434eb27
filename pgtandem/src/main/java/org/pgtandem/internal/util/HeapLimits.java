package org.pgtandem.internal.util;

import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/** What the heap can hold. Refusing more by name is better than running out of memory in whichever thread comes next. */
public final class HeapLimits {
    private static final long HEAP_BYTES = Runtime.getRuntime().maxMemory();

    /** A row exists in several copies on its way: as read, as spooled, as a parameter, and in the driver's buffer. */
    private static final int COPIES_OF_ROW = 6;

    /** A statement is also rewritten, quoted and stored. */
    private static final int COPIES_OF_STATEMENT = 12;

    private static final int BYTES_FOR_TABLE = 24 << 10;
    private static final long LARGEST_ROW_BYTES = HEAP_BYTES / COPIES_OF_ROW;

    private HeapLimits() {}

    public static boolean rowFits(int bytes) {
        return bytes <= LARGEST_ROW_BYTES;
    }

    /** @param owner what the row belongs to, as in "table public.orders" */
    public static PgtandemException rowTooLarge(String owner, int bytes) {
        return PgtandemException.blocked(Problem.of(
                "a row of " + owner + " on the source is too large for the heap",
                "It takes " + ByteCounts.describe(bytes) + ", and the limit is a sixth of the heap, "
                        + ByteCounts.describe(LARGEST_ROW_BYTES) + ".",
                "Start again with " + heapOption((long) bytes * COPIES_OF_ROW) + ". Nothing is lost."));
    }

    /** @param tag the kind of statement, such as ALTER TABLE */
    public static void requireRoomForStatement(String tag, int bytes) {
        if (bytes > HEAP_BYTES / COPIES_OF_STATEMENT) {
            throw PgtandemException.blocked(Problem.of(
                    "a " + tag + " statement on the source is too large for the heap",
                    "It takes " + ByteCounts.describe(bytes) + ", and the limit is a twelfth of the heap, "
                            + ByteCounts.describe(HEAP_BYTES / COPIES_OF_STATEMENT) + ".",
                    "Start again with " + heapOption((long) bytes * COPIES_OF_STATEMENT) + ". Nothing is lost."));
        }
    }

    public static void requireRoomForTables(int count) {
        if (count > HEAP_BYTES / BYTES_FOR_TABLE) {
            throw PgtandemException.refused(
                    count + " tables are too many for the heap",
                    "The limit is one for each 24 kB of heap, which makes " + HEAP_BYTES / BYTES_FOR_TABLE + ".",
                    "Use " + heapOption((long) count * BYTES_FOR_TABLE) + ", or divide them among subscriptions.");
        }
    }

    /** With a quarter to spare, since the JVM keeps some of what it is given. */
    private static String heapOption(long neededBytes) {
        return "JAVA_OPTS=-Xmx" + (((neededBytes * 5 / 4) >> 20) + 1) + "m";
    }
}
