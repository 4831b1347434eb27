package org.pgtandem.internal.target.store;

import java.util.List;
import java.util.Map;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Pipeline;

/**
 * The shares of a batch that have committed. Each is recorded by the transaction that writes it. The batch's position is
 * stored only after all, so a session that starts in between must leave out what is recorded here.
 */
public final class CommittedPartStore {
    private static final String LOCK_KEY = "hashtextextended('pgtandem shares ' || ?, 0)";

    /** @param end the shares have all their changes up to here; zero if there are none */
    public record Ahead(List<CommittedPart> shares, Lsn end) {}

    private final PgConnection target;
    private final String id;

    CommittedPartStore(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    /** Call in the transaction that writes them, before the epoch is checked. */
    public static void record(Pipeline pipeline, String id, List<CommittedPart> shares, Lsn end) {
        pipeline.add("SELECT pg_advisory_xact_lock_shared(" + LOCK_KEY + ")", count -> {}, id);
        pipeline.add(
                "INSERT INTO pgtandem.shares SELECT ?, ?::pg_lsn, * FROM unnest(?::oid[], ?::int[], ?::int[])",
                count -> {},
                id,
                end.toString(),
                shares.stream().map(CommittedPart::table).toList(),
                shares.stream().map(CommittedPart::part).toList(),
                shares.stream().map(CommittedPart::parts).toList());
    }

    /** Call in the transaction that stores this position. */
    public static void forgetUpTo(Pipeline pipeline, String id, Lsn position) {
        pipeline.add(
                "DELETE FROM pgtandem.shares WHERE subscription = ? AND lsn <= ?::pg_lsn",
                count -> {},
                id,
                position.toString());
    }

    /** Call in the transaction that has their tables copied again. */
    public void forgetAll() {
        target.update("DELETE FROM pgtandem.shares WHERE subscription = ?", id);
    }

    /** Call after beginning an epoch. It waits for the shares of earlier ones that could still commit. */
    public Ahead after(Lsn position) {
        target.queryStrings("SELECT pg_advisory_xact_lock(" + LOCK_KEY + ")::text", id);
        List<Map.Entry<CommittedPart, Lsn>> found = target.query(
                "SELECT source_oid, part, parts, lsn FROM pgtandem.shares WHERE subscription = ? AND lsn > ?::pg_lsn",
                row -> Map.entry(
                        new CommittedPart(row.number(1), (int) row.number(2), (int) row.number(3)),
                        Lsn.parse(row.text(4))),
                id,
                position.toString());
        return new Ahead(
                found.stream().map(Map.Entry::getKey).toList(),
                found.isEmpty() ? Lsn.ZERO : found.get(0).getValue());
    }
}
