package org.pgtandem.internal.target.follow;

import static java.util.stream.Collectors.toMap;

import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.schema.ModelReader;
import org.pgtandem.internal.schema.ObjectId;
import org.pgtandem.internal.target.schema.ExpectedObjects;
import org.pgtandem.internal.target.schema.SchemaObjects;
import org.pgtandem.internal.target.schema.SchemaObjects.ListedObject;
import org.pgtandem.internal.target.store.ModelStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.util.Lists;

/** Stores the model of objects that the target gets from a dump, or already has. Their later changes are then followed. */
public final class ModelRecorder {
    private final BothSides<PgConnection> sides;
    private final StoredSubscription subscription;
    private final ExpectedObjects expected;
    private final ModelStore store;

    /** @param sides the source's connection should have the snapshot of the dump */
    public ModelRecorder(BothSides<PgConnection> sides, StoredSubscription subscription, ExpectedObjects expected) {
        this.sides = sides;
        this.subscription = subscription;
        this.expected = expected;
        this.store = subscription.state(sides.target()).model();
    }

    /** Makes the stored model that of the source's whole schema. Reads only what has changed since it was stored. */
    public void recordAll() {
        Map<ObjectId, ModelStore.Entry> stored = new HashMap<>(store.entries());
        record(object -> !SourceChanges.entryFor(object, true).equals(stored.remove(object.id())));
        store.forget(stored.keySet());
    }

    /** Records the objects that both sides have and the model lacks, as after a table has been added. */
    public void recordAdded() {
        Map<ObjectId, ModelStore.Entry> stored = store.entries();
        // A name that the model has belongs to an object that the source has since dropped or renamed.
        Set<String> free =
                new HashSet<>(SchemaObjects.byIdentity(sides.target()).keySet());
        stored.values().forEach(entry -> free.remove(entry.identity()));
        Set<ObjectId> renamed = SourceChanges.renamedTables(
                subscription.state(sides.target()),
                expected.relations(),
                expected.all().values().stream()
                        .map(ListedObject::id)
                        .filter(id -> !stored.containsKey(id))
                        .toList());
        record(object ->
                !stored.containsKey(object.id()) && free.contains(object.identity()) && !renamed.contains(object.id()));
    }

    private void record(Predicate<ListedObject> which) {
        ReplicatedModel reader = new ReplicatedModel(sides, subscription.settings(), expected);
        List<ListedObject> objects = expected.all().values().stream()
                .filter(ReplicatedModel::covers)
                .filter(which)
                .toList();
        for (List<ListedObject> batch : Lists.split(objects, ModelReader.BATCH_SIZE)) {
            store.save(
                    batch.stream().collect(toMap(ListedObject::id, object -> SourceChanges.entryFor(object, true))),
                    reader.read(batch));
        }
    }
}
