package org.pgtandem.internal.schema;

import static java.util.stream.Collectors.partitioningBy;
import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.util.JsonObject;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.internal.util.Waits;

/** Reads a {@link SchemaModel} from a database's catalog. */
public final class ModelReader {
    /** How many roots are read, and locked, at a time. */
    public static final int BATCH_SIZE = 200;

    private static final int ATTEMPTS = 10;
    private static final int PAUSE_MILLIS = 30;
    private static final Map<Integer, String> QUERIES = new ConcurrentHashMap<>();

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

    /** Finds the roots that use some objects. A view uses them through its rule, and a table through any of its parts. */
    private static final String DEPENDENTS = """
            SELECT DISTINCT CASE WHEN relation IS NULL THEN classid || '/' || objid ELSE '1259/' || relation END || '/0'
            FROM unnest(?::oid[], ?::oid[]) used (catalog, object), LATERAL (
                SELECT catalog, object UNION ALL SELECT 'pg_type'::regclass, reltype FROM pg_class c WHERE catalog = c.tableoid AND c.oid = object) named (refclass, ref)
            JOIN pg_depend ON refclassid = refclass AND refobjid = ref, LATERAL (
                SELECT CASE classid::regclass
                    WHEN 'pg_rewrite'::regclass THEN (SELECT ev_class FROM pg_rewrite WHERE oid = objid)
                    WHEN 'pg_constraint'::regclass THEN (SELECT nullif(conrelid, 0) FROM pg_constraint WHERE oid = objid)
                    WHEN 'pg_trigger'::regclass THEN (SELECT tgrelid FROM pg_trigger WHERE oid = objid)
                    WHEN 'pg_policy'::regclass THEN (SELECT polrelid FROM pg_policy WHERE oid = objid)
                    WHEN 'pg_attrdef'::regclass THEN (SELECT adrelid FROM pg_attrdef WHERE oid = objid) END) part (relation)
            """;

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
        return ModelJson.model(objects);
    }

    /** Returns the roots that use some others. */
    public static Set<ObjectId> dependentsOf(PgConnection connection, Collection<ObjectId> roots) {
        return roots.isEmpty()
                ? Set.of()
                : connection.queryStrings(DEPENDENTS, ObjectId.asParameters(roots)).stream()
                        .map(ObjectId::parse)
                        .collect(toSet());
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
        Map<Boolean, List<Root>> byKnown =
                roots.stream().collect(partitioningBy(root -> KNOWN_TYPES.contains(root.type())));
        List<ObjectId> known =
                byKnown.getOrDefault(true, List.of()).stream().map(Root::id).toList();
        List<Root> others = byKnown.getOrDefault(false, List.of());
        return describe(connection, known, others);
    }

    /**
     * Reads roots of the kinds that the model knows, in the open transaction, which keeps the locks that this takes.
     *
     * @param unwanted picks objects to leave out, so that thousands of wide tables need not fit in the heap
     */
    public static SchemaModel readLocking(
            PgConnection connection, List<ObjectId> roots, Predicate<SchemaObject> unwanted) {
        return ModelJson.model(Lists.split(roots, BATCH_SIZE).stream()
                .flatMap(batch -> describe(connection, batch, List.of()).stream())
                .filter(unwanted.negate())
                .toList());
    }

    private static List<SchemaObject> describe(PgConnection connection, Collection<ObjectId> known, List<Root> others) {
        return connection.query(
                QUERIES.computeIfAbsent(connection.major(), ModelQuery::forRoots),
                row -> ModelJson.object(JsonObject.parse(row.text(1))),
                known,
                known.stream().map(ObjectId::oid).toList(),
                others.stream().map(root -> root.id().catalog()).toList(),
                others.stream().map(root -> root.id().oid()).toList(),
                others.stream().map(Root::owner).toList());
    }
}
