package org.pgtandem.internal.schema;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.ArrayText;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.schema.SchemaStatement.Effect;

/**
 * Writes the statements that create an object. Each object is created in its plainest form, and {@link Alterations} then
 * gives it its other properties.
 *
 * <p>As in pg_dump's output, a partition is created as a table of its own and then attached, and each partition's index
 * is created by itself. So columns keep their order, and indexes their names.
 */
final class Creations {
    private final ModelChange change;
    private final SchemaModel model;

    Creations(ModelChange change) {
        this.change = change;
        this.model = change.after();
    }

    /** Returns what must have been created or altered before an object is. */
    Stream<ObjectId> prerequisitesOf(SchemaObject object) {
        Stream<SchemaObject> others = switch (object.kind()) {
            case INHERITANCE -> prerequisitesOfLink(object);
            case INDEX_ATTACHMENT, TRIGGER -> model.partsOf(model.rootOf(object).id(), Kind.INHERITANCE).stream();
            case COLUMN -> prerequisitesOfColumn(object);
            default -> model.originsOf(object).stream();
        };
        Stream<ObjectId> inline = change.isAdded(object.id())
                ? model.partsOf(object.id()).stream()
                        .filter(part -> part.kind() == Kind.COLUMN || isInherits(part))
                        .flatMap(part -> Stream.concat(
                                part.dependencies().stream().sorted(),
                                model.originsOf(part).stream().map(SchemaObject::id)))
                : Stream.empty();
        // A table's columns are created with it, so nothing that it needs can be among them.
        return Stream.of(object.requirements(), others.map(SchemaObject::id), inline)
                .flatMap(ids -> ids)
                .filter(id -> model.find(id)
                        .filter(other -> object.id().equals(other.parent()))
                        .isEmpty());
    }

    private Stream<SchemaObject> prerequisitesOfLink(SchemaObject link) {
        SchemaObject child = model.parentOf(link);
        Stream<SchemaObject> compared = Stream.concat(Stream.of(child), model.parentTablesOf(child).stream())
                .flatMap(table -> model.partsOf(table.id()).stream())
                .filter(part -> part.kind() == Kind.COLUMN
                        || (part.isCheck() && !isCreatedWithItsTable(link))
                        || (link.has(Property.DEFINITION) && part.kind() == Kind.INDEX));
        // The server adopts a partitioned table's index only if that is valid, which takes those of its own partitions.
        return Stream.concat(
                compared,
                model.childrenOf(child.id()).stream()
                        .flatMap(model::withParts)
                        .filter(part -> part.kind() == Kind.INDEX_ATTACHMENT));
    }

    private Stream<SchemaObject> prerequisitesOfColumn(SchemaObject column) {
        Stream<SchemaObject> origins = model.originsOf(column).stream().filter(origin -> !mergesInto(origin, column));
        if (!isAddedToKeptTable(column)) {
            return origins;
        }
        // New columns are added in their order, even if a later one is needed first. That includes the order in each
        // child table, which gets the column at the same moment.
        return Stream.concat(origins, columnsAddedBefore(column));
    }

    private Stream<SchemaObject> columnsAddedBefore(SchemaObject column) {
        return Stream.concat(
                model.partsOf(model.parentOf(column).id(), Kind.COLUMN).stream()
                        .takeWhile(other -> !other.id().equals(column.id())),
                model.heirsOf(column).stream()
                        .filter(heir -> change.lastingOriginsOf(heir).contains(column))
                        .flatMap(heir -> mergesInto(column, heir)
                                ? Stream.of(heir)
                                : columnsAddedBefore(heir).filter(other -> !other.has(Property.INHERITED))));
    }

    /** Whether a parent's new column finds that a child table has the column already, which must then be ready. */
    private boolean mergesInto(SchemaObject origin, SchemaObject heir) {
        return isAddedToKeptTable(origin)
                && (heir.has(Property.LOCAL) || !change.isAdded(heir.id()))
                && change.lastingOriginsOf(heir).contains(origin);
    }

    private boolean isAddedToKeptTable(SchemaObject column) {
        return change.isAdded(column.id())
                && !change.isAdded(model.parentOf(column).id());
    }

    private boolean isCreatedWithItsTable(SchemaObject link) {
        return isInherits(link) && change.isAdded(model.parentOf(link).id());
    }

    List<SchemaStatement> create(SchemaObject object) {
        List<SchemaStatement> statements = new ArrayList<>();
        for (String sql : definitionOf(object)) {
            statements.add(SchemaStatement.of(model, object, effectOf(object), sql));
        }
        statements.addAll(new Alterations(change, Set.of()).alter(asCreated(object), object));
        return statements;
    }

