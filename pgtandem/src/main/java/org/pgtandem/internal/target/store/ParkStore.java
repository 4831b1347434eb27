package org.pgtandem.internal.target.store;

import java.time.Instant;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.util.ByteCounts;
import org.pgtandem.model.Problem;

/**
 * Stores the parked stream: transactions that are saved on the target and confirmed to the source, but not yet applied.
 *
 * <p>The parked stream is a queue of bytes, addressed by offsets. A <em>segment</em> contains whole source
 * transactions. One target transaction adds a segment and also advances the parked position. So whenever the parked
 * position is beyond the applied position, the queue contains every transaction between the two. A segment is stored in
 * {@code pgtandem.parked} as rows of bounded size, called <em>chunks</em>.
 *
 * <p>A segment can commit only under the newest epoch. Parking has its own epoch, separate from the applier's, because
 * parking continues across replication sessions.
 */
public final class ParkStore {
    /**
     * The state of the queue.
     *
     * @param lsn the parked position, or zero if nothing has been parked
     * @param sourceTime the source's clock at that position
     * @param firstOffset the offset of the first segment that has not been discarded
     */
    public record State(long epoch, Lsn lsn, Instant sourceTime, long firstOffset, long endOffset) {
        /** Returns the compressed size of the queue. */
        public long bytes() {
            return endOffset - firstOffset;
        }
    }

    /**
     * A part of a segment, stored as one row.
     *
     * @param segmentEnd the LSN at which the segment ends if this is its last chunk, and otherwise null
     */
    @SuppressWarnings("ArrayRecordComponent") // Chunks are never compared.
    public record Chunk(long offset, @Nullable Lsn segmentEnd, byte[] bytes) {}

    private static final long READ_AT_ONCE_BYTES = 1 << 20;

    private static final String COLUMNS =
            "epoch, lsn, (extract(epoch FROM source_time) * 1000)::int8, first_offset, end_offset";

    /** The part of a query that finds the first segment which ends after a given LSN. */
    private static final String FIRST_SEGMENT_AFTER =
            " FROM pgtandem.parked WHERE subscription = ? AND end_lsn > ?::pg_lsn ORDER BY chunk_offset LIMIT 1";

    private final PgConnection target;
    private final String id;

