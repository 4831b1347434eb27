package org.pgtandem.internal.target.follow;

import static java.util.stream.Collectors.toMap;
import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.ObjectId;
import org.pgtandem.internal.schema.SchemaModel;
import org.pgtandem.internal.schema.SchemaObject;
import org.pgtandem.internal.source.CatalogWatcher;
import org.pgtandem.internal.target.schema.ExpectedObjects;
import org.pgtandem.internal.target.schema.SchemaObjects;
import org.pgtandem.internal.target.schema.SchemaObjects.ListedObject;
import org.pgtandem.internal.target.store.ModelStore;
import org.pgtandem.internal.target.store.RequestStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.util.Lazy;

/**
 * The roots of the source's schema whose catalog rows have been written since the target last followed them. Finding them
 * reads no definition, and takes no lock.
 */
final class SourceChanges {
    /** Each new table holds a few locks until the transaction ends, and the server has room for only some thousands. */
    private static final int NEW_TABLES_AT_ONCE = 200;

    /** Finds the objects that still exist, although the listing omits them: an extension may have adopted them. */
    private static final String STILL_EXISTING = """
            SELECT catalog || '/' || object || '/0' FROM unnest(?::oid[], ?::oid[]) missing (catalog, object)
            WHERE EXISTS (SELECT FROM pg_depend WHERE classid = catalog AND objid = object)
            """;

    /** Finds the tables with a column that is built from one of some types. */
    private static final String TABLES_USING = """
            WITH RECURSIVE users (catalog, object) AS (
                SELECT * FROM unnest(?::oid[], ?::oid[])
                UNION SELECT next.* FROM users, LATERAL (
                    SELECT classid, objid FROM pg_depend WHERE refclassid = catalog AND refobjid = object AND catalog = 'pg_type'::regclass
                    UNION ALL SELECT 'pg_type'::regclass, reltype FROM pg_class c WHERE catalog = c.tableoid AND c.oid = object) next)
            SELECT object FROM users WHERE catalog = 'pg_class'::regclass
            """;

    final Map<ObjectId, ModelStore.Entry> stored;

    /** The roots that are new or have changed, and that the target is to have. */
    final Map<ObjectId, ListedObject> written = new HashMap<>();

    final Set<ObjectId> dropped = new HashSet<>();

    /** The roots that are no longer replicated. The target keeps them as they are. */
    final Set<ObjectId> forgotten = new HashSet<>();

    /** The selected tables that are new, partitioned or not. */
    final List<Relation> newTables = new ArrayList<>();

    final Set<Long> admittedTables;

    /** The version of every root that the source had. */
    private final Map<ObjectId, String> versions;

    /** The stored roots that the listing omitted, although they existed. */
    private final Set<ObjectId> unlisted = new HashSet<>();

    private final BothSides<PgConnection> sides;
    private final StoredSubscription subscription;
    private final SubscriptionState state;
    private final Lazy<ExpectedObjects> expected;

    /** The tables that the user has removed or asked to remove, and that the stored model still has. */
    private final Set<ObjectId> removed;

