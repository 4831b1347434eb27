package org.pgtandem.internal.target.store;

import static org.pgtandem.internal.target.store.TableStore.SELECT;
import static org.pgtandem.internal.target.store.TableStore.WHERE_OID;
import static org.pgtandem.internal.target.store.TableStore.WHERE_OIDS;

import java.util.Collection;
import java.util.List;
import java.util.Objects;
import org.pgtandem.internal.mapping.TableMapping;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.source.TableLayout;

/** The statements that lock and write the rows of {@code pgtandem.tables}. Only {@link TableLifecycle} uses them. */
final class TableUpdates {
    private static final String LOCKED = " ORDER BY source_oid FOR NO KEY UPDATE";

    private final PgConnection target;
    private final String id;

    TableUpdates(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    List<StoredTable> lock(Collection<Long> oids) {
        return target.query(SELECT + " AND source_oid = ANY (?::oid[])" + LOCKED, TableStore::read, id, oids);
    }

    /** Locks the tables of a copy group that are not ready. */
    List<StoredTable> lockGroup(long group) {
        return target.query(SELECT + " AND copy_group = ? AND state <> 'READY'" + LOCKED, TableStore::read, id, group);
    }

    /**
     * Locks these tables, except those that are leaving. For each that is not ready, it also locks the unfinished
     * tables of its copy group.
     */
    List<StoredTable> lockWithTheirGroups(Collection<Long> oids) {
        return target.query(SELECT + """
                 AND source_oid = ANY (ARRAY(
                    WITH named AS (SELECT source_oid, copy_group, state FROM pgtandem.tables WHERE subscription = ? AND source_oid = ANY (?::oid[]) AND standing <> 'LEAVING')
                    SELECT source_oid FROM pgtandem.tables WHERE subscription = ? AND (source_oid IN (SELECT source_oid FROM named)
                        OR state <> 'READY' AND copy_group IN (SELECT copy_group FROM named WHERE state <> 'READY'))))
                """ + LOCKED, TableStore::read, id, id, oids, id);
    }

    /**
     * Inserts a table's row. A joining table may have had a row before, whose copy can still be running. Its first
     * attempt number is therefore the transaction's id, which is larger than any attempt number that the earlier row
     * can have reached.
     */
    void insert(NewTable added, long publicationRelOid, TableState state) {
        Table table = added.table();
        TableMapping mapping = added.mapping();
        TableLayout layout = mapping.layout();
        StateColumns columns = StateColumns.of(state);
        target.update(
                """
                INSERT INTO pgtandem.tables (subscription, source_oid, source_schema, source_name, schema_name, table_name,
                    columns, types, generated, key, signature, lineage, source_file, column_versions, membership, size_bytes,
                    estimated_rows, row_filter, listed_columns, streams, standing, state, request, copy_group, has_readers, attempt)
                VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,
                    CASE WHEN ? THEN pg_current_xact_id()::text::int8 ELSE 0 END)
                """,
                id,
                table.oid(),
                layout.name().schema(),
                layout.name().name(),
                mapping.targetName().schema(),
                mapping.targetName().name(),
                layout.columns(),
                layout.types(),
                layout.generated(),
                layout.key(),
                layout.signature(),
                layout.lineage(),
                table.storage().file(),
                table.storage().columnVersions(),
                publicationRelOid,
                added.size().bytes(),
                added.size().rows(),
                mapping.filter().condition(),
                mapping.filter().columns(),
                !table.unlogged(),
                columns.publicationState().name(),
                columns.state().name(),
                Objects.requireNonNullElse(columns.request(), 0L),
                Objects.requireNonNullElse(columns.copyGroup(), table.oid()),
                columns.hasReaders(),
                state instanceof TableState.Joining);
    }

    /** Stores a state for those of the tables whose attempt number is still {@code attempt}, and returns their count. */
    long saveState(Collection<Long> oids, long attempt, TableState state, long nextAttempt) {
        StateColumns columns = StateColumns.of(state);
        return target.update(
                """
                UPDATE pgtandem.tables SET standing = ?, state = ?, request = coalesce(?::int8, request),
                    copy_group = coalesce(?::int8, copy_group), has_readers = ?, mend = ?, snapshot = ?::text, attempt = ?
                """ + WHERE_OIDS + " AND attempt = ?",
                columns.publicationState().name(),
                columns.state().name(),
                columns.request(),
                columns.copyGroup(),
                columns.hasReaders(),
                columns.repair(),
                columns.snapshot() == null ? null : columns.snapshot().toString(),
                nextAttempt,
                id,
                oids,
                attempt);
    }

    void saveMapping(long oid, TableMapping mapping, Table.Storage storage) {
        TableLayout layout = mapping.layout();
        target.update(
                "UPDATE pgtandem.tables SET (source_schema, source_name, schema_name, table_name, columns, types, generated, key, signature, lineage, source_file, column_versions, listed_columns) = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
                        + WHERE_OID,
                layout.name().schema(),
                layout.name().name(),
                mapping.targetName().schema(),
                mapping.targetName().name(),
                layout.columns(),
                layout.types(),
                layout.generated(),
                layout.key(),
                layout.signature(),
                layout.lineage(),
                storage.file(),
                storage.columnVersions(),
                mapping.filter().columns(),
                id,
                oid);
    }

    void saveStorage(StoredTable table, Table.Storage storage) {
        target.update(
                "UPDATE pgtandem.tables SET source_file = ?, column_versions = ?" + WHERE_OID
                        + " AND attempt = ? AND column_versions = ?",
                storage.file(),
                storage.columnVersions(),
                id,
                table.oid(),
                table.attempt(),
                table.storage().columnVersions());
    }

    void saveMembership(long oid, boolean logged, long publicationRelOid) {
        target.update(
                "UPDATE pgtandem.tables SET streams = ?, membership = ?::oid" + WHERE_OID,
                logged,
                publicationRelOid,
                id,
                oid);
    }

    /**
     * Stores a copy's progress. It does nothing if the row is locked, so that reporting progress never waits for the
     * copy.
     */
    void saveProgress(long oid, long rows, long bytes) {
        target.update(
                "UPDATE pgtandem.tables SET copied_rows = ?, copied_bytes = ? WHERE ctid = (SELECT ctid FROM pgtandem.tables"
                        + WHERE_OID + " AND state = 'COPYING' AND snapshot IS NULL FOR NO KEY UPDATE SKIP LOCKED)",
                rows,
                bytes,
                id,
                oid);
    }

    void saveCopiedRows(long oid, long rows) {
        target.update("UPDATE pgtandem.tables SET copied_rows = ?, requeued_from = NULL" + WHERE_OID, rows, id, oid);
    }

    /**
     * Resets the progress counters and the verify mark, which describe rows that a new copy is about to replace. It also
     * notes the storage and the key under which those rows were written, unless an earlier requeue has.
     */
    void resetProgress(Collection<Long> oids) {
        target.update("""
                UPDATE pgtandem.tables SET copied_rows = 0, copied_bytes = 0, needs_verify = NULL,
                    requeued_from = coalesce(requeued_from, ARRAY[source_file::text, column_versions]
                        || ARRAY(SELECT name || ' ' || types[array_position(columns, name)] FROM unnest(key) name))
                """ + WHERE_OIDS, id, oids);
    }

    /** Deletes the ranges and the buffered changes of these tables' copies. */
    void discardCopy(Collection<Long> oids) {
        target.update("DELETE FROM pgtandem.ranges" + WHERE_OIDS, id, oids);
        target.update("DELETE FROM pgtandem.kept" + WHERE_OIDS, id, oids);
    }

    void delete(Collection<Long> oids) {
        target.update("DELETE FROM pgtandem.tables" + WHERE_OIDS, id, oids);
    }

    void deleteIfLeaving(long oid) {
        target.update("DELETE FROM pgtandem.tables" + WHERE_OID + " AND standing = 'LEAVING'", id, oid);
    }

    /**
     * Inserts a row into an unlogged table, which a crash of the target empties. Returns whether the row was missing.
     */
    boolean restoreCrashMarker() {
        return target.update("INSERT INTO pgtandem.uncrashed VALUES (?) ON CONFLICT DO NOTHING", id) == 1;
    }
}
