package org.pgtandem.inventory;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.pgtandem.catalog.NamePattern;
import org.pgtandem.connect.Database;
import org.pgtandem.state.Settings;

/** The user's {@code --table} and {@code --exclude}, applied to the source's relations. */
final class Patterns {
    private final Listing source;
    private final List<NamePattern> includes;
    private final List<NamePattern> excludes;

    /** For each name that the role's search path finds, the schema in which it does. */
    private final Map<String, String> visibleIn = new HashMap<>();

    Patterns(Database database, Listing source, Settings settings) {
        this.source = source;
        this.includes = settings.includes().stream().map(NamePattern::new).toList();
        this.excludes = settings.excludes().stream().map(NamePattern::new).toList();
        List<String> path = searchPath(database);
        source.relations().values().stream()
                .map(RelationItem::name)
                .filter(name -> path.contains(name.schema()))
                .sorted(Comparator.comparing(name -> path.indexOf(name.schema())))
                .forEach(name -> visibleIn.putIfAbsent(name.name(), name.schema()));
    }

    boolean choose(RelationItem table) {
        return includes.isEmpty() || match(includes, table);
    }

    boolean exclude(RelationItem relation) {
        return match(excludes, relation);
    }

    private boolean match(List<NamePattern> patterns, RelationItem relation) {
        return source.withPartitionedParents(relation).stream()
                .map(RelationItem::name)
                .anyMatch(name -> patterns.stream()
                        .anyMatch(pattern -> pattern.matchesInAnySchema(name)
                                && (pattern.schemaExpression().isPresent()
                                        || name.schema().equals(visibleIn.get(name.name())))));
    }

    /** The role's own, which our sessions do not use. */
    private static List<String> searchPath(Database database) {
        List<String> path = new ArrayList<>();
        database.tentatively(() -> {
            database.execute("SET LOCAL search_path TO DEFAULT");
            path.addAll(database.query("SELECT pg_catalog.current_schemas(false)", row -> row.texts(1))
                    .get(0));
        });
        return path;
    }
}