    /**
     * @param alsoWanted picks roots that count as written in any case
     * @param toRelax whether to leave out the roots for whose present version the target has been relaxed
     */
    SourceChanges(
            BothSides<PgConnection> sides,
            StoredSubscription subscription,
            Predicate<ListedObject> alsoWanted,
            boolean toRelax) {
        this.sides = sides;
        this.subscription = subscription;
        this.state = subscription.state(sides.target());
        boolean follows = subscription.settings().followsCatalog();
        this.stored = follows ? state.model().entries() : Map.of();
        this.admittedTables = Set.copyOf(state.tables().admittedOids());
        this.removed = Stream.concat(
                        state.members().removed().stream(),
                        state.requests().pending().stream()
                                .filter(request -> request.kind() == RequestStore.Kind.REMOVE)
                                .flatMap(request -> request.tables().keySet().stream()))
                .map(ObjectId::ofRelation)
                .filter(stored::containsKey)
                .collect(toSet());
        Map<String, ListedObject> listed = SchemaObjects.byIdentity(sides.source());
        this.versions = versionsOf(listed.values());
        listed.values().removeIf(object -> !ReplicatedModel.covers(object));
        this.expected = new Lazy<>(() -> new ExpectedObjects(
                sides,
                subscription.settings(),
                subscription.id(),
                listed,
                relations -> follows ? findNewTables(relations, listed.values()) : List.of()));
        Predicate<ListedObject> isWritten = alsoWanted.or(object -> follows
                && !entryFor(object, true).equals(stored.get(object.id()))
                && !(toRelax && relaxedEntryFor(object).equals(stored.get(object.id()))));
        if (listed.values().stream().anyMatch(isWritten)
                || (follows && listed.size() != stored.size())
                || !removed.isEmpty()) {
            expected().all().values().stream().filter(isWritten).forEach(object -> written.put(object.id(), object));
            written.keySet()
                    .removeAll(renamedTables(
                            state,
                            expected().relations(),
                            written.keySet().stream()
                                    .filter(id -> !stored.containsKey(id))
                                    .toList()));
            addUsersOfRenamedTypes();
            newTables.removeIf(table -> !written.containsKey(ObjectId.ofRelation(table.oid())));
            findAbsent();
        }
    }

    static ModelStore.Entry entryFor(ListedObject object, boolean complete) {
        return new ModelStore.Entry(object.identity(), object.version(), complete);
    }

    static ModelStore.Entry relaxedEntryFor(ListedObject object) {
        return new ModelStore.Entry(object.identity(), "relaxed " + object.version(), false);
    }

    /**
     * Returns those of some objects that are replicated tables, and have another name on the source than their rows are
     * written under. If no stored model shows the rename, the new name may be another table's on the target.
     */
    static Set<ObjectId> renamedTables(SubscriptionState state, Relations relations, Collection<ObjectId> ids) {
        return state.tables().withOids(ObjectId.relationOids(ids)).stream()
                .filter(table -> relations
                        .find(table.oid())
                        .filter(now -> !now.name().equals(table.name()))
                        .isPresent())
                .map(table -> ObjectId.ofRelation(table.oid()))
                .collect(toSet());
    }

    static Set<Long> tablesUsing(PgConnection source, Collection<ObjectId> types) {
        return types.isEmpty() ? Set.of() : Set.copyOf(source.queryLongs(TABLES_USING, ObjectId.asParameters(types)));
    }

    /** Whether some roots still have their versions, and none that seemed unlisted was in fact being dropped. */
    boolean stillHold(PgConnection source, Set<ObjectId> roots) {
        Map<ObjectId, String> now = versionsOf(SchemaObjects.list(source));
        return roots.stream().allMatch(id -> Objects.equals(versions.get(id), now.get(id)))
                && existingAmong(source, unlisted).equals(unlisted);
    }

    ExpectedObjects expected() {
        return expected.get();
    }

    boolean isEmpty() {
        return written.isEmpty() && dropped.isEmpty() && forgotten.isEmpty();
    }

    /** Whether the source has a change that has not been followed, other than one that only waits for a copy. */
    boolean areAhead() {
        return !dropped.isEmpty()
                || written.values().stream()
                        .anyMatch(object -> !entryFor(object, false).equals(stored.get(object.id())));
    }

    /** A table's stored layout names its columns' types, so it has to change with their names. */
    private void addUsersOfRenamedTypes() {
        List<ObjectId> renamed = written.values().stream()
                .filter(object -> Optional.ofNullable(stored.get(object.id()))
                        .filter(old -> !old.identity().equals(object.identity()))
                        .isPresent())
                .map(ListedObject::id)
                .toList();
        Set<Long> users = tablesUsing(sides.source(), renamed);
        expected().all().values().stream()
                .filter(object -> object.id().isRelation()
                        && users.contains(object.id().oid())
                        && stored.containsKey(object.id()))
                .forEach(object -> written.put(object.id(), object));
    }

