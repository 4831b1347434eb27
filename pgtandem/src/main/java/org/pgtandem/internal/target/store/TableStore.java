package org.pgtandem.internal.target.store;

import java.util.Collection;
import java.util.List;
import java.util.Optional;
import org.pgtandem.internal.mapping.Filter;
import org.pgtandem.internal.mapping.RowTransform;
import org.pgtandem.internal.mapping.TableMapping;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Snapshot;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.pg.storage.UserEventTriggers;
import org.pgtandem.internal.source.TableLayout;
import org.pgtandem.model.TableStatus;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Reads the subscription's tables and their states. Only {@link TableLifecycle} changes them. */
public final class TableStore {
    private static final Logger LOG = LoggerFactory.getLogger(TableStore.class);

    static final String SELECT = """
            SELECT source_oid, source_schema, source_name, columns, types, generated, key, signature, lineage, source_file,
                   column_versions, membership, size_bytes, estimated_rows, state, copy_group, attempt, has_readers,
                   snapshot, copied_rows, copied_bytes, row_filter, listed_columns, streams, standing, request, schema_name, table_name, mend

            FROM pgtandem.tables WHERE subscription = ?
            """;
    static final String WHERE_OIDS = " WHERE subscription = ? AND source_oid = ANY (?::oid[])";
    static final String WHERE_OID = " WHERE subscription = ? AND source_oid = ?::oid";

    private final PgConnection target;
    private final String id;

