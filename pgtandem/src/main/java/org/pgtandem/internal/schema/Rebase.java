package org.pgtandem.internal.schema;

import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Prepares the models for making on a target the change that a source has made. Of three models, it makes two that the
 * {@link Differ} can compare.
 *
 * <p>Only what the source has changed is changed on the target. So an index that a user has dropped there stays away, and
 * a column that a user has widened stays wide. A change that a user has already made there is not made again.
 */
public final class Rebase {
    /** The token of a value that the source has never had. */
    private static final String TARGETS_TOKEN = "of the target";

    private final SchemaModel base;
    private final SchemaModel source;
    private final SchemaModel target;
    private final Map<ObjectId, ObjectId> roots;
    private final Set<ObjectId> rootsOnTarget;

    /** The source's id for each of the target's objects that has one. */
    private final Map<ObjectId, ObjectId> sourceIds = new HashMap<>();

    private final Set<ObjectId> matched = new HashSet<>();
    private final SchemaModel current;

    /**
     * Matches the target's objects with the source's, by name.
     *
     * @param base the source when the target last followed it. Only its names and tokens are used. For a root that it
     *     lacks, the texts of the other two are compared instead, and the source's prevail
     * @param roots the target's id for each of the source's roots, past or present, that the target has
     */
    public Rebase(SchemaModel base, SchemaModel source, SchemaModel target, Map<ObjectId, ObjectId> roots) {
        this.base = base;
        this.source = source;
        this.target = target;
        this.roots = roots;
        this.rootsOnTarget = Set.copyOf(roots.values());
        roots.forEach((onSource, onTarget) -> target.find(onTarget)
                .filter(found -> found.kind()
                        == base.find(onSource)
                                .orElseGet(() -> source.get(onSource))
                                .kind())
                .ifPresent(found -> match(onSource, found)));
        this.current =
                target.map(object -> withTokens(object.withIds(id -> sourceIds.getOrDefault(id, id.asTargetOnly()))));
    }

    /** Returns the target as it is, with the source's ids and tokens. */
    public SchemaModel current() {
        return current;
    }

    /** Returns what the target is to become: the source, without what the target has done without, and with what only it has. */
    public SchemaModel wanted() {
        return source.without(object -> base.contains(object.id()) && !matched.contains(object.id()))
                .with(current.all().stream()
                        .filter(object -> object.id().isTargetOnly())
                        .toList());
    }

    private void match(ObjectId id, SchemaObject onTarget) {
        sourceIds.put(onTarget.id(), id);
        matched.add(id);
        Map<List<Object>, SchemaObject> free = new HashMap<>();
        target.partsOf(onTarget.id()).forEach(part -> free.put(keyOnTarget(part), part));
        // The earlier names come first, because the source may have given one of them to another part.
        for (SchemaObject part : Stream.concat(base.partsOf(id).stream(), source.partsOf(id).stream())
                .toList()) {
            List<Object> key = keyOnSource(part);
            SchemaObject found = free.get(key);
            // A new part that the target has in another form is the target's own.
            if (found != null
                    && !matched.contains(part.id())
                    && (base.contains(part.id())
                            || !base.contains(id)
                            || haveSameTexts(part, found, Property.DEFINITION, Property.TYPE))) {
                free.remove(key);
                match(part.id(), found);
            }
        }
    }

    /** A link to a parent table is known by that table if it is matched, since the link's name is only its position. */
    private List<Object> keyOnSource(SchemaObject part) {
        ObjectId table = part.kind() == Kind.INHERITANCE
                ? roots.get(ObjectId.ofRelation(part.id().number()))
                : null;
        return List.of(part.kind(), table == null ? part.name() : table);
    }

    private List<Object> keyOnTarget(SchemaObject part) {
        ObjectId table = ObjectId.ofRelation(part.id().number());
        return List.of(
                part.kind(), part.kind() == Kind.INHERITANCE && rootsOnTarget.contains(table) ? table : part.name());
    }

    private SchemaObject withTokens(SchemaObject object) {
        if (object.id().isTargetOnly()) {
            return object;
        }
        Optional<SchemaObject> old = base.find(object.id());
        SchemaObject now = source.find(object.id()).orElse(null);
        if (now == null) {
            return withEarlierTokens(object, old.orElseThrow());
        }
        // A text that names a dropped or renamed object looks the same as one that names its successor.
        boolean isAmbiguous = object.dependencies().stream().anyMatch(this::hasLostItsName);
        Map<String, Property> properties = new HashMap<>();
        for (String key : Stream.concat(object.properties().keySet().stream(), now.properties().keySet().stream())
                .distinct()
                .toList()) {
            Optional<String> text = object.find(key);
            boolean isDone =
                    old.filter(earlier -> !earlier.differsFrom(now, key)).isPresent()
                            || (haveSameTexts(object, now, key)
                                    && !(isAmbiguous && !now.token(key).equals(now.find(key))));
            Optional<String> token = isDone
                    ? now.token(key)
                    : text.map(
                            unused -> old.flatMap(earlier -> earlier.token(key)).orElse(TARGETS_TOKEN));
            token.ifPresent(value -> properties.put(key, new Property(text.orElse(now.text(key)), value)));
        }
        // These two may be bypassed on the target, which then only looks as if it had the change.
        String bypassable = now.kind() == Kind.DOMAIN ? Property.NOT_NULL : Property.STATE;
        old.filter(earlier -> earlier.differsFrom(now, bypassable))
                .flatMap(earlier -> earlier.token(bypassable))
                .ifPresent(token -> properties.put(bypassable, new Property(object.text(bypassable), token)));
        // These say how the target's parts hang together, and no statement sets them.
        return object.withProperties(properties).withThoseOf(object, Property.INHERITED, Property.LOCAL);
    }

    private static SchemaObject withEarlierTokens(SchemaObject object, SchemaObject old) {
        Map<String, Property> properties = new HashMap<>();
        object.properties()
                .forEach((key, value) -> properties.put(
                        key, new Property(value.text(), old.token(key).orElse(TARGETS_TOKEN))));
        return object.withProperties(properties);
    }

    private boolean hasLostItsName(ObjectId id) {
        return base.find(id)
                .filter(old -> source.find(id)
                                .filter(now -> now.name().equals(old.name())
                                        && now.schema().equals(old.schema()))
                                .isEmpty()
                        || (old.parent() != null && hasLostItsName(old.parent())))
                .isPresent();
    }

    private static boolean haveSameTexts(SchemaObject one, SchemaObject other, String... keys) {
        return Stream.of(keys).allMatch(key -> one.hasSameText(other, key));
    }
}
