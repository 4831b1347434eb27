package org.pgtandem.internal.target.store;

import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.PgConnection;

/** The user's changes to the selection: which tables were removed, and which partitioned tables are wanted as a whole. */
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

    /** The tables that were removed on purpose, and so are not worth a warning. */
    public Set<Long> removed() {
        return Set.copyOf(target.queryLongs("SELECT unnest(removed) FROM pgtandem.subscription WHERE id = ?", id));
    }

    /** The partitioned tables that were selected or added as a whole, and so are expected to have all their partitions. */
    public Set<Long> addedParents() {
        return Set.copyOf(
                target.queryLongs("SELECT unnest(added_parents) FROM pgtandem.subscription WHERE id = ?", id));
    }

    /** These tables, and the {@link #addedParents}, which the target has whether or not they have partitions. */
    public List<Long> withParents(Collection<Long> oids) {
        return Stream.concat(oids.stream(), addedParents().stream()).toList();
    }

    /** The same for the tables that the target has been given. */
    public List<Long> admittedWithParents() {
        return withParents(tables.admittedOids());
    }

    /** The OIDs that the {@link #addedParents} have on the target. */
    public List<Long> copiesOfAddedParents() {
        Map<Long, Long> copies = new RelationStore(target, id).targets();
        return addedParents().stream().map(copies::get).filter(Objects::nonNull).toList();
    }

    public void saveAddedParents(Collection<Long> oids) {
        target.update(
                "UPDATE pgtandem.subscription SET added_parents = ARRAY(SELECT DISTINCT unnest(added_parents || ?::oid[])), removed = ARRAY(SELECT unnest(removed) EXCEPT SELECT unnest(?::oid[])) WHERE id = ?",
                oids,
                oids,
                id);
    }

    /** Later partitions of these are not wanted either. */
    public void saveRemovedParents(Collection<Long> oids) {
        target.update(
                "UPDATE pgtandem.subscription SET removed = ARRAY(SELECT DISTINCT unnest(removed || ?::oid[])), added_parents = ARRAY(SELECT unnest(added_parents) EXCEPT SELECT unnest(?::oid[])) WHERE id = ?",
                oids,
                oids,
                id);
    }
}
