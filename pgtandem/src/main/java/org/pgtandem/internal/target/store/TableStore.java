package org.pgtandem.internal.target.store;

import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import org.pgtandem.internal.mapping.Filter;
import org.pgtandem.internal.mapping.RowTransform;
import org.pgtandem.internal.mapping.TableMapping;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.pg.catalog.Snapshot;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.source.TableLayout;
import org.pgtandem.model.TableStatus;

/** Reads and writes the list of tables and their places in the life cycle. */
public final class TableStore {
    private static final String SELECT = """
            SELECT source_oid, source_schema, source_name, columns, types, generated, key, signature, lineage, source_file,
                   column_versions, membership, size_bytes, estimated_rows, state, copy_group, attempt, has_readers,
                   snapshot, copied_rows, copied_bytes, row_filter, listed_columns, streams, standing, request, schema_name, table_name

            FROM pgtandem.tables WHERE subscription = ?
            """;
    private static final String REQUEUE =
            "UPDATE pgtandem.tables SET state = 'QUEUED', attempt = attempt + 1, snapshot = NULL, copied_rows = 0, copied_bytes = 0, needs_verify = NULL, mend = false, copy_group = ";
    private static final String THESE = " WHERE subscription = ? AND source_oid = ANY (?::oid[])";
    private static final String THIS = " WHERE subscription = ? AND source_oid = ?::oid";

    private final PgConnection target;
    private final String id;

