package org.pgtandem.internal.target.schema;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Keywords;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;

/** Makes what is {@link SuspendedConstraints} count as part of a database's schema, and keeps it current where no DDL arrives. */
final class SuspendedObjects {
    /** In the form of {@code definitions.sql}. */
    private static final String KEYS = """
            SELECT 'pg_class'::regclass::oid, relation::oid, 'pg_constraint'::regclass::oid, object, 'table constraint', format('%I on %s', name, relation),
                array_remove(ARRAY['definition', CASE WHEN comment IS NOT NULL THEN 'comment' END], NULL),
                array_remove(ARRAY[concat(definition, CASE WHEN NOT valid THEN ' NOT VALID' END), '#' || md5(comment)], NULL), false, true
            FROM pgtandem.held_keys WHERE definition IS NOT NULL AND relation = ANY (?::oid[])
            """;

    /** The triggers and rules, by identity, with the state that each will get back. */
    private static final String SWITCHES = """
            SELECT format('%s %I on %s', kind, present_name, relation), 'enabled' FROM pgtandem.held_switches WHERE relation = ANY (?::oid[])
            """;

    /** While a partitioned table's key is put back, each partition has one of its own. */
    private static final String STAND_INS = """
            SELECT format('table constraint %I on %s', name, relid) FROM pgtandem.held_keys, pg_partition_tree(relation)
            WHERE stage = 'RELEASED' AND checked_at_once AND isleaf
            """;

    /** A partitioned table's key can seldom be made NOT VALID. */
    private static final String KEY = """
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

    /** The definitions of some objects as they will be once all is put back. */
    static List<ObjectDefinition> addTo(List<ObjectDefinition> definitions, PgConnection connection, List<Long> oids) {
        if (!SuspendedConstraints.exists(connection)) {
            return definitions;
        }
        Map<String, ObjectDefinition> all = new LinkedHashMap<>();
        definitions.forEach(definition -> all.put(definition.identity(), definition));
        connection.queryStrings(STAND_INS).forEach(identity -> all.remove(Keywords.comparable(identity)));
        connection.query(KEYS, DefinitionReader::read, oids).forEach(key -> all.put(key.identity(), key));
        connection
                .query(SWITCHES, row -> Map.entry(Keywords.comparable(row.text(1)), row.text(2)), oids)
                .forEach(held -> all.computeIfPresent(
                        held.getKey(),
                        (unused, present) ->
                                // One that is set aside as well reads as on the source already.
                                "disabled".equals(present.properties().get("state"))
                                        ? present.with("state", held.getValue())
                                        : present));
        return List.copyOf(all.values());
    }

    /**
     * Without event triggers a person repeats the source's DDL, but cannot alter or drop a key that is not there, nor
     * disable what is disabled. So we do. Call inside a transaction.
     *
     * @param mismatches what has changed on the source, and differs on the target
     */
    static void follow(
            PgConnection source, PgConnection target, SuspendedConstraints held, List<ObjectMismatch> mismatches) {
        mismatches.stream()
                .filter(mismatch ->
                        mismatch.original() == null && mismatch.either().foreignKey())
                .forEach(dropped -> held.forgetKey(dropped.either().name()));
        mismatches.stream()
                .map(ObjectMismatch::original)
                .filter(original -> original != null && original.foreignKey())
                .flatMap(key ->
                        source
                                .query(
                                        KEY,
                                        row -> Map.entry(row.text(1), row.flag(2)),
                                        key.address().oid())
                                .stream())
                .forEach(key -> replace(target, held, key.getKey(), key.getValue()));
        if (!SuspendedConstraints.exists(source)) {
            held.leaveDisabled(source.queryStrings(DISABLED));
        }
    }

    /** One that cannot be made yet, as for want of a column, is reported as a difference. */
    private static void replace(PgConnection target, SuspendedConstraints held, String script, boolean valid) {
        Runnable creation = () -> target.tryInSavepoint(script, "42", "23", DatabaseException.UNDEFINED_SCHEMA);
        if (valid) {
            held.takeAsValid(creation);
        } else {
            creation.run();
            held.take();
        }
    }
}
