package org.pgtandem.internal.schema;

import static java.util.stream.Collectors.toSet;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.parser.PrintedSql;
import org.pgtandem.internal.util.JsonObject;

/**
 * The objects that one command has changed, as they were before it and as they are after it. A changed part comes with its
 * root, but not with that root's other parts.
 *
 * @param before has only names, dependencies and tokens, because the server cannot print what is gone
 */
public record SchemaDelta(SchemaModel before, SchemaModel after) {
    /** The catalogs of parts. The model leaves out some of their rows, such as the triggers of a foreign key. */
    private static final Set<Long> PART_CATALOGS = Set.of(1249L, 2606L, 2610L, 2618L, 2620L, 3256L);

    /** Reads what the event trigger has logged. Empty if the command has changed a kind of object that the model lacks. */
    public static Optional<SchemaDelta> parse(String text) {
        JsonObject json = JsonObject.parse(text);
        SchemaDelta delta = new SchemaDelta(modelIn(json, "before"), modelIn(json, "after"));
        boolean hasAllRoots = json.textArray("keys").stream()
                .map(ObjectId::parse)
                .allMatch(id ->
                        PART_CATALOGS.contains(id.catalog()) || delta.before.contains(id) || delta.after.contains(id));
        boolean canCreateAll = delta.added()
                .noneMatch(object -> object.kind() == Kind.RANGE
                        || (object.kind() == Kind.ROUTINE && !object.has(Property.DEFINITION)));
        return hasAllRoots && canCreateAll
                ? Optional.of(delta.without(root -> root.schema().matches("pg_temp_\\d+|pgtandem")))
                : Optional.empty();
    }

    private static SchemaModel modelIn(JsonObject json, String name) {
        return ModelJson.model(
                json.objectArray(name).stream().map(ModelJson::object).toList());
    }

    /** Returns the objects of both models. One that both have comes twice. */
    public Stream<SchemaObject> objects() {
        return Stream.concat(before.all().stream(), after.all().stream());
    }

    public Stream<SchemaObject> added() {
        return after.all().stream().filter(object -> !before.contains(object.id()));
    }

    public Stream<SchemaObject> removed() {
        return before.all().stream().filter(object -> !after.contains(object.id()));
    }

    /** Returns the objects that are new, or have another definition or type. */
    public Stream<SchemaObject> redefined() {
        return after.all().stream()
                .filter(now -> before.find(now.id())
                        .map(old -> old.differsFrom(now, Property.DEFINITION, Property.TYPE))
                        .orElse(true));
    }

    /** Returns the new owners, and the roles whose privileges have changed. */
    public Stream<String> changedRoles() {
        return after.all().stream()
                .flatMap(now -> before.find(now.id())
                        .map(old -> old.changedKeys(now).stream())
                        .orElseGet(() -> now.properties().keySet().stream())
                        .filter(key -> key.equals(Property.OWNER) || key.startsWith(Property.GRANT))
                        .map(key -> key.equals(Property.OWNER) ? now.text(key) : Property.granteeOf(key)));
    }

    /** Returns the names of the constraints that have become valid. */
    public List<String> validated() {
        return before.all().stream()
                .filter(old -> old.has(Property.NOT_VALID)
                        && after.find(old.id())
                                .filter(now -> !now.has(Property.NOT_VALID))
                                .isPresent())
                .map(SchemaObject::name)
                .toList();
    }

    /** Whether an object that is made from its new definition may be printed in other words. */
    public boolean mayChangeWords() {
        return redefined()
                .flatMap(now -> now.find(Property.DEFINITION).stream())
                .anyMatch(PrintedSql::mayChangeWords);
    }

    /** Returns the names that the objects have or had, without their schemas. */
    public Set<String> names() {
        return objects().map(SchemaObject::name).collect(toSet());
    }

