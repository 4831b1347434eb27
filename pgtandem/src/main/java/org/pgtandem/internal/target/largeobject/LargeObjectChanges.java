package org.pgtandem.internal.target.largeobject;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Function;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.ServerInstanceId;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.internal.source.Marker;
import org.pgtandem.internal.target.store.SubscriptionSettings;

/**
 * A watch that finds the large objects which may have changed on either side since it began, without reading their
 * content. It needs the privilege to read pg_largeobject on both sides.
 *
 * <p>Creating, writing, truncating, granting and commenting each leave a catalog row whose {@code xmin} is no older
 * than the oldest transaction that was open when the watch began. Unlinking an object and removing a comment leave no
 * row, and are found by comparing the two sides' OIDs. Renaming an owner shows in neither way, so the watch also stores
 * the roles' names.
 *
 * <p>A watch is stored on the target once a comparison that began after it has succeeded. It becomes invalid when
 * either server has restarted or been replaced, when a role is renamed, and well before transaction IDs can wrap
 * around.
 */
final class LargeObjectChanges {
    private static final int MAX_CANDIDATES = 100_000;

    private static final String WRITTEN = """
            SELECT DISTINCT oid FROM (
                SELECT loid, xmin FROM pg_largeobject UNION ALL SELECT oid, xmin FROM pg_largeobject_metadata
                UNION ALL SELECT objoid, xmin FROM pg_description WHERE classoid = 'pg_largeobject'::regclass) versions (oid, writer)
            WHERE age(writer) <= (SELECT age(?::text::xid8::xid)) AND writer::text NOT IN (SELECT unnest(?::text[])) LIMIT ?
            """;

    /** Selects an even number for each object, and an odd number for each comment, within a range of OIDs. */
    private static final String KEYS = """
            WITH bounds AS NOT MATERIALIZED (SELECT ?::oid AS low, ?::oid AS high)
            SELECT oid::int8 * 2 AS key FROM pg_largeobject_metadata, bounds WHERE oid BETWEEN low AND high UNION ALL
            SELECT objoid::int8 * 2 + 1 FROM pg_description, bounds WHERE classoid = 'pg_largeobject'::regclass AND objoid BETWEEN low AND high
            """;

    private static final long OIDS_IN_BUCKET = 1 << 14;
    private static final long LAST_OID = 0xFFFFFFFFL;

    /**
     * How many transactions a watch stays valid for. This is well below the 2^31 at which {@code age} turns negative.
     */
    private static final long MAX_TRANSACTIONS = 1L << 30;

    /**
     * The state of one server when the watch began.
     *
     * @param roles each role's OID, a space, and its name
     */
    private record Start(PgConnection connection, long xmin, List<String> roles) {
        static Start on(PgConnection connection) {
            return new Start(
                    connection,
                    connection.queryLong("SELECT pg_snapshot_xmin(pg_current_snapshot())::text::int8"),
                    connection.queryStrings("SELECT oid || ' ' || rolname FROM pg_roles"));
        }

        boolean isInvalid() {
            return connection.queryBoolean("""
                    SELECT pg_snapshot_xmax(pg_current_snapshot())::text::int8 - ? > ? OR EXISTS (
                        SELECT FROM unnest(?::text[]) role JOIN pg_roles ON oid = split_part(role, ' ', 1)::oid WHERE role <> oid || ' ' || rolname)
                    """, xmin, MAX_TRANSACTIONS, roles);
        }

        List<Long> written(Collection<String> exceptBy) {
            return connection.queryLongs(WRITTEN, String.valueOf(xmin), exceptBy, MAX_CANDIDATES);
        }
    }

    private final Start source;
    private final Start target;
    private final List<String> ownTransactions;

    /** Begins a watch now. */
    LargeObjectChanges(PgConnection source, PgConnection target) {
        this(Start.on(source), Start.on(target), List.of());
    }

    private LargeObjectChanges(Start source, Start target, List<String> ownTransactions) {
        this.source = source;
        this.target = target;
        this.ownTransactions = new ArrayList<>(ownTransactions);
    }

