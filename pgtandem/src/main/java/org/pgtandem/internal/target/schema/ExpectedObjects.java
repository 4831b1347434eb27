package org.pgtandem.internal.target.schema;

import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.source.ExcludedObjects;
import org.pgtandem.internal.source.dump.AdoptedObjects;
import org.pgtandem.internal.source.dump.ObjectAddress;
import org.pgtandem.internal.target.schema.SchemaObjects.ListedObject;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.target.store.SubscriptionState;

/** The source's objects that the target should have, as listed at one moment. */
public final class ExpectedObjects {
    private final Map<String, ListedObject> objects;
    private final Set<String> leftOutIdentities = new HashSet<>();
    private final Set<ObjectAddress> leftOut;
    private final Relations relations;

    /**
     * Lists the source's objects. The selection is evaluated afterwards, so that it covers every listed object that
     * still exists.
     */
    public ExpectedObjects(BothSides<PgConnection> sides, SubscriptionSettings settings, String id) {
        this(sides, settings, id, SchemaObjects.byIdentity(sides.source()), relations -> List.of());
    }

    /**
     * Chooses among objects that were just listed.
     *
     * @param newTables finds the tables that are about to join the subscription
     */
    public ExpectedObjects(
            BothSides<PgConnection> sides,
            SubscriptionSettings settings,
            String id,
            Map<String, ListedObject> listed,
            Function<Relations, List<Long>> newTables) {
        PgConnection source = sides.source();
        objects = new TreeMap<>(listed);
        Selection selection = settings.selection();
        // What depends on an unselected table is excluded, even if that table has been added to an extension.
        relations = selection.includes().isEmpty() && selection.excludes().isEmpty()
                ? new Relations(source)
                : new Relations(
                        source,
                        AdoptedObjects.ofInstalled(source, sides.target()).relations());
        SubscriptionState state = new SubscriptionState(sides.target(), id);
        Selection.Chosen chosen = selection.chooseExactly(
                relations,
                Stream.concat(state.members().expectedOnTarget().stream(), newTables.apply(relations).stream())
                        .toList());
        Set<String> ofOtherUsers = state.baseline().objectsOfOtherUsers();
        leftOut = ExcludedObjects.of(source, chosen).objects();
        for (ListedObject object : objects.values()) {
            if (leftOut.contains(object.address())
                    || ofOtherUsers.contains(object.identity())
                    || ofOtherUsers.contains(object.schema())
                    || (object.type().equals("default acl") && (settings.noPrivileges() || settings.noOwner()))) {
                leftOutIdentities.add(object.identity());
            }
        }
        objects.keySet().removeAll(leftOutIdentities);
    }

    /** Returns the objects by identity. */
    public Map<String, ListedObject> all() {
        return objects;
    }

    public Relations relations() {
        return relations;
    }

    /** Returns whether the source has an object of this identity that is not replicated. */
    boolean isLeftOut(String identity) {
        return leftOutIdentities.contains(identity);
    }

    /** Returns whether an object, or a part of one, is not replicated. */
    public boolean isLeftOut(ObjectAddress address) {
        return leftOut.contains(address);
    }

    /**
     * Returns whether a part of a replicated object is not replicated, such as a foreign key to an unselected table or
     * an invalid index.
     */
    boolean isLeftOut(ObjectDefinition part) {
        return leftOut.contains(part.address()) || part.isInvalid();
    }
}
