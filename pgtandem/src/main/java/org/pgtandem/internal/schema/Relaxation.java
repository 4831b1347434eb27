package org.pgtandem.internal.schema;

import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Makes a schema between two others, which takes the rows of both. A catalog that is read from outside the stream is
 * ahead of it, so the target needs such a schema until the stream has caught up.
 *
 * <p>It has the second schema's names, labels, new columns and column types. It lacks the constraints, unique indexes
 * and links to parent tables that either schema lacks. In all else it is the first schema: no index is built, and no
 * table or column is dropped, except a parent's column that would keep a child table's from changing. A new column has
 * its missing value as its default, for the rows that the source inserted before it had the column.
 */
public final class Relaxation {
    /** The kinds that are added early if a new column needs them, or a view that has to be rebuilt. */
    private static final Set<Kind> ADDED_EARLY = Set.of(
            Kind.SCHEMA,
            Kind.EXTENSION,
            Kind.ENUM,
            Kind.DOMAIN,
            Kind.RANGE,
            Kind.COMPOSITE,
            Kind.ROUTINE,
            Kind.OTHER,
            Kind.VIEW,
            Kind.DEFAULT,
            Kind.TRIGGER,
            Kind.RULE,
            Kind.POLICY);

    private final SchemaModel before;
    private final SchemaModel after;
    private final Map<ObjectId, SchemaObject> result = new LinkedHashMap<>();

    private Relaxation(SchemaModel before, SchemaModel after) {
        this.before = Recreations.apply(Recreations.find(before, after), before, after);
        this.after = after;
    }

    public static SchemaModel between(SchemaModel before, SchemaModel after) {
        return new Relaxation(before, after).make(before);
    }

    private SchemaModel make(SchemaModel given) {
        before.all().forEach(this::keep);
        before.all().stream().filter(this::isOfDetachedPartition).forEach(part -> result.remove(part.id()));
        for (SchemaObject object : after.all()) {
            if (!before.contains(object.id()) && object.parent() != null && before.contains(object.parent())) {
                if (object.kind() == Kind.LABEL) {
                    result.put(object.id(), object);
                } else if (object.kind() == Kind.COLUMN
                        && after.parentOf(object).kind() == Kind.TABLE) {
                    addColumn(object);
                }
            }
        }
        replaceWhatIsRebuilt(given);
        return Leftovers.rename(new SchemaModel(result.values()), before, after);
    }

    private void keep(SchemaObject old) {
        SchemaObject now = after.find(old.id()).orElse(null);
        if (now == null) {
            keepDropped(old);
            return;
        }
        SchemaObject kept = old.renamed(now.schema(), now.name()).withThoseOf(now, Property.ARGUMENTS);
        if (isTableColumn(old)) {
            if (now.has(Property.INHERITED) || before.originsOf(old).stream().anyMatch(this::holdsBackAnHeir)) {
                kept = kept.withThoseOf(now, Property.INHERITED);
            }
            kept = now.has(Property.NOT_NULL) ? kept : kept.withoutNotNull();
            kept = now.has(Property.GENERATED) ? kept : kept.withThoseOf(now, Property.GENERATED, Property.DEFINITION);
            if (old.differsFrom(now, Property.TYPE, Property.COLLATION) && addRequirementsOf(now)) {
                kept = kept.withThoseOf(now, Property.TYPE, Property.COLLATION).withDependencies(now.dependencies());
            }
        }
        boolean isOutdated = (restrictsRows(old) || old.kind() == Kind.SEQUENCE_OWNERSHIP)
                && (old.differsFrom(now, Property.DEFINITION)
                        || (old.kind() == Kind.INHERITANCE && Links.wasBroken(old, before, after)));
        if (!isOutdated) {
            result.put(old.id(), kept);
        }
        // An object that has moved to a new schema needs it now.
        now.dependencies().stream()
                .flatMap(id -> after.find(id).stream())
                .filter(schema -> schema.kind() == Kind.SCHEMA && !before.contains(schema.id()))
                .filter(schema -> schema.name().equals(Place.of(now).schema()))
                .forEach(schema -> result.put(schema.id(), schema));
    }

    private void keepDropped(SchemaObject old) {
        boolean rootStays =
                old.parent() != null && after.contains(before.rootOf(old).id());
        boolean goesNow = switch (old.kind()) {
            // The parent's columns may change, and the sequence may be parted from its table.
            case INHERITANCE, SEQUENCE_OWNERSHIP -> old.requirements().anyMatch(this::hasLastingRoot);
            case COLUMN -> rootStays && holdsBackAnHeir(old);
            // A dropped column gets no more values.
            case DEFAULT -> rootStays && !after.contains(before.parentOf(old).id());
            // A dropped table keeps its key, which finds its rows.
            default -> old.has(Property.IDENTITY) || old.isForeignKey() || (rootStays && restrictsRows(old));
        };
        if (!goesNow) {
            result.put(
                    old.id(),
                    isTableColumn(old) && rootStays
                            ? old.withoutNotNull()
                                    .without(key -> key.equals(Property.GENERATED) || key.equals(Property.DEFINITION))
                            : old);
        }
    }

