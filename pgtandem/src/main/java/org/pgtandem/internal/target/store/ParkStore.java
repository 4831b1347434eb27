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
 * The parked stream: transactions that are stored on the target and confirmed to the source, but not yet applied.
 *
 * <p>It is a queue of bytes, addressed by offsets. A <em>segment</em> holds whole transactions, and is added by one target
 * transaction, which also moves the parked position. Its rows in {@code parked} are <em>chunks</em> of bounded size. So
 * whenever the parked position is past the applied one, the queue holds every transaction between the two.
 *
 * <p>A segment commits only under the newest epoch. This is not the applier's epoch, since parking outlasts sessions.
 */
public final class ParkStore {
    /**
     * @param lsn the parked position; zero if nothing has been parked
     * @param sourceTime the source's clock at that position
     * @param firstOffset where the first segment that has not been discarded begins
     */
    public record State(long epoch, Lsn lsn, Instant sourceTime, long firstOffset, long endOffset) {
        /** The size of the queue, as compressed. */
        public long bytes() {
            return endOffset - firstOffset;
        }
    }

    /**
     * A part of a segment.
     *
     * @param segmentEnd the position that its segment reaches, if it is the segment's last chunk
     */
    @SuppressWarnings("ArrayRecordComponent") // It only carries the bytes, and is never compared.
    public record Chunk(long offset, @Nullable Lsn segmentEnd, byte[] bytes) {}

    private static final long READ_AT_ONCE_BYTES = 1 << 20;

    private static final String COLUMNS =
            "epoch, lsn, (extract(epoch FROM source_time) * 1000)::int8, first_offset, end_offset";

    /** The first segment that ends after a position. */
    private static final String SEGMENT_PAST =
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

    /** The position up to which the target has the stream, applied or parked. The slot must never be ahead of it. */
    public Lsn received() {
        return Lsn.parse(target.queryString(
                "SELECT greatest(applied.lsn, parking.lsn)::text FROM pgtandem.position applied LEFT JOIN pgtandem.parking USING (subscription) WHERE subscription = ?",
                id));
    }

    /** Begins an epoch that parks what follows the {@link #received} position. */
    public State begin() {
        return target.query(
                        "INSERT INTO pgtandem.parking AS old (subscription, lsn, source_time) SELECT subscription, lsn, source_time FROM pgtandem.position WHERE subscription = ?"
                                + " ON CONFLICT (subscription) DO UPDATE SET epoch = old.epoch + 1, limit_reached = NULL, lsn = greatest(old.lsn, excluded.lsn), source_time = greatest(old.source_time, excluded.source_time) RETURNING "
                                + COLUMNS,
                        ParkStore::state,
                        id)
                .get(0);
    }

    /** Waits for a segment whose commit is in flight, and keeps any later one of that epoch from committing. */
    public void endEpoch() {
        target.update("UPDATE pgtandem.parking SET epoch = epoch + 1 WHERE subscription = ?", id);
    }

    /** Records, until parking begins again, that parking has stopped at a limit on the queue's size. */
    public void noteLimitReached(long limitBytes) {
        target.update("UPDATE pgtandem.parking SET limit_reached = ? WHERE subscription = ?", limitBytes, id);
    }

    /** What to tell the user from when parking stops at its limit until the applier gets past the parked position. */
    public Optional<String> limitWarning() {
        return target.queryFirst(
                "SELECT limit_reached FROM pgtandem.parking JOIN pgtandem.position applied USING (subscription) WHERE subscription = ? AND limit_reached IS NOT NULL AND applied.lsn <= parking.lsn",
                row -> "the next changes do not fit into the " + ByteCounts.describe(row.number(1))
                        + " that --max-parked allows on the target, so the source keeps its WAL",
                id);
    }

    /** Adds a chunk to the segment that follows a state. Call in the transaction that ends with {@link #store}. */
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

    /** Moves the parked position, and returns the new state. */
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

    /** The next few chunks from an offset on, in order. */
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
     * Deletes the segments that end at a position or before it. The position must have been committed as applied; this
     * comes later in the target's WAL, so a crash cannot keep the deletion and lose that commit.
     */
    public void discardUpTo(Lsn applied) {
        // One statement, so that a segment which commits meanwhile is either seen whole or not at all. It stops at a
        // missing chunk, whose segment may not have been applied.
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

    /** Whether the queue can be cut at a position, because no segment has transactions on both sides of it. */
    public boolean isBetweenSegments(Lsn position) {
        return !target.queryBoolean(
                "SELECT start_lsn < ?::pg_lsn" + SEGMENT_PAST, position.toString(), id, position.toString());
    }

    /** Deletes the segments that end after a position, which becomes the parked one. Call inside a transaction. */
    public void rewindTo(Lsn position) {
        State state = state();
        long end = target.queryFirst(
                        "SELECT segment_offset" + SEGMENT_PAST, row -> row.number(1), id, position.toString())
                .orElse(state.endOffset());
        if (state.lsn().isAfter(position)) {
            target.update("DELETE FROM pgtandem.parked WHERE subscription = ? AND chunk_offset >= ?", id, end);
            store(state.epoch(), position, state.sourceTime(), end);
        }
    }

    /** Empties the queue, and ends the epoch. Call inside a transaction. */
    public void clear() {
        target.update(
                "UPDATE pgtandem.parking SET epoch = epoch + 1, limit_reached = NULL, lsn = DEFAULT, source_time = 'epoch', first_offset = end_offset WHERE subscription = ?",
                id);
        target.update("DELETE FROM pgtandem.parked WHERE subscription = ?", id);
    }

    /** Looks at every chunk's size, to find out whether somebody has deleted any. */
    public Optional<Problem> damage(StoredSubscription subscription) {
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
