package org.pgtandem.internal.schema;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Stream;

/** Sorts objects so that each comes after its prerequisites, and otherwise keeps their order. A cycle is cut anywhere. */
final class DependencyOrder {
    private final SchemaModel model;
    private final Function<SchemaObject, Stream<ObjectId>> prerequisites;
    private final Set<ObjectId> seen = new HashSet<>();
    private final List<SchemaObject> sorted = new ArrayList<>();

    private DependencyOrder(SchemaModel model, Function<SchemaObject, Stream<ObjectId>> prerequisites) {
        this.model = model;
        this.prerequisites = prerequisites;
    }

    /** Returns the objects, and those of their prerequisites that the model has. */
    static List<SchemaObject> sort(
            Collection<SchemaObject> objects,
            SchemaModel model,
            Function<SchemaObject, Stream<ObjectId>> prerequisites) {
        DependencyOrder order = new DependencyOrder(model, prerequisites);
        objects.forEach(order::visit);
        return order.sorted;
    }

    private void visit(SchemaObject object) {
        if (seen.add(object.id())) {
            for (ObjectId id : prerequisites.apply(object).toList()) {
                model.find(id).ifPresent(this::visit);
            }
            sorted.add(object);
        }
    }
}
