package org.pgtandem.internal.source;

import java.util.Collection;
import java.util.Map;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.PgConnection;

/** Estimates the sizes of source tables, for ordering copies and showing progress. */
public final class TableSizes {
    /**
     * A table's estimated size.
     *
     * @param rows zero if the table was never analyzed
     */
    public record Size(long bytes, long rows) {}

    private TableSizes() {}

    /**
     * Returns the sizes by OID. A table that DDL has locked is estimated from {@code relpages}, so the query does not
     * wait for that lock.
     */
    public static Map<Long, Size> read(PgConnection source, Collection<Long> oids) {
        return source.query("""
                SELECT oid, CASE WHEN oid IN (SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock')
                                 THEN relpages::int8 * current_setting('block_size')::int ELSE pg_table_size(oid) END,
                       greatest(reltuples, 0)::int8
                FROM pg_class WHERE oid = ANY (?::oid[])
                """, row -> Map.entry(row.number(1), new Size(row.number(2), row.number(3))), oids).stream()
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
    }
}