    ParkStore(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    public State state() {
        return target.queryFirst(
                        "SELECT " + COLUMNS + " FROM pgtandem.parking WHERE subscription = ?", ParkStore::state, id)
                .orElse(new State(0, Lsn.ZERO, Instant.EPOCH, 0, 0));
    }

    /**
     * Returns the position up to which the target has the stream, either applied or parked. The slot must never be
     * ahead of this position.
     */
    public Lsn receivedPosition() {
        return Lsn.parse(target.queryString(
                "SELECT greatest(applied.lsn, parking.lsn)::text FROM pgtandem.position applied LEFT JOIN pgtandem.parking USING (subscription) WHERE subscription = ?",
                id));
    }

    /** Begins a new parking epoch, which continues from the {@link #receivedPosition} position. */
    public State beginEpoch() {
        return target.query(
                        "INSERT INTO pgtandem.parking AS old (subscription, lsn, source_time) SELECT subscription, lsn, source_time FROM pgtandem.position WHERE subscription = ?"
                                + " ON CONFLICT (subscription) DO UPDATE SET epoch = old.epoch + 1, limit_reached = NULL, lsn = greatest(old.lsn, excluded.lsn), source_time = greatest(old.source_time, excluded.source_time) RETURNING "
                                + COLUMNS,
                        ParkStore::state,
                        id)
                .get(0);
    }

    /**
     * Ends the parking epoch. This waits for a segment whose commit is in progress, and stops any later segment of that
     * epoch from committing.
     */
    public void endEpoch() {
        target.update("UPDATE pgtandem.parking SET epoch = epoch + 1 WHERE subscription = ?", id);
    }

    /**
     * Records that parking has stopped at the limit on the queue's size. The record is cleared when parking begins
     * again.
     */
    public void recordLimitReached(long limitBytes) {
        target.update("UPDATE pgtandem.parking SET limit_reached = ? WHERE subscription = ?", limitBytes, id);
    }

    /**
     * Returns a warning for the user if parking has stopped at its size limit and the applier has not yet passed the
     * parked position.
     */
    public Optional<String> limitWarning() {
        return target.queryFirst(
                "SELECT limit_reached FROM pgtandem.parking JOIN pgtandem.position applied USING (subscription) WHERE subscription = ? AND limit_reached IS NOT NULL AND applied.lsn <= parking.lsn",
                row -> "the next changes do not fit into the " + ByteCounts.format(row.number(1))
                        + " that --max-parked allows on the target, so the source keeps its WAL",
                id);
    }

    /**
     * Adds a chunk to the segment that follows the state {@code before}. Call it in a transaction that ends with
     * {@link #store}.
     */
    public void append(State before, Chunk chunk) {
        Lsn end = chunk.segmentEnd();
        target.update(
                "INSERT INTO pgtandem.parked VALUES (?, ?, ?, ?::pg_lsn, nullif(?, '')::pg_lsn, ?)",
                id,
                chunk.offset(),
                before.endOffset(),
                before.lsn().toString(),
                end == null ? "" : end.toString(),
                chunk.bytes());
    }

    /** Stores the parked position, and returns the new state. Fails if the epoch has ended. */
    public State store(long epoch, Lsn lsn, Instant sourceTime, long endOffset) {
        return target.queryFirst(
                        "UPDATE pgtandem.parking SET lsn = ?::pg_lsn, source_time = to_timestamp(?::float8 / 1000), end_offset = ? WHERE subscription = ? AND epoch = ? RETURNING "
                                + COLUMNS,
                        ParkStore::state,
                        lsn.toString(),
                        sourceTime.toEpochMilli(),
                        endOffset,
                        id,
                        epoch)
                .orElseThrow(() -> Failures.transientFailure("another command has taken the subscription over"));
    }

    /** Returns the next few chunks from an offset on, in order. */
    public List<Chunk> read(long offset) {
        return target.query(
                "SELECT chunk_offset, end_lsn::text, bytes FROM pgtandem.parked WHERE subscription = ? AND chunk_offset >= ? AND chunk_offset < ? ORDER BY chunk_offset",
                row -> {
                    String end = row.textOrNull(2);
                    return new Chunk(row.number(1), end == null ? null : Lsn.parse(end), row.bytes(3));
                },
                id,
                offset,
                offset + READ_AT_ONCE_BYTES);
    }

    /**
     * Deletes the segments that end at or before a position. That position must already be committed as applied. The
     * deletion then comes later in the target's WAL, so a crash cannot keep the deletion and lose the applied changes.
     */
    public void discardUpTo(Lsn applied) {
        // This is a single statement, so that it sees a segment which commits concurrently either whole or not at all.
        // It stops at a missing chunk, because that chunk's segment may not have been applied.
        target.update("""
                WITH RECURSIVE done (next, whole) AS (
                    SELECT first_offset, true FROM pgtandem.parking WHERE subscription = ?
                    UNION ALL
                    SELECT next + size, end_lsn IS NOT NULL FROM done, LATERAL (
                        SELECT octet_length(bytes) AS size, end_lsn FROM pgtandem.parked
                        WHERE subscription = ? AND chunk_offset = next LIMIT 1) chunk
                    WHERE end_lsn IS NULL OR end_lsn <= ?::pg_lsn),
                kept AS (SELECT min(next) AS was, max(next) AS first FROM done WHERE whole),
                deleted AS (
                    DELETE FROM pgtandem.parked WHERE subscription = ?
                        AND chunk_offset >= (SELECT was FROM kept) AND chunk_offset < (SELECT first FROM kept))
                UPDATE pgtandem.parking SET first_offset = first FROM kept WHERE subscription = ? AND first > first_offset
                """, id, id, applied.toString(), id, id);
    }

    /** Returns whether no segment has transactions on both sides of a position, so that the queue can end there. */
    public boolean isBetweenSegments(Lsn position) {
        return !target.queryBoolean(
                "SELECT start_lsn < ?::pg_lsn" + FIRST_SEGMENT_AFTER, position.toString(), id, position.toString());
    }

    /**
     * Deletes the segments that end after a position, and makes that the parked position. Call it inside a transaction.
     */
    public void rewindTo(Lsn position) {
        State state = state();
        long end = target.queryFirst(
                        "SELECT segment_offset" + FIRST_SEGMENT_AFTER, row -> row.number(1), id, position.toString())
                .orElse(state.endOffset());
        if (state.lsn().isAfter(position)) {
            target.update("DELETE FROM pgtandem.parked WHERE subscription = ? AND chunk_offset >= ?", id, end);
            store(state.epoch(), position, state.sourceTime(), end);
        }
    }

    /** Empties the queue, and ends the parking epoch. Call it inside a transaction. */
    public void clear() {
        target.update(
                "UPDATE pgtandem.parking SET epoch = epoch + 1, limit_reached = NULL, lsn = DEFAULT, source_time = 'epoch', first_offset = end_offset WHERE subscription = ?",
                id);
        target.update("DELETE FROM pgtandem.parked WHERE subscription = ?", id);
    }

    /**
     * Returns a problem if chunks have been deleted by someone else. It compares the total size of all chunks with the
     * queue's offsets.
     */
    public Optional<Problem> checkForMissingChunks(StoredSubscription subscription) {
        return target.queryBoolean(
                        "SELECT end_offset - first_offset <> (SELECT coalesce(sum(octet_length(bytes)), 0) FROM pgtandem.parked WHERE subscription = p.subscription) FROM pgtandem.parking p WHERE subscription = ?",
                        id)
                ? Optional.of(missingChunks(subscription))
                : Optional.empty();
    }

    public static Problem missingChunks(StoredSubscription subscription) {
        return Problem.of(
                "parked changes are missing from pgtandem.parked on the target",
                "Something else has deleted them, and the source does not have them any more.",
                subscription.kind().gapHint());
    }

    private static State state(Row row) {
        return new State(
                row.number(1),
                Lsn.parse(row.text(2)),
                Instant.ofEpochMilli(row.number(3)),
                row.number(4),
                row.number(5));
    }
}