    /** Whether a parent has dropped a column that a child table has kept, and the two can no longer be alike. */
    private boolean holdsBackAnHeir(SchemaObject column) {
        if (after.contains(column.id())) {
            return false;
        }
        boolean nameIsTaken = after.partsOf(before.parentOf(column).id(), Kind.COLUMN).stream()
                .anyMatch(other -> other.name().equals(column.name()));
        return before.heirsOf(column).stream()
                .flatMap(heir -> after.find(heir.id()).stream())
                .filter(heir -> after.parentTablesOf(after.parentOf(heir)).stream()
                        .anyMatch(table -> table.id().equals(column.parent())))
                .anyMatch(heir -> nameIsTaken
                        || !heir.name().equals(column.name())
                        || heir.differsFrom(column, Property.TYPE, Property.COLLATION));
    }

    /** Whether the server removes a part when it detaches the partition, and the partition is detached. */
    private boolean isOfDetachedPartition(SchemaObject part) {
        return Links.endsWithDetaching(part)
                && before.partsOf(before.rootOf(part).id(), Kind.INHERITANCE).stream()
                        .anyMatch(link -> !result.containsKey(link.id()));
    }

    private boolean hasLastingRoot(ObjectId id) {
        return before.find(id)
                .filter(old -> after.contains(before.rootOf(old).id()))
                .isPresent();
    }

    private boolean isTableColumn(SchemaObject old) {
        return old.kind() == Kind.COLUMN && before.parentOf(old).kind() == Kind.TABLE;
    }

    private static boolean restrictsRows(SchemaObject object) {
        return object.isKey() || object.kind() == Kind.CONSTRAINT || object.kind() == Kind.INHERITANCE;
    }

    private void addColumn(SchemaObject column) {
        boolean earlierOnesAdded = after.partsOf(after.parentOf(column).id(), Kind.COLUMN).stream()
                .takeWhile(other -> !other.id().equals(column.id()))
                .allMatch(other -> result.containsKey(other.id()));
        if (earlierOnesAdded && addRequirementsOf(column)) {
            result.put(column.id(), column.withoutNotNull());
            String missing = column.has(Property.GENERATED) ? "" : Creations.missingValueOf(column);
            if (!missing.isEmpty()) {
                ObjectId id = new ObjectId(
                        ObjectId.PG_ATTRDEF, column.id().oid(), column.id().number());
                result.put(
                        id,
                        new SchemaObject(
                                id,
                                column.id(),
                                Kind.DEFAULT,
                                "",
                                "",
                                Map.of(Property.DEFINITION, new Property(missing, "missing value")),
                                Set.of()));
            }
        }
    }

    /** Adds the new objects that an object needs. Returns false, having added none, if one cannot be added early. */
    private boolean addRequirementsOf(SchemaObject object) {
        Map<ObjectId, SchemaObject> needed = new HashMap<>();
        if (!collect(object, needed)) {
            return false;
        }
        result.putAll(needed);
        return true;
    }

    private boolean collect(SchemaObject object, Map<ObjectId, SchemaObject> needed) {
        for (ObjectId id : object.requirements().toList()) {
            if (after.contains(id) && !result.containsKey(id) && !before.contains(id) && !needed.containsKey(id)) {
                SchemaObject root = after.rootOf(after.get(id));
                if (!ADDED_EARLY.contains(root.kind()) || before.contains(root.id())) {
                    return false;
                }
                List<SchemaObject> whole = after.withParts(root.id()).toList();
                whole.forEach(each -> needed.put(each.id(), each));
                if (!whole.stream().allMatch(each -> collect(each, needed))) {
                    return false;
                }
            }
        }
        return true;
    }

    /**
     * Deals with what the change has to rebuild, such as a view on a column that gets another type. Its old definition
     * may no longer be valid, so it gets the new one, or else stays away until the stream has caught up.
     */
    private void replaceWhatIsRebuilt(SchemaModel given) {
        for (boolean again = true; again; ) {
            again = false;
            SchemaModel model = new SchemaModel(result.values());
            ModelChange change = new ModelChange(given, model);
            for (SchemaObject object : model.all()) {
                ObjectId id = object.id();
                boolean isRebuilt = change.isRemoved(id) || change.isEmptiedView(id);
                SchemaObject now = after.find(id).orElse(null);
                boolean lacksRequirement = object.equals(now)
                        && object.requirements().anyMatch(other -> after.contains(other) && !model.contains(other));
                if (!id.isTargetOnly()
                        && object.kind().isRebuildable()
                        && (lacksRequirement || (isRebuilt && !object.equals(now)))) {
                    model.withParts(id).forEach(each -> result.remove(each.id()));
                    if (now != null
                            && !lacksRequirement
                            && ADDED_EARLY.contains(now.kind())
                            && addRequirementsOf(now)) {
                        after.withParts(id).forEach(each -> result.put(each.id(), each));
                    }
                    again = true;
                }
            }
        }
    }
}
