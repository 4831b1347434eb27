package org.pgtandem.schema;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import org.pgtandem.catalog.Keywords;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.DatabaseException;
import org.pgtandem.connect.Resources;
import org.pgtandem.connect.Row;
import org.pgtandem.connect.Waits;
import org.pgtandem.schema.SchemaObjects.Found;
import org.pgtandem.state.SetAside;

/** Reads the {@link Definition}s of objects and their parts. */
final class Definitions {
    /** How many objects' definitions are in memory, and locked, at a time. */
    static final int AT_ONCE = 200;

    private static final int ATTEMPTS = 10;
    private static final int PAUSE_MILLIS = 30;
    private static final String QUERY =
            Resources.read(Definitions.class, "definitions.sql").replace("@KEYWORDS@", Keywords.PATTERN);

    private Definitions() {}

    /**
     * By each object's identity, and then by its own or a part's. Definitions are read under locks, which must not be held
     * while waiting for another. So this fails on a relation that stays locked.
     *
     * @param identities those that are not among the listed objects get no entry
     */
    static Map<String, Map<String, Definition>> read(
            Database database, Map<String, Found> listed, List<String> identities) {
        List<Found> objects =
                identities.stream().map(listed::get).filter(Objects::nonNull).toList();
        Map<ObjectAddress, Map<String, Definition>> byObject = new HashMap<>();
        Map<String, Map<String, Definition>> byIdentity = new HashMap<>();
        objects.forEach(object -> byIdentity.put(
                object.identity(), byObject.computeIfAbsent(object.address(), unused -> new TreeMap<>())));
        if (objects.isEmpty()) {
            return byIdentity;
        }
        List<Long> oids = objects.stream()
                .map(object -> object.address().oid())
                .distinct()
                .toList();
        for (Definition definition : readPatiently(database, oids)) {
            // An OID is unique only within its catalog.
            Map<String, Definition> parts = byObject.get(definition.object());
            if (parts != null) {
                parts.put(definition.identity(), definition);
            }
        }
        return byIdentity;
    }

    /** What is {@link SetAside} reads as it will once it is put back. */
    private static String queryFor(Database database) {
        return QUERY.replace("@CONSTRAINT_DEFINITION@", SetAside.constraintDefinition(database, "c"))
                .replace("@DOMAIN_NOT_NULL@", SetAside.domainNotNull(database, "t"))
                .replace("@TRIGGER_MODE@", SetAside.mode(database, "trigger", "t.oid", "tgenabled"))
                .replace("@RULE_MODE@", SetAside.mode(database, "rule", "w.oid", "ev_enabled"));
    }

    private static List<Definition> readPatiently(Database database, List<Long> oids) {
        for (int attempt = 1; ; attempt++) {
            try {
                List<Definition> found = new ArrayList<>();
                database.tentatively(() -> found.addAll(HeldObjects.addTo(
                        database.query(queryFor(database), Definitions::read, oids), database, oids)));
                return found;
            } catch (DatabaseException failure) {
                if (attempt == ATTEMPTS || !failure.hasState(DatabaseException.LOCK_NOT_AVAILABLE)) {
                    throw failure;
                }
                Waits.sleep(PAUSE_MILLIS);
            }
        }
    }

    /** For a row in the form of {@code definitions.sql}. */
    static Definition read(Row row) {
        List<String> names = row.texts(7);
        List<String> values = row.texts(8);
        Map<String, String> properties = new HashMap<>();
        for (int index = 0; index < names.size(); index++) {
            properties.put(names.get(index), Keywords.comparable(values.get(index)));
        }
        return new Definition(
                new ObjectAddress(row.number(1), row.number(2)),
                new ObjectAddress(row.number(3), row.number(4)),
                row.text(5),
                row.text(6),
                properties,
                row.flag(9),
                row.flag(10));
    }
}
