package org.pgtandem.internal.source;

import static java.util.stream.Collectors.toMap;

import java.util.Collection;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.pg.catalog.Table;

/**
 * Detects what has happened to the source's tables without an event in the stream: tables that appeared, were dropped,
 * were rewritten, or left the publication. This class compares the catalog with what a subscriber has recorded, and
 * changes nothing. The subscriber decides how often to check and how to react.
 *
 * <p>The catalog is ahead of the stream, so a difference may come from DDL whose event has not arrived yet. A
 * subscriber therefore reacts only to what still differs once its stream has passed the moment at which the catalog was
 * read.
 */
public final class CatalogWatcher {
    /** A way in which a table in the catalog differs from its record. */
    public enum Change {
        DROPPED,
        /** The table's entry in the publication was removed, replaced or added, so the stream may lack changes. */
        ENTRY_CHANGED,
        /** The table is logged and has no entry in the publication, whether or not it had one before. */
        UNPUBLISHED,
        /**
         * The table's relfilenode or its {@code pg_attribute} rows have changed. VACUUM FULL and GRANT do that without
         * changing any values.
         */
        STORAGE_CHANGED,
        /** DDL may have changed the table's values, which logical decoding does not report. */
        REWRITTEN
    }

    /**
     * A table as the catalog has it now.
     *
     * @param membership the OID of its entry in the publication, or zero
     */
    public record Observed(long membership, Table.Storage storage, boolean unlogged) {
        /** Builds the observation from a table whose whole definition the caller has already read. */
        public static Observed of(Table table, Map<Long, Long> memberships) {
            return new Observed(memberships.getOrDefault(table.oid(), 0L), table.storage(), table.unlogged());
        }
    }

    /**
     * The result of {@link #read} for one table.
     *
     * @param lastFastDefaultColumn the number of the last column that was added with a default and without a rewrite, or zero
     */
    public record Reading(Observed table, long lastFastDefaultColumn) {
        /**
         * Returns whether a column was added after the given columns, with a default that gave the existing rows a
         * value. No event in the stream reports such values.
         */
        public boolean hasFastDefaultColumnAfter(Set<Integer> columnNumbers) {
            return lastFastDefaultColumn > 0
                    && columnNumbers.stream().allMatch(number -> number < lastFastDefaultColumn);
        }
    }

    /**
     * The changes that {@code pgtandem add} and {@code pgtandem remove} have made to a selection, by OID.
     *
     * @param addedParents tables whose partitions and child tables are selected, whatever their names
     * @param removed tables that are not selected, nor are their partitions
     */
    public record Overrides(Set<Long> addedParents, Set<Long> removed) {
        public static final Overrides NONE = new Overrides(Set.of(), Set.of());
    }

    private static final String TABLES = """
            SELECT c.oid, r.oid, relfilenode, relpersistence = 'u', versions, last_filled
            FROM pg_class c
            LEFT JOIN pg_publication_rel r ON prrelid = c.oid AND prpubid = (SELECT oid FROM pg_publication WHERE pubname = ?),
            LATERAL (
                SELECT md5(coalesce(string_agg(xmin::text, ',' ORDER BY attnum), '')), max(attnum) FILTER (WHERE atthasmissing AND NOT attisdropped)
                FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0) columns (versions, last_filled)
            WHERE c.oid = ANY (?::oid[])
            """;

    private CatalogWatcher() {}

    /**
     * Reads the current state of these tables, by OID, and omits those that no longer exist. This takes one query, and
     * costs far less than reading their definitions.
     */
    public static Map<Long, Reading> read(PgConnection source, SourceSpec spec, Collection<Long> oids) {
        return source
                .query(
                        TABLES,
                        row -> Map.entry(
                                row.number(1),
                                new Reading(
                                        new Observed(
                                                row.number(2),
                                                new Table.Storage(row.number(3), row.text(5)),
                                                row.flag(4)),
                                        row.number(6))),
                        spec.objectName(),
                        oids)
                .stream()
                .collect(toMap(Map.Entry::getKey, Map.Entry::getValue));
    }

    /**
     * Returns every way in which a table differs from its recorded publication entry and storage.
     *
     * @param now null if the catalog has no such table
     */
    public static Set<Change> compare(long membership, Table.Storage storage, @Nullable Observed now) {
        if (now == null) {
            return EnumSet.of(Change.DROPPED);
        }
        Set<Change> changes = EnumSet.noneOf(Change.class);
        if (now.membership() != membership) {
            changes.add(Change.ENTRY_CHANGED);
        }
        if (now.membership() == 0 && !now.unlogged()) {
            changes.add(Change.UNPUBLISHED);
        }
        if (!now.storage().equals(storage)) {
            changes.add(Change.STORAGE_CHANGED);
        }
        if (now.storage().isRewriteOf(storage)) {
            changes.add(Change.REWRITTEN);
        }
        return changes;
    }

    /**
     * Returns the relations that the user has selected and that the subscriber has no record of.
     *
     * @param unrecorded picks the relations without a record, among those of the kind that the caller looks for
     */
    public static List<Relation> findNewRelations(
            Relations relations, Selection selection, Overrides overrides, Predicate<Relation> unrecorded) {
        Set<Relation> included = selection.included(relations);
        Set<Relation> excluded = selection.excluded(relations);
        return relations.all().stream()
                .filter(unrecorded)
                .filter(table ->
                        !excluded.contains(table) && !overrides.removed().contains(table.oid()))
                .filter(table -> !table.partition() || !descendsFrom(relations, table, overrides.removed()))
                .filter(table -> included.contains(table) || descendsFrom(relations, table, overrides.addedParents()))
                .toList();
    }

    private static boolean descendsFrom(Relations relations, Relation table, Set<Long> oids) {
        return !oids.isEmpty() && relations.ancestors(table).stream().anyMatch(parent -> oids.contains(parent.oid()));
    }
}
