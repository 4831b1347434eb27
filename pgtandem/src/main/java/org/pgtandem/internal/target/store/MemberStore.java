package org.pgtandem.internal.target.store;

import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.PgConnection;

/**
 * Stores the user's changes to the table set: which tables were removed, and which partitioned tables are to be
 * replicated with all their partitions.
 */
public final class MemberStore {
    private final PgConnection target;
    private final String id;
    private final TableStore tables;

    MemberStore(PgConnection target, String id) {
        this.target = target;
        this.id = id;
        this.tables = new TableStore(target, id);
    }

    void saveRemoved(Collection<Long> oids) {
        target.update(
                "UPDATE pgtandem.subscription SET removed = ARRAY(SELECT DISTINCT unnest(removed || ?::oid[])) WHERE id = ?",
                oids,
                id);
    }

    void forgetRemoved(long oid) {
        target.update("UPDATE pgtandem.subscription SET removed = array_remove(removed, ?::oid) WHERE id = ?", oid, id);
    }

    /** Returns the tables that the user has removed. No warning is given that these are not replicated. */
    public Set<Long> removed() {
        return Set.copyOf(target.queryLongs("SELECT unnest(removed) FROM pgtandem.subscription WHERE id = ?", id));
    }

    /**
     * Returns the partitioned tables that were selected or added as a whole, and so are expected to have all their
     * partitions.
     */
    public Set<Long> addedParents() {
        return Set.copyOf(
                target.queryLongs("SELECT unnest(added_parents) FROM pgtandem.subscription WHERE id = ?", id));
    }

    /**
     * Returns these tables plus the {@link #addedParents}, which exist on the target even if they have no partitions.
     */
    public List<Long> withParents(Collection<Long> oids) {
        return Stream.concat(oids.stream(), addedParents().stream()).toList();
    }

    /** Returns the tables that have been set up on the target, plus the {@link #addedParents}. */
    public List<Long> admittedWithParents() {
        return withParents(tables.admittedOids());
    }

    /**
     * Returns the tables that the target should have by now. That is {@link #admittedWithParents}, without the parents
     * that a pending {@code add} has yet to create.
     */
    public List<Long> expectedOnTarget() {
        List<Long> admitted = tables.admittedOids();
        Set<Long> requested =
                new RequestStore(target, id).tablesAfterPendingRequests().keySet();
        if (Set.copyOf(admitted).containsAll(requested)) {
            return withParents(admitted);
        }
        return Stream.concat(admitted.stream(), new RelationStore(target, id).mappedAmong(addedParents()).stream())
                .toList();
    }

    /** Returns the OIDs that the {@link #addedParents} have on the target. */
    public List<Long> targetOidsOfAddedParents() {
        Map<Long, Long> targetOids = new RelationStore(target, id).targetOids();
        return addedParents().stream()
                .map(targetOids::get)
                .filter(Objects::nonNull)
                .toList();
    }

    public void saveAddedParents(Collection<Long> oids) {
        target.update(
                "UPDATE pgtandem.subscription SET added_parents = ARRAY(SELECT DISTINCT unnest(added_parents || ?::oid[])), removed = ARRAY(SELECT unnest(removed) EXCEPT SELECT unnest(?::oid[])) WHERE id = ?",
                oids,
                oids,
                id);
    }

    /**
     * Records that the user has removed these partitioned tables, so that their future partitions are not added either.
     */
    public void saveRemovedParents(Collection<Long> oids) {
        target.update(
                "UPDATE pgtandem.subscription SET removed = ARRAY(SELECT DISTINCT unnest(removed || ?::oid[])), added_parents = ARRAY(SELECT unnest(added_parents) EXCEPT SELECT unnest(?::oid[])) WHERE id = ?",
                oids,
                oids,
                id);
    }
}