    static String typeOf(SchemaObject column) {
        return column.text(Property.TYPE)
                + column.find(Property.COLLATION)
                        .map(name -> " COLLATE " + name)
                        .orElse("");
    }

    /** Returns the beginning of a statement that sets or drops a default. */
    static String alterDefault(SchemaObject value, SchemaModel model) {
        SchemaObject root = model.rootOf(value);
        return root.kind() == Kind.DOMAIN
                ? "ALTER DOMAIN " + root.sqlName()
                : "ALTER TABLE ONLY " + root.sqlName() + " ALTER "
                        + model.parentOf(value).sqlName();
    }

    /** Returns a view's definition from its name onwards. */
    static String viewDefinition(SchemaObject view) {
        String options = view.optionKeys().stream()
                .map(key -> Alterations.option(key) + " = " + Sql.literal(view.text(key)))
                .collect(joining(", "));
        return view.sqlName() + accessMethod(view) + (options.isEmpty() ? "" : " WITH (" + options + ")") + " AS"
                + view.text(Property.DEFINITION).replaceFirst(";\\z", "");
    }

    /** Returns the value that the older rows have in a column as an expression, or an empty string if that is null. */
    static String missingValueOf(SchemaObject column) {
        return column.find(Property.MISSING_VALUE)
                .flatMap(ArrayText::onlyElement)
                .map(value -> Sql.literal(value) + "::" + column.text(Property.TYPE))
                .orElse("");
    }

    private static Effect effectOf(SchemaObject object) {
        return switch (object.kind()) {
            case INDEX -> Effect.BUILDS_INDEX;
            case CONSTRAINT ->
                object.isForeignKey()
                        ? Effect.CHECKS_FOREIGN_KEY
                        : object.isKey() ? Effect.BUILDS_INDEX : Effect.EVALUATES;
            case TABLE, COLUMN, INHERITANCE, INDEX_ATTACHMENT, OTHER -> Effect.EVALUATES;
            case ROUTINE ->
                object.text(Property.DEFINITION).startsWith("CREATE AGGREGATE") ? Effect.EVALUATES : Effect.DEFINES;
            default -> Effect.DEFINES;
        };
    }

    private List<String> definitionOf(SchemaObject object) {
        SchemaObject root = model.rootOf(object);
        String definition = object.text(Property.DEFINITION);
        String create = "CREATE " + (object.has(Property.UNLOGGED) ? "UNLOGGED " : "") + object.kind().keyword + " ";
        String sql = switch (object.kind()) {
            case SCHEMA, DEFAULT_PRIVILEGES -> "";
            case EXTENSION ->
                create + "IF NOT EXISTS " + object.sqlName() + " SCHEMA " + Sql.identifier(object.schema());
            case ENUM ->
                create
                        + object.sqlName()
                        + model.partsOf(object.id()).stream()
                                .map(label -> Sql.literal(label.name()))
                                .collect(joining(", ", " AS ENUM (", ")"));
            case LABEL -> change.isAdded(root.id()) ? "" : addLabel(object, root);
            case DOMAIN -> create + object.sqlName() + " AS " + typeOf(object);
            case COMPOSITE -> create + object.sqlName() + " AS " + columnsOf(object);
            case TABLE -> create + object.sqlName() + " " + columnsOf(object) + tableClauses(object);
            case COLUMN -> addColumn(object, root);
            case SEQUENCE ->
                object.has(Property.IDENTITY)
                        ? "ALTER TABLE " + object.text(Property.OF_TABLE) + " ALTER "
                                + Sql.identifier(object.text(Property.OF_COLUMN)) + " ADD GENERATED "
                                + object.text(Property.IDENTITY) + " AS IDENTITY (SEQUENCE NAME " + object.sqlName()
                                + " " + definition + ")"
                        : create + object.sqlName() + " AS " + object.text(Property.TYPE) + " " + definition;
            case SEQUENCE_OWNERSHIP -> "ALTER SEQUENCE " + root.sqlName() + " OWNED BY " + definition;
            case DEFAULT -> alterDefault(object, model) + " SET DEFAULT " + definition;
            case VIEW -> create + viewDefinition(object);
            case MATERIALIZED_VIEW -> create + viewDefinition(object) + " WITH NO DATA";
            case INDEX -> object.has(Property.OF_CONSTRAINT) ? "" : definition;
            case INHERITANCE -> inherit(object, root);
            case INDEX_ATTACHMENT ->
                "ALTER INDEX " + definition + " ATTACH PARTITION " + Sql.identifier(root.schema()) + "."
                        + model.parentOf(object).sqlName();
            case CONSTRAINT -> addConstraint(object, root);
            case TRIGGER -> object.has(Property.INHERITED) ? "" : definition;
            case POLICY -> "CREATE " + model.designation(object) + " " + definition;
            case RULE, ROUTINE, RANGE, OTHER -> definition.strip().replaceFirst(";\\z", "");
        };
        if (object.kind() == Kind.COLUMN && root.kind() == Kind.TABLE && !object.has(Property.GENERATED)) {
            // The column has the missing value as its default, or has inherited its parent's default.
            boolean hasWrongDefault = change.isAdded(root.id())
                    ? isInherited(object)
                    : !sql.isEmpty() && !missingValueOf(object).isEmpty();
            if (hasWrongDefault) {
                return Stream.of(sql, "ALTER TABLE " + root.sqlName() + " ALTER " + object.sqlName() + " DROP DEFAULT")
                        .filter(each -> !each.isEmpty())
                        .toList();
            }
        }
        return sql.isEmpty() ? List.of() : List.of(sql);
    }

