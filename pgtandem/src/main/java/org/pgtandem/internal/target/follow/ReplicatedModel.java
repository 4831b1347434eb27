package org.pgtandem.internal.target.follow;

import java.util.Collection;
import java.util.Map;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.schema.ModelReader;
import org.pgtandem.internal.schema.Property;
import org.pgtandem.internal.schema.SchemaModel;
import org.pgtandem.internal.schema.SchemaObject;
import org.pgtandem.internal.source.ExcludedObjects;
import org.pgtandem.internal.source.dump.ObjectAddress;
import org.pgtandem.internal.target.ddl.TargetProperties;
import org.pgtandem.internal.target.schema.CodeOwner;
import org.pgtandem.internal.target.schema.ExpectedObjects;
import org.pgtandem.internal.target.schema.SchemaObjects.ListedObject;
import org.pgtandem.internal.target.store.SubscriptionSettings;

/**
 * Reads the source's objects as the target is to have them: without what is not replicated, and with what the
 * subscription's options and the target's version change.
 */
final class ReplicatedModel {
    private final PgConnection source;
    private final TargetProperties properties;
    private final ExpectedObjects expected;
    private final Map<ObjectAddress, String> codeOwners;

    ReplicatedModel(BothSides<PgConnection> sides, SubscriptionSettings settings, ExpectedObjects expected) {
        this.source = sides.source();
        this.properties = new TargetProperties(settings, sides.target().major());
        this.expected = expected;
        this.codeOwners = settings.noOwner() ? new CodeOwner(source, sides.target()).objectsToOwn() : Map.of();
    }

    /** Whether the model has objects of a type. An event trigger is copied by the audit, which finds it changed. */
    static boolean covers(ListedObject object) {
        return !object.type().equals("event trigger");
    }

    /** Reads objects from either side. */
    static SchemaModel readPlain(PgConnection connection, Collection<ListedObject> roots) {
        return ModelReader.read(
                connection, roots.stream().map(ListedObject::asRoot).toList());
    }

    SchemaModel read(Collection<ListedObject> roots) {
        return readPlain(source, roots).without(this::isLeftOut).map(this::adapt);
    }

    private boolean isLeftOut(SchemaObject object) {
        return ExcludedObjects.isLeftOut(object, expected::isLeftOut);
    }

    private SchemaObject adapt(SchemaObject given) {
        SchemaObject object = properties.adapt(given);
        String codeOwner = codeOwners.get(ObjectAddress.of(object.id()));
        return codeOwner != null && object.parent() == null
                ? object.with(Property.OWNER, Property.of(codeOwner))
                : object;
    }
}
