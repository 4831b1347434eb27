package org.pgtandem.internal.schema;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.schema.SchemaStatement.Effect;

/** Writes the statements that drop objects. */
final class Drops {
    private final ModelChange change;
    private final SchemaModel model;

    /** @param model the first model, with the names that its objects have when the statements run */
    Drops(ModelChange change, SchemaModel model) {
        this.change = change;
        this.model = model;
    }

    /** Returns the statements that come before all others. */
    List<SchemaStatement> first() {
        List<SchemaStatement> statements = new ArrayList<>();
        model.all().stream()
                .filter(view -> change.isEmptiedView(view.id()))
                .forEach(view -> statements.add(empty(view)));
        statements.addAll(drop(id -> change.isRemoved(id) && !change.isRemovedLast(id)));
        return statements;
    }

    /** Returns the statements that come after all others. */
    List<SchemaStatement> last() {
        return drop(change::isRemovedLast);
    }

    /** Returns the statement that drops an object by itself, or nothing if it can go only with another. */
    static Optional<String> statementFor(SchemaObject object, SchemaModel model) {
        String relation = model.rootOf(object).sqlName();
        String alter = "ALTER " + model.rootOf(object).kind().keyword + " ";
        // On an ordinary table, ONLY spares the child tables, which may keep their column or constraint.
        String only = model.rootOf(object).kind() == Kind.TABLE
                        && !model.rootOf(object).has(Property.PARTITION_KEY)
                ? "ONLY "
                : "";
        return Optional.ofNullable(
                switch (object.kind()) {
                    case LABEL, INDEX_ATTACHMENT -> null;
                    case COLUMN ->
                        switch (model.parentOf(object).kind()) {
                            case TABLE -> alter + only + relation + " DROP COLUMN " + object.sqlName();
                            case COMPOSITE -> alter + relation + " DROP ATTRIBUTE " + object.sqlName();
                            default -> null;
                        };
                    case DEFAULT -> Creations.alterDefault(object, model) + " DROP DEFAULT";
                    case CONSTRAINT -> alter + only + relation + " DROP CONSTRAINT " + object.sqlName();
                    case INDEX -> object.has(Property.OF_CONSTRAINT) ? null : "DROP " + model.designation(object);
                    case INHERITANCE ->
                        object.has(Property.DEFINITION)
                                ? "ALTER TABLE " + object.text(Property.OF_TABLE) + " DETACH PARTITION " + relation
                                : alter + relation + " NO INHERIT " + object.text(Property.OF_TABLE);
                    case SEQUENCE_OWNERSHIP -> alter + relation + " OWNED BY NONE";
                    case SEQUENCE ->
                        object.has(Property.IDENTITY)
                                ? "ALTER TABLE " + object.text(Property.OF_TABLE) + " ALTER "
                                        + Sql.identifier(object.text(Property.OF_COLUMN)) + " DROP IDENTITY"
                                : "DROP " + model.designation(object);
                    case DEFAULT_PRIVILEGES -> Privileges.reset(object, model);
                    default -> "DROP " + model.designation(object);
                });
    }

    private List<SchemaStatement> drop(Predicate<ObjectId> which) {
        List<SchemaObject> dropped = new ArrayList<>(
                model.all().stream().filter(object -> which.test(object.id())).toList());
        Collections.reverse(dropped);
        // A partition is detached first, so that it keeps the indexes and constraints that its parent loses.
        dropped.sort(Comparator.comparing(object -> object.kind() != Kind.INHERITANCE));
        Map<ObjectId, List<ObjectId>> goBefore = new HashMap<>();
        for (SchemaObject object : dropped) {
            // A part that goes with its root holds on to what it uses until then.
            ObjectId dropsIt = goesWithItsRoot(object) ? model.rootOf(object).id() : object.id();
            object.requirements()
                    .forEach(id -> goBefore.computeIfAbsent(id, unused -> new ArrayList<>())
                            .add(dropsIt));
            // A child table can lose a column or a constraint only once it no longer inherits it.
            if (!goesWithItsRoot(object)) {
                model.originsOf(object)
                        .forEach(origin -> goBefore.computeIfAbsent(object.id(), unused -> new ArrayList<>())
                                .add(origin.id()));
            }
        }
        List<SchemaStatement> statements = new ArrayList<>();
        for (SchemaObject object :
                DependencyOrder.sort(dropped, model, each -> goBefore.getOrDefault(each.id(), List.of()).stream())) {
            if (which.test(object.id()) && !goesWithItsRoot(object) && !goesWithItsOrigin(object)) {
                statementFor(object, model)
                        .filter(sql -> !sql.isEmpty())
                        .ifPresent(sql -> statements.add(SchemaStatement.of(model, object, Effect.DEFINES, sql)));
            }
        }
        return statements;
    }

    /**
     * Whether a part needs no statement because its root is dropped. One that uses another root is dropped by itself, as
     * two tables can refer to each other. So is an ownership, or the table would take the sequence along.
     */
    private boolean goesWithItsRoot(SchemaObject part) {
        SchemaObject root = model.rootOf(part);
        if (part.parent() == null || !change.isRemoved(root.id())) {
            return false;
        }
        Stream<SchemaObject> used = part.dependencies().stream().flatMap(id -> model.find(id).stream());
        return !part.kind().isRebuildable()
                || part.kind() == Kind.INHERITANCE
                || part.has(Property.INHERITED)
                || used.allMatch(other -> model.rootOf(other).id().equals(root.id()));
    }

    /** Whether a part of a partition is dropped along with the parent's. */
    private boolean goesWithItsOrigin(SchemaObject part) {
        return part.has(Property.INHERITED)
                && change.keepsAParent(model.parentOf(part))
                && model.partsOf(model.parentOf(part).id(), Kind.INHERITANCE)
                        .get(0)
                        .has(Property.DEFINITION);
    }

    private SchemaStatement empty(SchemaObject view) {
        String columns = model.partsOf(view.id(), Kind.COLUMN).stream()
                .map(column -> "NULL::" + Creations.typeOf(column) + " AS " + column.sqlName())
                .collect(joining(", "));
        return SchemaStatement.of(
                model, view, Effect.DEFINES, "CREATE OR REPLACE VIEW " + view.sqlName() + " AS SELECT " + columns);
    }
}
