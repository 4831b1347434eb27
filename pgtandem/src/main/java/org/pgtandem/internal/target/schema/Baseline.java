package org.pgtandem.internal.target.schema;

import static java.util.Objects.requireNonNull;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.source.DdlMode;
import org.pgtandem.internal.target.follow.ModelRecorder;
import org.pgtandem.internal.target.schema.SchemaObjects.ListedObject;
import org.pgtandem.internal.target.store.BaselineStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.util.Lists;

/**
 * Records the definitions that the source's objects had when the target was last known to match them.
 * {@link SchemaDrift} finds changes by comparing the source with this baseline.
 */
public final class Baseline {
    private final BothSides<PgConnection> sides;
    private final BaselineStore store;
    private final StoredSubscription subscription;
    private final ExpectedObjects expected;

    /** Lists the source's objects. The subscription's tables must have been stored. */
    public Baseline(BothSides<PgConnection> sides, StoredSubscription subscription) {
        this.sides = sides;
        this.subscription = subscription;
        this.store = subscription.state(sides.target()).baseline();
        this.expected = new ExpectedObjects(sides, subscription.settings(), subscription.id());
    }

    /** Returns whether a subscription needs a baseline, which it does if its audits look for schema drift. */
    public static boolean isNeeded(SubscriptionSettings settings) {
        return settings.ddl() != DdlMode.OFF && !settings.noSchema();
    }

    /**
     * Makes the source's current schema the baseline. Reads only the objects that have changed since they were last
     * stored. A subscription that follows the catalog starts from the same moment.
     */
    public void acceptAll() {
        if (subscription.settings().followsCatalog()) {
            new ModelRecorder(sides, subscription, expected).recordAll();
        }
        Map<String, String> versions = store.versions();
        accept(object -> !object.version().equals(versions.get(object.identity())));
        store.forget(versions.keySet().stream()
                .filter(identity -> !expected.all().containsKey(identity) && !expected.isLeftOut(identity))
                .toList());
    }

    /**
     * Stores the source's current definitions of some relations in the baseline. Use it for tables that the target has
     * with a definition of its own, so that the differences do not count as drift.
     */
    public void acceptRelations(Set<Long> oids) {
        accept(object ->
                object.address().isRelation() && oids.contains(object.address().oid()));
    }

    /**
     * Excludes the objects that only the source has from later comparisons. A reverse subscription needs this: its
     * source is the new primary, and objects that existed only there before the cutover belong to that database's other
     * users.
     */
    public void excludeSourceOnlyObjects() {
        Set<String> common = SchemaObjects.byIdentity(sides.target()).keySet();
        Map<String, BaselineStore.Entry> others = new HashMap<>();
        expected.all().keySet().stream()
                .filter(identity -> !common.contains(identity))
                .forEach(identity ->
                        others.put(identity, new BaselineStore.Entry(BaselineStore.OF_OTHER_USERS, Map.of())));
        store.save(others);
    }

    /**
     * Returns the map key for a property of an object or of one of its parts. The empty property records that the part
     * exists.
     */
    static String key(String part, String property) {
        return part + "\t" + property;
    }

    /** Returns the map key for the target's text of a property, which another major version may print differently. */
    static String keyOnTarget(String part, String property) {
        return key(part, property + " on the target");
    }

    static Map<String, String> properties(Map<String, ObjectDefinition> parts, ExpectedObjects expected) {
        Map<String, String> all = new HashMap<>();
        parts.forEach((part, definition) -> {
            if (!expected.isLeftOut(definition)) {
                all.put(key(part, ""), "");
                definition.properties().forEach((name, value) -> all.put(key(part, name), value));
            }
        });
        return all;
    }

    private void accept(Predicate<ListedObject> filter) {
        List<String> identities = expected.all().values().stream()
                .filter(filter)
                .map(ListedObject::identity)
                .toList();
        boolean twoVersions = sides.source().major() != sides.target().major();
        for (List<String> batch : Lists.split(identities, DefinitionReader.BATCH_SIZE)) {
            Map<String, BaselineStore.Entry> accepted = new HashMap<>();
            DefinitionReader.read(sides.source(), expected.all(), batch).forEach((identity, parts) -> {
                // An empty version makes the first audit compare the object, and so record the target's text of it.
                boolean versionDependent =
                        twoVersions && parts.values().stream().anyMatch(ObjectDefinition::versionDependent);
                String version = versionDependent
                        ? ""
                        : requireNonNull(expected.all().get(identity)).version();
                accepted.put(identity, new BaselineStore.Entry(version, properties(parts, expected)));
            });
            store.save(accepted);
        }
    }
}
