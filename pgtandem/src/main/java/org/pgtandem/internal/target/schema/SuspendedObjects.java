package org.pgtandem.internal.target.schema;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Keywords;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;

/**
 * Makes the foreign keys, triggers and rules in {@link SuspendedConstraints} count as part of a database's schema, and
 * keeps them up to date when DDL is not replicated.
 */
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

    /**
     * Generates the script that replaces a foreign key with the source's. It adds NOT VALID only on an ordinary table,
     * since a partitioned table seldom allows that.
     */
    private static final String REPLACE_FOREIGN_KEY = """
            SELECT format('ALTER TABLE %1$s DROP CONSTRAINT IF EXISTS %2$I, ADD CONSTRAINT %2$I %3$s %4$s; COMMENT ON CONSTRAINT %2$I ON %1$s IS %5$L',
                          conrelid::regclass, conname, pg_get_constraintdef(c.oid), CASE WHEN convalidated AND relkind = 'r' THEN 'NOT VALID' END,
                          obj_description(c.oid, 'pg_constraint')), convalidated
            FROM pg_constraint c JOIN pg_class r ON r.oid = conrelid WHERE c.oid = ?::oid
            """;

    private static final String DISABLED = """
            SELECT format('trigger %I on %s', tgname, tgrelid::regclass) FROM pg_trigger WHERE tgenabled = 'D'
            UNION ALL SELECT format('rule %I on %s', rulename, ev_class::regclass) FROM pg_rewrite WHERE ev_enabled = 'D'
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

    /**
     * Applies the source's changes to suspended foreign keys, triggers and rules. Without event triggers the user
     * repeats the source's DDL on the target, but cannot alter or drop a foreign key that we have removed, or disable a
     * trigger that we have already disabled. Call inside a transaction.
     *
     * @param mismatches what has changed on the source, and differs on the target
     */
    static void applySourceChanges(
            PgConnection source, PgConnection target, SuspendedConstraints suspended, List<ObjectMismatch> mismatches) {
        mismatches.stream()
                .filter(mismatch ->
                        mismatch.onSource() == null && mismatch.definition().foreignKey())
                .forEach(dropped ->
                        suspended.forgetForeignKey(dropped.definition().name()));
        mismatches.stream()
                .map(ObjectMismatch::onSource)
                .filter(original -> original != null && original.foreignKey())
                .flatMap(foreignKey -> source
                        .query(
                                REPLACE_FOREIGN_KEY,
                                row -> Map.entry(row.text(1), row.flag(2)),
                                foreignKey.address().oid())
                        .stream())
                .forEach(foreignKey -> replace(target, suspended, foreignKey.getKey(), foreignKey.getValue()));
        if (!SuspendedConstraints.exists(source)) {
            suspended.leaveDisabled(source.queryStrings(DISABLED));
        }
    }

    /**
     * Creates a foreign key and suspends it. If it cannot be created yet, for example because a column is missing, it
     * remains a difference and is reported.
     */
    private static void replace(PgConnection target, SuspendedConstraints suspended, String script, boolean valid) {
        Runnable creation = () -> target.tryInSavepoint(script, "42", "23", DatabaseException.UNDEFINED_SCHEMA);
        if (valid) {
            suspended.suspendAsValid(creation);
        } else {
            creation.run();
            suspended.suspend();
        }
    }
}
