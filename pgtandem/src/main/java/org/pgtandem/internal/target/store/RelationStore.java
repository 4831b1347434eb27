package org.pgtandem.internal.target.store;

import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Sequences;

/**
 * Maps the source's relations, other than the replicated tables, to their counterparts on the target: sequences, views,
 * partitioned tables and so on. Both are stored by OID, so a rename on either side does not affect the mapping.
 */
public final class RelationStore {
    private static final String WHERE_OIDS = " WHERE subscription = ? AND source_oid = ANY (?::oid[])";

    private static final String EXISTS = "EXISTS (SELECT FROM pg_class WHERE oid = target OFFSET 0)";

    /**
     * Deletes the mappings to sequences that a subscription from another source also sets, because a sequence can take
     * its value from only one source.
     */
    private static final String DELETE_SEQUENCES_OF_OTHER_SOURCES = """
            DELETE FROM pgtandem.relations mine USING pgtandem.subscription own, pgtandem.subscription other
            WHERE own.id = ? AND mine.subscription = own.id AND source_oid = ANY (?::oid[]) AND other.phase NOT IN ('CUT_OVER', 'DROPPING')
                AND (other.source_system, other.source_database) <> (own.source_system, own.source_database)
                AND target IN (SELECT target FROM pgtandem.relations JOIN pg_sequence ON seqrelid = target WHERE subscription = other.id)
            """;

    private final PgConnection target;
    private final String id;

    RelationStore(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    /**
     * Records relations that the target has, or is about to have, under these names. Call {@link #resolve} once they
     * exist on the target.
     */
    public void expect(Map<Long, TargetName> relations) {
        target.update("DELETE FROM pgtandem.relations WHERE subscription = ? AND NOT " + EXISTS, id);
        target.update(
                "INSERT INTO pgtandem.relations SELECT ?, * FROM unnest(?::oid[], ?::text[]) ON CONFLICT DO NOTHING",
                id,
                relations.keySet(),
                relations.values().stream().map(TargetName::sql).toList());
    }

    /** Looks up the target OIDs of the relations given to {@link #expect}, and forgets those that the target lacks. */
    public void resolve() {
        List<Long> resolved = target.queryLongs(
                "UPDATE pgtandem.relations SET target = to_regclass(first_name) WHERE subscription = ? AND target IS NULL RETURNING source_oid",
                id);
        target.update(DELETE_SEQUENCES_OF_OTHER_SOURCES, id, resolved);
        target.update("DELETE FROM pgtandem.relations WHERE subscription = ? AND target IS NULL", id);
    }

    /** Records those of the relations that now exist on the target under these names. */
    public void add(Map<Long, TargetName> relations) {
        target.update(
                """
                INSERT INTO pgtandem.relations SELECT ?, oid, name, to_regclass(name) FROM unnest(?::oid[], ?::text[]) AS added (oid, name)
                WHERE to_regclass(name) IS NOT NULL
                ON CONFLICT (subscription, source_oid) DO UPDATE SET target = excluded.target
                """,
                id,
                relations.keySet(),
                relations.values().stream().map(TargetName::sql).toList());
        target.update(DELETE_SEQUENCES_OF_OTHER_SOURCES, id, relations.keySet());
    }

    /** Copies the mappings for these relations from any other subscription that has the same source. */
    public void copyFromSameSourceSubscriptions(Collection<Long> oids) {
        target.update("""
                INSERT INTO pgtandem.relations
                SELECT own.id, source_oid, first_name, target
                FROM pgtandem.subscription own JOIN pgtandem.subscription sibling USING (source_system, source_database)
                    JOIN pgtandem.relations ON subscription = sibling.id
                WHERE own.id = ? AND source_oid = ANY (?::oid[]) ON CONFLICT DO NOTHING
                """, id, oids);
    }

    public Set<Long> mappedAmong(Collection<Long> oids) {
        return Set.copyOf(target.queryLongs(
                "SELECT source_oid FROM pgtandem.relations" + WHERE_OIDS + " AND " + EXISTS, id, oids));
    }

    /** Returns the OIDs of the target's relations, by source OID. */
    public Map<Long, Long> targetOids() {
        return target
                .query(
                        "SELECT source_oid, target::oid FROM pgtandem.relations WHERE subscription = ? AND " + EXISTS,
                        row -> Map.entry(row.number(1), row.number(2)),
                        id)
                .stream()
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
    }

    /**
     * Returns an SQL condition that is true if tables on the target use a sequence, but none of them belongs to the
     * subscription. The condition's one parameter is the subscription's id. An application may be writing to such
     * tables on the target, as after another subscription's cutover.
     */
    public static String usedOnlyByOtherTablesSql(String sequenceOid) {
        return """
                coalesce((SELECT NOT bool_or(only_sequences
                        OR EXISTS (SELECT FROM pgtandem.tables t WHERE t.subscription = id AND schema_name = nspname AND table_name = relname)
                        OR EXISTS (SELECT FROM pgtandem.relations r WHERE r.subscription = id AND r.target = c.oid))
                    FROM pgtandem.subscription, (%s) users (oid) JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = relnamespace
                    WHERE id = ?), false)
                """.formatted(Sequences.tablesUsing(sequenceOid));
    }

    public boolean isSequenceUsedOnlyByOtherTables(long sourceOid) {
        return target.queryBoolean(
                "SELECT " + usedOnlyByOtherTablesSql("seqrelid")
                        + " FROM pgtandem.relations JOIN pg_sequence ON seqrelid = target WHERE subscription = ? AND source_oid = ?::oid",
                id,
                id,
                sourceOid);
    }

    public boolean hasTarget(long targetOid) {
        return target.queryBoolean(
                "SELECT true FROM pgtandem.relations WHERE subscription = ? AND target = ?::oid", id, targetOid);
    }

    /**
     * Returns the target's names of the recorded sequences, by source OID. The query looks up each sequence separately,
     * because the planner may not have statistics for a join yet.
     */
    public Map<Long, TargetName> sequences() {
        return target.query("""
                SELECT source_oid, (SELECT nspname FROM pg_namespace WHERE oid = relnamespace), relname FROM pgtandem.relations,
                    LATERAL (SELECT relname, relnamespace, relkind FROM pg_class WHERE oid = target OFFSET 0) c
                WHERE subscription = ? AND relkind = 'S'
                """, row -> Map.entry(row.number(1), new TargetName(row.text(2), row.text(3))), id).stream()
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
    }

    /**
     * Stores a version of each materialized view's rows on the source. Returns the target's names of the views whose
     * version has changed.
     */
    public List<String> saveRowsVersions(Map<Long, String> versions) {
        return target.queryStrings("""
                WITH saved AS (
                    UPDATE pgtandem.relations r SET rows_version = version FROM unnest(?::oid[], ?::text[]) WITH ORDINALITY AS now (oid, version, place)
                    WHERE subscription = ? AND source_oid = oid AND rows_version <> version RETURNING target, place)
                SELECT target::text FROM saved ORDER BY place
                """, versions.keySet(), versions.values(), id);
    }

    public void forget(Collection<Long> oids) {
        target.update("DELETE FROM pgtandem.relations" + WHERE_OIDS, id, oids);
    }
}