    TableStore(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    /** Returns all tables except those that are leaving. */
    public List<StoredTable> all() {
        return target.query(
                SELECT + " AND standing <> 'LEAVING' ORDER BY source_schema, source_name", TableStore::read, id);
    }

    public List<StoredTable> withOids(Collection<Long> oids) {
        return target.query(
                SELECT + " AND source_oid = ANY (?::oid[]) ORDER BY source_oid", TableStore::read, id, oids);
    }

    /** Like {@link #withOids}, but locks the rows for share, and so waits for any transaction that is changing them. */
    public List<StoredTable> lockForShare(Collection<Long> oids) {
        return oids.isEmpty()
                ? List.of()
                : target.query(SELECT + " AND source_oid = ANY (?::oid[]) FOR SHARE", TableStore::read, id, oids);
    }

    public List<StoredTable> notReady() {
        return target.query(SELECT + " AND state <> 'READY' AND standing <> 'LEAVING'", TableStore::read, id);
    }

    /** Returns the tables that are joining or leaving the publication. */
    public List<StoredTable> joiningOrLeaving() {
        return target.query(SELECT + " AND standing <> 'MEMBER'", TableStore::read, id);
    }

    public List<Long> oids() {
        return target.queryLongs(
                "SELECT source_oid FROM pgtandem.tables WHERE subscription = ? AND standing <> 'LEAVING'", id);
    }

    /** Returns those of the {@link #oids} whose tables have been set up on the target. */
    public List<Long> admittedOids() {
        return target.queryLongs(
                "SELECT source_oid FROM pgtandem.tables WHERE subscription = ? AND standing IN ('MEMBER', 'REPUBLISHING')",
                id);
    }

    /** Returns the types of all replicated columns, or nothing while any table is not ready. */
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

    /**
     * Returns a number that changes whenever a table has been copied again, or nothing while any table is not ready.
     */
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

    /**
     * Fails unless the table's attempt number is still current, and locks its row until the open transaction ends. Call
     * it last before a commit, because the next attempt must wait for this lock.
     */
    public void requireAttempt(StoredTable table) {
        if (!target.queryBoolean(
                "SELECT true FROM pgtandem.tables" + WHERE_OID + " AND attempt = ? FOR NO KEY UPDATE",
                id,
                table.oid(),
                table.attempt())) {
            throw table.superseded();
        }
    }

    /**
     * Returns the name of the staging table, into which a large table's new rows are loaded while readers still use the
     * old rows.
     */
    public TargetName stagingTable(StoredTable table) {
        return new TargetName("pgtandem", "staging_" + id + "_" + table.oid());
    }

    public void dropStagingTable(StoredTable table) {
        target.execute("DROP TABLE IF EXISTS " + stagingTable(table).sql());
    }

    static void dropStagingTables(PgConnection target, String id) {
        target.queryStrings(
                        "SELECT oid::regclass::text FROM pg_class WHERE relnamespace = 'pgtandem'::regnamespace AND relkind = 'r' AND starts_with(relname, ?)",
                        "staging_" + id + "_")
                .forEach(table -> target.execute("DROP TABLE " + table));
    }

    /** Returns the name of the table that holds the values of a table's own columns while DDL has emptied it. */
    public TargetName asideTable(StoredTable table) {
        return new TargetName("pgtandem", "own_values_" + id + "_" + table.oid());
    }

    /**
     * Leaves to the user the values that were set aside for tables which no copy will fill any more. Each gets a new
     * name, so that its stale values are not used if the table is added again.
     */
    void abandonAsideTables(Collection<Long> oids) {
        target.query("""
                        SELECT relname, 'unclaimed_' || c.oid, format('%I.%I', schema_name, table_name) FROM pgtandem.tables
                        JOIN pg_class c ON relnamespace = 'pgtandem'::regnamespace AND relname = ('own_values_' || subscription || '_' || source_oid)::name
                        """ + WHERE_OIDS, row -> List.of(row.text(1), row.text(2), row.text(3)), id, oids)
                .forEach(names -> {
                    UserEventTriggers.executeWithoutFiring(
                            target, "ALTER TABLE pgtandem." + names.get(0) + " RENAME TO " + names.get(1));
                    LOG.warn(
                            "the values of the columns that only the target has in table {} stay in pgtandem.{}; drop that once you have saved them",
                            names.get(2),
                            names.get(1));
                });
    }

    /**
     * What a table had on the source when the target's rows were last up to date.
     *
     * @param key each key column's name and type, with a space between them
     */
    public record RequeuedFrom(Table.Storage storage, List<String> key) {}

    /** Returns nothing unless the table is requeued, nor after the {@link #trustKeyStatement}. */
    public Optional<RequeuedFrom> requeuedFrom(StoredTable table) {
        return target.queryFirst(
                "SELECT requeued_from[1]::int8, requeued_from[2], requeued_from[3:] FROM pgtandem.tables" + WHERE_OID
                        + " AND requeued_from <> '{}'",
                row -> new RequeuedFrom(new Table.Storage(row.number(1), row.text(2)), row.textArray(3)),
                id,
                table.oid());
    }

    /** Returns the SQL with which a user declares that a rewrite has not changed the values of a table's key. */
    public String trustKeyStatement(StoredTable table) {
        return "UPDATE pgtandem.tables SET requeued_from = '{}' WHERE subscription = " + Sql.literal(id)
                + " AND source_oid = " + table.oid();
    }

    static StoredTable read(Row row) {
        TableLayout layout = new TableLayout(
                new TableName(row.text(2), row.text(3)),
                row.textArray(4),
                row.textArray(5).stream().map(String::intern).toList(),
                row.textArray(6),
                row.textArray(7),
                row.text(8),
                row.text(9));
        TableMapping mapping = new TableMapping(
                layout,
                new TargetName(row.text(27), row.text(28)),
                new Filter(row.text(22), row.textArray(23)),
                RowTransform.IDENTITY);
        String snapshot = row.textOrNull(19);
        StateColumns state = new StateColumns(
                StateColumns.PublicationState.valueOf(row.text(25)),
                TableStatus.State.valueOf(row.text(15)),
                row.number(26),
                row.number(16),
                row.flag(18),
                row.flag(29),
                snapshot == null ? null : new Snapshot(snapshot));
        return new StoredTable(
                row.number(1),
                mapping,
                new Table.Storage(row.number(10), row.text(11)),
                row.number(12),
                row.flag(24),
                row.number(13),
                row.number(14),
                state.toState(),
                row.number(17),
                row.number(20),
                row.number(21));
    }
}
