package org.pgtandem.internal.schema;

import static java.util.stream.Collectors.joining;

import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.Sql;

/** Writes GRANT and REVOKE. Each privilege is granted in the name of the object's owner, whoever granted it first. */
final class Privileges {
    static final String PUBLIC_EXECUTE = Property.GRANT + "EXECUTE ";

    private Privileges() {}

    /** Returns the privileges that a new object has without any GRANT. */
    static Map<String, Property> builtIn(SchemaObject object) {
        String global = object.kind() == Kind.DEFAULT_PRIVILEGES && !object.has(Property.LOCAL)
                ? object.text(Property.TYPE)
                : "";
        if (object.kind() == Kind.ROUTINE || global.equals("FUNCTIONS")) {
            return Map.of(PUBLIC_EXECUTE, Property.of(""));
        }
        return object.kind().isType() || global.equals("TYPES")
                ? Map.of(Property.GRANT + "USAGE ", Property.of(""))
                : Map.of();
    }

    static List<String> revocations(SchemaObject old, SchemaObject now, SchemaModel model) {
        return changedKeys(old, now)
                .filter(key -> old.has(key) && now.text(key).isEmpty())
                .map(key -> prefix(now) + "REVOKE " + (now.has(key) ? "GRANT OPTION FOR " : "") + what(key, now, model)
                        + " FROM " + grantee(key) + " CASCADE")
                .toList();
    }

    static List<String> grants(SchemaObject old, SchemaObject now, SchemaModel model) {
        List<String> order = List.of(now.text(Property.GRANTEES).split("\0", -1));
        return changedKeys(old, now)
                .filter(now::has)
                .sorted(Comparator.comparingInt(key -> order.indexOf(Property.granteeOf(key))))
                .map(key -> (prefix(now) + "GRANT " + what(key, now, model) + " TO " + grantee(key) + " "
                                + now.text(key))
                        .strip())
                .toList();
    }

    /** Returns the statements that take privileges from the owner or give them back. They pass to a new owner as they are. */
    static List<String> ofOwner(SchemaObject old, SchemaObject now, SchemaModel model) {
        String owner = Sql.identifier(now.text(Property.OWNER));
        return old.changedKeys(now).stream()
                .filter(key -> key.startsWith(Property.WITHHELD) && now.has(Property.OWNER))
                .map(key -> now.has(key)
                        ? "REVOKE " + what(key, now, model) + " FROM " + owner
                        : "GRANT " + what(key, now, model) + " TO " + owner)
                .toList();
    }

    /** Returns the script that takes default privileges back to those that are built in. */
    static String reset(SchemaObject defaults, SchemaModel model) {
        SchemaObject plain = defaults.without(key -> key.startsWith(Property.GRANT));
        for (Map.Entry<String, Property> each : builtIn(defaults).entrySet()) {
            plain = plain.with(each.getKey(), each.getValue());
        }
        return Stream.concat(revocations(defaults, plain, model).stream(), grants(defaults, plain, model).stream())
                .collect(joining("; "));
    }

    private static Stream<String> changedKeys(SchemaObject old, SchemaObject now) {
        return old.changedKeys(now).stream().filter(key -> key.startsWith(Property.GRANT));
    }

    private static String prefix(SchemaObject object) {
        return object.kind() == Kind.DEFAULT_PRIVILEGES
                ? "ALTER DEFAULT PRIVILEGES " + object.text(Property.DEFINITION) + " "
                : "";
    }

    private static String what(String key, SchemaObject object, SchemaModel model) {
        String privilege = key.split(" ", 3)[1];
        return switch (object.kind()) {
            case COLUMN ->
                privilege + " (" + object.sqlName() + ") ON TABLE "
                        + model.parentOf(object).sqlName();
            case VIEW, MATERIALIZED_VIEW -> privilege + " ON TABLE " + object.sqlName();
            case DEFAULT_PRIVILEGES -> privilege + " ON " + object.text(Property.TYPE);
            default -> privilege + " ON " + model.designation(object);
        };
    }

    private static String grantee(String key) {
        String role = Property.granteeOf(key);
        return role.isEmpty() ? "PUBLIC" : Sql.identifier(role);
    }
}
