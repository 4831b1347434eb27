package org.pgtandem.internal.schema;

import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.schema.SchemaStatement.Effect;

/** Writes the statements that drop objects. */
final class Drops {
    private final ModelChange change;
    private final SchemaModel model;

    /** The tables to which a foreign key that stays refers. */
    private final Set<ObjectId> referenced;

    /** @param model the first model, with the names that its objects have when the statements run */
    Drops(ModelChange change, SchemaModel model) {
        this.change = change;
        this.model = model;
        this.referenced = model.all().stream()
                .filter(key -> key.isForeignKey() && !change.isRemoved(key.id()))
                .flatMap(key -> key.dependencies().stream())
                .flatMap(id -> model.find(id).stream())
                .filter(used -> used.kind() == Kind.INDEX)
                .map(index -> model.parentOf(index).id())
                .collect(toSet());
    }

    /** Returns the statements that come before all others. */
    List<SchemaStatement> first() {
        List<SchemaStatement> statements = new ArrayList<>();
        model.all().stream()
                .filter(view -> change.isEmptiedView(view.id()))
                .forEach(view -> statements.add(empty(view)));
        Predicate<ObjectId> early = id -> !change.isPresentUntilLast(id);
        // A foreign key holds on to each partition of the table that it refers to, so it goes before any is detached.
        statements.addAll(dropEach(key -> early.test(key.id()) && isDroppedFirst(key)));
        // A partition is detached next, so that it keeps the indexes and constraints that its parent loses.
        statements.addAll(
                dropEach(link -> early.test(link.id()) && link.kind() == Kind.INHERITANCE && !goesWithItsRoot(link)));
        // An expression keeps the columns that it reads from being dropped or given another type.
        model.all().stream()
                .filter(change::losesExpression)
                .filter(column -> change.originsInPlaceOf(column).stream().noneMatch(change::losesExpression))
                .forEach(column -> statements.add(dropExpression(column)));
        statements.addAll(drop(early));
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
        Map<ObjectId, List<ObjectId>> goBefore = new HashMap<>();
        for (SchemaObject object : dropped) {
            if (isAlreadyDropped(object)) {
                continue;
            }
            ObjectId dropsIt = dropperOf(object);
            object.requirements()
                    .flatMap(id -> model.find(id).stream())
                    .forEach(used -> goBefore.computeIfAbsent(dropperOf(used), unused -> new ArrayList<>())
                            .add(dropsIt));
            // A child table can lose a column or a constraint only once it no longer inherits it.
            if (dropsIt.equals(object.id())) {
                change.originsInPlaceOf(change.before().get(object.id()))
                        .forEach(origin -> goBefore.computeIfAbsent(object.id(), unused -> new ArrayList<>())
                                .add(origin.id()));
            }
        }
        List<SchemaObject> order =
                DependencyOrder.sort(dropped, model, each -> goBefore.getOrDefault(each.id(), List.of()).stream())
                        .stream()
                        .filter(object -> which.test(object.id())
                                && dropperOf(object).equals(object.id())
                                && !isAlreadyDropped(object))
                        .toList();
        return Stream.concat(
                        viewsInCycles(order).stream().map(this::empty),
                        order.stream().flatMap(object -> statementsFor(object).stream()))
                .toList();
    }

    /** Returns the views that would outlast something that they use, as one of two views that read each other must. */
    private List<SchemaObject> viewsInCycles(List<SchemaObject> order) {
        Set<ObjectId> gone = new HashSet<>();
        List<SchemaObject> views = new ArrayList<>();
        for (SchemaObject object : order) {
            if (object.kind() == Kind.VIEW
                    && object.dependencies().stream()
                            .map(ObjectId::withoutNumber)
                            .anyMatch(gone::contains)) {
                views.add(object);
            }
            gone.add(object.id());
        }
        return views;
    }

    private List<SchemaStatement> dropEach(Predicate<SchemaObject> which) {
        return model.all().stream()
                .filter(which)
                .flatMap(object -> statementsFor(object).stream())
                .toList();
    }

    private List<SchemaStatement> statementsFor(SchemaObject object) {
        return statementFor(object, model)
                .filter(sql -> !sql.isEmpty())
                .map(sql -> SchemaStatement.of(model, object, Effect.DEFINES, sql))
                .stream()
                .toList();
    }

