package org.pgtandem.internal.pg.catalog;

import java.util.HashSet;
import org.pgtandem.internal.pg.PgConnection;

/**
 * Detects DDL that has renamed, retyped or dropped an object since a snapshot was taken. The server prints definitions
 * from its latest catalog whatever the snapshot, so a dump that overlaps such DDL mixes the old and the new state.
 */
public final class CatalogNameCheck {
    private static final String HASHES = """
            WITH schemas AS (SELECT oid, nspname FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$|pgtandem$)')
            SELECT hashtextextended(description, 0) FROM (
                SELECT concat(oid, nspname) FROM schemas
                UNION ALL SELECT concat_ws(' ', c.oid, relname, relnamespace,
                    ARRAY(SELECT concat(attname, atttypid) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum),
                    ARRAY(SELECT concat(oid, conname) FROM pg_constraint WHERE conrelid = c.oid ORDER BY oid),
                    ARRAY(SELECT concat(oid, tgname) FROM pg_trigger WHERE tgrelid = c.oid ORDER BY oid))
                FROM pg_class c JOIN schemas s ON s.oid = relnamespace
                UNION ALL SELECT concat(t.oid, typname, typnamespace) FROM pg_type t JOIN schemas s ON s.oid = typnamespace
                UNION ALL SELECT concat(p.oid, proname, pronamespace) FROM pg_proc p JOIN schemas s ON s.oid = pronamespace
                UNION ALL SELECT concat(oid, enumlabel) FROM pg_enum) objects (description)
            """;

    private CatalogNameCheck() {}

    /**
     * Returns whether any name or type that the snapshot sees has changed since.
     *
     * @param reader a connection that uses the snapshot
     * @param source a connection that sees the latest catalog
     */
    public static boolean namesHaveChanged(PgConnection reader, PgConnection source) {
        return !new HashSet<>(source.queryLongs(HASHES)).containsAll(reader.queryLongs(HASHES));
    }
}
