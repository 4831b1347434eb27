package org.pgtandem.internal.target.schema;

import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import org.pgtandem.internal.pg.catalog.Keywords;
import org.pgtandem.internal.source.dump.ObjectAddress;

/**
 * The properties of an object, or of a part of an object, such as a column or an index.
 *
 * @param object the address of the whole object
 * @param properties values by names such as {@code default} or {@code SELECT for app}. A hashed value begins with
 *     {@code #}
 * @param canonical for the properties that hold SQL, a hash that is the same for a copy that was made from that SQL
 * @param versionDependent whether another major version may print the {@code definition} or {@code default} property
 *     differently
 */
record ObjectDefinition(
        ObjectAddress object,
        ObjectAddress address,
        String type,
        String name,
        Map<String, String> properties,
        Map<String, String> canonical,
        boolean versionDependent,
        boolean foreignKey) {
    String identity() {
        return type + " " + Keywords.normalize(name);
    }

    /** Returns whether this is an index whose concurrent build or drop is unfinished, or has failed. */
    boolean isInvalid() {
        return properties.containsKey("invalid");
    }

    /** Whether another object has the same value of a property, perhaps in other words. */
    boolean agreesWith(ObjectDefinition other, String property) {
        return Objects.equals(properties.get(property), other.properties.get(property))
                || (canonical.containsKey(property) && canonical.get(property).equals(other.canonical.get(property)));
    }

    ObjectDefinition with(String property, String value) {
        Map<String, String> changed = new HashMap<>(properties);
        changed.put(property, value);
        return new ObjectDefinition(object, address, type, name, changed, Map.of(), versionDependent, foreignKey);
    }
}
