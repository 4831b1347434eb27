package org.pgtandem.internal.sink;

import static java.util.stream.Collectors.toSet;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.ModelEntries;
import org.pgtandem.internal.schema.ObjectId;
import org.pgtandem.internal.schema.Property;
import org.pgtandem.internal.schema.Rebase;
import org.pgtandem.internal.schema.SchemaDelta;
import org.pgtandem.internal.schema.SchemaModel;
import org.pgtandem.internal.schema.SchemaObject;
import org.pgtandem.internal.target.constraints.BypassedConstraints;
import org.pgtandem.internal.target.ddl.Counterparts;
import org.pgtandem.internal.target.ddl.NewRootPrivileges;
import org.pgtandem.internal.target.ddl.PlanRunner;
import org.pgtandem.internal.util.JsonObject;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Makes the change in a {@code ddl} event's model with the differ, against the target as it is. */
final class DeltaChange {
    private static final Logger LOG = LoggerFactory.getLogger(DeltaChange.class);

    /** The kinds without which rows could not be written, or would get other values. */
    private static final Set<Kind> NEVER_LEFT_OUT = Set.of(Kind.TABLE, Kind.COLUMN, Kind.DEFAULT);

    private final PgConnection target;
    private final SinkPlans plans;
    private final DeferredForeignKeys deferredForeignKeys;
    private final JsonObject ddl;
    private final Set<Long> streamedTables;
    private final boolean hasSelection;
    private final Counterparts counterparts;
    private final boolean recoverable;
    private SchemaDelta delta;
    private boolean defersForeignKeys;

    /** @param lines the event's {@code ddl_part} lines, and then the event */
    DeltaChange(PgConnection target, SinkPlans plans, DeferredForeignKeys deferredForeignKeys, List<JsonObject> lines) {
        this.target = target;
        this.plans = plans;
        this.deferredForeignKeys = deferredForeignKeys;
        this.ddl = lines.get(lines.size() - 1);
        this.streamedTables = elementsOf(lines, "tables").stream()
                .map(table -> table.parsed("id", Long::valueOf))
                .collect(toSet());
        List<JsonObject> entries = elementsOf(lines, "model");
        Map<String, Map<String, String>> notes = ModelEntries.notesIn(entries);
        this.hasSelection = notes.containsKey(ModelEntries.SELECTION);
        this.delta = ModelEntries.deltaIn(entries).map(plans::adapt);
        Map<Long, String> droppedRoutines = new HashMap<>();
        notes.getOrDefault(ModelEntries.DROPPED_ROUTINES, Map.of())
                .forEach((oid, identity) -> droppedRoutines.put(Long.valueOf(oid), identity));
        this.counterparts = new Counterparts(target, Counterparts.toLookUp(delta), droppedRoutines);
        // From version 17, a new label of a new enum is usable in the same transaction only if no savepoint was used.
        this.recoverable = delta.after().roots().stream().noneMatch(root -> root.kind() == Kind.ENUM);
    }

    /** Whether the transaction is still usable after a refusal. */
    boolean isRecoverable() {
        return recoverable;
    }

    /** Makes the change, or throws a {@link PlanRunner.Refusal}. */
    void make() {
        if (hasSelection) {
            spareUnstreamedTables();
        }
        requireAlteredRoots();
        while (true) {
            try {
                if (recoverable) {
                    target.inSavepoint(this::attempt);
                } else {
                    attempt();
                }
                break;
            } catch (PlanRunner.Refusal refusal) {
                if (!recoverable || !adaptTo(refusal)) {
                    throw refusal;
                }
            }
        }
        new BypassedConstraints(target, plans.id()).restoreValidated(delta.validated());
        delta.added()
                .filter(view -> view.has(ModelEntries.POPULATED))
                .forEach(view -> new OwnerStatement(
                                view.find(Property.OWNER).orElse(ddl.text("role")),
                                "REFRESH MATERIALIZED VIEW " + view.sqlName())
                        .run(target, ddl.object("settings").asTextMap()));
    }

    private void attempt() {
        List<SchemaObject> deferred = defersForeignKeys
                ? delta.after().all().stream()
                        .filter(key -> key.isForeignKey() && !key.has(Property.NOT_VALID))
                        .toList()
                : List.of();
        if (defersForeignKeys) {
            deferredForeignKeys.deferKeysTo(ddl.textArray("superseded"));
        }
        Rebase rebase = counterparts.rebase(target, delta);
        requireNoClash(rebase.current());
        requireRights(rebase.current());
        SchemaModel wanted = rebase.wanted();
        PlanRunner runner = plans.runner();
        runner.run(
                runner.plan(
                        rebase.current(),
                        wanted.with(deferred.stream()
                                .filter(key -> wanted.contains(key.id()))
                                .map(key -> key.with(Property.NOT_VALID, Property.of("t")))
                                .toList())),
                recoverable);
        NewRootPrivileges.correct(target, runner, delta, recoverable);
        deferred.forEach(key ->
                deferredForeignKeys.defer(List.of(delta.after().parentOf(key).sqlName()), key.name()));
    }

