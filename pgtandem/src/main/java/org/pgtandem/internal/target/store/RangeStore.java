package org.pgtandem.internal.target.store;

import java.util.List;
import org.pgtandem.internal.pg.PgConnection;

/** Stores the ranges into which the copy of a large table is divided, and which of them have been loaded. */
public final class RangeStore {
    /**
     * One range of a table.
     *
     * @param condition the SQL condition that selects the range's rows on the source
     */
    public record Range(int number, String condition, boolean finished, long copiedRows) {}

    private static final String OF_TABLE = " WHERE subscription = ? AND source_oid = ?::oid";

    private final PgConnection target;
    private final String id;

    RangeStore(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    public List<Range> of(long oid) {
        return target.query(
                "SELECT number, condition, finished, copied_rows FROM pgtandem.ranges" + OF_TABLE + " ORDER BY number",
                row -> new Range((int) row.number(1), row.text(2), row.flag(3), row.number(4)),
                id,
                oid);
    }

    public void replace(long oid, List<String> conditions) {
        target.update("DELETE FROM pgtandem.ranges" + OF_TABLE, id, oid);
        target.update(
                "INSERT INTO pgtandem.ranges SELECT ?, ?::oid, number, condition FROM unnest(?::text[]) WITH ORDINALITY AS ranges (condition, number)",
                id,
                oid,
                conditions);
    }

    /** Records that a range is loaded. Call it in the transaction that loads the range. */
    public void markFinished(long oid, Range range, long rows) {
        target.update(
                "UPDATE pgtandem.ranges SET finished = true, copied_rows = ?" + OF_TABLE + " AND number = ?",
                rows,
                id,
                oid,
                range.number());
    }
}
