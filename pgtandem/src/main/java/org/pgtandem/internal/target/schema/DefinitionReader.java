package org.pgtandem.internal.target.schema;

import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.pg.catalog.Keywords;
import org.pgtandem.internal.pg.parser.PrintedSql;
import org.pgtandem.internal.source.dump.ObjectAddress;
import org.pgtandem.internal.target.constraints.BypassedConstraints;
import org.pgtandem.internal.target.schema.SchemaObjects.ListedObject;
import org.pgtandem.internal.util.Resources;
import org.pgtandem.internal.util.Waits;

/** Reads the {@link ObjectDefinition}s of objects and their parts. */
final class DefinitionReader {
    /** How many objects' definitions are in memory, and locked, at a time. */
    static final int BATCH_SIZE = 200;

    private static final int LONGEST_VALUE = 80;
    private static final int ATTEMPTS = 10;
    private static final int PAUSE_MILLIS = 30;
    private static final String QUERY =
            Resources.read(DefinitionReader.class, "definitions.sql").replace("@KEYWORDS@", Keywords.PATTERN);

    private DefinitionReader() {}

    /**
     * Returns the definitions of some objects. The outer map is by the object's identity, and the inner one by the
     * identity of the object itself or of a part.
     *
     * <p>Reading a definition takes locks, and we must not hold those while we wait for another. So this gives up on a
     * lock, retries a few times, and fails if a relation stays locked.
     *
     * @param identities the objects to read; those that are not in {@code listed} get no entry
     */
    static Map<String, Map<String, ObjectDefinition>> read(
            PgConnection connection, Map<String, ListedObject> listed, List<String> identities) {
        List<ListedObject> objects =
                identities.stream().map(listed::get).filter(Objects::nonNull).toList();
        Map<ObjectAddress, Map<String, ObjectDefinition>> byObject = new HashMap<>();
        Map<String, Map<String, ObjectDefinition>> byIdentity = new HashMap<>();
        objects.forEach(object -> byIdentity.put(
                object.identity(), byObject.computeIfAbsent(object.address(), unused -> new TreeMap<>())));
        if (objects.isEmpty()) {
            return byIdentity;
        }
        List<Long> oids = objects.stream()
                .map(object -> object.address().oid())
                .distinct()
                .toList();
        for (ObjectDefinition definition : readWithRetries(connection, oids)) {
            // An OID is unique only within its catalog.
            Map<String, ObjectDefinition> parts = byObject.get(definition.object());
            if (parts != null) {
                parts.put(definition.identity(), definition);
            }
        }
        return byIdentity;
    }

    /**
     * Returns the query, in which whatever {@link BypassedConstraints} has bypassed reads as it will once it is
     * restored.
     */
    private static String queryFor(PgConnection connection) {
        return QUERY.replace("@CONSTRAINT_DEFINITION@", BypassedConstraints.constraintDefinition(connection, "c"))
                .replace("@DOMAIN_NOT_NULL@", BypassedConstraints.domainNotNull(connection, "t"))
                .replace("@TRIGGER_MODE@", BypassedConstraints.firingMode(connection, "trigger", "t.oid", "tgenabled"))
                .replace("@RULE_MODE@", BypassedConstraints.firingMode(connection, "rule", "w.oid", "ev_enabled"));
    }

    private static List<ObjectDefinition> readWithRetries(PgConnection connection, List<Long> oids) {
        for (int attempt = 1; ; attempt++) {
            try {
                List<ObjectDefinition> found = new ArrayList<>();
                connection.runAndRollBack(() -> found.addAll(SuspendedObjects.addTo(
                        connection.query(queryFor(connection), DefinitionReader::read, oids), connection, oids)));
                return found;
            } catch (DatabaseException failure) {
                if (attempt == ATTEMPTS || !failure.hasState(DatabaseException.LOCK_NOT_AVAILABLE)) {
                    throw failure;
                }
                Waits.sleep(PAUSE_MILLIS);
            }
        }
    }

    /** Parses a row in the form that {@code definitions.sql} returns. */
    static ObjectDefinition read(Row row) {
        List<String> names = row.textArray(7);
        List<String> values = row.textArray(8);
        Map<String, String> properties = new HashMap<>();
        Map<String, String> canonical = new HashMap<>();
        for (int index = 0; index < names.size(); index++) {
            String value = values.get(index);
            // A long value is kept as its hash. A suspended foreign key is compared as text, so keys are not.
            boolean isLong =
                    value.codePointCount(0, value.length()) > LONGEST_VALUE && !value.startsWith("FOREIGN KEY");
            properties.put(names.get(index), isLong ? "#" + md5(value) : Keywords.normalize(value));
            if (ObjectMatcher.VERSION_DEPENDENT.contains(names.get(index))) {
                canonical.put(names.get(index), md5(PrintedSql.canonical(value)));
            }
        }
        return new ObjectDefinition(
                new ObjectAddress(row.number(1), row.number(2)),
                new ObjectAddress(row.number(3), row.number(4)),
                row.text(5),
                row.text(6),
                properties,
                canonical,
                row.flag(9),
                row.flag(10));
    }

    private static String md5(String text) {
        try {
            return HexFormat.of()
                    .formatHex(MessageDigest.getInstance("MD5").digest(text.getBytes(StandardCharsets.UTF_8)));
        } catch (NoSuchAlgorithmException impossible) {
            throw new AssertionError(impossible);
        }
    }
}
