package org.pgtandem.internal.pg.catalog;

import java.util.Arrays;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;

/**
 * A snapshot on the source, parsed from the text of {@code pg_current_snapshot()}. It determines which transactions are
 * visible.
 */
public final class Snapshot {
    public static final String BEGIN = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;";

    private final String text;
    private final long xmin;
    private final long xmax;
    private final long[] running;

    public Snapshot(String text) {
        String[] parts = text.split(":", -1);
        this.text = text;
        this.xmin = Long.parseLong(parts[0]);
        this.xmax = Long.parseLong(parts[1]);
        this.running = Stream.of(parts[2].split(",", -1))
                .filter(xid -> !xid.isEmpty())
                .mapToLong(Long::parseLong)
                .sorted()
                .toArray();
    }

    public static Snapshot current(PgConnection source) {
        return new Snapshot(source.queryString("SELECT pg_current_snapshot()::text"));
    }

    /**
     * Begins a transaction, exports its snapshot and returns the snapshot's name. Other sessions can import it until
     * the transaction ends.
     */
    public static String export(PgConnection connection) {
        connection.execute(BEGIN);
        return connection.queryString("SELECT pg_export_snapshot()");
    }

    /** Returns the statement that makes a transaction see an exported snapshot. No query may precede it. */
    public static String importStatement(String name) {
        return "SET TRANSACTION SNAPSHOT " + Sql.literal(name);
    }

    /**
     * Returns whether a committed transaction, given by the 32-bit xid from the stream, is visible in this snapshot.
     */
    public boolean isVisible(int xid) {
        long fullXid = toFullXid(xid);
        return fullXid < xmin || (fullXid < xmax && Arrays.binarySearch(running, fullXid) < 0);
    }

    /**
     * Converts a 32-bit xid to the 64-bit xid nearest to this snapshot. The server keeps live xids within 2^31 of each
     * other.
     */
    public long toFullXid(int xid) {
        int distance = xid - (int) xmax;
        return xmax + distance;
    }

    /** Returns the 32-bit xid from which on the snapshot sees no transaction. */
    public int firstUnseenXid() {
        return (int) xmax;
    }

    @Override
    public String toString() {
        return text;
    }
}
