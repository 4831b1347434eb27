package org.pgtandem.internal.target.schema;

import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.source.dump.AdoptedObjects;
import org.pgtandem.internal.source.dump.ObjectAddress;
import org.pgtandem.internal.target.schema.SchemaObjects.ListedObject;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.target.store.SubscriptionState;

/** The source's objects that the target should have, as listed at one moment. */
final class ExpectedObjects {
    private final Map<String, ListedObject> objects;
    private final Set<String> leftOutIdentities = new HashSet<>();
    private final Set<ObjectAddress> leftOut;
    private final Relations relations;

    /**
     * Lists the source's objects. The selection is evaluated afterwards, so that it covers every listed object that
     * still exists.
     */
    ExpectedObjects(BothSides<PgConnection> sides, SubscriptionSettings settings, String id) {
        PgConnection source = sides.source();
        objects = SchemaObjects.byIdentity(source);
        Selection selection = settings.selection();
        // What depends on an unselected table is excluded, even if that table has been added to an extension.
        relations = selection.includes().isEmpty() && selection.excludes().isEmpty()
                ? new Relations(source)
                : new Relations(
                        source,
                        AdoptedObjects.ofInstalled(source, sides.target()).relations());
        SubscriptionState state = new SubscriptionState(sides.target(), id);
        Selection.Chosen chosen =
                selection.chooseExactly(relations, state.members().expectedOnTarget());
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
    Map<String, ListedObject> all() {
        return objects;
    }

    Relations relations() {
        return relations;
    }

    /** Returns whether the source has an object of this identity that is not replicated. */
    boolean isLeftOut(String identity) {
        return leftOutIdentities.contains(identity);
    }

    /**
     * Returns whether a part of a replicated object is not replicated, such as a foreign key to an unselected table or
     * an invalid index.
     */
    boolean isLeftOut(ObjectDefinition part) {
        return leftOut.contains(part.address()) || part.isInvalid();
    }
}
