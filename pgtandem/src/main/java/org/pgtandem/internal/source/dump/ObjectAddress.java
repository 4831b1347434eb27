package org.pgtandem.internal.source.dump;

/** A row of one of the source's catalogs. */
public record ObjectAddress(long catalog, long oid) {
    private static final long PG_CLASS = 1259;

    public static ObjectAddress ofRelation(long oid) {
        return new ObjectAddress(PG_CLASS, oid);
    }

    public boolean isRelation() {
        return catalog == PG_CLASS;
    }
}
