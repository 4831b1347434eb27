package org.pgtandem.internal.schema;

import java.util.Collection;
import java.util.Comparator;
import java.util.List;

/**
 * Identifies an object within one database, whatever its name.
 *
 * @param catalog the OID of the object's catalog; negated for an object that only the target has
 * @param number a column's {@code attnum}, also for its default; the parent's OID for an inheritance; otherwise zero
 */
public record ObjectId(long catalog, long oid, long number) implements Comparable<ObjectId> {
    static final long PG_CLASS = 1259;
    static final long PG_ATTRDEF = 2604;
    private static final long PG_NAMESPACE = 2615;

    private static final Comparator<ObjectId> ORDER = Comparator.comparingLong(ObjectId::oid)
            .thenComparingLong(ObjectId::number)
            .thenComparingLong(ObjectId::catalog);

    public static ObjectId ofRelation(long oid) {
        return new ObjectId(PG_CLASS, oid, 0);
    }

    /** Parses the result of {@link #toString}. */
    public static ObjectId parse(String text) {
        String[] parts = text.split("/", -1);
        return new ObjectId(Long.parseLong(parts[0]), Long.parseLong(parts[1]), Long.parseLong(parts[2]));
    }

    /** Returns the OIDs of the relations among some ids. */
    public static List<Long> relationOids(Collection<ObjectId> ids) {
        return ids.stream().filter(ObjectId::isRelation).map(ObjectId::oid).toList();
    }

    /** Returns the two arrays, of catalogs and of OIDs, by which a query takes some ids. */
    public static Object[] asParameters(Collection<ObjectId> ids) {
        return new Object[] {
            ids.stream().map(ObjectId::catalog).toList(),
            ids.stream().map(ObjectId::oid).toList()
        };
    }

    /** Returns a column's relation. A root's id stays as it is. */
    public ObjectId withoutNumber() {
        return new ObjectId(catalog, oid, 0);
    }

    public boolean isRelation() {
        return catalog == PG_CLASS && number == 0;
    }

    public boolean isSchema() {
        return catalog == PG_NAMESPACE;
    }

    public boolean isTargetOnly() {
        return catalog < 0;
    }

    /** Returns the id under which an object of the target's cannot be mistaken for one of the source's. */
    ObjectId asTargetOnly() {
        return new ObjectId(-catalog, oid, number);
    }

    @Override
    public int compareTo(ObjectId other) {
        return ORDER.compare(this, other);
    }

    @Override
    public String toString() {
        return catalog + "/" + oid + "/" + number;
    }
}
