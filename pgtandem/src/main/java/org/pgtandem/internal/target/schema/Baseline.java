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
import org.pgtandem.internal.target.schema.SchemaObjects.Found;
import org.pgtandem.internal.target.store.BaselineStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.util.Lists;

/**
 * What the source's objects were like when the target was last known to be right. {@link SchemaDrift} finds changes
 * against it.
 */
public final class Baseline {
    private final BothSides<PgConnection> sides;
    private final BaselineStore store;
    private final ExpectedObjects carried;

    /** Lists the source's objects. The subscription's tables must have been stored. */
    public Baseline(BothSides<PgConnection> sides, StoredSubscription subscription) {
        this.sides = sides;
        this.store = subscription.state(sides.target()).baseline();
        this.carried = new ExpectedObjects(sides, subscription.settings(), subscription.id());
    }

    /** Whether a subscription's audits look for drift, and so need one. */
    public static boolean isKept(SubscriptionSettings settings) {
        return settings.ddl() != DdlMode.OFF && !settings.noSchema();
    }

    /** Takes the source as it is for right. Only what has changed since the last time is read. */
    public void acceptAll() {
        Map<String, String> versions = store.versions();
        accept(object -> !object.version().equals(versions.get(object.identity())));
        store.forget(versions.keySet().stream()
                .filter(identity -> !carried.all().containsKey(identity) && !carried.isLeftOut(identity))
                .toList());
    }

    /** The same for some relations, which the target has in a form of its own. */
    public void acceptRelations(Set<Long> oids) {
        accept(object ->
                object.address().isRelation() && oids.contains(object.address().oid()));
    }

    /** For a way back: what only the new primary has before the cutover belongs to its other users. */
    public void leaveToOthers() {
        Set<String> common = SchemaObjects.byIdentity(sides.target()).keySet();
        Map<String, BaselineStore.Accepted> others = new HashMap<>();
        carried.all().keySet().stream()
                .filter(identity -> !common.contains(identity))
                .forEach(identity ->
                        others.put(identity, new BaselineStore.Accepted(BaselineStore.OTHERS_OWN, Map.of())));
        store.save(others);
    }

    /** The key of a part's property. The empty property stands for the part's existence. */
    static String key(String part, String property) {
        return part + "\t" + property;
    }

    /** The key of how a target of another version words a part's property. */
    static String keyOnTarget(String part, String property) {
        return key(part, property + " on the target");
    }

    static Map<String, String> properties(Map<String, ObjectDefinition> parts, ExpectedObjects carried) {
        Map<String, String> all = new HashMap<>();
        parts.forEach((part, definition) -> {
            if (!carried.isLeftOut(definition)) {
                all.put(key(part, ""), "");
                definition.properties().forEach((name, value) -> all.put(key(part, name), value));
            }
        });
        return all;
    }

    private void accept(Predicate<Found> which) {
        List<String> identities = carried.all().values().stream()
                .filter(which)
                .map(Found::identity)
                .toList();
        boolean twoVersions = sides.source().major() != sides.target().major();
        for (List<String> some : Lists.split(identities, DefinitionReader.AT_ONCE)) {
            Map<String, BaselineStore.Accepted> accepted = new HashMap<>();
            DefinitionReader.read(sides.source(), carried.all(), some).forEach((identity, parts) -> {
                // With no version, the first audit compares it, and so learns how the target words it.
                boolean reworded = twoVersions && parts.values().stream().anyMatch(ObjectDefinition::reworded);
                String version = reworded
                        ? ""
                        : requireNonNull(carried.all().get(identity)).version();
                accepted.put(identity, new BaselineStore.Accepted(version, properties(parts, carried)));
            });
            store.save(accepted);
        }
    }
}
