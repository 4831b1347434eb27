package org.pgtandem.internal.pg.catalog;

import java.util.Collection;
import java.util.List;
import java.util.Optional;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.Problem;

/**
 * Finds hash partitions whose rows would belong in other partitions in any other database. Enum labels and values of
 * types such as {@code regclass} are hashed by their OIDs, which a restored schema does not keep.
 */
public final class HashPartitions {
    /**
     * Finds the ancestors that are hash-partitioned by such a type. A key expression's result type is hard to find in
     * its node tree, so if the operator class serves many types, every type in the tree counts.
     */
    private static final String KEYED_BY_OIDS = """
            WITH RECURSIVE ancestors (member) AS (
                SELECT unnest(?::oid[]) UNION SELECT inhparent FROM pg_inherits JOIN ancestors ON inhrelid = member),
            parts (parent, type) AS (
                SELECT partrelid, found.* FROM pg_partitioned_table JOIN ancestors ON partrelid = member,
                    generate_series(0, partnatts - 1) place JOIN LATERAL (SELECT opcintype FROM pg_opclass WHERE oid = partclass[place]) class ON true, LATERAL (
                        SELECT atttypid FROM pg_attribute WHERE attrelid = partrelid AND attnum = partattrs[place]
                        UNION ALL SELECT named[1]::oid FROM regexp_matches(partexprs::text, ':\\w*type(?:id)? (\\d+)', 'g') named
                        WHERE partattrs[place] = 0 AND opcintype::regtype::text ~ '^(any|record$|oid$)') found
                WHERE partstrat = 'h' AND (SELECT opcnamespace FROM pg_opclass WHERE oid = partclass[place]) = 'pg_catalog'::regnamespace
                UNION SELECT parent, part FROM parts JOIN pg_type t ON t.oid = type, LATERAL (@PARTS@) within (part))
            SELECT DISTINCT parent::regclass || ' (by type ' || type::regtype || ')' FROM parts JOIN pg_type t ON t.oid = type
            WHERE typtype = 'e' OR typnamespace = 'pg_catalog'::regnamespace AND typname ~ '^reg' ORDER BY 1
            """.replace("@PARTS@", Tables.PARTS_OF_TYPE);

    private HashPartitions() {}

    /** Returns the problem to report if any of these tables is such a partition. */
    public static Optional<Problem> problem(PgConnection connection, Collection<Long> tables) {
        List<String> parents = connection.queryStrings(KEYED_BY_OIDS, tables);
        return parents.isEmpty()
                ? Optional.empty()
                : Optional.of(
                        Problem.of(
                                "the target would put rows into other hash partitions than the source: "
                                        + Lists.abbreviate(parents),
                                "Values of such a type are hashed by their OIDs, which differ between databases.",
                                "On the source, partition the table by LIST, or by a hash of other columns. Or leave it out, with --exclude or `pgtandem remove`."));
    }

    /** Returns the problem for one table. No query is run for a table without a parent. */
    public static Optional<Problem> problem(PgConnection connection, Table table) {
        return table.parents().isEmpty() ? Optional.empty() : problem(connection, List.of(table.oid()));
    }
}
