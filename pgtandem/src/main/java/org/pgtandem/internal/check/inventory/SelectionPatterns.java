package org.pgtandem.internal.check.inventory;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.NamePattern;
import org.pgtandem.internal.target.store.SubscriptionSettings;

/** The user's {@code --table} and {@code --exclude}, applied to the source's relations. */
final class SelectionPatterns {
    private final CatalogListing source;
    private final List<NamePattern> includes;
    private final List<NamePattern> excludes;

    /** For each relation name that is visible in the role's search path, the first schema that has it. */
    private final Map<String, String> visibleIn = new HashMap<>();

    SelectionPatterns(PgConnection connection, CatalogListing source, SubscriptionSettings settings) {
        this.source = source;
        this.includes = settings.includes().stream().map(NamePattern::new).toList();
        this.excludes = settings.excludes().stream().map(NamePattern::new).toList();
        List<String> path = searchPath(connection);
        source.relations().values().stream()
                .map(RelationItem::name)
                .filter(name -> path.contains(name.schema()))
                .sorted(Comparator.comparing(name -> path.indexOf(name.schema())))
                .forEach(name -> visibleIn.putIfAbsent(name.name(), name.schema()));
    }

    boolean isIncluded(RelationItem table) {
        return includes.isEmpty() || matchesAny(includes, table);
    }

    boolean isExcluded(RelationItem relation) {
        return matchesAny(excludes, relation);
    }

    private boolean matchesAny(List<NamePattern> patterns, RelationItem relation) {
        return source.withPartitionedParents(relation).stream()
                .map(RelationItem::name)
                .anyMatch(name -> patterns.stream()
                        .anyMatch(pattern -> pattern.matchesInAnySchema(name)
                                && (pattern.schemaExpression().isPresent()
                                        || name.schema().equals(visibleIn.get(name.name())))));
    }

    /** Returns the role's default search path, which our sessions otherwise override. */
    private static List<String> searchPath(PgConnection connection) {
        List<String> path = new ArrayList<>();
        connection.runAndRollBack(() -> {
            connection.execute("SET LOCAL search_path TO DEFAULT");
            path.addAll(connection
                    .query("SELECT pg_catalog.current_schemas(false)", row -> row.textArray(1))
                    .get(0));
        });
        return path;
    }
}
