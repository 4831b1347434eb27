package org.pgtandem.internal.target.follow;

import java.util.Collection;
import java.util.Map;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.CloudProviders;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.ModelReader;
import org.pgtandem.internal.schema.ObjectId;
import org.pgtandem.internal.schema.Property;
import org.pgtandem.internal.schema.SchemaModel;
import org.pgtandem.internal.schema.SchemaObject;
import org.pgtandem.internal.source.FullIdentities;
import org.pgtandem.internal.source.dump.ObjectAddress;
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
    private final PgConnection target;
    private final SubscriptionSettings settings;
    private final ExpectedObjects expected;
    private final Map<Long, String> originalIdentities;
    private final Map<ObjectAddress, String> codeOwners;

    ReplicatedModel(BothSides<PgConnection> sides, SubscriptionSettings settings, ExpectedObjects expected) {
        this.source = sides.source();
        this.target = sides.target();
        this.settings = settings;
        this.expected = expected;
        this.originalIdentities = FullIdentities.originalIdentities(source);
        this.codeOwners = settings.noOwner() ? new CodeOwner(source, target).objectsToOwn() : Map.of();
    }

    /** Whether the model has objects of a type. An event trigger is copied by the audit, which finds it changed. */
    static boolean covers(ListedObject object) {
        return !object.type().equals("event trigger");
    }

    /** Reads objects from either side, without the column option that some minor releases maintain by themselves. */
    static SchemaModel readPlain(PgConnection connection, Collection<ListedObject> roots) {
        return ModelReader.read(
                        connection, roots.stream().map(ListedObject::asRoot).toList())
                .map(object -> object.without("option pg_attver"::equals));
    }

    SchemaModel read(Collection<ListedObject> roots) {
        return readPlain(source, roots).without(this::isLeftOut).map(this::adapt);
    }

    private boolean isLeftOut(SchemaObject object) {
        Stream<ObjectId> ids =
                object.kind() == Kind.SEQUENCE_OWNERSHIP ? object.dependencies().stream() : Stream.of(object.id());
        return object.kind() != Kind.DEFAULT && ids.anyMatch(id -> expected.isLeftOut(addressOf(id)));
    }

    private SchemaObject adapt(SchemaObject given) {
        SchemaObject object = given.without(key -> isUnwanted(key, given));
        String codeOwner = codeOwners.get(addressOf(object.id()));
        if (codeOwner != null && object.parent() == null) {
            object = object.with(Property.OWNER, Property.of(codeOwner));
        }
        // The source shows the FULL that we have set, and the target is to have the user's choice.
        String original = object.kind() == Kind.TABLE
                        && object.text(Property.REPLICA_IDENTITY).equals("FULL")
                ? originalIdentities.get(object.id().oid())
                : null;
        if (original != null) {
            object = object.with(Property.REPLICA_IDENTITY, original.equals("NOTHING") ? Property.of(original) : null);
        }
        return object;
    }

    private boolean isUnwanted(String key, SchemaObject object) {
        if (key.startsWith(Property.GRANT)) {
            return settings.noPrivileges()
                    || CloudProviders.isRole(Property.granteeOf(key))
                    || (key.startsWith(Property.GRANT + "MAINTAIN ") && target.major() < 17);
        }
        return switch (key) {
            case Property.OWNER -> settings.noOwner() || CloudProviders.isRole(object.text(key));
            case Property.NOT_NULL_NAME -> target.major() < 18;
            case Property.COMPRESSION -> target.major() < 14;
            case Property.UNLOGGED -> object.kind() == Kind.SEQUENCE && target.major() < 15;
            default -> false;
        };
    }

    static ObjectAddress addressOf(ObjectId id) {
        return new ObjectAddress(id.catalog(), id.oid());
    }
}