    /** Returns the object as the statements of {@link #definitionOf} leave it. */
    private SchemaObject asCreated(SchemaObject object) {
        boolean hasOptions = object.kind() == Kind.VIEW
                || object.kind() == Kind.MATERIALIZED_VIEW
                || (object.kind() == Kind.INDEX && !object.has(Property.OF_CONSTRAINT));
        Set<String> setLater = Set.of(
                Property.NOT_NULL,
                Property.NOT_NULL_NAME,
                Property.NOT_NULL_LOCAL,
                Property.STATISTICS,
                Property.STORAGE,
                Property.COMPRESSION,
                Property.ROW_SECURITY,
                Property.FORCED_ROW_SECURITY,
                Property.REPLICA_IDENTITY,
                Property.CLUSTERED,
                Property.STATE);
        Map<String, Property> properties = new HashMap<>(object.without(key -> Property.isAnnotation(key)
                        || (setLater.contains(key) && !(key.startsWith(Property.NOT_NULL) && isCreatedNotNull(object)))
                        || (key.equals(Property.OPTIONS) && !hasOptions)
                        || (key.startsWith(Property.OPTION) && !hasOptions))
                .properties());
        // The target's default privileges may have withheld what is built in, so that is granted too if it is wanted.
        Privileges.builtIn(object).forEach((key, value) -> {
            if (!object.has(key)) {
                properties.put(key, value);
            }
        });
        if (object.kind() == Kind.SEQUENCE && object.has(Property.IDENTITY)) {
            // The sequence gets its column's type, although one that LIKE has made is always a bigint.
            object.dependencies().stream()
                    .flatMap(id -> model.find(id).stream())
                    .filter(column -> column.kind() == Kind.COLUMN)
                    .forEach(column -> properties.put(Property.TYPE, Property.of(column.text(Property.TYPE))));
        }
        if (object.kind() == Kind.TRIGGER && object.has(Property.INHERITED)) {
            // A partition's trigger starts in the mode that its parent's has.
            properties.put(Property.STATE, Property.of("unknown"));
        }
        return object.withProperties(properties);
    }

    private String columnsOf(SchemaObject relation) {
        return model.partsOf(relation.id(), Kind.COLUMN).stream()
                .flatMap(column -> {
                    if (column.has(Property.LOCAL) || !isInherited(column)) {
                        return Stream.of(
                                columnDefinition(column) + (isCreatedNotNull(column) ? notNullClause(column) : ""));
                    }
                    return Stream.of(notNullClause(column).strip() + " " + column.sqlName())
                            .filter(unused -> isCreatedNotNull(column));
                })
                .collect(joining(", ", "(", ")"));
    }

    /** Whether a column's NOT NULL is written in its new table's definition, which keeps its name if a parent has one too. */
    private boolean isCreatedNotNull(SchemaObject column) {
        return column.kind() == Kind.COLUMN
                && change.isAdded(model.parentOf(column).id())
                && column.find(Property.NOT_NULL).equals(Optional.of(""))
                && (!isInherited(column)
                        || ((column.has(Property.LOCAL) || column.has(Property.NOT_NULL_NAME))
                                && (!column.has(Property.NOT_NULL_INHERITED) || column.has(Property.NOT_NULL_LOCAL))));
    }

    private static String notNullClause(SchemaObject column) {
        return column.find(Property.NOT_NULL_NAME)
                        .map(name -> " CONSTRAINT " + Sql.identifier(name))
                        .orElse("") + " NOT NULL";
    }

