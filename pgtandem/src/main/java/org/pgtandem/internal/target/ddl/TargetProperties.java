package org.pgtandem.internal.target.ddl;

import org.pgtandem.internal.pg.catalog.CloudProviders;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.Property;
import org.pgtandem.internal.schema.SchemaObject;
import org.pgtandem.internal.target.store.SubscriptionSettings;

/** Takes from an object of the source the properties that the subscription's options or the target's version rule out. */
public final class TargetProperties {
    private final boolean noOwner;
    private final boolean noPrivileges;
    private final int targetMajor;

    public TargetProperties(SubscriptionSettings settings, int targetMajor) {
        this(settings.noOwner(), settings.noPrivileges(), targetMajor);
    }

    public TargetProperties(boolean noOwner, boolean noPrivileges, int targetMajor) {
        this.noOwner = noOwner;
        this.noPrivileges = noPrivileges;
        this.targetMajor = targetMajor;
    }

    public SchemaObject adapt(SchemaObject object) {
        return object.without(key -> isUnwanted(key, object));
    }

    private boolean isUnwanted(String key, SchemaObject object) {
        if (key.startsWith(Property.GRANT) || key.startsWith(Property.WITHHELD)) {
            return noPrivileges
                    || (key.startsWith(Property.GRANT) && CloudProviders.isRole(Property.granteeOf(key)))
                    || (key.split(" ", 3)[1].equals("MAINTAIN") && targetMajor < 17);
        }
        return switch (key) {
            case Property.OWNER -> noOwner || CloudProviders.isRole(object.text(key));
            case Property.OTHER_GRANTORS -> noOwner || noPrivileges;
            case Property.NOT_NULL_NAME -> targetMajor < 18;
            case Property.COMPRESSION -> targetMajor < 14;
            case Property.UNLOGGED -> object.kind() == Kind.SEQUENCE && targetMajor < 15;
            default -> false;
        };
    }
}