    public Set<Long> relationOids() {
        return objects()
                .filter(object ->
                        object.parent() == null && object.id().isRelation() && object.kind() != Kind.COMPOSITE)
                .map(object -> object.id().oid())
                .collect(toSet());
    }

    /** Whether the models are alike. The command has then changed nothing, or only what the model does not have. */
    public boolean showsNoChange() {
        return removed().findAny().isEmpty()
                && after.all().stream()
                        .allMatch(now -> before.find(now.id())
                                .filter(old -> old.sqlName().equals(now.sqlName())
                                        && old.changedKeys(now).isEmpty())
                                .isPresent());
    }

    /** Whether nothing is dropped, renamed or given another type, so that the definitions printed before still hold. */
    public boolean onlyAdds() {
        return before.roots().stream().noneMatch(root -> takesSomethingFrom(root.id()))
                && before.all().stream()
                        .allMatch(old -> after.get(old.id()).sqlName().equals(old.sqlName()));
    }

    /** Returns the creation of what some changes lead to. Each must {@link #onlyAdds only add}, to what an earlier one made. */
    public static SchemaDelta creating(List<SchemaDelta> changes) {
        Map<ObjectId, SchemaObject> objects = new HashMap<>();
        changes.forEach(change -> change.after
                .all()
                .forEach(object -> objects.merge(object.id(), object, SchemaDelta::withEarlierTexts)));
        return new SchemaDelta(SchemaModel.EMPTY, new SchemaModel(objects.values()));
    }

    /** A command that cannot have changed a definition does not print it. */
    private static SchemaObject withEarlierTexts(SchemaObject earlier, SchemaObject later) {
        return later.withThoseOf(
                earlier,
                later.properties().keySet().stream()
                        .filter(key -> later.text(key).isEmpty() && !later.differsFrom(earlier, key))
                        .toArray(String[]::new));
    }

    /**
     * Whether the differ's statements would leave out something of the change: a tablespace, a grantor, or the name of an
     * inherited NOT NULL constraint. Or whether they would check all rows again for an ALTER CONSTRAINT.
     */
    public boolean exceedsTheDiffer() {
        return after.all().stream().anyMatch(now -> {
            Optional<SchemaObject> old = before.find(now.id());
            return Stream.of(Property.UNKNOWN, Property.OTHER_GRANTORS)
                            .anyMatch(key -> !now.token(key).equals(old.flatMap(found -> found.token(key))))
                    || (now.kind() == Kind.CONSTRAINT
                            && old.filter(found -> found.differsFrom(now, Property.DEFINITION))
                                    .isPresent())
                    || (now.has(Property.NOT_NULL_INHERITED)
                            && old.filter(found -> found.has(Property.NOT_NULL_NAME)
                                            && found.differsFrom(now, Property.NOT_NULL_NAME))
                                    .isPresent());
        });
    }

    /** Whether a part or a root is gone, or a column has another type. What depends on it may then be in the way. */
    public boolean takesSomethingFrom(ObjectId root) {
        return before.withParts(root)
                .anyMatch(old -> after.find(old.id())
                        .filter(now ->
                                old.kind() != Kind.COLUMN || !old.differsFrom(now, Property.TYPE, Property.COLLATION))
                        .isEmpty());
    }

    /** Returns the change without the objects that pass the test in either model, and without their parts. */
    public SchemaDelta without(Predicate<SchemaObject> unwanted) {
        Set<ObjectId> ids = objects().filter(unwanted).map(SchemaObject::id).collect(toSet());
        return ids.isEmpty()
                ? this
                : new SchemaDelta(
                        before.without(object -> ids.contains(object.id())),
                        after.without(object -> ids.contains(object.id())));
    }

    public SchemaDelta map(UnaryOperator<SchemaObject> change) {
        return new SchemaDelta(before.map(change), after.map(change));
    }

    /** Returns the ids of the objects, in order. */
    public List<ObjectId> ids() {
        return objects().map(SchemaObject::id).distinct().sorted().toList();
    }
}
