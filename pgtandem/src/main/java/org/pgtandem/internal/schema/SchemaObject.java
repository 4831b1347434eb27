package org.pgtandem.internal.schema;

import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Keywords;
import org.pgtandem.internal.pg.parser.PrintedSql;

/**
 * One object of a {@link SchemaModel}. It is either a <em>root</em>, such as a table, or a <em>part</em> of another
 * object, such as a column, the column's default, or an index.
 *
 * @param parent the object that it is a part of; null for a root
 * @param schema the name of a root's schema; otherwise empty
 * @param properties by the keys in {@link Property}
 * @param dependencies the objects that it needs, as in {@code pg_depend}. The model may lack some of them
 */
public record SchemaObject(
        ObjectId id,
        @Nullable ObjectId parent,
        Kind kind,
        String schema,
        String name,
        Map<String, Property> properties,
        Set<ObjectId> dependencies) {
    public SchemaObject {
        properties = Map.copyOf(properties);
        dependencies = Set.copyOf(dependencies);
    }

    public boolean has(String key) {
        return properties.containsKey(key);
    }

    public Optional<String> find(String key) {
        return Optional.ofNullable(properties.get(key)).map(Property::text);
    }

    /** Returns a property's text, or an empty string if it is absent. */
    public String text(String key) {
        return find(key).orElse("");
    }

    public Optional<String> token(String key) {
        return Optional.ofNullable(properties.get(key)).map(Property::token);
    }

    /** Whether one of these properties has another value in another version of this object. */
    public boolean differsFrom(SchemaObject other, String... keys) {
        return Stream.of(keys).anyMatch(key -> !token(key).equals(other.token(key)));
    }

    /** Whether an object of another database has a property in the same words, or in those that a copy of it would have. */
    public boolean hasSameText(SchemaObject other, String key) {
        Optional<String> ours = find(key).map(Keywords::normalize);
        Optional<String> theirs = other.find(key).map(Keywords::normalize);
        return ours.equals(theirs)
                || (key.equals(Property.DEFINITION)
                        && ours.map(PrintedSql::canonical).equals(theirs.map(PrintedSql::canonical)));
    }

    /** Returns the keys of the properties that differ from those of another version of this object, in order. */
    public List<String> changedKeys(SchemaObject other) {
        return Stream.concat(properties.keySet().stream(), other.properties.keySet().stream())
                .distinct()
                .filter(key -> differsFrom(other, key))
                .sorted()
                .toList();
    }

    /** Returns the keys of the storage parameters, in their order. */
    List<String> optionKeys() {
        List<String> order = List.of(text(Property.OPTIONS).split(",", -1));
        return properties.keySet().stream()
                .filter(key -> key.startsWith(Property.OPTION))
                .sorted(Comparator.<String>comparingInt(order::indexOf).thenComparing(Comparator.naturalOrder()))
                .toList();
    }

    public boolean isForeignKey() {
        return kind == Kind.CONSTRAINT && text(Property.TYPE).equals("f");
    }

    boolean isCheck() {
        return kind == Kind.CONSTRAINT && text(Property.TYPE).equals("c");
    }

    /** Whether it is a constraint or an index that keeps rows from being equal or from overlapping. */
    public boolean isKey() {
        return kind == Kind.CONSTRAINT ? !isForeignKey() && !isCheck() : has(Property.UNIQUE);
    }

    /** Whether only pg_dump can tell how to create it, as for an operator, a range type or an aggregate. */
    public boolean lacksDefinition() {
        return (kind == Kind.OTHER || kind == Kind.RANGE || kind == Kind.ROUTINE) && !has(Property.DEFINITION);
    }

    /** Returns the parent and the dependencies. */
    Stream<ObjectId> requirements() {
        return Stream.concat(Stream.ofNullable(parent), dependencies.stream().sorted());
    }

    /** Returns the name for SQL, qualified if the object is in a schema. */
    public String sqlName() {
        return (schema.isEmpty() || kind == Kind.EXTENSION ? "" : Sql.identifier(schema) + ".") + Sql.identifier(name);
    }

    /** Returns a copy with a property set, or removed if the value is null. */
    public SchemaObject with(String key, @Nullable Property value) {
        Map<String, Property> changed = new HashMap<>(properties);
        changed.compute(key, (unused, old) -> value);
        return withProperties(changed);
    }

    /** Returns a copy that has these properties as another object has them. */
    public SchemaObject withThoseOf(SchemaObject other, String... keys) {
        SchemaObject result = this;
        for (String key : keys) {
            result = result.with(key, other.properties.get(key));
        }
        return result;
    }

    public SchemaObject without(Predicate<String> key) {
        Map<String, Property> rest = new HashMap<>(properties);
        return rest.keySet().removeIf(key) ? withProperties(rest) : this;
    }

    public SchemaObject withoutNotNull() {
        return without(key -> key.equals(Property.NOT_NULL)
                || key.equals(Property.NOT_NULL_NAME)
                || key.equals(Property.NOT_NULL_LOCAL)
                || key.equals(Property.NOT_NULL_INHERITED));
    }

    SchemaObject withProperties(Map<String, Property> others) {
        return new SchemaObject(id, parent, kind, schema, name, others, dependencies);
    }

    SchemaObject withDependencies(Set<ObjectId> others) {
        return new SchemaObject(id, parent, kind, schema, name, properties, others);
    }

    SchemaObject renamed(String newSchema, String newName) {
        return new SchemaObject(id, parent, kind, newSchema, newName, properties, dependencies);
    }

    /** Returns a copy under a name that no user's object has. */
    SchemaObject withTemporaryName() {
        return Place.of(this)
                .named("pgtandem_renaming_" + id.oid() + "_" + id.number())
                .put(this);
    }

    /** Returns a copy in which the object's own id and all that it refers to are replaced. */
    SchemaObject withIds(UnaryOperator<ObjectId> replacement) {
        return new SchemaObject(
                replacement.apply(id),
                parent == null ? null : replacement.apply(parent),
                kind,
                schema,
                name,
                properties,
                dependencies.stream().map(replacement).collect(Collectors.toSet()));
    }
}
