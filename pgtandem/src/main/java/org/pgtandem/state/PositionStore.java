package org.pgtandem.state;

import java.time.Instant;
import org.pgtandem.catalog.Lsn;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Failures;
import org.pgtandem.connect.Row;

/**
 * The place in the source's WAL up to which the target is complete.
 *
 * <p>Each session begins a new epoch, and a position is stored only under the newest. So a run that was frozen, and
 * wakes after another has taken over, cannot commit anything.
 */
public final class PositionStore {
    /**
     * @param sourceTime the source's clock at that position
     * @param missingDeletes how many deleted rows the target turned out not to have
     */
    public record Position(long epoch, Lsn lsn, Instant sourceTime, long missingDeletes) {}

    private static final String COLUMNS = "epoch, lsn, (extract(epoch FROM source_time) * 1000)::int8, missing_deletes";

    private final Database target;
    private final String id;

    public PositionStore(Database target, String id) {
        this.target = target;
        this.id = id;
    }

    public Position read() {
        return target.first(
                        "SELECT " + COLUMNS + " FROM pgtandem.position WHERE subscription = ?",
                        PositionStore::position,
                        id)
                .orElseThrow();
    }

    /** Waits for a commit that an earlier session still has in flight, and fences off any later one. */
    public Position beginEpoch() {
        return target.first(
                        "UPDATE pgtandem.position SET epoch = epoch + 1 WHERE subscription = ? RETURNING " + COLUMNS,
                        PositionStore::position,
                        id)
                .orElseThrow();
    }

    /** Call in the transaction that holds the changes up to this position. */
    public void store(long epoch, Lsn lsn, Instant sourceTime, long moreMissingDeletes) {
        long rows = target.update("""
                UPDATE pgtandem.position SET lsn = ?::pg_lsn, source_time = to_timestamp(?::float8 / 1000), missing_deletes = missing_deletes + ?
                WHERE subscription = ? AND epoch = ?
                """, lsn.toString(), sourceTime.toEpochMilli(), moreMissingDeletes, id, epoch);
        if (rows != 1) {
            throw Failures.passing("another command has taken the subscription over");
        }
    }

    private static Position position(Row row) {
        return new Position(row.number(1), Lsn.parse(row.text(2)), Instant.ofEpochMilli(row.number(3)), row.number(4));
    }
}
