package org.pgtandem.internal.schema;

import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Names the objects that a {@link Relaxation} keeps although the second schema lacks them, or only the target has them. */
final class Leftovers {
    private final SchemaModel before;
    private final SchemaModel after;

    private Leftovers(SchemaModel before, SchemaModel after) {
        this.before = before;
        this.after = after;
    }

    /** Returns the relaxed model, in which they follow their schemas and types, and give way to what has taken their names. */
    static SchemaModel rename(SchemaModel relaxed, SchemaModel before, SchemaModel after) {
        Leftovers leftovers = new Leftovers(before, after);
        SchemaModel placed = leftovers.inRenamedSchemas(leftovers.withFreeNames(relaxed, true));
        SchemaModel named = leftovers.withFreeNames(placed, false);
        return named.map(object -> leftovers.hasOldName(object)
                ? Signatures.update(object, before, id -> named.find(id).orElseGet(() -> before.get(id)))
                : object);
    }

    private boolean hasOldName(SchemaObject object) {
        return isDropped(object) || object.id().isTargetOnly();
    }

    private boolean isDropped(SchemaObject object) {
        return before.contains(object.id()) && !after.contains(object.id());
    }

    private SchemaModel inRenamedSchemas(SchemaModel model) {
        Map<String, String> schemas = new HashMap<>();
        before.all().stream()
                .filter(object -> object.kind() == Kind.SCHEMA)
                .forEach(schema ->
                        schemas.put(schema.name(), model.get(schema.id()).name()));
        return model.map(object -> {
            Place place = Place.of(object);
            return hasOldName(object)
                    ? place.inSchema(schemas.getOrDefault(place.schema(), place.schema()))
                            .put(object)
                    : object;
        });
    }

    /** Gives a temporary name to each dropped schema, or each other dropped object, whose name another object has. */
    private SchemaModel withFreeNames(SchemaModel model, boolean schemas) {
        Set<List<Object>> taken = new HashSet<>();
        model.all().stream()
                .filter(object -> !isDropped(object))
                .forEach(object -> taken.addAll(Place.claimsOf(object, model.rootOf(object))));
        Map<ObjectId, SchemaObject> renamed = new HashMap<>();
        for (SchemaObject object : model.all()) {
            // Two dropped objects meet if a table has taken an index to another schema.
            if (isDropped(object) && (object.kind() == Kind.SCHEMA) == schemas) {
                List<List<Object>> claims = Place.claimsOf(object, model.rootOf(object));
                if (claims.stream().anyMatch(taken::contains)) {
                    SchemaObject first = firstOriginOf(object, model);
                    giveName(first, first.withTemporaryName().name(), model, renamed);
                } else if (object.kind() != Kind.ROUTINE) {
                    taken.addAll(claims);
                }
            }
        }
        return model.with(renamed.values());
    }

    /** Returns the dropped part from which a part is inherited in the end, or else that part. Only that can be renamed. */
    private SchemaObject firstOriginOf(SchemaObject part, SchemaModel model) {
        return model.originsOf(part).stream()
                .filter(this::isDropped)
                .findFirst()
                .map(origin -> firstOriginOf(origin, model))
                .orElse(part);
    }

    private void giveName(SchemaObject object, String name, SchemaModel model, Map<ObjectId, SchemaObject> renamed) {
        renamed.put(object.id(), object.renamed(object.schema(), name));
        model.heirsOf(object).stream().filter(this::isDropped).forEach(heir -> giveName(heir, name, model, renamed));
        if (object.kind() == Kind.CONSTRAINT) {
            model.partsOf(model.parentOf(object).id(), Kind.INDEX).stream()
                    .filter(index -> index.has(Property.OF_CONSTRAINT)
                            && index.dependencies().contains(object.id()))
                    .forEach(index -> renamed.put(index.id(), index.renamed("", name)));
        }
    }
}