    private void findAbsent() {
        Set<ObjectId> replicated =
                expected().all().values().stream().map(ListedObject::id).collect(toSet());
        List<ObjectId> absent =
                stored.keySet().stream().filter(id -> !replicated.contains(id)).toList();
        unlisted.addAll(existingAmong(
                sides.source(),
                absent.stream().filter(id -> !versions.containsKey(id)).toList()));
        absent.forEach(
                id -> (versions.containsKey(id) || unlisted.contains(id) || removed.contains(id) ? forgotten : dropped)
                        .add(id));
        if (!removed.isEmpty()) {
            keepWhatBelongsToRemovedTables();
        }
    }

    private static Set<ObjectId> existingAmong(PgConnection source, Collection<ObjectId> ids) {
        return ids.isEmpty()
                ? Set.of()
                : source.queryStrings(STILL_EXISTING, ObjectId.asParameters(ids)).stream()
                        .map(ObjectId::parse)
                        .collect(toSet());
    }

    private static Map<ObjectId, String> versionsOf(Collection<ListedObject> objects) {
        return objects.stream().collect(toMap(ListedObject::id, ListedObject::version, (first, second) -> first));
    }

    /** A removed table keeps what it needs and its views, even if the source has dropped them with it since. */
    private void keepWhatBelongsToRemovedTables() {
        SchemaModel model = state.model()
                .read(Stream.concat(dropped.stream(), removed.stream()).toList());
        Function<ObjectId, Set<ObjectId>> needs = root -> model.withParts(root)
                .flatMap(object -> object.dependencies().stream())
                .map(ObjectId::withoutNumber)
                .collect(toSet());
        Set<ObjectId> kept = new HashSet<>(removed);
        for (int size = 0; size < kept.size(); ) {
            size = kept.size();
            Set<ObjectId> needed =
                    kept.stream().flatMap(id -> needs.apply(id).stream()).collect(toSet());
            for (SchemaObject root : model.roots()) {
                boolean isView = root.kind() == Kind.VIEW || root.kind() == Kind.MATERIALIZED_VIEW;
                if (root.kind() != Kind.TABLE
                        && (needed.contains(root.id())
                                || ((isView || root.kind() == Kind.SEQUENCE)
                                        && !Collections.disjoint(needs.apply(root.id()), kept)))) {
                    kept.add(root.id());
                }
            }
        }
        dropped.stream().filter(kept::contains).forEach(forgotten::add);
        dropped.removeAll(kept);
    }

    /**
     * Finds the new tables to create. One whose name the target already uses is left to the audit, which adds it as
     * {@code add} would, and so checks the table that is there.
     */
    private List<Long> findNewTables(Relations relations, Collection<ListedObject> listed) {
        Set<Long> known = new HashSet<>(state.tables().oids());
        state.requests()
                .pending()
                .forEach(request -> known.addAll(request.tables().keySet()));
        Set<Long> parents = state.members().addedParents();
        List<Relation> found = CatalogWatcher.findNewRelations(
                relations,
                subscription.settings().selection(),
                new CatalogWatcher.Overrides(parents, state.members().removed()),
                table -> table.isTable()
                        && !known.contains(table.oid())
                        && !stored.containsKey(ObjectId.ofRelation(table.oid())));
        if (!found.isEmpty()) {
            Set<String> taken =
                    new HashSet<>(SchemaObjects.byIdentity(sides.target()).keySet());
            stored.forEach((id, entry) -> {
                if (!removed.contains(id)) {
                    taken.remove(entry.identity());
                }
            });
            Set<Long> inTheWay = listed.stream()
                    .filter(object -> object.address().isRelation() && taken.contains(object.identity()))
                    .map(object -> object.address().oid())
                    .collect(toSet());
            found.stream()
                    .filter(table -> !inTheWay.contains(table.oid()))
                    .limit(NEW_TABLES_AT_ONCE)
                    .forEach(newTables::add);
        }
        return newTables.stream().map(Relation::oid).toList();
    }
}
