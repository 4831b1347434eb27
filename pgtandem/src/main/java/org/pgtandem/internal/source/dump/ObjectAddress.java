package org.pgtandem.internal.source.dump;

import org.pgtandem.internal.schema.ObjectId;

/** Identifies an object on the source by the OID of its catalog and its own OID. */
public record ObjectAddress(long catalog, long oid) {
    private static final long PG_CLASS = 1259;

    public static ObjectAddress of(ObjectId id) {
        return new ObjectAddress(id.catalog(), id.oid());
    }

    public static ObjectAddress ofRelation(long oid) {
        return new ObjectAddress(PG_CLASS, oid);
    }

    public boolean isRelation() {
        return catalog == PG_CLASS;
    }
}
