package org.pgtandem.internal.target.store;

import java.util.List;
import java.util.Map;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Pipeline;

/**
 * Records which parts of a parallel batch have committed, in {@code pgtandem.shares}.
 *
 * <p>Each writer thread records its parts in the transaction that writes them. The batch's position is stored only
 * after all parts have committed. After a crash in between, the next replication session reads the batch again, and
 * must skip the parts that are recorded here.
 */
public final class CommittedPartStore {
    private static final String LOCK_KEY = "hashtextextended('pgtandem shares ' || ?, 0)";

    /**
     * The parts that have committed beyond the stored position.
     *
     * @param end the LSN up to which these parts contain all their changes, or zero if there are no parts
     */
    public record PartsAhead(List<CommittedPart> parts, Lsn end) {}

    private final PgConnection target;
    private final String id;

    CommittedPartStore(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    /**
     * Adds the statements that record these parts. Call it in the transaction that writes the parts, before the epoch
     * is checked.
     */
    public static void record(Pipeline pipeline, String id, List<CommittedPart> parts, Lsn end) {
        pipeline.add("SELECT pg_advisory_xact_lock_shared(" + LOCK_KEY + ")", count -> {}, id);
        pipeline.add(
                "INSERT INTO pgtandem.shares SELECT ?, ?::pg_lsn, * FROM unnest(?::oid[], ?::int[], ?::int[])",
                count -> {},
                id,
                end.toString(),
                parts.stream().map(CommittedPart::table).toList(),
                parts.stream().map(CommittedPart::part).toList(),
                parts.stream().map(CommittedPart::parts).toList());
    }

    /**
     * Adds the statement that deletes the parts up to a position. Call it in the transaction that stores that position.
     */
    public static void forgetUpTo(Pipeline pipeline, String id, Lsn position) {
        pipeline.add(
                "DELETE FROM pgtandem.shares WHERE subscription = ? AND lsn <= ?::pg_lsn",
                count -> {},
                id,
                position.toString());
    }

    /** Deletes all recorded parts. Call it in the transaction that requeues their tables. */
    public void forgetAll() {
        target.update("DELETE FROM pgtandem.shares WHERE subscription = ?", id);
    }

    /**
     * Returns the parts that have committed beyond a position. Call it after beginning an epoch. It first waits for any
     * transaction of an earlier epoch that could still commit a part.
     */
    public PartsAhead after(Lsn position) {
        target.queryStrings("SELECT pg_advisory_xact_lock(" + LOCK_KEY + ")::text", id);
        List<Map.Entry<CommittedPart, Lsn>> found = target.query(
                "SELECT source_oid, part, parts, lsn FROM pgtandem.shares WHERE subscription = ? AND lsn > ?::pg_lsn",
                row -> Map.entry(
                        new CommittedPart(row.number(1), (int) row.number(2), (int) row.number(3)),
                        Lsn.parse(row.text(4))),
                id,
                position.toString());
        return new PartsAhead(
                found.stream().map(Map.Entry::getKey).toList(),
                found.isEmpty() ? Lsn.ZERO : found.get(0).getValue());
    }
}
