package org.pgtandem.internal.schema;

import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.internal.util.Resources;
import org.pgtandem.internal.util.Waits;

/** Reads a {@link SchemaModel} from a database's catalog. */
public final class ModelReader {
    /** How many roots are read, and locked, at a time. */
    public static final int BATCH_SIZE = 200;

    private static final int ATTEMPTS = 10;
    private static final int PAUSE_MILLIS = 30;
    private static final String QUERY = Resources.read(ModelReader.class, "model.sql");

    /** The types, as {@code pg_identify_object} names them, that have a {@link Kind} other than {@code OTHER}. */
    private static final Set<String> KNOWN_TYPES = Set.of(
            "table",
            "view",
            "materialized view",
            "sequence",
            "composite type",
            "type",
            "function",
            "procedure",
            "aggregate",
            "schema",
            "extension",
            "default acl");

    /**
     * A root to read.
     *
     * @param type its type, as {@code pg_identify_object} names it
     * @param owner empty if it has none
     */
    public record Root(ObjectId id, String type, String owner) {}

    private ModelReader() {}

    /**
     * Reads the roots and their parts, and leaves out those that no longer exist.
     *
     * <p>The server prints a definition from its newest catalog, whatever the snapshot, and takes locks to do so. We must
     * not hold those while we wait for another. So this gives up on a lock, retries a few times, and fails if a relation
     * stays locked. It holds no lock afterwards.
     */
    public static SchemaModel read(PgConnection connection, Collection<Root> roots) {
        List<SchemaObject> objects = new ArrayList<>();
        Lists.split(List.copyOf(roots), BATCH_SIZE)
                .forEach(batch -> objects.addAll(readWithRetries(connection, batch)));
        return withMissingValuesOfPartitions(new SchemaModel(objects));
    }

    private static List<SchemaObject> readWithRetries(PgConnection connection, List<Root> roots) {
        for (int attempt = 1; ; attempt++) {
            try {
                List<SchemaObject> found = new ArrayList<>();
                connection.runAndRollBack(() -> found.addAll(readBatch(connection, roots)));
                return found;
            } catch (DatabaseException failure) {
                if (attempt == ATTEMPTS || !failure.hasState(DatabaseException.LOCK_NOT_AVAILABLE)) {
                    throw failure;
                }
                Waits.sleep(PAUSE_MILLIS);
            }
        }
    }

    private static List<SchemaObject> readBatch(PgConnection connection, List<Root> roots) {
        Set<ObjectId> ids = roots.stream().map(Root::id).collect(toSet());
        List<Root> others = roots.stream()
                .filter(root -> !KNOWN_TYPES.contains(root.type()))
                .toList();
        return connection
                .query(
                        QUERY.replace("@COMPRESSION@", connection.major() >= 14 ? "attcompression" : "''"),
                        // An OID is unique only within its catalog.
                        row -> Optional.of(row)
                                .filter(unused -> ids.contains(new ObjectId(row.number(1), row.number(2), 0))
                                        && row.textOrNull(7) != null)
                                .map(ModelReader::read),
                        ids.stream().map(ObjectId::oid).distinct().toList(),
                        others.stream().map(root -> root.id().catalog()).toList(),
                        others.stream().map(root -> root.id().oid()).toList(),
                        others.stream().map(Root::owner).toList())
                .stream()
                .flatMap(Optional::stream)
                .toList();
    }

    private static SchemaObject read(Row row) {
        ObjectId id = ObjectId.parse(row.text(3));
        List<String> keys = row.textArray(8);
        List<String> texts = row.textArray(9);
        List<String> tokens = row.textArray(10);
        Map<String, Property> properties = new HashMap<>();
        for (int index = 0; index < keys.size(); index++) {
            properties.put(
                    keys.get(index).intern(),
                    new Property(texts.get(index).intern(), tokens.get(index).intern()));
        }
        String parent = row.textOrNull(4);
        return new SchemaObject(
                id,
                parent == null ? null : ObjectId.parse(parent),
                Kind.valueOf(row.text(5)),
                row.text(6).intern(),
                row.text(7).intern(),
                properties,
                row.textArray(11).stream()
                        .map(ObjectId::parse)
                        .filter(other -> !other.equals(id))
                        .collect(toSet()));
    }

    /** Gives a partitioned table's columns the missing values that only its partitions have. A column is added to all at once. */
    private static SchemaModel withMissingValuesOfPartitions(SchemaModel model) {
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
}
