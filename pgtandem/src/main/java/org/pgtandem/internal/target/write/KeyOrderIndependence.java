package org.pgtandem.internal.target.write;

import static java.util.stream.Collectors.toSet;

import java.util.Set;
import org.pgtandem.internal.pg.PgConnection;

/**
 * Finds the tables in which rows with different keys may be written in any order. That is not so if a table has a
 * second unique index, or a key under which different bytes compare as equal. Whether one row can be written then
 * depends on other rows.
 */
public final class KeyOrderIndependence {
    private static final String QUERY = """
            SELECT indrelid FROM pg_index WHERE indrelid = ANY (?::oid[]) AND (indisunique OR indisexclusion)
            GROUP BY indrelid HAVING count(*) = 1 AND NOT bool_or(indisexclusion OR EXISTS (
                SELECT FROM pg_collation WHERE oid = ANY (indcollation) AND NOT collisdeterministic))
            """;

    private KeyOrderIndependence() {}

    public static Set<TableWriter> among(PgConnection target, Set<TableWriter> writers) {
        Set<Long> plain = Set.copyOf(target.queryLongs(
                QUERY, writers.stream().map(writer -> writer.table().oid()).toList()));
        return writers.stream()
                .filter(writer -> plain.contains(writer.table().oid())
                        && !writer.table().partitioned()
                        && Set.copyOf(writer.table().key())
                                .equals(Set.copyOf(writer.layout().key())))
                .collect(toSet());
    }
}
