package org.pgtandem.internal.target.schema;

import java.util.HashMap;
import java.util.Map;
import org.pgtandem.internal.pg.catalog.Keywords;
import org.pgtandem.internal.source.dump.ObjectAddress;

/**
 * What an object, or a part of one, is like.
 *
 * @param object the object that this is, or is a part of
 * @param properties values by names such as {@code default} or {@code SELECT for app}. A hashed value begins with {@code #}
 * @param reworded whether another major version may word its {@code definition} or {@code default} otherwise
 */
record ObjectDefinition(
        ObjectAddress object,
        ObjectAddress address,
        String type,
        String name,
        Map<String, String> properties,
        boolean reworded,
        boolean foreignKey) {
    String identity() {
        return type + " " + Keywords.comparable(name);
    }

    /** For an index whose concurrent build or drop is unfinished, or has failed. */
    boolean isInvalid() {
        return properties.containsKey("invalid");
    }

    ObjectDefinition with(String property, String value) {
        Map<String, String> changed = new HashMap<>(properties);
        changed.put(property, value);
        return new ObjectDefinition(object, address, type, name, changed, reworded, foreignKey);
    }
}
