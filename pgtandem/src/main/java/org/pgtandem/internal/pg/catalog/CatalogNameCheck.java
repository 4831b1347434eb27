package org.pgtandem.internal.pg.catalog;

import java.util.HashSet;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.PgConnection;

/**
 * Detects DDL that has renamed, retyped or dropped an object since a snapshot was taken. The server prints definitions
 * from its latest catalog whatever the snapshot, so a dump that overlaps such DDL mixes the old and the new state.
 */
public final class CatalogNameCheck {
    /**
     * Hashes each object's names. The first column is the table that the object is or belongs to, if that has no partition or
     * child table, and otherwise zero. A table's row type and its array type change only with the table.
     */
    private static final String HASHES = """
            WITH schemas AS (SELECT oid, nspname FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$|pgtandem$)')
            SELECT coalesce(leaf, 0), hashtextextended(description, 0) FROM (
                SELECT NULL::oid, concat(oid, nspname) FROM schemas
                UNION ALL SELECT (SELECT t.oid FROM pg_class t WHERE t.relkind = 'r' AND NOT t.relhassubclass AND t.oid = coalesce(
                        (SELECT indrelid FROM pg_index WHERE indexrelid = c.oid),
                        (SELECT min(refobjid) FROM pg_depend WHERE c.relkind = 'S' AND classid = c.tableoid AND objid = c.oid AND refobjsubid > 0),
                        c.oid)),
                    concat_ws(' ', c.oid, relname, relnamespace,
                        ARRAY(SELECT concat(attname, atttypid) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum),
                        ARRAY(SELECT concat(oid, conname) FROM pg_constraint WHERE conrelid = c.oid AND conparentid = 0 ORDER BY oid),
                        ARRAY(SELECT concat(oid, tgname) FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal ORDER BY oid))
                FROM pg_class c JOIN schemas s ON s.oid = relnamespace
                UNION ALL SELECT NULL, concat(t.oid, typname, typnamespace) FROM pg_type t JOIN schemas s ON s.oid = typnamespace
                WHERE typrelid = 0 AND NOT EXISTS (SELECT FROM pg_type e WHERE e.oid = t.typelem AND e.typrelid <> 0)
                UNION ALL SELECT NULL, concat(p.oid, proname, pronamespace) FROM pg_proc p JOIN schemas s ON s.oid = pronamespace
                UNION ALL SELECT NULL, concat(oid, enumlabel) FROM pg_enum) objects (leaf, description)
            """;

    /** Stands in {@link #changedSince} for every object that is not a table without children, or a part of one. */
    public static final long OTHER_OBJECTS = 0;

    private CatalogNameCheck() {}

    /**
     * Returns the OIDs of the tables in which a name or type that the snapshot sees has changed since, and
     * {@link #OTHER_OBJECTS} if one has elsewhere.
     *
     * @param reader a connection that uses the snapshot
     * @param source a connection that sees the latest catalog
     */
    public static Set<Long> changedSince(PgConnection reader, PgConnection source) {
        Set<Long> present = new HashSet<>(source.query(HASHES, row -> row.number(2)));
        return reader
                .query(HASHES, row -> present.contains(row.number(2)) ? Stream.<Long>empty() : Stream.of(row.number(1)))
                .stream()
                .flatMap(tables -> tables)
                .collect(Collectors.toSet());
    }
}
