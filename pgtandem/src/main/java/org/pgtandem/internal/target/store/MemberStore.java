package org.pgtandem.internal.target.store;

import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.pgtandem.internal.mapping.TableMapping;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Table;

/** Moves tables into and out of the subscription. Each change of a row's standing also fences off its copy. */
public final class MemberStore {
    private static final String THESE = " WHERE subscription = ? AND source_oid = ANY (?::oid[])";

    private final PgConnection target;
    private final String id;
    private final TableStore tables;

    MemberStore(PgConnection target, String id) {
        this.target = target;
        this.id = id;
        this.tables = new TableStore(target, id);
    }

    /** Lists a table as joining. One that was still leaving starts afresh; any other that is listed stays as it is. */
    public boolean join(
            Table table, TableMapping mapping, long sizeBytes, long estimatedRows, long request, boolean replace) {
        List<Long> oid = List.of(table.oid());
        target.update("DELETE FROM pgtandem.tables" + THESE + " AND standing = 'LEAVING'", id, oid);
        if (!tables.some(oid).isEmpty()) {
            return false;
        }
        tables.insert(table, mapping, 0, sizeBytes, estimatedRows);
        // A transaction id is larger than any attempt number that an earlier row for this table can have reached.
        target.update(
                "UPDATE pgtandem.tables SET standing = 'JOINING', request = ?, has_readers = ?, attempt = pg_current_xact_id()::text::int8"
                        + THESE,
                request,
                replace,
                id,
                oid);
        target.update(
                "UPDATE pgtandem.subscription SET removed = array_remove(removed, ?::oid) WHERE id = ?",
                table.oid(),
                id);
        return true;
    }

    /** For queued tables that someone took out of the publication. */
    public void republish(Collection<Long> oids, long request) {
        target.update(
                "UPDATE pgtandem.tables SET standing = 'REPUBLISHING', request = ?" + THESE
                        + " AND standing = 'MEMBER'",
                request,
                id,
                oids);
    }

    /** Lets a table's copy begin. */
    public void admit(StoredTable table, Table now, long membership, boolean hasReaders) {
        tables.requireAttempt(table);
        target.update(
                "UPDATE pgtandem.tables SET standing = 'MEMBER', streams = ?, membership = ?::oid, has_readers = ?"
                        + THESE,
                !now.unlogged(),
                membership,
                hasReaders,
                id,
                List.of(table.oid()));
    }

    /** For a table that was made logged or unlogged. */
    public void saveStreams(long oid, boolean streams) {
        target.update("UPDATE pgtandem.tables SET streams = ?, membership = 0" + THESE, streams, id, List.of(oid));
    }

    public void leave(Collection<Long> oids, long request) {
        target.update(
                "UPDATE pgtandem.tables SET standing = 'LEAVING', state = 'QUEUED', snapshot = NULL, copy_group = 0, attempt = attempt + 1, request = ?"
                        + THESE,
                request,
                id,
                oids);
        target.update(
                "UPDATE pgtandem.subscription SET removed = ARRAY(SELECT DISTINCT unnest(removed || ?::oid[])) WHERE id = ?",
                oids,
                id);
    }

    /** Forgets a table that has left. */
    public void forget(StoredTable table) {
        target.inTransaction(() -> {
            target.execute("DROP TABLE IF EXISTS " + tables.stagingTable(table).sql());
            tables.requireAttempt(table);
            target.update("DELETE FROM pgtandem.tables" + THESE, id, List.of(table.oid()));
        });
    }

    /** Forgets tables that were dropped. Call inside a transaction. */
    public void forgetDropped(Collection<Long> oids) {
        target.update("DELETE FROM pgtandem.tables" + THESE, id, oids);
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
