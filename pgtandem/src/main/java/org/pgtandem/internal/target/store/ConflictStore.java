package org.pgtandem.internal.target.store;

import java.util.Collections;
import java.util.EnumMap;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Snapshot;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.model.Conflict;

/** Stores the counts of conflicts, and the transactions to skip when a table's buffered changes are applied. */
public final class ConflictStore {
    private final PgConnection target;
    private final String id;

    ConflictStore(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    public Map<Conflict.Kind, Long> counts() {
        Map<Conflict.Kind, Long> counts = new EnumMap<>(Conflict.Kind.class);
        target.query(
                        "SELECT kind, sum(count)::int8 FROM pgtandem.conflicts WHERE subscription = ? GROUP BY kind",
                        row -> Map.entry(Conflict.Kind.valueOf(row.text(1)), row.number(2)),
                        id)
                .forEach(count -> counts.put(count.getKey(), count.getValue()));
        return Collections.unmodifiableMap(counts);
    }

    /**
     * Adds to a table's count of one kind of conflict. Each table has its own rows, so the applier never waits for a
     * lock of a table that is catching up.
     *
     * @param firstConflictId a string that identifies the first of these conflicts, so that it is counted only once. A blocking
     *     conflict is reported again at each retry, and once more when it is resolved in the source's favour
     */
    public void add(TableName table, Conflict.Kind kind, long count, @Nullable String firstConflictId) {
        target.update("""
                INSERT INTO pgtandem.conflicts AS old VALUES (?, ?, ?, ?, ?) ON CONFLICT (subscription, table_name, kind) DO UPDATE
                SET count = old.count + excluded.count - (old.last_counted = excluded.last_counted IS TRUE)::int,
                    last_counted = excluded.last_counted
                """, id, table.toString(), kind.name(), count, firstConflictId);
    }

    /**
     * Records that the table's current copy must skip a transaction when it applies the buffered changes.
     *
     * @return false if the table no longer has a copy whose rows are loaded
     */
    public boolean skipBufferedTransaction(long oid, long xid) {
        return target.update("""
                INSERT INTO pgtandem.kept_skips SELECT subscription, source_oid, ?, snapshot FROM pgtandem.tables
                WHERE subscription = ? AND source_oid = ?::oid AND snapshot IS NOT NULL
                ON CONFLICT (subscription, source_oid, xid) DO UPDATE SET snapshot = excluded.snapshot
                """, xid, id, oid) == 1;
    }

    /** Returns the xids of the transactions that the copy with this snapshot must skip. */
    public Set<Long> skippedBufferedXids(long oid, Snapshot copiedAsOf) {
        return Set.copyOf(target.queryLongs(
                "SELECT xid FROM pgtandem.kept_skips WHERE subscription = ? AND source_oid = ?::oid AND snapshot = ?",
                id,
                oid,
                copiedAsOf.toString()));
    }
}
