package org.pgtandem.internal.target.store;

import java.time.Instant;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Pipeline;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.source.LastCommit;

/**
 * The place in the source's WAL up to which the target is complete.
 *
 * <p>Each session begins a new epoch, and a position is stored only under the newest. So a run that was frozen, and
 * wakes after another has taken over, cannot commit anything.
 */
public final class PositionStore {
    /**
     * @param sourceTime the source's clock at that position
     * @param skipped where the last transaction that was to be dropped commits; zero if there has been none
     * @param lastCommit the last transaction that changed a published table
     * @param incarnation that of the source server which is known to have this history
     */
    public record Position(
            long epoch, Lsn lsn, Instant sourceTime, Lsn skipped, LastCommit lastCommit, long incarnation) {
        /** The first position at which no skip is pending. */
        public Lsn pastSkip() {
            return skipped.equals(Lsn.ZERO) ? Lsn.ZERO : skipped.next();
        }
    }

    private static final String COLUMNS =
            "epoch, lsn, (extract(epoch FROM source_time) * 1000)::int8, skipped, last_commit, incarnation";

    private final PgConnection target;
    private final String id;

    PositionStore(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    public Position read() {
        return target.queryFirst(
                        "SELECT " + COLUMNS + " FROM pgtandem.position WHERE subscription = ?",
                        PositionStore::position,
                        id)
                .orElseThrow();
    }

    /** Fails if the epoch has ended. */
    public Position readIn(long epoch) {
        Position position = read();
        requireOwn(position.epoch() == epoch ? 1 : 0);
        return position;
    }

    /** Waits for a commit that an earlier session still has in flight, and fences off any later one. */
    public Position beginEpoch() {
        return target.queryFirst(
                        "UPDATE pgtandem.position SET epoch = epoch + 1 WHERE subscription = ? RETURNING " + COLUMNS,
                        PositionStore::position,
                        id)
                .orElseThrow();
    }

    /**
     * Has the transaction that commits here dropped. The epoch ends, so a session that does not know of this cannot
     * apply it after all.
     *
     * @return false if the target is past that transaction
     */
    public boolean skip(Lsn commit) {
        return target.update(
                        "UPDATE pgtandem.position SET epoch = epoch + 1, skipped = ?::pg_lsn WHERE subscription = ? AND lsn <= ?::pg_lsn",
                        commit.toString(),
                        id,
                        commit.toString())
                == 1;
    }

    /** Begins an epoch at the start of a slot, and forgets all that was known of another. Call inside a transaction. */
    public void startAt(Lsn start, Instant sourceTime) {
        store(beginEpoch().epoch(), start, sourceTime, LastCommit.none(start));
        target.update(
                "UPDATE pgtandem.position SET skipped = DEFAULT, incarnation = DEFAULT WHERE subscription = ?", id);
        new CommittedPartStore(target, id).forgetAll();
        new ParkStore(target, id).clear();
    }

    /**
     * Notes that a source server has our history up to a position, which may lie before the stored one. A skip that is
     * still ahead is forgotten, since this server may have another transaction there.
     */
    public void resumeOn(long epoch, long incarnation, Lsn position) {
        requireOwn(target.update(
                "UPDATE pgtandem.position SET incarnation = ?, lsn = ?::pg_lsn, skipped = CASE WHEN skipped < lsn THEN skipped ELSE '0/0' END WHERE subscription = ? AND epoch = ?",
                incarnation,
                position.toString(),
                id,
                epoch));
    }

    /** Call in the transaction that holds the changes up to this position. */
    public void store(long epoch, Lsn lsn, Instant sourceTime, LastCommit lastCommit) {
        Pipeline pipeline = new Pipeline(target);
        store(pipeline, epoch, lsn, sourceTime, lastCommit);
        pipeline.send();
    }

    /** The same along with other statements. They must be sent before the commit is. */
    public void store(Pipeline pipeline, long epoch, Lsn lsn, Instant sourceTime, LastCommit lastCommit) {
        pipeline.addExpecting(
                1,
                "UPDATE pgtandem.position SET lsn = ?::pg_lsn, source_time = to_timestamp(?::float8 / 1000), last_commit = ? WHERE subscription = ? AND epoch = ?",
                PositionStore::requireOwn,
                lsn.toString(),
                sourceTime.toEpochMilli(),
                lastCommit.toString(),
                id,
                epoch);
    }

    /** Fails unless the epoch is still the newest, and keeps it so until the open transaction ends. */
    public void requireEpoch(long epoch) {
        requireOwn(target.update(
                "UPDATE pgtandem.position SET epoch = epoch WHERE subscription = ? AND epoch = ?", id, epoch));
    }

    private static void requireOwn(long updatedRows) {
        if (updatedRows != 1) {
            throw Failures.transientFailure("another command has taken the subscription over");
        }
    }

    private static Position position(Row row) {
        return new Position(
                row.number(1),
                Lsn.parse(row.text(2)),
                Instant.ofEpochMilli(row.number(3)),
                Lsn.parse(row.text(4)),
                LastCommit.parse(row.text(5)),
                row.number(6));
    }
}
