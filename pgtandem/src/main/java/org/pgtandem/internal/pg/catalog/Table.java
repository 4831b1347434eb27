package org.pgtandem.internal.pg.catalog;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.PgConnection;

/**
 * A table on the source or the target, as read from the catalog.
 *
 * @param replicaIdentity {@code pg_class.relreplident}
 * @param key the columns that identify a row in the stream; empty when only the whole row does
 * @param parents the tables that it inherits from or is a partition of, and its partition bound, as one text
 * @param firesForReplicas whether it has an ENABLE ALWAYS or ENABLE REPLICA trigger or rule, which can observe the
 *     order of our changes
 */
public record Table(
        long oid,
        TableName name,
        boolean partitioned,
        boolean unlogged,
        char replicaIdentity,
        List<Column> columns,
        List<String> key,
        String parents,
        boolean firesForReplicas,
        Storage storage) {
    /**
     * The evidence that DDL has rewritten a table's values. TRUNCATE and VACUUM FULL change only the file, and a GRANT
     * only the columns' catalog rows. {@code ALTER COLUMN TYPE ... USING} changes both, even when the type stays the
     * same.
     *
     * @param file {@code pg_class.relfilenode}
     * @param columnVersions a hash of the {@code xmin} of the table's {@code pg_attribute} rows
     */
    public record Storage(long file, String columnVersions) {
        public boolean isRewriteOf(Storage earlier) {
            return file != earlier.file && !columnVersions.equals(earlier.columnVersions);
        }
    }

    /** Returns whether the table's UPDATEs and DELETEs can be published, and contain enough to find the row. */
    public boolean hasUsableIdentity() {
        return replicaIdentity == 'f' || !key.isEmpty();
    }

    /**
     * Returns whether the table needs REPLICA IDENTITY FULL and has a virtual generated column. The server does not
     * publish that combination.
     */
    public boolean cannotBePublished() {
        return (replicaIdentity == 'f' || key.isEmpty())
                && columns.stream().anyMatch(column -> column.generation() == Column.Generation.VIRTUAL);
    }

    public Table withColumns(List<Column> others) {
        return new Table(
                oid, name, partitioned, unlogged, replicaIdentity, others, key, parents, firesForReplicas, storage);
    }

    public Table renamed(TableName other) {
        return new Table(
                oid, other, partitioned, unlogged, replicaIdentity, columns, key, parents, firesForReplicas, storage);
    }

    public Optional<Column> findColumn(String columnName) {
        return columns.stream()
                .filter(column -> column.name().equals(columnName))
                .findFirst();
    }

    public Map<String, Column> columnsByName() {
        return columns.stream().collect(Collectors.toMap(Column::name, column -> column));
    }

    public boolean hasRows(PgConnection connection) {
        PlannerCalls.requireSafeToQuery(connection, this);
        return connection.queryBoolean("SELECT true FROM " + fromItem() + " LIMIT 1");
    }

    /** Returns the FROM item for the table's own rows. It includes partitions, but not child tables. */
    public String fromItem() {
        return partitioned ? name.sql() : "ONLY " + name.sql();
    }
}
