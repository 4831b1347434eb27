package org.pgtandem.internal.target.store;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.util.Lists;

/** Stores the schema steps that have not run yet. The transaction that runs a step also deletes it. */
public final class StepStore {
    private static final String SELECT =
            "SELECT number, stage, kind, name, script, tables::int8[], prerequisites FROM pgtandem.steps WHERE subscription = ?";

    private final PgConnection target;
    private final String id;

    StepStore(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    public void insert(List<SchemaStep> steps) {
        for (List<SchemaStep> batch : Lists.split(steps, 500)) {
            target.update(
                    """
                    INSERT INTO pgtandem.steps SELECT ?, number, stage, kind, name, script, tables::oid[], prerequisites::int8[]
                    FROM unnest(?::int8[], ?::text[], ?::text[], ?::text[], ?::text[], ?::text[], ?::text[]) AS steps (number, stage, kind, name, script, tables, prerequisites)
                    """,
                    id,
                    valuesOf(batch, SchemaStep::number),
                    valuesOf(batch, SchemaStep::stage),
                    valuesOf(batch, SchemaStep::kind),
                    valuesOf(batch, SchemaStep::name),
                    valuesOf(batch, SchemaStep::script),
                    valuesOf(batch, step -> array(step.tables())),
                    valuesOf(batch, step -> array(step.prerequisites())));
        }
    }

    public List<SchemaStep> all() {
        return target.query(SELECT + " ORDER BY number", StepStore::read, id);
    }

    public List<SchemaStep> definitions() {
        return target.query(SELECT + " AND stage = 'DEFINITION' ORDER BY number", StepStore::read, id);
    }

    public List<SchemaStep> indexesOf(long oid) {
        return target.query(
                SELECT + " AND tables[1] = ?::oid AND stage = 'INDEX' ORDER BY number", StepStore::read, id, oid);
    }

    public List<PendingIndex> newIndexes() {
        return target.query(
                SELECT + " AND kind = ? ORDER BY number",
                row -> new PendingIndex(target, id, read(row)),
                id,
                SchemaStep.NEW_INDEX);
    }

    public boolean has(String kind) {
        return target.queryBoolean(
                "SELECT true FROM pgtandem.steps WHERE subscription = ? AND kind = ? LIMIT 1", id, kind);
    }

    public int count() {
        return (int) target.queryLong("SELECT count(*) FROM pgtandem.steps WHERE subscription = ?", id);
    }

    /** Returns the first of a range of step numbers that no other transaction has used or will use. */
    public long firstUnusedNumber() {
        return target.queryLong("SELECT pg_current_xact_id()::text::int8 * 10000000");
    }

    /**
     * Deletes the steps that create indexes and foreign keys or attach partitions for tables that will not be copied,
     * and all steps that depend on those. Returns the numbers of the deleted steps.
     */
    public List<Long> deleteDependentOn(List<Long> oids) {
        List<Long> deleted = new ArrayList<>();
        if (oids.isEmpty()) {
            return deleted;
        }
        for (PendingIndex index : newIndexes()) {
            if (oids.contains(index.tableOid())) {
                index.abandon();
                deleted.add(index.step().number());
            }
        }
        deleted.addAll(target.queryLongs("""
                WITH RECURSIVE own AS (SELECT * FROM pgtandem.steps WHERE subscription = ?),
                forgotten AS (
                    SELECT number FROM own WHERE tables && ?::oid[] AND (stage = 'INDEX' OR kind IN ('FK CONSTRAINT', 'TABLE ATTACH', ?))
                    UNION SELECT own.number FROM own JOIN forgotten ON forgotten.number = ANY (prerequisites))
                DELETE FROM pgtandem.steps WHERE subscription = ? AND number IN (TABLE forgotten) RETURNING number
                """, id, oids, SchemaStep.VALIDATE, id));
        return deleted;
    }

    /**
     * Deletes a step in the open transaction, which must then run it. Returns false if another transaction has run the
     * step, or DDL has changed its script.
     */
    public boolean tryDelete(SchemaStep step) {
        return target.update(
                        "DELETE FROM pgtandem.steps WHERE subscription = ? AND number = ? AND script = ?",
                        id,
                        step.number(),
                        step.script())
                == 1;
    }

    /**
     * Deletes the step that validates a foreign key, given the step that creates the foreign key. Returns false if
     * there is no such step.
     */
    public boolean tryDeleteValidationOf(SchemaStep foreignKey) {
        return target.update(
                        "DELETE FROM pgtandem.steps WHERE subscription = ? AND kind = ? AND ? = ANY (prerequisites)",
                        id,
                        SchemaStep.VALIDATE,
                        foreignKey.number())
                > 0;
    }

    /** Gives a step another script, and returns it as it is then. */
    public SchemaStep replaceScript(SchemaStep step, String script) {
        target.update(
                "UPDATE pgtandem.steps SET script = ? WHERE subscription = ? AND number = ?",
                script,
                id,
                step.number());
        return new SchemaStep(
                step.number(), step.stage(), step.kind(), step.name(), script, step.tables(), step.prerequisites());
    }

    /** Adds a step that comes after all others. */
    public void append(SchemaStep.Stage stage, String kind, String name, String script, List<Long> tables) {
        long last = target.queryLong("SELECT max(number) FROM pgtandem.steps WHERE subscription = ?", id);
        insert(List.of(
                new SchemaStep(Math.max(last + 1, firstUnusedNumber()), stage, kind, name, script, tables, List.of())));
    }

    private static List<Object> valuesOf(List<SchemaStep> steps, Function<SchemaStep, Object> field) {
        return steps.stream().map(field).toList();
    }

    private static String array(List<Long> numbers) {
        return numbers.stream().map(String::valueOf).collect(joining(",", "{", "}"));
    }

    private static SchemaStep read(Row row) {
        return new SchemaStep(
                row.number(1),
                SchemaStep.Stage.valueOf(row.text(2)),
                row.text(3),
                row.text(4),
                row.text(5),
                row.numberArray(6),
                row.numberArray(7));
    }
}
