package org.pgtandem.internal.sink;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.ObjectId;
import org.pgtandem.internal.schema.SchemaModel;
import org.pgtandem.internal.schema.SchemaObject;

/**
 * Splits a schema into parts that can be created one transaction after another, because a server has room for the locks of
 * only some thousands of new relations. Each part has whole roots, and needs nothing of a later part.
 */
final class CreationBatches {
    private CreationBatches() {}

    /**
     * Returns the parts. Roots go by their OIDs, as most need only older ones. The last part has a table if any has, so that
     * a target that a crash has left with the others is not taken for one that was prepared by hand.
     */
    static List<List<SchemaObject>> of(SchemaModel model, int rootsInABatch) {
        List<SchemaObject> roots = model.roots().stream()
                .sorted(Comparator.comparing(SchemaObject::id))
                .toList();
        Map<ObjectId, Integer> places = new HashMap<>();
        int lastTable = 0;
        for (int place = 0; place < roots.size(); place++) {
            places.put(roots.get(place).id(), place);
            lastTable = roots.get(place).kind() == Kind.TABLE ? place : lastTable;
        }
        List<List<SchemaObject>> batches = new ArrayList<>();
        List<SchemaObject> batch = new ArrayList<>();
        int start = 0;
        int lastNeeded = 0;
        for (int place = 0; place < roots.size(); place++) {
            for (SchemaObject object : model.withParts(roots.get(place).id()).toList()) {
                batch.add(object);
                for (ObjectId needed : object.dependencies()) {
                    ObjectId root = model.find(needed)
                            .map(used -> model.rootOf(used).id())
                            .orElse(needed);
                    lastNeeded = Math.max(lastNeeded, places.getOrDefault(root, 0));
                }
            }
            if (place + 1 - start >= rootsInABatch && lastNeeded <= place && place < lastTable) {
                batches.add(batch);
                batch = new ArrayList<>();
                start = place + 1;
            }
        }
        batches.add(batch);
        return batches;
    }
}
