package org.pgtandem.internal.target.follow;

import static java.util.stream.Collectors.toMap;

import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.schema.ObjectId;
import org.pgtandem.internal.schema.Property;
import org.pgtandem.internal.schema.Rebase;
import org.pgtandem.internal.schema.SchemaModel;
import org.pgtandem.internal.schema.SchemaObject;
import org.pgtandem.internal.target.schema.SchemaObjects;
import org.pgtandem.internal.target.schema.SchemaObjects.ListedObject;
import org.pgtandem.internal.target.store.ModelStore;
import org.pgtandem.internal.target.store.SubscriptionState;

/** Stores the model that a change has brought the target to, from which the next change starts. */
final class FollowedModel {
    private final PgConnection target;
    private final SubscriptionState state;
    private final SourceChanges changes;

    FollowedModel(PgConnection target, SubscriptionState state, SourceChanges changes) {
        this.target = target;
        this.state = state;
        this.changes = changes;
    }

    void store(SchemaModel model, Set<ObjectId> incomplete) {
        state.model()
                .forget(Stream.concat(changes.dropped.stream(), changes.forgotten.stream())
                        .toList());
        state.model()
                .save(
                        changes.written.values().stream()
                                .filter(object -> model.contains(object.id()))
                                .collect(toMap(
                                        ListedObject::id,
                                        object -> SourceChanges.entryFor(object, !incomplete.contains(object.id())))),
                        withoutDumpedDefinitions(model));
    }

    /** Stores the relaxed roots under versions that the source does not have, so that the next full reading has them again. */
    void storeRelaxed(
            SchemaModel base, Rebase rebase, SchemaModel relaxed, TargetModel onTarget, Set<ObjectId> differing) {
        Map<ObjectId, String> identities = new HashMap<>();
        SchemaObjects.list(target).forEach(object -> identities.put(object.id(), object.identity()));
        Map<ObjectId, ModelStore.Entry> entries = new HashMap<>();
        for (SchemaObject root : relaxed.roots()) {
            // A root may have been recreated as it was, and so have the id that the source has now.
            Optional.ofNullable(changes.written.get(root.id()))
                    .map(ListedObject::identity)
                    .or(() -> Optional.ofNullable(onTarget.roots.get(root.id())).map(identities::get))
                    .ifPresent(identity ->
                            entries.put(root.id(), new ModelStore.Entry(identity, relaxedVersion(root.id()), false)));
        }
        // The names of the roots that did not change can have changed with those of others.
        changes.written.forEach((id, object) -> {
            if (!differing.contains(id)) {
                entries.put(id, SourceChanges.relaxedEntryFor(object));
            }
        });
        state.model().forget(changes.forgotten);
        state.model()
                .forget(rebase.current().roots().stream()
                        .map(SchemaObject::id)
                        .filter(id -> !relaxed.contains(id))
                        .toList());
        // The parts that the target does without stay in the model, or they would count as new. Rows from before the
        // reading may still come, so each table also keeps the number of its last column.
        SchemaModel model = base.without(object -> object.parent() != null
                        && rebase.current().contains(object.id())
                        && !relaxed.contains(object.id()))
                .with(relaxed.all().stream()
                        .map(object -> base.find(object.id())
                                .map(old -> object.withThoseOf(old, Property.LAST_COLUMN))
                                .orElse(object))
                        .toList());
        state.model().save(entries, withoutDumpedDefinitions(model));
    }

    private String relaxedVersion(ObjectId root) {
        return Optional.ofNullable(changes.written.get(root))
                .map(object -> SourceChanges.relaxedEntryFor(object).version())
                .orElse("");
    }

    private static SchemaModel withoutDumpedDefinitions(SchemaModel model) {
        return model.map(object -> object.token(Property.DEFINITION).equals(Optional.of(SourceReading.DUMPED))
                ? object.with(Property.DEFINITION, null)
                : object);
    }
}
