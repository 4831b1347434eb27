package org.pgtandem.internal.schema;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.schema.SchemaStatement.Effect;

/**
 * Writes the statements that rename objects and move them between schemas, and creates the new schemas. An object that
 * holds a name that another is to have first gets a temporary name, so the order of the final renames does not matter.
 */
final class Renames {
    private final ModelChange change;
    private final SchemaModel before;
    private final SchemaModel after;
    private final Map<ObjectId, SchemaObject> current = new HashMap<>();
    private final Set<List<Object>> wanted = new HashSet<>();
    private final List<SchemaStatement> statements = new ArrayList<>();

    Renames(ModelChange change) {
        this.change = change;
        this.before = change.before();
        this.after = change.after();
        before.all().forEach(object -> current.put(object.id(), object));
        after.all().forEach(object -> wanted.addAll(Place.claimsOf(object, after.rootOf(object))));
        // Schemas come first, so that the places of all else can be compared by the schemas' final names.
        settle(present(true));
        after.all().stream()
                .filter(object -> object.kind() == Kind.SCHEMA && change.isAdded(object.id()))
                .forEach(schema -> statements.add(
                        SchemaStatement.of(after, schema, Effect.DEFINES, "CREATE SCHEMA " + schema.sqlName())));
        settle(present(false));
    }

    List<SchemaStatement> statements() {
        return statements;
    }

    /** Returns the first model, with the names that its objects have after these statements. */
    SchemaModel result() {
        return before.map(object -> withSignature(object.id()));
    }

    /** Returns the schemas, or the other objects, that the first drops have left and that have a name of their own. */
    private List<ObjectId> present(boolean schemas) {
        return before.all().stream()
                .filter(object -> (object.kind() == Kind.SCHEMA) == schemas
                        && !object.id().isTargetOnly())
                .filter(object -> change.isPresentUntilLast(object.id()) && !followsItsOrigin(object))
                .map(SchemaObject::id)
                .toList();
    }

    private void settle(List<ObjectId> objects) {
        objects.stream()
                .filter(this::mustGiveWay)
                .toList()
                .forEach(id -> rename(id, Place.of(get(id).withTemporaryName()).name()));
        List<SchemaObject> kept = objects.stream()
                .filter(id -> !change.isRemoved(id))
                .map(after::get)
                .toList();
        kept.forEach(now -> move(now.id(), Place.of(now).schema()));
        kept.forEach(now -> rename(now.id(), Place.of(now).name()));
    }

    /** Whether an object has a name that another needs, here or in the schema to which it is about to be moved. */
    private boolean mustGiveWay(ObjectId id) {
        SchemaObject old = get(id);
        SchemaObject root = get(before.rootOf(old).id());
        Optional<SchemaObject> now = after.find(id).filter(unused -> !change.isRemoved(id));
        List<List<Object>> own =
                now.map(kept -> Place.claimsOf(kept, after.rootOf(kept))).orElse(List.of());
        List<List<Object>> held = Place.claimsOf(old, root);
        boolean keepsName = now.filter(
                        kept -> Place.of(kept).name().equals(Place.of(old).name()))
                .isPresent();
        return held.stream().anyMatch(claim -> wanted.contains(claim) && !own.contains(claim))
                || (!keepsName && !held.isEmpty() && moves(root) && isInASchema(old))
                || followersOf(id).stream().anyMatch(this::mustGiveWay);
    }

    private static boolean isInASchema(SchemaObject object) {
        return object.parent() == null || object.kind() == Kind.INDEX || object.isKey();
    }

    private boolean moves(SchemaObject root) {
        return !change.isRemoved(root.id())
                && !Place.of(after.get(root.id()))
                        .schema()
                        .equals(Place.of(root).schema());
    }

    private void move(ObjectId id, String schema) {
        SchemaObject old = get(id);
        if (Place.of(old).schema().equals(schema)) {
            return;
        }
        // A table takes the sequences that it owns along.
        boolean isOwned = old.has(Property.IDENTITY)
                || before.partsOf(id, Kind.SEQUENCE_OWNERSHIP).stream().anyMatch(link -> !change.isRemoved(link.id()));
        if (!isOwned) {
            add(id, "ALTER " + before.designation(withSignature(id)) + " SET SCHEMA " + Sql.identifier(schema));
        }
        current.put(id, Place.of(old).inSchema(schema).put(old));
    }

    private void rename(ObjectId id, String name) {
        SchemaObject old = get(id);
        if (Place.of(old).name().equals(name)) {
            return;
        }
        renaming(withSignature(id), name).ifPresent(sql -> add(id, sql));
        if (old.kind() == Kind.SCHEMA) {
            current.replaceAll((unused, each) -> Place.of(each).schema().equals(old.name())
                    ? Place.of(each).inSchema(name).put(each)
                    : each);
        }
        noteName(id, name);
    }

    private void noteName(ObjectId id, String name) {
        current.put(id, Place.of(get(id)).named(name).put(get(id)));
        followersOf(id).forEach(follower -> noteName(follower, name));
    }

    private Optional<String> renaming(SchemaObject old, String name) {
        SchemaObject root = get(before.rootOf(old).id());
        String alter = "ALTER " + (root.kind() == Kind.VIEW ? "TABLE" : root.kind().keyword) + " " + root.sqlName();
        String to = " TO " + Sql.identifier(name);
        return Optional.ofNullable(
                switch (old.kind()) {
                    case EXTENSION, INHERITANCE, DEFAULT_PRIVILEGES -> null;
                    case LABEL -> alter + " RENAME VALUE " + Sql.literal(old.name()) + " TO " + Sql.literal(name);
                    case COLUMN ->
                        alter
                                + (root.kind() == Kind.COMPOSITE ? " RENAME ATTRIBUTE " : " RENAME COLUMN ")
                                + old.sqlName()
                                + to;
                    case CONSTRAINT -> alter + " RENAME CONSTRAINT " + old.sqlName() + to;
                    case INDEX ->
                        old.has(Property.OF_CONSTRAINT)
                                ? null
                                : "ALTER INDEX " + Sql.identifier(root.schema()) + "." + old.sqlName() + " RENAME" + to;
                    case TRIGGER, RULE, POLICY ->
                        "ALTER " + old.kind().keyword + " " + old.sqlName() + " ON " + root.sqlName() + " RENAME" + to;
                    default -> "ALTER " + before.designation(old) + " RENAME" + to;
                });
    }

    /** Whether the server renames a part along with the one in the parent table. */
    private boolean followsItsOrigin(SchemaObject part) {
        return part.kind() == Kind.TRIGGER
                ? part.has(Property.INHERITED)
                : change.originsInPlaceOf(part).stream().anyMatch(origin -> change.isPresentUntilLast(origin.id()));
    }

    private List<ObjectId> followersOf(ObjectId id) {
        return before.heirsOf(before.get(id)).stream()
                .filter(heir -> change.isPresentUntilLast(heir.id())
                        && change.originsInPlaceOf(heir).contains(before.get(id)))
                .map(SchemaObject::id)
                .toList();
    }

    private SchemaObject withSignature(ObjectId id) {
        return Signatures.update(get(id), before, this::get);
    }

    private SchemaObject get(ObjectId id) {
        return requireNonNull(current.get(id));
    }

    private void add(ObjectId subject, String sql) {
        statements.add(SchemaStatement.of(before, before.get(subject), Effect.DEFINES, sql));
    }
}
