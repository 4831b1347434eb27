package org.pgtandem.internal.target.extension;

import java.util.Map;
import org.pgtandem.internal.pg.PgConnection;

/**
 * How the rows of an extension's table are changed as they are copied, so that the extension does no work on the
 * target.
 *
 * @param condition selects the rows that are compared and copied, on either side
 * @param values expressions over a source row, by the column that they replace
 */
record RowAdjustment(String condition, Map<String, String> values) {
    static final RowAdjustment NONE = new RowAdjustment("true", Map.of());

    static RowAdjustment of(ExtensionRelation table, PgConnection target) {
        if (table.is("pg_cron", CronJobs.JOBS.name())) {
            return CronJobs.rowAdjustment(target);
        }
        return PartmanMaintenance.isConfigTable(table) ? PartmanMaintenance.ROW_ADJUSTMENT : NONE;
    }
}
