package org.pgtandem.schema;

import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.pgtandem.catalog.Relations;
import org.pgtandem.catalog.Selection;
import org.pgtandem.connect.Both;
import org.pgtandem.connect.Database;
import org.pgtandem.schema.SchemaObjects.Found;
import org.pgtandem.state.AcceptedStore;
import org.pgtandem.state.MemberStore;
import org.pgtandem.state.Settings;

/** The source's objects that the target should have, as listed at one moment. */
final class CarriedObjects {
    private final Map<String, Found> objects;
    private final Set<String> leftOutIdentities = new HashSet<>();
    private final Set<ObjectAddress> leftOut;
    private final Relations relations;

    /** The selection is read after the objects are listed, so that it knows each of them that still exists. */
    CarriedObjects(Both<Database> sides, Settings settings, String id) {
        Database source = sides.source();
        objects = SchemaObjects.byIdentity(source);
        Selection selection = settings.selection();
        // What depends on an unselected table is left out, also if an extension has adopted that table.
        relations = selection.includes().isEmpty() && selection.excludes().isEmpty()
                ? new Relations(source)
                : new Relations(
                        source,
                        AdoptedObjects.ofInstalled(source, sides.target()).relations());
        Selection.Chosen chosen =
                selection.exactly(relations, new MemberStore(sides.target(), id).admittedWithParents());
        Set<String> othersOwn = new AcceptedStore(sides.target(), id).othersOwn();
        leftOut = LeftOut.of(source, chosen).objects();
        for (Found object : objects.values()) {
            if (leftOut.contains(object.address())
                    || othersOwn.contains(object.identity())
                    || othersOwn.contains(object.schema())
                    || (object.type().equals("default acl") && (settings.noPrivileges() || settings.noOwner()))) {
                leftOutIdentities.add(object.identity());
            }
        }
        objects.keySet().removeAll(leftOutIdentities);
    }

    /** By identity. */
    Map<String, Found> all() {
        return objects;
    }

    Relations relations() {
        return relations;
    }

    /** Whether the source has an object of this identity that is not carried. */
    boolean isLeftOut(String identity) {
        return leftOutIdentities.contains(identity);
    }

    /** For a part of a carried object, such as a foreign key to an unselected table. */
    boolean isLeftOut(Definition part) {
        return leftOut.contains(part.address()) || part.isInvalid();
    }
}