    private static String columnDefinition(SchemaObject column) {
        return column.sqlName() + " " + typeOf(column)
                + column.find(Property.GENERATED)
                        .map(how -> " GENERATED ALWAYS AS (" + column.text(Property.DEFINITION) + ") " + how)
                        .orElse("");
    }

    private String tableClauses(SchemaObject table) {
        String parents = model.partsOf(table.id()).stream()
                .filter(Creations::isInherits)
                .sorted((a, b) -> Integer.parseInt(a.name()) - Integer.parseInt(b.name()))
                .map(link -> link.text(Property.OF_TABLE))
                .collect(joining(", "));
        return (parents.isEmpty() ? "" : " INHERITS (" + parents + ")")
                + table.find(Property.PARTITION_KEY)
                        .map(key -> " PARTITION BY " + key)
                        .orElse("")
                + accessMethod(table);
    }

    private static String accessMethod(SchemaObject relation) {
        return relation.find(Property.ACCESS_METHOD)
                .map(name -> " USING " + Sql.identifier(name))
                .orElse("");
    }

    private String addColumn(SchemaObject column, SchemaObject relation) {
        if (change.isAdded(relation.id()) || (isInherited(column) && !column.has(Property.LOCAL))) {
            return "";
        }
        String missing = column.has(Property.GENERATED) ? "" : missingValueOf(column);
        return switch (relation.kind()) {
            case TABLE ->
                "ALTER TABLE " + relation.sqlName() + " ADD COLUMN " + columnDefinition(column)
                        + (missing.isEmpty() ? "" : " DEFAULT " + missing);
            case COMPOSITE -> "ALTER TYPE " + relation.sqlName() + " ADD ATTRIBUTE " + columnDefinition(column);
            default -> "";
        };
    }

    private String addLabel(SchemaObject label, SchemaObject type) {
        List<SchemaObject> labels = model.partsOf(type.id());
        int index = labels.indexOf(label);
        String place = index > 0
                ? " AFTER " + Sql.literal(labels.get(index - 1).name())
                : labels.stream()
                        .filter(other -> !change.isAdded(other.id()))
                        .findFirst()
                        .map(next -> " BEFORE " + Sql.literal(next.name()))
                        .orElse("");
        return "ALTER TYPE " + type.sqlName() + " ADD VALUE " + Sql.literal(label.name()) + place;
    }

    private String inherit(SchemaObject link, SchemaObject table) {
        if (link.has(Property.DEFINITION)) {
            return "ALTER TABLE " + link.text(Property.OF_TABLE) + " ATTACH PARTITION " + table.sqlName() + " "
                    + link.text(Property.DEFINITION);
        }
        return change.isAdded(table.id())
                ? ""
                : "ALTER TABLE " + table.sqlName() + " INHERIT " + link.text(Property.OF_TABLE);
    }

    private String addConstraint(SchemaObject constraint, SchemaObject root) {
        if (constraint.isForeignKey()
                ? constraint.has(Property.INHERITED)
                : constraint.isCheck() && isInherited(constraint) && !constraint.has(Property.LOCAL)) {
            return "";
        }
        String definition = constraint.text(Property.DEFINITION);
        if (hasItsIndexAlready(constraint)) {
            definition = (constraint.text(Property.TYPE).equals("p") ? "PRIMARY KEY" : "UNIQUE") + " USING INDEX "
                    + constraint.sqlName() + definition.substring(definition.lastIndexOf(')') + 1);
        }
        return "ALTER " + root.kind().keyword + (constraint.isKey() ? " ONLY " : " ") + root.sqlName()
                + " ADD CONSTRAINT " + constraint.sqlName() + " " + definition
                + (constraint.has(Property.NOT_VALID) ? " NOT VALID" : "");
    }

    private boolean hasItsIndexAlready(SchemaObject constraint) {
        return constraint.isKey()
                && model.partsOf(model.parentOf(constraint).id(), Kind.INDEX).stream()
                        .anyMatch(
                                index -> index.dependencies().contains(constraint.id()) && !change.isAdded(index.id()));
    }

    /** Whether a new column or CHECK constraint reaches its table from a parent, and so needs no statement. */
    private boolean isInherited(SchemaObject part) {
        SchemaObject table = model.parentOf(part);
        return part.has(Property.INHERITED)
                && (change.isAdded(table.id())
                        ? model.partsOf(table.id()).stream().anyMatch(Creations::isInherits)
                        : change.keepsAParent(table));
    }

    private static boolean isInherits(SchemaObject part) {
        return part.kind() == Kind.INHERITANCE && !part.has(Property.DEFINITION);
    }
}
