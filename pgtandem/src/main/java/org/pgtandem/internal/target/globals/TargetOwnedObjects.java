package org.pgtandem.internal.target.globals;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.CloudProviders;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.internal.pg.catalog.Keywords;
import org.pgtandem.internal.pg.storage.OwnSchema;

/**
 * The objects in the target's database that have not come from the source, except those of extensions and cloud
 * providers.
 */
public final class TargetOwnedObjects {
    /** Selects a database's objects. It omits the parts of other objects, such as a serial column's sequence. */
    private static final String OBJECTS = """
            SELECT catalog::int8, object::int8, type || ' ' || identity, kind = 'r' FROM (
                SELECT tableoid, oid, relnamespace, relkind FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S', 'c')
                UNION ALL SELECT tableoid, oid, pronamespace, '' FROM pg_proc
                UNION ALL SELECT tableoid, oid, typnamespace, '' FROM pg_type WHERE typtype IN ('d', 'e', 'r')
                UNION ALL SELECT tableoid, oid, oid, '' FROM pg_namespace WHERE nspname <> 'public' AND oid NOT IN (SELECT extnamespace FROM pg_extension)
            ) objects (catalog, object, namespace, kind) JOIN pg_namespace n ON n.oid = namespace, pg_identify_object(catalog, object, 0)
            WHERE object >= 16384 AND nspname !~ '^(pg_|information_schema$|pgtandem$)' AND identity IS NOT NULL
                AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = catalog AND objid = object AND objsubid = 0
                    AND (deptype IN ('e', 'i') OR deptype = 'a' AND kind = 'S'))
                AND (catalog, object) NOT IN (%s)
            ORDER BY kind = '', 3
            """.formatted(CloudProviders.OBJECTS);

    private static final String REPLICATED = """
            WITH ours AS (SELECT id FROM pgtandem.subscription WHERE source_system = ? AND source_database = ?::oid)
            SELECT c.oid::int8 FROM pgtandem.tables JOIN pg_namespace n ON nspname = schema_name JOIN pg_class c ON relnamespace = n.oid AND relname = table_name
            WHERE subscription IN (TABLE ours)
            UNION SELECT target::oid::int8 FROM pgtandem.relations WHERE subscription IN (TABLE ours) AND target IS NOT NULL
            """;

    private record Found(long catalog, long oid, String name, boolean holdsRows) {}

    private final List<Found> objects;
    private final String largeObjectsQuery;
    private final PgConnection target;

    public TargetOwnedObjects(PgConnection source, PgConnection target) {
        this.target = target;
        DatabaseIdentity origin = DatabaseIdentity.of(source);
        boolean subscribed = OwnSchema.TARGET_FORMAT.exists(target);
        long relations = target.queryLong("SELECT 'pg_class'::regclass::oid::int8");
        Set<Long> replicated =
                subscribed ? Set.copyOf(target.queryLongs(REPLICATED, origin.system(), origin.database())) : Set.of();
        List<Found> candidates = objectsOf(target).stream()
                .filter(found -> found.catalog() != relations || !replicated.contains(found.oid()))
                .toList();
        Set<String> namesOnSource = candidates.isEmpty()
                ? Set.of()
                : objectsOf(source).stream().map(Found::name).collect(Collectors.toSet());
        // A table that is not replicated may have come with the source's schema, but any rows in it were written on the
        // target.
        Set<Long> filled = Set.copyOf(target.queryLongs(
                "SELECT oid::int8 FROM unnest(?::oid[]) oid WHERE pg_relation_size(oid) > 0",
                candidates.stream()
                        .filter(found -> found.holdsRows() && namesOnSource.contains(found.name()))
                        .map(Found::oid)
                        .toList()));
        this.objects = candidates.stream()
                .filter(found ->
                        !namesOnSource.contains(found.name()) || (found.holdsRows() && filled.contains(found.oid())))
                .toList();
        this.largeObjectsQuery = "SELECT oid FROM pg_largeobject_metadata m"
                + (subscribed ? " WHERE NOT EXISTS (SELECT FROM pgtandem.large_objects WHERE object = m.oid)" : "");
    }

    /** Returns the objects' names, for a message. */
    List<String> names() {
        List<String> names = new ArrayList<>(objects.stream().map(Found::name).toList());
        if (target.queryBoolean("SELECT EXISTS (" + largeObjectsQuery + ")")) {
            names.add("large objects");
        }
        return names;
    }

    /** Returns the catalog OID of each object, in the order of {@link #oids}. Neither list includes large objects. */
    public List<Long> catalogs() {
        return objects.stream().map(Found::catalog).toList();
    }

    public List<Long> oids() {
        return objects.stream().map(Found::oid).toList();
    }

    /** Returns a query for the OIDs of the large objects, since there may be millions. */
    String largeObjectsQuery() {
        return largeObjectsQuery;
    }

    private static List<Found> objectsOf(PgConnection connection) {
        return connection.query(
                OBJECTS, row -> new Found(row.number(1), row.number(2), Keywords.normalize(row.text(3)), row.flag(4)));
    }
}
