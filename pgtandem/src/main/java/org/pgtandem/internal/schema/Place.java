package org.pgtandem.internal.schema;

import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.pgtandem.internal.pg.Sql;

/**
 * An object's schema and name. An object of kind {@link Kind#OTHER} has both in its identity, from which this takes them.
 *
 * @param rest what follows the name in an identity, such as an operator and its argument types
 */
record Place(String schema, String name, String rest) {
    /** Matches an identifier as the server prints it, in one group. */
    static final String IDENTIFIER = "(\"(?:[^\"]|\"\")+\"|[a-z_][a-z0-9_]*)";

    private static final Pattern IDENTITY =
            Pattern.compile("(?:" + IDENTIFIER + "\\.)?" + IDENTIFIER + "?(.*)", Pattern.DOTALL);

    static Place of(SchemaObject object) {
        Matcher identity = IDENTITY.matcher(object.name());
        if (object.kind() != Kind.OTHER || !identity.matches()) {
            return new Place(object.schema(), object.name(), "");
        }
        return new Place(
                identity.group(1) == null ? "" : unquote(identity.group(1)),
                identity.group(2) == null ? "" : unquote(identity.group(2)),
                identity.group(3));
    }

    static String unquote(String identifier) {
        return identifier.startsWith("\"")
                ? identifier.substring(1, identifier.length() - 1).replace("\"\"", "\"")
                : identifier;
    }

    /** Returns keys that are equal for objects that cannot exist together, and also for the overloads of a routine. */
    static List<List<Object>> claimsOf(SchemaObject object, SchemaObject root) {
        Place place = of(object);
        List<Object> inParent = List.of(object.kind(), String.valueOf(object.parent()), place.name());
        // Relations and types share their names, since a table has a row type.
        List<Object> inSchema = List.of(root.schema(), place.name());
        return switch (object.kind()) {
            case COLUMN, LABEL, TRIGGER, RULE, POLICY -> List.of(inParent);
            // A key claims the name of its index too.
            case CONSTRAINT -> object.isKey() ? List.of(inParent, inSchema) : List.of(inParent);
            case INDEX -> object.has(Property.OF_CONSTRAINT) ? List.of() : List.of(inSchema);
            case TABLE, VIEW, MATERIALIZED_VIEW, SEQUENCE, ENUM, DOMAIN, RANGE, COMPOSITE -> List.of(inSchema);
            case SCHEMA, ROUTINE -> List.of(List.of(object.kind(), place));
            case OTHER -> place.name().isEmpty() ? List.of() : List.of(List.of(object.text(Property.TYPE), place));
            default -> List.of();
        };
    }

    Place inSchema(String other) {
        return new Place(other, name, rest);
    }

    Place named(String other) {
        return new Place(schema, other, rest);
    }

    /** Returns a copy of an object that is in this place. */
    SchemaObject put(SchemaObject object) {
        if (object.kind() != Kind.OTHER) {
            return object.renamed(schema, name);
        }
        return object.renamed(
                "",
                (schema.isEmpty() ? "" : Sql.readable(schema) + ".") + (name.isEmpty() ? "" : Sql.readable(name)) + rest);
    }
}
