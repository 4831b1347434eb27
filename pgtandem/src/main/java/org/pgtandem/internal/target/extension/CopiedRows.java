package org.pgtandem.internal.target.extension;

import java.util.Collection;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.TableName;

/**
 * Records which rows of extensions' tables on the target are copies of the source's, by the hashes of their keys. Other
 * rows must not be changed or deleted, since the target's other users and other sources share these tables.
 */
final class CopiedRows {
    private static final String OF_TABLE = " WHERE subscription = ? AND relation = ?";

    /**
     * Selects the keys of the rows that we may change. Subscriptions from the same source share their rows. If a
     * subscription from another source has a row too, neither may change it.
     */
    private static final String OWNED = """
            SELECT key FROM pgtandem.extension_rows JOIN pgtandem.subscription other ON other.id = subscription, pgtandem.subscription own
            WHERE own.id = %s AND relation = %s AND (other.id = own.id OR other.phase NOT IN ('CUT_OVER', 'DROPPING'))
            GROUP BY key HAVING bool_and((other.source_system, other.source_database) = (own.source_system, own.source_database))
            """;

    private final PgConnection target;
    private final String id;

    CopiedRows(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    boolean hasAny(TableName table) {
        return target.queryBoolean("SELECT true FROM pgtandem.extension_rows" + OF_TABLE + " LIMIT 1", id, table.sql());
    }

    /** Returns a query for the keys of the rows that we may change. */
    String ownedKeysQuery(TableName table) {
        return OWNED.formatted(Sql.literal(id), Sql.literal(table.sql()));
    }

    /**
     * Returns a condition that holds for the rows that this subscription has not recorded as copies.
     *
     * @param key the qualified name of the column that has the key's hash
     */
    String unrecordedCondition(TableName table, String key) {
        return "NOT EXISTS (SELECT FROM pgtandem.extension_rows noted WHERE noted.subscription = " + Sql.literal(id)
                + " AND noted.relation = " + Sql.literal(table.sql()) + " AND noted.key = " + key + ")";
    }

    void add(TableName table, Collection<String> keys) {
        target.update(
                "INSERT INTO pgtandem.extension_rows SELECT ?, ?, unnest(?::text[]) ON CONFLICT DO NOTHING",
                id,
                table.sql(),
                keys);
    }

    /** Records all rows of a query as copies. The query must have a column {@code key}. */
    void addAll(TableName table, String query) {
        target.execute("INSERT INTO pgtandem.extension_rows SELECT " + Sql.literal(id) + ", " + Sql.literal(table.sql())
                + ", key FROM (" + query + ") present ON CONFLICT DO NOTHING");
    }

    void remove(TableName table, Collection<String> keys) {
        target.update(
                "DELETE FROM pgtandem.extension_rows" + OF_TABLE + " AND key = ANY (?::text[])", id, table.sql(), keys);
    }

    /**
     * Marks exactly these rows as paused, which means that their work is to start when the target becomes the primary.
     */
    void savePaused(TableName table, Collection<String> keys) {
        target.update(
                "UPDATE pgtandem.extension_rows SET paused = NOT paused" + OF_TABLE
                        + " AND paused <> (key = ANY (?::text[]))",
                id,
                table.sql(),
                keys);
    }

    /** Marks all of a table's copied rows as paused, or none of them. */
    void savePaused(TableName table, boolean paused) {
        target.update("UPDATE pgtandem.extension_rows SET paused = ?" + OF_TABLE, paused, id, table.sql());
    }

    /**
     * Returns a condition that holds for the rows that are marked as paused.
     *
     * @param key the expression for the hash of a row's key
     */
    String pausedCondition(TableName table, String key) {
        return key + " IN (SELECT key FROM pgtandem.extension_rows WHERE paused AND subscription = " + Sql.literal(id)
                + " AND relation = " + Sql.literal(table.sql()) + ")";
    }
}
