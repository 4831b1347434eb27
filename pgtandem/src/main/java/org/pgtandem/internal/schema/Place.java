package org.pgtandem.internal.schema;

import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * An object's schema and name. An object of kind {@link Kind#OTHER} has both in its identity, from which this takes them.
 *
 * @param rest what follows the name in an identity, such as an operator and its argument types
 */
record Place(String schema, String name, String rest) {
    private static final Pattern IDENTITY =
            Pattern.compile("(?:" + PrintedNames.PATTERN + "\\.)?" + PrintedNames.PATTERN + "?(.*)", Pattern.DOTALL);

    static Place of(SchemaObject object) {
        Matcher identity = IDENTITY.matcher(object.name());
        if (object.kind() != Kind.OTHER || !identity.matches()) {
            return new Place(object.schema(), object.name(), "");
        }
        return new Place(
                identity.group(1) == null ? "" : PrintedNames.parse(identity.group(1)),
                identity.group(2) == null ? "" : PrintedNames.parse(identity.group(2)),
                identity.group(3));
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
                (schema.isEmpty() ? "" : PrintedNames.print(schema) + ".")
                        + (name.isEmpty() ? "" : PrintedNames.print(name))
                        + rest);
    }
}
