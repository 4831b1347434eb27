package org.pgtandem.internal.schema;

import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Finds the objects that were dropped and created again with the same name and definition, and so need no change. The
 * server itself does that to the indexes and constraints of a column that gets another type, and in a concurrent REINDEX.
 */
final class Recreations {
    private Recreations() {}

    /** Returns, by an object's id in the first model, its id in the second. */
    static Map<ObjectId, ObjectId> find(SchemaModel before, SchemaModel after) {
        Map<List<Object>, SchemaObject> added = new HashMap<>();
        after.all().stream()
                .filter(object -> !before.contains(object.id()))
                .forEach(object -> added.put(keyOf(object, Optional.ofNullable(object.parent())), object));
        Map<ObjectId, ObjectId> ids = new HashMap<>();
        before.all().stream()
                .filter(old -> !after.contains(old.id()) && !old.id().isTargetOnly())
                .sorted(Comparator.comparingInt(old -> depthOf(old, before)))
                .forEach(old -> {
                    Optional<ObjectId> parent = Optional.ofNullable(old.parent());
                    SchemaObject same = added.get(keyOf(old, parent.map(id -> ids.getOrDefault(id, id))));
                    // An inheritance's definition does not name the parent, and an aggregate has no definition.
                    boolean isDefinedByText = old.kind().isRebuildable()
                            && old.kind() != Kind.INHERITANCE
                            && old.has(Property.DEFINITION);
                    if (same != null
                            && namesTheSameObjects(old, same, before, after)
                            && (isDefinedByText
                                    || parent.filter(ids::containsKey).isPresent())) {
                        ids.put(old.id(), same.id());
                    }
                });
        return ids;
    }

    /** Returns the first model, in which the recreated objects have their ids and their definitions' tokens from the second. */
    static SchemaModel apply(Map<ObjectId, ObjectId> ids, SchemaModel before, SchemaModel after) {
        return ids.isEmpty()
                ? before
                : before.map(old -> {
                    SchemaObject result = old.withIds(id -> ids.getOrDefault(id, id));
                    return ids.containsKey(old.id())
                            ? result.withThoseOf(after.get(result.id()), Property.DEFINITION)
                            : result;
                });
    }

    /** Whether equal definitions mean the same, which they need not if a name has passed from one object to another. */
    private static boolean namesTheSameObjects(
            SchemaObject old, SchemaObject now, SchemaModel before, SchemaModel after) {
        return Stream.concat(old.dependencies().stream(), now.dependencies().stream())
                .filter(id -> before.contains(id) && after.contains(id) && !id.isTargetOnly())
                .allMatch(id -> old.dependencies().contains(id)
                        && now.dependencies().contains(id)
                        && before.get(id).name().equals(after.get(id).name()));
    }

    private static List<Object> keyOf(SchemaObject object, Optional<ObjectId> parent) {
        return List.of(object.kind(), parent, object.schema(), object.name(), object.text(Property.DEFINITION));
    }

    private static int depthOf(SchemaObject object, SchemaModel model) {
        return object.parent() == null ? 0 : 1 + depthOf(model.parentOf(object), model);
    }
}