    private boolean isDroppedFirst(SchemaObject object) {
        return object.isForeignKey()
                && !object.has(Property.INHERITED)
                && (!goesWithItsRoot(object) || model.parentOf(object).has(Property.PARTITION_KEY));
    }

    /** Whether an object is gone once the foreign keys are dropped and the partitions are detached. */
    private boolean isAlreadyDropped(SchemaObject object) {
        if (object.isForeignKey()) {
            return isDroppedFirst(object)
                    || partitionOriginOf(object).filter(this::isAlreadyDropped).isPresent();
        }
        boolean isOfAttachment = object.kind() == Kind.INHERITANCE || Links.endsWithDetaching(object);
        return isOfAttachment && !staysAttached(model.rootOf(object), object);
    }

    /** Whether a table still has its parent after the partitions are detached; for a link, that parent. */
    private boolean staysAttached(SchemaObject table, SchemaObject part) {
        return model.partsOf(table.id(), Kind.INHERITANCE).stream()
                .filter(link -> part.kind() != Kind.INHERITANCE || link.id().equals(part.id()))
                .anyMatch(link -> !change.isRemoved(link.id()) || goesWithItsRoot(link));
    }

    /** Returns the object whose statement drops this one, which holds on to what it uses until then. */
    private ObjectId dropperOf(SchemaObject object) {
        if (!change.isRemoved(object.id())) {
            return object.id();
        }
        if (goesWithItsRoot(object)) {
            return model.rootOf(object).id();
        }
        return partitionOriginOf(object)
                .filter(unused -> staysAttached(model.rootOf(object), object))
                .map(this::dropperOf)
                .orElse(object.id());
    }

    /** Returns the part of a partitioned table that is dropped, and takes this part of a partition along. */
    private Optional<SchemaObject> partitionOriginOf(SchemaObject part) {
        if (!part.has(Property.INHERITED)) {
            return Optional.empty();
        }
        List<SchemaObject> tables = model.parentTablesOf(model.parentOf(part));
        return Stream.concat(
                        model.originsOf(part).stream(),
                        part.dependencies().stream().flatMap(id -> model.find(id).stream()))
                .filter(origin -> origin.kind() == part.kind() && change.isRemoved(origin.id()))
                .filter(origin -> tables.contains(model.parentOf(origin))
                        && model.parentOf(origin).has(Property.PARTITION_KEY))
                .findFirst();
    }

    /**
     * Whether a part needs no statement because its root is dropped in the same step. One that uses another root is
     * dropped by itself, as two tables can refer to each other. So is an ownership, or the table would take the sequence
     * along.
     */
    private boolean goesWithItsRoot(SchemaObject part) {
        SchemaObject root = model.rootOf(part);
        if (part.parent() == null
                || !change.isRemoved(root.id())
                || change.isRemovedLast(root.id()) != change.isRemovedLast(part.id())) {
            return false;
        }
        if (part.kind() == Kind.INHERITANCE) {
            return !part.has(Property.DEFINITION) || !isReferenced(root);
        }
        Stream<SchemaObject> used = part.dependencies().stream().flatMap(id -> model.find(id).stream());
        return !part.kind().isRebuildable()
                || part.kind() == Kind.INDEX_ATTACHMENT
                || part.has(Property.INHERITED)
                || used.allMatch(other -> model.rootOf(other).id().equals(root.id()));
    }

    /** Whether a foreign key that stays refers to a table above a partition, which must then be detached to be dropped. */
    private boolean isReferenced(SchemaObject partition) {
        return model.parentTablesOf(partition).stream()
                .anyMatch(parent -> referenced.contains(parent.id()) || isReferenced(parent));
    }

    private SchemaStatement dropExpression(SchemaObject column) {
        return SchemaStatement.of(
                model,
                column,
                Effect.DEFINES,
                "ALTER TABLE " + model.parentOf(column).sqlName() + " ALTER " + column.sqlName() + " DROP EXPRESSION");
    }

    private SchemaStatement empty(SchemaObject view) {
        String columns = model.partsOf(view.id(), Kind.COLUMN).stream()
                .map(column -> "NULL::" + Creations.typeOf(column) + " AS " + column.sqlName())
                .collect(joining(", "));
        return SchemaStatement.of(
                model, view, Effect.DEFINES, "CREATE OR REPLACE VIEW " + view.sqlName() + " AS SELECT " + columns);
    }
}
