package org.pgtandem.internal.target.follow;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.schema.ModelReader;
import org.pgtandem.internal.schema.ObjectId;
import org.pgtandem.internal.schema.SchemaModel;
import org.pgtandem.internal.target.schema.SchemaObjects;
import org.pgtandem.internal.target.schema.SchemaObjects.ListedObject;

/** Reads the target's counterparts of the roots that are to be changed, and what else on the target depends on them. */
final class TargetModel {
    /** All the target's objects, by identity. */
    final Map<String, ListedObject> listed;

    /** The target's id for each root that it has, by the source's id. */
    final Map<ObjectId, ObjectId> roots = new HashMap<>();

    final SchemaModel model;

    /**
     * Reads the model.
     *
     * @param wanted the source's ids of the roots
     * @param losingSomething those among them of which something is dropped, renamed or given another type
     */
    TargetModel(PgConnection target, SourceChanges changes, Set<ObjectId> wanted, Set<ObjectId> losingSomething) {
        this.listed = SchemaObjects.byIdentity(target);
        Map<String, ListedObject> free = new HashMap<>(listed);
        // The stored names come first, because the source may have given one of them to another object.
        changes.stored.forEach((id, entry) -> {
            if (!changes.forgotten.contains(id)) {
                claim(id, free.remove(entry.identity()), wanted);
            }
        });
        changes.written.forEach((id, object) -> {
            if (!roots.containsKey(id)) {
                claim(id, free.remove(object.identity()), wanted);
            }
        });
        List<ObjectId> used = losingSomething.stream()
                .flatMap(id -> Stream.ofNullable(roots.get(id)))
                .toList();
        Set<ObjectId> dependents = ModelReader.dependentsOf(target, used);
        Set<ObjectId> counterparts = Set.copyOf(roots.values());
        // A replicated root that has not changed on the source is in the way of nothing that has.
        this.model = ReplicatedModel.readPlain(
                target,
                listed.values().stream()
                        .filter(object -> counterparts.contains(object.id())
                                || (dependents.contains(object.id()) && free.containsKey(object.identity())))
                        .filter(ReplicatedModel::covers)
                        .toList());
        // A user may have dropped one since it was listed.
        roots.values().removeIf(id -> !model.contains(id));
    }

    private void claim(ObjectId id, @Nullable ListedObject found, Set<ObjectId> wanted) {
        if (found != null && wanted.contains(id)) {
            roots.put(id, found.id());
        }
    }
}
