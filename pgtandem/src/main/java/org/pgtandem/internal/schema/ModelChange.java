package org.pgtandem.internal.schema;

import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Decides what becomes of each object between two models: it is kept, dropped, added, or <em>rebuilt</em>, which means
 * dropped and added again. An object is rebuilt if no ALTER can change it, or if it is in the way of another change.
 */
final class ModelChange {
    private final SchemaModel before;
    private final SchemaModel after;
    private final Set<ObjectId> recreated;
    private final Set<ObjectId> removed = new HashSet<>();
    private final Set<ObjectId> retyped = new HashSet<>();
    private final Set<ObjectId> emptiedViews = new HashSet<>();
    private final Set<ObjectId> removedLast = new HashSet<>();
    private final Set<ObjectId> usedByIndexes = new HashSet<>();

    ModelChange(SchemaModel given, SchemaModel after) {
        Map<ObjectId, ObjectId> ids = Recreations.find(given, after);
        this.before = Recreations.apply(ids, given, after);
        this.after = after;
        this.recreated = Set.copyOf(ids.values());
        after.all().stream()
                .filter(object -> object.kind() == Kind.INDEX)
                .forEach(index -> usedByIndexes.addAll(index.dependencies()));
        for (SchemaObject old : before.all()) {
            after.find(old.id())
                    .filter(now -> now.kind() == old.kind())
                    .ifPresentOrElse(now -> classify(old, now), () -> removed.add(old.id()));
        }
        for (int size = -1; size != removed.size(); ) {
            size = removed.size();
            before.all().stream().filter(this::isKept).forEach(this::rebuildIfInTheWay);
        }
        before.all().stream()
                .filter(old -> isKept(old) && !emptiedViews.contains(old.id()))
                .forEach(this::postponeDropsUnder);
    }

    /** Returns the first model, in which an object that was created again as it was has its new id. */
    SchemaModel before() {
        return before;
    }

    SchemaModel after() {
        return after;
    }

    /** Whether an object of the first model is dropped or rebuilt. */
    boolean isRemoved(ObjectId id) {
        return removed.contains(id);
    }

    /** Whether an object can be dropped only after the objects that are kept have been altered. */
    boolean isRemovedLast(ObjectId id) {
        return removedLast.contains(id);
    }

    /** Whether an object of the first model outlasts the first drops. */
    boolean isPresentUntilLast(ObjectId id) {
        return !removed.contains(id) || removedLast.contains(id);
    }

    /** Whether PUBLIC loses a routine only at the end, because an index uses it, and is built as its table's owner. */
    boolean revokesExecutionLast(SchemaObject now) {
        return now.kind() == Kind.ROUTINE
                && usedByIndexes.contains(now.id())
                && !now.has(Privileges.PUBLIC_EXECUTE)
                && (isAdded(now.id()) || before.get(now.id()).has(Privileges.PUBLIC_EXECUTE));
    }

    /** Whether a column is kept but is no longer generated. */
    boolean losesExpression(SchemaObject old) {
        return old.has(Property.GENERATED)
                && !removed.contains(old.id())
                && !after.get(old.id()).has(Property.GENERATED);
    }

    /** Returns the origins of a part of the first model, in those parents that its table keeps. */
    List<SchemaObject> originsInPlaceOf(SchemaObject old) {
        return originsThroughKeptLinks(old, before);
    }

    /** Returns the origins of a part of the second model, in those parents that its table has had all along. */
    List<SchemaObject> lastingOriginsOf(SchemaObject now) {
        return originsThroughKeptLinks(now, after);
    }

    private List<SchemaObject> originsThroughKeptLinks(SchemaObject part, SchemaModel model) {
        if (!part.has(Property.INHERITED)) {
            return List.of();
        }
        return model.partsOf(model.parentOf(part).id(), Kind.INHERITANCE).stream()
                .filter(link -> !isAdded(link.id()))
                .flatMap(link -> Links.originThrough(link, part, model).stream())
                .toList();
    }

    /** Whether an object of the second model is new or rebuilt. */
    boolean isAdded(ObjectId id) {
        return !before.contains(id) || removed.contains(id);
    }

    boolean isRetyped(ObjectId column) {
        return retyped.contains(column);
    }

    /**
     * Whether a view's query is in the way, and is replaced for the time being by one that reads nothing. Unlike a
     * rebuild, that leaves alone what depends on the view.
     */
    boolean isEmptiedView(ObjectId id) {
        return emptiedViews.contains(id);
    }

