package org.pgtandem.internal.target.store;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toMap;
import static java.util.stream.Collectors.toSet;

import java.net.URLDecoder;
import java.net.URLEncoder;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.ModelReader;
import org.pgtandem.internal.schema.ObjectId;
import org.pgtandem.internal.schema.Property;
import org.pgtandem.internal.schema.SchemaModel;
import org.pgtandem.internal.schema.SchemaObject;
import org.pgtandem.internal.util.Lists;

/**
 * Stores the source's schema as the target last followed it, for a subscription without event triggers. Only ids, names, dependencies
 * and the properties' tokens are stored. So a model that is read from here has no definitions, which may hold secrets.
 *
 * <p>Each root is one row, with a line for itself and for each of its parts. A line has URL-encoded fields, separated by
 * spaces: the id, the parent's id, the kind, the schema, the name and the dependencies, and then a key and a token for each property.
 */
public final class ModelStore {
    /**
     * What is stored about a root, besides its objects.
     *
     * @param identity its type and name on the target, as in {@code table public.orders}
     * @param version the version that the source's listing had for it; another while the target has only a relaxed form
     * @param complete false while a part of that version waits for tables to be copied
     */
    public record Entry(String identity, String version, boolean complete) {}

    private static final int FIRST_PROPERTY_FIELD = 6;

    private final PgConnection target;
    private final String id;

    ModelStore(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    public Map<ObjectId, Entry> entries() {
        return target
                .query(
                        "SELECT root, identity, version, complete FROM pgtandem.model WHERE subscription = ?",
                        row -> Map.entry(ObjectId.parse(row.text(1)), new Entry(row.text(2), row.text(3), row.flag(4))),
                        id)
                .stream()
                .collect(toMap(Map.Entry::getKey, Map.Entry::getValue));
    }

    public boolean hasVersion(ObjectId root, String version) {
        return target.queryBoolean(
                "SELECT version = ? FROM pgtandem.model WHERE subscription = ? AND root = ?",
                version,
                id,
                root.toString());
    }

    public SchemaModel read(Collection<ObjectId> roots) {
        return new SchemaModel(target
                .queryStrings(
                        "SELECT objects FROM pgtandem.model WHERE subscription = ? AND root = ANY (?::text[])",
                        id,
                        roots)
                .stream()
                .flatMap(String::lines)
                .map(ModelStore::parse)
                .toList());
    }

    /** Stores these roots, each with its parts in the model. */
    public void save(Map<ObjectId, Entry> roots, SchemaModel model) {
        for (List<Map.Entry<ObjectId, Entry>> batch :
                Lists.split(List.copyOf(roots.entrySet()), ModelReader.BATCH_SIZE)) {
            target.update(
                    """
                    INSERT INTO pgtandem.model SELECT ?, * FROM unnest(?::text[], ?::text[], ?::text[], ?::bool[], ?::text[])
                    ON CONFLICT (subscription, root) DO UPDATE
                    SET (identity, version, complete, objects) = (excluded.identity, excluded.version, excluded.complete, excluded.objects)
                    """,
                    id,
                    batch.stream().map(Map.Entry::getKey).toList(),
                    batch.stream().map(root -> root.getValue().identity()).toList(),
                    batch.stream().map(root -> root.getValue().version()).toList(),
                    batch.stream().map(root -> root.getValue().complete()).toList(),
                    batch.stream()
                            .map(root -> model.withParts(root.getKey())
                                    .filter(object -> !object.id().isTargetOnly())
                                    .map(ModelStore::format)
                                    .collect(joining("\n")))
                            .toList());
        }
    }

    public void forget(Collection<ObjectId> roots) {
        target.update("DELETE FROM pgtandem.model WHERE subscription = ? AND root = ANY (?::text[])", id, roots);
    }

    public void forgetAll() {
        target.update("DELETE FROM pgtandem.model WHERE subscription = ?", id);
    }

    private static String format(SchemaObject object) {
        return Stream.concat(
                        Stream.of(
                                object.id().toString(),
                                Objects.toString(object.parent(), ""),
                                object.kind().name(),
                                object.schema(),
                                object.name(),
                                object.dependencies().stream()
                                        .sorted()
                                        .map(ObjectId::toString)
                                        .collect(joining(","))),
                        new TreeMap<>(object.properties())
                                .entrySet().stream()
                                        .flatMap(each -> Stream.of(
                                                each.getKey(), each.getValue().token())))
                .map(field -> URLEncoder.encode(field, UTF_8))
                .collect(joining(" "));
    }

    private static SchemaObject parse(String line) {
        List<String> fields = Stream.of(line.split(" ", -1))
                .map(field -> URLDecoder.decode(field, UTF_8).intern())
                .toList();
        Map<String, Property> properties = new HashMap<>();
        for (int index = FIRST_PROPERTY_FIELD; index < fields.size(); index += 2) {
            properties.put(fields.get(index), new Property("", fields.get(index + 1)));
        }
        return new SchemaObject(
                ObjectId.parse(fields.get(0)),
                fields.get(1).isEmpty() ? null : ObjectId.parse(fields.get(1)),
                Kind.valueOf(fields.get(2)),
                fields.get(3),
                fields.get(4),
                properties,
                Stream.of(fields.get(5).split(",", -1))
                        .filter(Predicate.not(String::isEmpty))
                        .map(ObjectId::parse)
                        .collect(toSet()));
    }
}
