package org.pgtandem.internal.target.schema;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Keywords;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;

/** Makes the foreign keys, triggers and rules in {@link SuspendedConstraints} count as part of a database's schema. */
final class SuspendedObjects {
    /** Selects the suspended foreign keys, in the form that {@code definitions.sql} returns. */
    private static final String FOREIGN_KEYS = """
            SELECT 'pg_class'::regclass::oid, relation::oid, 'pg_constraint'::regclass::oid, object, 'table constraint', format('%I on %s', name, relation),
                array_remove(ARRAY['definition', CASE WHEN comment IS NOT NULL THEN 'comment' END], NULL),
                array_remove(ARRAY[concat(definition, CASE WHEN NOT valid THEN ' NOT VALID' END), '#' || md5(comment)], NULL), false, true
            FROM pgtandem.held_keys WHERE definition IS NOT NULL AND relation = ANY (?::oid[])
            """;

    /** Selects the identities of the suspended triggers and rules, each with the state that it will be restored to. */
    private static final String TRIGGERS_AND_RULES = """
            SELECT format('%s %I on %s', kind, present_name, relation), 'enabled' FROM pgtandem.held_switches WHERE relation = ANY (?::oid[])
            """;

    /**
     * Selects the interim foreign keys that each partition has while its partitioned table's foreign key is being
     * restored.
     */
    private static final String INTERIM_FOREIGN_KEYS = """
            SELECT format('table constraint %I on %s', name, relid) FROM pgtandem.held_keys, pg_partition_tree(relation)
            WHERE stage = 'RELEASED' AND checked_at_once AND isleaf
            """;

    private SuspendedObjects() {}

    /** Returns the definitions as they will be once everything that is suspended has been restored. */
    static List<ObjectDefinition> addTo(List<ObjectDefinition> definitions, PgConnection connection, List<Long> oids) {
        if (!SuspendedConstraints.exists(connection)) {
            return definitions;
        }
        Map<String, ObjectDefinition> all = new LinkedHashMap<>();
        definitions.forEach(definition -> all.put(definition.identity(), definition));
        connection.queryStrings(INTERIM_FOREIGN_KEYS).forEach(identity -> all.remove(Keywords.normalize(identity)));
        connection
                .query(FOREIGN_KEYS, DefinitionReader::read, oids)
                .forEach(foreignKey -> all.put(foreignKey.identity(), foreignKey));
        connection
                .query(TRIGGERS_AND_RULES, row -> Map.entry(Keywords.normalize(row.text(1)), row.text(2)), oids)
                .forEach(suspended -> all.computeIfPresent(
                        suspended.getKey(),
                        (unused, present) ->
                                // One that is also bypassed already reads as it does on the source.
                                "disabled".equals(present.properties().get("state"))
                                        ? present.with("state", suspended.getValue())
                                        : present));
        return List.copyOf(all.values());
    }
}
