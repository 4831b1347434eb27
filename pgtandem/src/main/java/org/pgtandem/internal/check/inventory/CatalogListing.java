package org.pgtandem.internal.check.inventory;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.pg.catalog.CloudProviders;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.util.Resources;

/**
 * A list of all objects that one database has beyond those that initdb creates. Reading it locks no user table.
 *
 * @param items all objects, relations included
 * @param relations the relations, by OID
 * @param extensions the version of each extension, by name
 */
record CatalogListing(List<InventoryItem> items, Map<Long, RelationItem> relations, Map<String, String> extensions) {
    /**
     * Builds a query for each catalog that objects.sql does not read by name. The server is asked which catalogs it
     * has, so that a kind of object added by a later version is listed too. The catalogs from pg_attrdef on are
     * skipped, because their rows are parts of other objects, or large objects, which are compared with their contents
     * elsewhere.
     */
    private static final String OTHER_CATALOGS = """
            SELECT format('SELECT tableoid, oid, %s FROM pg_catalog.%I WHERE oid >= 16384', coalesce(
                    (SELECT quote_ident(attname) FROM pg_attribute WHERE attrelid = c.oid AND attname ~ '^[a-z]+namespace$'), '0::oid'), relname)
            FROM pg_class c WHERE relnamespace = 'pg_catalog'::regnamespace AND relkind = 'r' AND c.oid < 16384 AND NOT relisshared
                AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attname = 'oid')
                AND relname <> ALL ('{pg_class, pg_namespace, pg_constraint, pg_trigger, pg_rewrite, pg_policy, pg_extension, pg_user_mapping,
                    pg_attrdef, pg_enum, pg_amop, pg_amproc, pg_publication_rel, pg_publication_namespace, pg_largeobject_metadata}')
            ORDER BY relname
            """;

    private static final String OBJECTS = Resources.read(CatalogListing.class, "objects.sql");

    private static final String RELATIONS = """
            SELECT c.oid, relname, relkind, relispartition, ARRAY(SELECT inhparent::int8 FROM pg_inherits WHERE inhrelid = c.oid)
            FROM pg_class c
            WHERE c.oid >= 16384 AND relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND relpersistence <> 't'
            """;

    static CatalogListing of(PgConnection connection) {
        Set<DependencyAddress> providerObjects = CloudProviders.isManagedService(connection)
                ? Set.copyOf(connection.query(CloudProviders.OBJECTS, row -> DependencyAddress.read(row, 1)))
                : Set.of();
        String others = connection.queryStrings(OTHER_CATALOGS).stream().collect(joining(" UNION ALL "));
        Map<DependencyAddress, InventoryItem> items = new LinkedHashMap<>();
        connection
                .query(
                        OBJECTS.replace("@OTHERS@", others),
                        row -> item(row, providerObjects),
                        CloudProviders.ROLES,
                        CloudProviders.EXTENSIONS)
                .forEach(item -> items.put(item.address(), item));
        Map<Long, RelationItem> relations = new LinkedHashMap<>();
        connection
                .query(
                        RELATIONS,
                        row -> Optional.ofNullable(items.get(DependencyAddress.ofRelation(row.number(1))))
                                .map(item -> relation(row, item)))
                .stream()
                .flatMap(Optional::stream)
                .forEach(relation -> relations.put(relation.oid(), relation));
        Map<String, String> extensions = connection
                .query("SELECT extname, extversion FROM pg_extension", row -> Map.entry(row.text(1), row.text(2)))
                .stream()
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
        return new CatalogListing(List.copyOf(items.values()), relations, extensions);
    }

    /** Returns the relation's parents, their parents, and so on. */
    List<RelationItem> ancestors(RelationItem relation) {
        List<RelationItem> ancestors = new ArrayList<>();
        for (long oid : relation.parents()) {
            RelationItem parent = relations.get(oid);
            if (parent != null) {
                ancestors.add(parent);
                ancestors.addAll(ancestors(parent));
            }
        }
        return ancestors;
    }

    /**
     * Returns the relation and, if it is a partition, the partitioned tables above it. Selecting any of those selects
     * it.
     */
    List<RelationItem> withPartitionedParents(RelationItem relation) {
        return relation.partition()
                ? Stream.concat(Stream.of(relation), ancestors(relation).stream())
                        .toList()
                : List.of(relation);
    }

    private static InventoryItem item(Row row, Set<DependencyAddress> providerObjects) {
        DependencyAddress address = DependencyAddress.read(row, 1);
        return new InventoryItem(
                address,
                row.text(3),
                row.text(4).intern(),
                row.text(5).intern(),
                providerObjects.contains(address) || CloudProviders.isExtension(row.text(5))
                        ? InventoryItem.Trait.PROVIDERS
                        : InventoryItem.Trait.valueOf(row.text(6)));
    }

    private static RelationItem relation(Row row, InventoryItem item) {
        return new RelationItem(
                item,
                new TableName(item.schema(), row.text(2)),
                row.text(3).charAt(0),
                row.flag(4),
                row.numberArray(5));
    }
}