    TableStore(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    /** All but those that are leaving. */
    public List<StoredTable> all() {
        return target.query(
                SELECT + " AND standing <> 'LEAVING' ORDER BY source_schema, source_name", TableStore::read, id);
    }

    public List<StoredTable> some(Collection<Long> oids) {
        return target.query(
                SELECT + " AND source_oid = ANY (?::oid[]) ORDER BY source_oid", TableStore::read, id, oids);
    }

    /** Like {@link #some}, but first waits for any transaction that is changing them. */
    public List<StoredTable> settled(Collection<Long> oids) {
        return oids.isEmpty()
                ? List.of()
                : target.query(SELECT + " AND source_oid = ANY (?::oid[]) FOR SHARE", TableStore::read, id, oids);
    }

    public List<StoredTable> notReady() {
        return target.query(SELECT + " AND state <> 'READY' AND standing <> 'LEAVING'", TableStore::read, id);
    }

    /** Those that are on their way into or out of the publication. */
    public List<StoredTable> inTransit() {
        return target.query(SELECT + " AND standing <> 'MEMBER'", TableStore::read, id);
    }

    public List<Long> oids() {
        return target.queryLongs(
                "SELECT source_oid FROM pgtandem.tables WHERE subscription = ? AND standing <> 'LEAVING'", id);
    }

    /** Those of {@link #oids} that the target has been given. */
    public List<Long> admittedOids() {
        return target.queryLongs(
                "SELECT source_oid FROM pgtandem.tables WHERE subscription = ? AND standing IN ('MEMBER', 'REPUBLISHING')",
                id);
    }

    /** The types of all columns; empty while any table is not ready. */
    public Optional<List<String>> typesIfAllReady() {
        return notReadyOids().isEmpty()
                ? Optional.of(target.queryStrings(
                        "SELECT DISTINCT unnest(types) FROM pgtandem.tables WHERE subscription = ?", id))
                : Optional.empty();
    }

    public boolean hasName(TargetName name) {
        return target.queryBoolean(
                "SELECT true FROM pgtandem.tables WHERE subscription = ? AND schema_name = ? AND table_name = ? AND standing IN ('MEMBER', 'REPUBLISHING')",
                id,
                name.schema(),
                name.name());
    }

    /** While all tables are ready, a number that changes whenever one has been copied again. */
    public Optional<Long> readyVersion() {
        return target.queryFirst(
                "SELECT sum(attempt) FROM pgtandem.tables WHERE subscription = ? HAVING coalesce(bool_and(state = 'READY'), true)",
                row -> row.number(1),
                id);
    }

    public List<Long> notReadyOids() {
        return target.queryLongs(
                "SELECT source_oid FROM pgtandem.tables WHERE subscription = ? AND state <> 'READY'", id);
    }

    public void insert(Table table, TableMapping mapping, long membership, long sizeBytes, long estimatedRows) {
        TableLayout layout = mapping.layout();
        target.update(
                """
                INSERT INTO pgtandem.tables (subscription, source_oid, source_schema, source_name, schema_name, table_name,
                    columns, types, generated, key, signature, lineage, source_file, column_versions, membership,
                    size_bytes, estimated_rows, row_filter, listed_columns, streams, copy_group)
                VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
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
                membership,
                sizeBytes,
                estimatedRows,
                mapping.filter().condition(),
                mapping.filter().columns(),
                !table.unlogged(),
                table.oid());
    }

    public void saveLayout(long oid, TableMapping mapping, Table.Storage storage) {
        TableLayout layout = mapping.layout();
        target.update(
                "UPDATE pgtandem.tables SET (source_schema, source_name, schema_name, table_name, columns, types, generated, key, signature, lineage, source_file, column_versions, listed_columns) = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
                        + THIS,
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

    /** Notes a change of storage that left the values alone, unless the table has been copied again or altered meanwhile. */
    public void saveStorage(StoredTable table, Table.Storage storage) {
        target.update(
                "UPDATE pgtandem.tables SET source_file = ?, column_versions = ?" + THIS
                        + " AND attempt = ? AND column_versions = ?",
                storage.file(),
                storage.columnVersions(),
                id,
                table.oid(),
                table.attempt(),
                table.storage().columnVersions());
    }

    /**
     * Sends tables back to the start of the life cycle, as one group. Tables that were still to become ready together
     * with one of them join it.
     *
     * @return all tables of the new group
     */
    public List<Long> requeue(Collection<Long> oids) {
        List<Long> group = target.queryLongs("""
                WITH named AS (SELECT source_oid, copy_group, state FROM pgtandem.tables WHERE subscription = ? AND source_oid = ANY (?::oid[]) AND standing <> 'LEAVING')
                SELECT source_oid FROM pgtandem.tables WHERE subscription = ? AND (source_oid IN (SELECT source_oid FROM named)
                    OR state <> 'READY' AND copy_group IN (SELECT copy_group FROM named WHERE state <> 'READY')) ORDER BY 1
                """, id, oids, id);
        if (!group.isEmpty()) {
            target.update(REQUEUE + "?" + THESE, group.get(0), id, group);
            forgetCopy(group);
        }
        return group;
    }

    /** Sends all tables back to the start of the life cycle, each by itself. */
    public void requeueAll() {
        List<Long> oids = oids();
        target.update(REQUEUE + "source_oid::int8" + THESE, id, oids);
        forgetCopy(oids);
    }

    /** Has tables that were just requeued keep those of their rows that are right. */
    public void markToBeMended(Collection<Long> oids) {
        target.update("UPDATE pgtandem.tables SET mend = true" + THESE, id, oids);
    }

    public boolean isToBeMended(long oid) {
        return target.queryBoolean("SELECT mend FROM pgtandem.tables" + THIS, id, oid);
    }

    /** A crash empties the target's unlogged tables, and with them the row that says there has been none. */
    public void requeueUnloggedAfterCrash() {
        target.inTransaction(() -> {
            if (target.update("INSERT INTO pgtandem.uncrashed VALUES (?) ON CONFLICT DO NOTHING", id) == 1) {
                all().stream().filter(table -> !table.streams()).forEach(table -> requeue(List.of(table.oid())));
            }
        });
    }

    /**
     * Begins a new attempt at a group, which fences off the one before. What that one finished stays.
     *
     * @param expected the group's tables, in order of OID; if it has changed since they were read, nothing begins
     */
    public List<StoredTable> beginAttempt(long group, List<Long> expected) {
        if (!target.queryLongs(
                        "SELECT CASE standing WHEN 'MEMBER' THEN source_oid END FROM pgtandem.tables WHERE subscription = ? AND copy_group = ? AND state <> 'READY' ORDER BY 1",
                        id,
                        group)
                .equals(expected)) {
            throw new CancellationException("the group has changed");
        }
        target.update(
                "UPDATE pgtandem.tables SET attempt = attempt + 1, state = CASE state WHEN 'QUEUED' THEN 'COPYING' ELSE state END"
                        + THESE,
                id,
                expected);
        return some(expected);
    }

    /**
     * Fails unless the table's attempt is still the current one, and keeps it so until the open transaction ends. Call
     * this last before a commit: whoever begins the next attempt waits for the lock.
     */
    public void requireAttempt(StoredTable table) {
        if (!target.queryBoolean(
                "SELECT true FROM pgtandem.tables" + THIS + " AND attempt = ? FOR NO KEY UPDATE",
                id,
                table.oid(),
                table.attempt())) {
            throw new CancellationException("a later copy of " + table.name() + " has taken over");
        }
    }

    public void markLoaded(long oid, Snapshot snapshot, long rows) {
        target.update(
                "UPDATE pgtandem.tables SET snapshot = ?, copied_rows = ?" + THIS, snapshot.toString(), rows, id, oid);
    }

    public void markCatchingUp(Collection<Long> oids) {
        target.update("UPDATE pgtandem.tables SET state = 'CATCHING_UP'" + THESE, id, oids);
    }

    public void markReady(Collection<Long> oids) {
        target.update(
                "UPDATE pgtandem.tables SET state = 'READY', has_readers = true, snapshot = NULL" + THESE, id, oids);
        forgetCopy(oids);
    }

    /**
     * Records that the tables may differ from the source's, until a verify or a new copy shows otherwise. Call in the
     * transaction that stores {@code position}.
     */
    public void markNeedsVerify(Collection<Long> oids, Lsn position) {
        target.update(
                "UPDATE pgtandem.tables SET needs_verify = greatest(needs_verify, ?::pg_lsn)" + THESE,
                position.toString(),
                id,
                oids);
    }

    public List<StoredTable> needingVerify() {
        return target.query(
                SELECT + " AND needs_verify IS NOT NULL AND standing <> 'LEAVING' ORDER BY source_schema, source_name",
                TableStore::read,
                id);
    }

    /** @param verifiedAt the applied position at which the tables were found equal; a later mark stays */
    public void clearNeedsVerify(Collection<Long> oids, Lsn verifiedAt) {
        target.update(
                "UPDATE pgtandem.tables SET needs_verify = NULL" + THESE + " AND needs_verify <= ?::pg_lsn",
                id,
                oids,
                verifiedAt.toString());
    }

    /** Skips a row that is locked, so that reporting never waits for the work. */
    public void saveProgress(long oid, long rows, long bytes) {
        target.update(
                "UPDATE pgtandem.tables SET copied_rows = ?, copied_bytes = ? WHERE ctid = (SELECT ctid FROM pgtandem.tables"
                        + THIS + " AND state = 'COPYING' AND snapshot IS NULL FOR NO KEY UPDATE SKIP LOCKED)",
                rows,
                bytes,
                id,
                oid);
    }

    /** Where a large table's new rows wait while readers still use the old ones. */
    public TargetName stagingTable(StoredTable table) {
        return new TargetName("pgtandem", "staging_" + id + "_" + table.oid());
    }

    static void dropStagingTables(PgConnection target, String id) {
        target.queryStrings(
                        "SELECT oid::regclass::text FROM pg_class WHERE relnamespace = 'pgtandem'::regnamespace AND relkind = 'r' AND starts_with(relname, ?)",
                        "staging_" + id + "_")
                .forEach(table -> target.execute("DROP TABLE " + table));
    }

    private void forgetCopy(Collection<Long> oids) {
        target.update("DELETE FROM pgtandem.ranges" + THESE, id, oids);
        target.update("DELETE FROM pgtandem.kept" + THESE, id, oids);
    }

    private static StoredTable read(Row row) {
        TableLayout layout = new TableLayout(
                new TableName(row.text(2), row.text(3)),
                row.texts(4),
                row.texts(5).stream().map(String::intern).toList(),
                row.texts(6),
                row.texts(7),
                row.text(8),
                row.text(9));
        TableMapping mapping = new TableMapping(
                layout,
                new TargetName(row.text(27), row.text(28)),
                new Filter(row.text(22), row.texts(23)),
                RowTransform.IDENTITY);
        String snapshot = row.textOrNull(19);
        return new StoredTable(
                row.number(1),
                mapping,
                new Table.Storage(row.number(10), row.text(11)),
                row.number(12),
                row.number(13),
                row.number(14),
                TableStatus.State.valueOf(row.text(15)),
                row.number(16),
                row.number(17),
                row.flag(18),
                snapshot == null ? null : new Snapshot(snapshot),
                row.number(20),
                row.number(21),
                row.flag(24),
                StoredTable.Standing.valueOf(row.text(25)),
                row.number(26));
    }
}
