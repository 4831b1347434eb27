package org.pgtandem.internal.target.write;

import static java.util.stream.Collectors.toSet;

import java.util.Set;
import org.pgtandem.internal.pg.PgConnection;

/**
 * Which tables' rows may be written in any order of their keys. A second unique index, or a key under which different
 * bytes are equal, makes one row's fate depend on another's.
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
