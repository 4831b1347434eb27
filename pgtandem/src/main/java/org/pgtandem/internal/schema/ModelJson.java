package org.pgtandem.internal.schema;

import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import org.pgtandem.internal.util.JsonObject;

/** Reads the JSON in which {@code json.sql} describes objects. The DDL log has it too, so it is a stored format. */
final class ModelJson {
    private ModelJson() {}

    /** Makes a model of described objects. A partitioned table's columns get the missing values that only its partitions have. */
    static SchemaModel model(List<SchemaObject> objects) {
        SchemaModel model = new SchemaModel(objects);
        Map<ObjectId, SchemaObject> changed = new HashMap<>();
        for (SchemaObject column : model.all()) {
            if (column.has(Property.MISSING_VALUE)) {
                for (List<SchemaObject> above = model.originsOf(column);
                        !above.isEmpty();
                        above = model.originsOf(above.get(0))) {
                    if (model.parentOf(above.get(0)).has(Property.PARTITION_KEY)) {
                        changed.put(above.get(0).id(), above.get(0).withThoseOf(column, Property.MISSING_VALUE));
                    }
                }
            }
        }
        return changed.isEmpty() ? model : model.with(changed.values());
    }

    static SchemaObject object(JsonObject json) {
        ObjectId id = ObjectId.parse(json.text("id"));
        Map<String, Property> properties = new HashMap<>();
        textsIn(json, "properties").forEach((key, text) -> properties.put(key.intern(), Property.of(text.intern())));
        // A definition that was not printed has only a token.
        textsIn(json, "tokens")
                .forEach((key, token) -> properties.compute(
                        key.intern(),
                        (unused, known) -> new Property(known == null ? "" : known.text(), token.intern())));
        for (String key : List.of(Property.OWNER, Property.COMMENT)) {
            if (json.has(key)) {
                properties.put(key, Property.of(json.text(key).intern()));
            }
        }
        addOptions(listIn(json, "options"), properties);
        if (json.has("acl")) {
            addPrivileges(json, properties);
        }
        return new SchemaObject(
                id,
                json.has("parent") ? ObjectId.parse(json.text("parent")) : null,
                Kind.valueOf(json.text("kind")),
                Objects.toString(json.textOrNull("schema"), "").intern(),
                json.text("name").intern(),
                properties,
                listIn(json, "needs").stream()
                        .map(ObjectId::parse)
                        .filter(other -> !other.equals(id))
                        .collect(toSet()));
    }

    private static void addOptions(List<String> options, Map<String, Property> properties) {
        List<String> keys = new ArrayList<>();
        for (String option : options) {
            String[] nameAndValue = option.split("=", 2);
            // Some minor releases maintain this option of a column by themselves.
            if (!nameAndValue[0].equals("pg_attver")) {
                keys.add(Property.OPTION + nameAndValue[0]);
                properties.put(
                        Property.OPTION + nameAndValue[0], Property.of(nameAndValue.length > 1 ? nameAndValue[1] : ""));
            }
        }
        if (keys.size() > 1) {
            properties.put(Property.OPTIONS, Property.of(String.join(",", keys)));
        }
    }

    private static void addPrivileges(JsonObject json, Map<String, Property> properties) {
        String owner = json.textOrNull(Property.OWNER);
        Set<String> withheld = new TreeSet<>(listIn(json, "usual"));
        Set<String> grantees = new LinkedHashSet<>();
        Set<List<String>> ofOtherGrantors = new LinkedHashSet<>();
        for (List<String> item : json.textArrays("acl")) {
            String grantee = item.get(0);
            boolean grantable = Boolean.parseBoolean(item.get(2));
            if (grantee.equals(owner)) {
                withheld.remove(item.get(1));
            } else {
                grantees.add(grantee);
                properties.merge(
                        (Property.GRANT + item.get(1) + " " + grantee).intern(),
                        Property.of(grantable ? "WITH GRANT OPTION" : ""),
                        (first, second) -> grantable ? second : first);
            }
            if (!item.get(3).equals(json.textOrNull("grantor"))) {
                ofOtherGrantors.add(item);
            }
        }
        withheld.forEach(privilege -> properties.put(Property.WITHHELD + privilege, Property.of("")));
        if (grantees.size() > 1) {
            properties.put(Property.GRANTEES, new Property(String.join("\0", grantees), ""));
        }
        if (json.has("grantor") && !ofOtherGrantors.isEmpty()) {
            properties.put(Property.OTHER_GRANTORS, Property.of(ofOtherGrantors.toString()));
        }
    }

    private static Map<String, String> textsIn(JsonObject json, String name) {
        return json.has(name) ? json.object(name).asTextMap() : Map.of();
    }

    private static List<String> listIn(JsonObject json, String name) {
        return json.has(name) ? json.textArray(name) : List.of();
    }
}
