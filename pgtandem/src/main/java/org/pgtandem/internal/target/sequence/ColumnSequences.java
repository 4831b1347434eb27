package org.pgtandem.internal.target.sequence;

import static java.util.Objects.requireNonNull;

import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.PgConnection;

/** Caches which of the target's sequences a table's columns own or name in their defaults. Not thread-safe. */
final class ColumnSequences {
    private static final String QUERY = """
            SELECT ARRAY(
                WITH family AS (SELECT to_regclass(name)::oid AS member UNION SELECT relid FROM pg_partition_ancestors(to_regclass(name)))
                SELECT objid FROM family
                JOIN pg_depend ON refclassid = 'pg_class'::regclass AND refobjid = member AND classid = refclassid
                UNION
                SELECT refobjid FROM family JOIN pg_attrdef d ON adrelid = member
                JOIN pg_depend ON classid = d.tableoid AND objid = d.oid AND refclassid = 'pg_class'::regclass)::int8[]
            FROM unnest(?::text[]) WITH ORDINALITY tables (name, place) ORDER BY place
            """;

    private final Map<TargetName, List<Long>> byTable = new HashMap<>();

    /**
     * Returns the OIDs of the tables' sequences on the target. The result may also contain other relations, such as
     * indexes.
     */
    Set<Long> of(Supplier<PgConnection> target, Collection<TargetName> tables) {
        List<TargetName> unknown =
                tables.stream().filter(table -> !byTable.containsKey(table)).toList();
        if (!unknown.isEmpty()) {
            List<List<Long>> found = target.get()
                    .query(
                            QUERY,
                            row -> row.numberArray(1),
                            unknown.stream().map(TargetName::sql).toList());
            for (int index = 0; index < unknown.size(); index++) {
                byTable.put(unknown.get(index), found.get(index));
            }
        }
        return tables.stream()
                .flatMap(table -> requireNonNull(byTable.get(table)).stream())
                .collect(Collectors.toSet());
    }

    /** Clears the cache. Call after DDL. */
    void clear() {
        byTable.clear();
    }
}