    /** Whether a table has a parent both before and after, and in between. */
    boolean keepsAParent(SchemaObject table) {
        return before.partsOf(table.id(), Kind.INHERITANCE).stream().anyMatch(link -> !removed.contains(link.id()));
    }

    /** Whether the server refuses to give a column another type while this object uses the column. */
    static boolean preventsRetyping(SchemaObject object) {
        return switch (object.kind()) {
            case VIEW, MATERIALIZED_VIEW, ROUTINE, TRIGGER, RULE, POLICY -> true;
            default -> false;
        };
    }

    private boolean isKept(SchemaObject old) {
        return !removed.contains(old.id()) && !old.id().isTargetOnly();
    }

    private void classify(SchemaObject old, SchemaObject now) {
        if (old.kind() == Kind.COLUMN && old.differsFrom(now, Property.TYPE, Property.COLLATION)) {
            SchemaObject relation = before.parentOf(old);
            if (relation.kind() == Kind.TABLE || relation.kind() == Kind.COMPOSITE) {
                retyped.add(old.id());
            } else {
                removed.add(relation.id());
            }
        }
        if (old.kind() == Kind.INHERITANCE && Links.wasBroken(old, before, after)) {
            removed.add(old.id());
        }
        boolean isReplaceable = old.kind() == Kind.VIEW || old.kind() == Kind.ROUTINE || old.kind() == Kind.DEFAULT;
        if (old.kind().isRebuildable()
                && !isReplaceable
                && (old.differsFrom(now, Property.DEFINITION)
                        || (old.differsFrom(now, Property.OF_CONSTRAINT) && !canBeAdopted(now)))) {
            removed.add(old.id());
        }
    }

    /** Whether an index belongs to a constraint that {@code ADD CONSTRAINT ... USING INDEX} can make. */
    private boolean canBeAdopted(SchemaObject index) {
        return index.has(Property.OF_CONSTRAINT)
                && index.text(Property.DEFINITION).contains(" USING btree ")
                && !after.parentOf(index).has(Property.PARTITION_KEY)
                && index.dependencies().stream()
                        .flatMap(id -> after.find(id).stream())
                        .anyMatch(key -> key.kind() == Kind.CONSTRAINT
                                && !key.text(Property.TYPE).equals("x"));
    }

    private void rebuildIfInTheWay(SchemaObject old) {
        ObjectId parent = old.parent();
        boolean isInTheWay = old.kind().isRebuildable()
                && old.dependencies().stream()
                        .anyMatch(id -> removed.contains(id) || (retyped.contains(id) && preventsRetyping(old)));
        if (isInTheWay && old.kind() == Kind.VIEW && !recreated.contains(old.id()) && !columnTypeIsRemoved(old)) {
            emptiedViews.add(old.id());
        } else if (isInTheWay
                || endsWithDetaching(old)
                || (parent != null
                        && (removed.contains(parent) || (old.kind() == Kind.DEFAULT && retyped.contains(parent))))) {
            emptiedViews.remove(old.id());
            removed.add(old.id());
        }
    }

    /** Whether it is a part that the server removes from a partition that is detached. */
    private boolean endsWithDetaching(SchemaObject old) {
        return Links.endsWithDetaching(old)
                && before.partsOf(before.rootOf(old).id(), Kind.INHERITANCE).stream()
                        .anyMatch(link -> removed.contains(link.id()));
    }

    private boolean columnTypeIsRemoved(SchemaObject view) {
        return before.partsOf(view.id(), Kind.COLUMN).stream()
                .flatMap(column -> column.dependencies().stream())
                .anyMatch(removed::contains);
    }

    private void postponeDropsUnder(SchemaObject user) {
        // A kept object can need a schema that is dropped, but never needs to be dropped itself for that.
        user.requirements()
                // An expression is dropped before the columns that it reads.
                .filter(id -> !losesExpression(user) || id.number() == 0)
                .filter(id -> removed.contains(id) && !after.contains(id) && removedLast.add(id))
                .toList()
                .forEach(id -> before.withParts(id).toList().forEach(each -> {
                    if (!each.kind().isRebuildable() || each.id().equals(id)) {
                        removedLast.add(each.id());
                        postponeDropsUnder(each);
                    }
                }));
    }
}