    /** Adapts the next attempt to a refusal. Returns whether that may now succeed. */
    private boolean adaptTo(PlanRunner.Refusal refusal) {
        if (refusal.failure.hasState(DeferredForeignKeys.VIOLATION)) {
            boolean isFirst = !defersForeignKeys;
            defersForeignKeys = true;
            return isFirst && !ddl.textArray("superseded").isEmpty();
        }
        SchemaObject subject = refusal.statement.subject();
        if (hasSelection
                && refusal.failure.hasState(DatabaseException.UNDEFINED_TABLE)
                && !NEVER_LEFT_OUT.contains(subject.kind())
                && delta.added().anyMatch(object -> object.id().equals(subject.id()))) {
            LOG.warn(
                    "left out {}, because it depends on what is not streamed",
                    delta.after().describe(subject));
            delta = delta.without(object -> object.id().equals(subject.id()));
            return true;
        }
        return plans.runner().noteIfEmpty(refusal);
    }

    /** A table with the name of one that is not streamed holds the target's own rows, so it loses neither them nor a column. */
    private void spareUnstreamedTables() {
        Set<ObjectId> spared = delta.removed()
                .filter(object -> object.kind() == Kind.TABLE || object.kind() == Kind.COLUMN)
                .map(delta.before()::rootOf)
                .distinct()
                .filter(root -> root.kind() == Kind.TABLE
                        && !streamedTables.contains(root.id().oid())
                        && target.queryBoolean(
                                "SELECT relkind = 'r' FROM pg_class WHERE oid = to_regclass(?)", root.sqlName()))
                .map(SchemaObject::id)
                .collect(toSet());
        delta = delta.without(object -> spared.contains(object.id()));
    }

    /** The model has only the changed parts of a root, so one that the target lacks cannot be made from it. */
    private void requireAlteredRoots() {
        for (SchemaObject root : delta.before().roots()) {
            if (delta.after().contains(root.id())
                    && !counterparts.has(root.id())
                    && !delta.without(other ->
                                    other.parent() == null && !other.id().equals(root.id()))
                            .showsNoChange()) {
                String name = delta.before().describe(root);
                if (!hasSelection
                        || (root.kind() == Kind.TABLE
                                && streamedTables.contains(root.id().oid()))) {
                    throw plans.blocked(
                            "The target has no " + name + ".", "Create it as the source had it before this change.");
                }
                LOG.warn("left out a change of {}, which the target does not have", name);
            }
        }
    }

    /** Our role makes the change. That the source's role could do so proves nothing where the target has another owner. */
    private void requireRights(SchemaModel current) {
        for (SchemaObject old : delta.before().roots()) {
            String owner =
                    current.find(old.id()).map(own -> own.text(Property.OWNER)).orElse("");
            if (!owner.isEmpty()
                    && old.has(Property.OWNER)
                    && !owner.equals(old.text(Property.OWNER))
                    && !target.queryBoolean(
                            "SELECT pg_has_role(oid, ?::name, 'USAGE') FROM pg_roles WHERE rolname = ?::name",
                            owner,
                            ddl.text("role"))) {
                throw plans.blocked(
                        "On the target, " + current.describe(old) + " belongs to " + Sql.readable(owner)
                                + ", whose rights " + Sql.readable(ddl.text("role")) + " lacks.",
                        "Give it the owner that it has on the source.");
            }
        }
    }

    /** A column that is there already has other values than the source's, and a routine or view would be overwritten. */
    private void requireNoClash(SchemaModel current) {
        delta.added()
                .filter(now -> current.find(now.id())
                        .filter(own -> Counterparts.isReplaceable(own)
                                ? own.differsFrom(now, Property.DEFINITION)
                                : own.kind() == Kind.COLUMN
                                        && current.parentOf(own).kind() == Kind.TABLE)
                        .isPresent())
                .findFirst()
                .ifPresent(object -> {
                    throw plans.blocked(
                            "The target has its own " + delta.after().describe(object) + ".", "Rename or drop that.");
                });
    }

    /** Returns the elements of an array that may be split over an event's lines. The first release wrote none. */
    static List<JsonObject> elementsOf(List<JsonObject> lines, String field) {
        return lines.stream()
                .filter(line -> line.has(field))
                .flatMap(line -> line.objectArray(field).stream())
                .toList();
    }
}
