package org.pgtandem.internal.target.schema;

import java.util.HashMap;
import java.util.Map;
import org.pgtandem.internal.pg.catalog.Keywords;
import org.pgtandem.internal.source.dump.ObjectAddress;

/**
 * The properties of an object, or of a part of an object, such as a column or an index.
 *
 * @param object the address of the whole object
 * @param properties values by names such as {@code default} or {@code SELECT for app}. A hashed value begins with
 *     {@code #}
 * @param versionDependent whether another major version may print the {@code definition} or {@code default} property
 *     differently
 */
record ObjectDefinition(
        ObjectAddress object,
        ObjectAddress address,
        String type,
        String name,
        Map<String, String> properties,
        boolean versionDependent,
        boolean foreignKey) {
    String identity() {
        return type + " " + Keywords.normalize(name);
    }

    /** Returns whether this is an index whose concurrent build or drop is unfinished, or has failed. */
    boolean isInvalid() {
        return properties.containsKey("invalid");
    }

    ObjectDefinition with(String property, String value) {
        Map<String, String> changed = new HashMap<>(properties);
        changed.put(property, value);
        return new ObjectDefinition(object, address, type, name, changed, versionDependent, foreignKey);
    }
}
