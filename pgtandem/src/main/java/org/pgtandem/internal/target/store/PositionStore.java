package org.pgtandem.internal.target.store;

import java.time.Instant;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Pipeline;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.source.LastCommit;

/**
 * Stores the position: the LSN in the source's WAL up to which all changes have been applied to the target.
 *
 * <p>Each replication session begins a new epoch, and a position can be stored only under the newest epoch. So a
 * process that was frozen, and resumes after another has taken over, cannot commit anything.
 */
public final class PositionStore {
    /**
     * A subscription's row in {@code pgtandem.position}.
     *
     * @param sourceTime the source's clock at the position
     * @param skipped the commit LSN of the last transaction that the user asked to skip, or zero if there has been none
     * @param lastCommit the last transaction that changed a published table
     * @param serverInstanceId the instance id of the source server whose WAL is known to contain what has been applied
     */
    public record Position(
            long epoch, Lsn lsn, Instant sourceTime, Lsn skipped, LastCommit lastCommit, long serverInstanceId) {
        /** Returns the first position at which no skip is pending. */
        public Lsn lsnAfterSkip() {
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

    /** Returns the position, and fails if the given epoch has ended. */
    public Position readInEpoch(long epoch) {
        Position position = read();
        requireEpochMatched(position.epoch() == epoch ? 1 : 0);
        return position;
    }

    /**
     * Begins a new epoch. This waits for any commit that an earlier replication session has in progress, and makes its
     * later commits fail.
     */
    public Position beginEpoch() {
        return target.queryFirst(
                        "UPDATE pgtandem.position SET epoch = epoch + 1 WHERE subscription = ? RETURNING " + COLUMNS,
                        PositionStore::position,
                        id)
                .orElseThrow();
    }

    /**
     * Records that the transaction with this commit LSN must be skipped. It also ends the epoch, so that a replication
     * session which has not seen the record cannot apply the transaction.
     *
     * @return false if the position is already beyond that transaction
     */
    public boolean skip(Lsn commit) {
        return target.update(
                        "UPDATE pgtandem.position SET epoch = epoch + 1, skipped = ?::pg_lsn WHERE subscription = ? AND lsn <= ?::pg_lsn",
                        commit.toString(),
                        id,
                        commit.toString())
                == 1;
    }

    /**
     * Begins an epoch at the start of a new slot, and discards all that was stored about the previous slot. Call it
     * inside a transaction.
     */
    public void startAt(Lsn start, Instant sourceTime) {
        store(beginEpoch().epoch(), start, sourceTime, LastCommit.none(start));
        target.update(
                "UPDATE pgtandem.position SET skipped = DEFAULT, incarnation = DEFAULT WHERE subscription = ?", id);
        new CommittedPartStore(target, id).forgetAll();
        new ParkStore(target, id).clear();
    }

    /**
     * Records that a source server's WAL contains what has been applied up to a position, which may be before the
     * stored position. A pending skip is cancelled, because this server may have a different transaction at that LSN.
     */
    public void resumeOn(long epoch, long serverInstanceId, Lsn position) {
        requireEpochMatched(target.update(
                "UPDATE pgtandem.position SET incarnation = ?, lsn = ?::pg_lsn, skipped = CASE WHEN skipped < lsn THEN skipped ELSE '0/0' END WHERE subscription = ? AND epoch = ?",
                serverInstanceId,
                position.toString(),
                id,
                epoch));
    }

    /**
     * Stores a position, and fails if the epoch has ended. Call it in the transaction that applies the changes up to
     * that position.
     */
    public void store(long epoch, Lsn lsn, Instant sourceTime, LastCommit lastCommit) {
        Pipeline pipeline = new Pipeline(target);
        store(pipeline, epoch, lsn, sourceTime, lastCommit);
        pipeline.send();
    }

    /**
     * Adds the statement that stores a position to a pipeline. The caller must send the pipeline before it sends the
     * commit.
     */
    public void store(Pipeline pipeline, long epoch, Lsn lsn, Instant sourceTime, LastCommit lastCommit) {
        pipeline.addExpecting(
                1,
                "UPDATE pgtandem.position SET lsn = ?::pg_lsn, source_time = to_timestamp(?::float8 / 1000), last_commit = ? WHERE subscription = ? AND epoch = ?",
                PositionStore::requireEpochMatched,
                lsn.toString(),
                sourceTime.toEpochMilli(),
                lastCommit.toString(),
                id,
                epoch);
    }

    /** Fails unless the epoch is still the newest. A row lock prevents a new epoch until the open transaction ends. */
    public void requireEpoch(long epoch) {
        requireEpochMatched(target.update(
                "UPDATE pgtandem.position SET epoch = epoch WHERE subscription = ? AND epoch = ?", id, epoch));
    }

    private static void requireEpochMatched(long updatedRows) {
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
