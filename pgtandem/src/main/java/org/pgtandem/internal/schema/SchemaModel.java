package org.pgtandem.internal.schema;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.ObjectTypes;

/** Some objects of a database at one moment, each with all its parts. Immutable. */
public final class SchemaModel {
    /** Foreign keys come after other constraints, because they need a partitioned table's whole index. */
    private static final Comparator<SchemaObject> ORDER = Comparator.comparing(SchemaObject::kind)
            .thenComparing(SchemaObject::isForeignKey)
            .thenComparingDouble(object -> object.find(Property.POSITION)
                    .filter(text -> !text.isEmpty())
                    .map(Double::valueOf)
                    .orElse(0.0))
            .thenComparing(SchemaObject::id);

    public static final SchemaModel EMPTY = new SchemaModel(List.of());

    private final Map<ObjectId, SchemaObject> objects = new LinkedHashMap<>();
    private final Map<ObjectId, List<SchemaObject>> parts = new HashMap<>();

    /** For each table, the tables that inherit from it directly. */
    private final Map<ObjectId, List<ObjectId>> children = new HashMap<>();

    /** Creates a model of the objects. A part whose parent is not among them is left out. */
    public SchemaModel(Collection<SchemaObject> given) {
        Map<ObjectId, SchemaObject> byId = new HashMap<>();
        given.forEach(object -> byId.put(object.id(), object));
        byId.values().stream()
                .filter(object -> hasRoot(object, byId))
                .sorted(ORDER)
                .forEach(object -> {
                    objects.put(object.id(), object);
                    if (object.parent() != null) {
                        parts.computeIfAbsent(object.parent(), unused -> new ArrayList<>())
                                .add(object);
                    }
                    if (object.kind() == Kind.INHERITANCE) {
                        object.dependencies()
                                .forEach(table -> children.computeIfAbsent(table, unused -> new ArrayList<>())
                                        .add(requireNonNull(object.parent())));
                    }
                });
    }

    private static boolean hasRoot(@Nullable SchemaObject object, Map<ObjectId, SchemaObject> byId) {
        return object != null && (object.parent() == null || hasRoot(byId.get(object.parent()), byId));
    }

    /** Returns the objects, by kind. Columns and labels are in their own order. */
    public Collection<SchemaObject> all() {
        return objects.values();
    }

    public List<SchemaObject> roots() {
        return all().stream().filter(object -> object.parent() == null).toList();
    }

    public boolean contains(ObjectId id) {
        return objects.containsKey(id);
    }

    public Optional<SchemaObject> find(ObjectId id) {
        return Optional.ofNullable(objects.get(id));
    }

    public SchemaObject get(ObjectId id) {
        return requireNonNull(objects.get(id));
    }

    public List<SchemaObject> partsOf(ObjectId id) {
        return parts.getOrDefault(id, List.of());
    }

    public List<SchemaObject> partsOf(ObjectId id, Kind kind) {
        return partsOf(id).stream().filter(part -> part.kind() == kind).toList();
    }

    /** Returns an object followed by its parts and theirs, or nothing if the model lacks it. */
    public Stream<SchemaObject> withParts(ObjectId id) {
        return Stream.concat(find(id).stream(), partsOf(id).stream().flatMap(part -> withParts(part.id())));
    }

    public SchemaObject parentOf(SchemaObject part) {
        return get(requireNonNull(part.parent()));
    }

    public SchemaObject rootOf(SchemaObject object) {
        return object.parent() == null ? object : rootOf(parentOf(object));
    }

    /** Returns the tables in the model that a table inherits from directly. */
    public List<SchemaObject> parentTablesOf(SchemaObject table) {
        return partsOf(table.id(), Kind.INHERITANCE).stream()
                .flatMap(link -> link.dependencies().stream())
                .flatMap(id -> find(id).stream())
                .toList();
    }

    /** Returns the tables in the model that inherit from a table directly. */
    List<ObjectId> childrenOf(ObjectId table) {
        return children.getOrDefault(table, List.of());
    }

    /** Returns the columns or CHECK constraints in the model from which a table has inherited a part. */
    List<SchemaObject> originsOf(SchemaObject part) {
        if (!part.has(Property.INHERITED) || (part.kind() != Kind.COLUMN && !part.isCheck())) {
            return List.of();
        }
        return parentTablesOf(parentOf(part)).stream()
                .flatMap(table -> partsOf(table.id(), part.kind()).stream())
                .filter(origin -> origin.name().equals(part.name()))
                .toList();
    }

    /** Returns the parts of child tables and partitions of which a column or CHECK constraint is an origin. */
    List<SchemaObject> heirsOf(SchemaObject part) {
        if (part.kind() != Kind.COLUMN && !part.isCheck()) {
            return List.of();
        }
        return childrenOf(parentOf(part).id()).stream()
                .flatMap(table -> partsOf(table, part.kind()).stream())
                .filter(heir -> heir.has(Property.INHERITED) && heir.name().equals(part.name()))
                .toList();
    }

    /** Returns the words by which COMMENT ON names an object. For a root, ALTER and DROP accept them too. */
    public String designation(SchemaObject object) {
        String keyword = object.kind().keyword + " ";
        return switch (object.kind()) {
            case ROUTINE -> keyword + object.sqlName() + "(" + object.text(Property.ARGUMENTS) + ")";
            case OTHER -> ObjectTypes.keyword(object.text(Property.TYPE)) + " " + object.name();
            case COLUMN -> keyword + parentOf(object).sqlName() + "." + object.sqlName();
            case INDEX -> keyword + Sql.identifier(parentOf(object).schema()) + "." + object.sqlName();
            case CONSTRAINT, TRIGGER, RULE, POLICY ->
                keyword + object.sqlName() + " ON " + (parentOf(object).kind() == Kind.DOMAIN ? "DOMAIN " : "")
                        + parentOf(object).sqlName();
            case DEFAULT_PRIVILEGES -> "DEFAULT PRIVILEGES " + object.text(Property.DEFINITION);
            case LABEL, DEFAULT, INHERITANCE, INDEX_ATTACHMENT, SEQUENCE_OWNERSHIP ->
                object.kind().name().replace('_', ' ') + " OF " + designation(parentOf(object));
            default -> keyword + object.sqlName();
        };
    }

    /** Names an object for a message, as in {@code index public.orders_day}. */
    public String describe(SchemaObject object) {
        return designation(object)
                .transform(words -> words.replaceAll("\"([a-z_][a-z0-9_]*)\"", "$1"))
                .transform(words -> {
                    int end = words.replaceFirst("(?s)^([A-Z]+ )+", "").length();
                    return words.substring(0, words.length() - end).toLowerCase(Locale.ROOT)
                            + words.substring(words.length() - end).replace(" ON ", " on ");
                });
    }

    /** Returns a model without these objects and their parts. */
    public SchemaModel without(Predicate<SchemaObject> unwanted) {
        return new SchemaModel(all().stream().filter(unwanted.negate()).toList());
    }

    public SchemaModel map(UnaryOperator<SchemaObject> change) {
        return new SchemaModel(all().stream().map(change).toList());
    }

    /** Returns a model with further objects, which replace those of the same ids. */
    public SchemaModel with(Collection<SchemaObject> others) {
        return new SchemaModel(Stream.concat(all().stream(), others.stream()).toList());
    }
}
