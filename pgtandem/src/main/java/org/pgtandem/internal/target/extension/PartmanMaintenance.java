package org.pgtandem.internal.target.extension;

import java.util.List;
import java.util.Map;
import org.pgtandem.internal.pg.PgConnection;

/**
 * Keeps pg_partman's background worker from creating and dropping partitions on the target, which gets them from the
 * source. {@code automatic_maintenance} is off in the copied rows, and {@link CopiedRows} records the rows in which it
 * is on at the source.
 */
final class PartmanMaintenance {
    static final RowAdjustment ROW_ADJUSTMENT = new RowAdjustment("true", Map.of("automatic_maintenance", "'off'"));

    /**
     * Limits maintenance to tables that exist. A row for a table that was not selected would make
     * {@code run_maintenance()} fail for all the others too.
     */
    private static final String TABLE_EXISTS = """
            parent_table IN (SELECT nspname || '.' || relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace)
            """;

    private PartmanMaintenance() {}

    static boolean isConfigTable(ExtensionRelation table) {
        return table.is("pg_partman", "part_config");
    }

    /**
     * Records the rows whose maintenance is on at the source. Call it in the transaction that copies the table's rows.
     */
    static void recordMaintainedRows(PgConnection source, ExtensionRelation table, CopiedRows copied) {
        copied.savePaused(
                table.name(),
                source.queryStrings(
                        "SELECT " + key() + " FROM " + table.name().sql() + " WHERE automatic_maintenance = 'on'"));
    }

    static void resume(PgConnection target, CopiedRows copied) {
        for (ExtensionRelation table : ExtensionRelation.all(target)) {
            if (isConfigTable(table) && table.writable()) {
                target.atomically(() -> {
                    target.execute("UPDATE " + table.name().sql() + " SET automatic_maintenance = 'on'" + " WHERE "
                            + copied.pausedCondition(table.name(), key()) + " AND " + TABLE_EXISTS);
                    copied.savePaused(table.name(), false);
                });
            }
        }
    }

    private static String key() {
        return ExtensionRows.keyHashExpression(List.of("parent_table"));
    }
}