    /**
     * Returns the watch that was last stored for this source, if it began on the same server instances and under the
     * same settings.
     */
    static Optional<LargeObjectChanges> load(PgConnection source, PgConnection target, SubscriptionSettings settings) {
        return target.queryFirst(
                """
                SELECT source_xmin, source_roles, target_xmin, target_roles, own_transactions
                FROM pgtandem.large_object_watches WHERE source = ? AND valid_for = ?
                """,
                row -> new LargeObjectChanges(
                        new Start(source, row.number(1), row.textArray(2)),
                        new Start(target, row.number(3), row.textArray(4)),
                        row.textArray(5)),
                DatabaseIdentity.of(source).key(),
                validity(source, target, settings));
    }

    /**
     * Stores the watch on the target. Call when everything that was committed before the watch began is equal on both
     * sides.
     */
    void save(SubscriptionSettings settings) {
        // Flush the source's WAL. Otherwise a crash of the source could undo a write that we have copied, or reuse
        // transaction IDs.
        Marker.write(source.connection());
        target.connection()
                .update(
                        """
                        INSERT INTO pgtandem.large_object_watches VALUES (?, ?, ?, ?::text[], ?, ?::text[], ?::text[]) ON CONFLICT (source) DO UPDATE
                        SET (valid_for, source_xmin, source_roles, target_xmin, target_roles, own_transactions) = (
                            excluded.valid_for, excluded.source_xmin, excluded.source_roles, excluded.target_xmin, excluded.target_roles, excluded.own_transactions)
                        """,
                        DatabaseIdentity.of(source.connection()).key(),
                        validity(source.connection(), target.connection(), settings),
                        source.xmin(),
                        source.roles(),
                        target.xmin(),
                        target.roles(),
                        ownTransactions);
    }

    private static String validity(PgConnection source, PgConnection target, SubscriptionSettings settings) {
        return ServerInstanceId.of(source) + " " + ServerInstanceId.of(target) + " " + settings.noOwner() + " "
                + settings.noSchema();
    }

    /** Makes the watch ignore the writes of the target's open transaction, which are our own and known to be right. */
    void ignoreOpenTransaction() {
        ownTransactions.add(target.connection().queryString("SELECT pg_current_xact_id()::xid::text"));
    }

    /** Returns the OIDs of the objects that may differ, or empty if every object must be compared. */
    Optional<List<Long>> candidates() {
        if (source.isInvalid() || target.isInvalid()) {
            return Optional.empty();
        }
        Set<Long> candidates = new TreeSet<>(source.written(List.of()));
        candidates.addAll(target.written(ownTransactions));
        Set<Long> buckets = new TreeSet<>();
        onOneSideOnly(LargeObjectChanges::buckets).forEach(bucket -> buckets.add(bucket.getKey()));
        for (long bucket : buckets) {
            if (candidates.size() < MAX_CANDIDATES) {
                long low = bucket * OIDS_IN_BUCKET;
                onOneSideOnly(side -> side.queryLongs(KEYS, low, low + OIDS_IN_BUCKET - 1))
                        .forEach(key -> candidates.add(key / 2));
            }
        }
        return candidates.size() < MAX_CANDIDATES ? Optional.of(List.copyOf(candidates)) : Optional.empty();
    }

    private <T> Set<T> onOneSideOnly(Function<PgConnection, List<T>> reader) {
        Set<T> unmatched = new HashSet<>(reader.apply(source.connection()));
        for (T item : reader.apply(target.connection())) {
            if (!unmatched.remove(item)) {
                unmatched.add(item);
            }
        }
        return unmatched;
    }

    private static List<Map.Entry<Long, String>> buckets(PgConnection connection) {
        return connection.query(
                "SELECT key / " + 2 * OIDS_IN_BUCKET + ", sum(hashint8extended(key, 0))::text FROM (" + KEYS
                        + ") keys GROUP BY 1",
                row -> Map.entry(row.number(1), row.text(2)),
                0L,
                LAST_OID);
    }
}
