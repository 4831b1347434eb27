package org.pgtandem.internal.target.write;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import org.pgtandem.internal.pg.Pipeline;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.source.decode.RowChange;

/**
 * The statements for the net changes to several tables, in the order in which they are sent. Building them needs no
 * connection.
 */
final class BatchStatements {
    /**
     * Switches to generic plans without sequential scans. A statement built with {@link StatementBuilder#keyLookupCondition} has
     * only one plan that avoids a full scan, so that plan can be cached.
     */
    private static final String USE_GENERIC_PLANS =
            "SELECT set_config('enable_seqscan', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true)";

    private static final String USE_CUSTOM_PLANS =
            "SELECT set_config('enable_seqscan', NULL, true), set_config('plan_cache_mode', 'force_custom_plan', true)";

    private final List<TableWriter.Prepared> tables;

    private BatchStatements(List<TableWriter.Prepared> tables) {
        this.tables = tables;
    }

    static BatchStatements of(WriteBatch batch) {
        List<TableWriter.Prepared> tables = new ArrayList<>();
        batch.tables().forEach((table, changes) -> tables.add(table.current().prepare(changes)));
        // Sorting makes the same tables produce the same SQL text, which then stays prepared. Sandboxed tables go last,
        // because their code could alter a table whose guard has already been checked.
        tables.sort(Comparator.comparing(
                        (TableWriter.Prepared table) -> table.code().isSandboxed())
                .thenComparingLong(TableWriter.Prepared::tableOid));
        return new BatchStatements(tables);
    }

    static BatchStatements of(TableWriter table, List<RowChange> changes) {
        return new BatchStatements(List.of(table.prepare(changes)));
    }

    boolean allUseGenericPlans() {
        return tables.stream().allMatch(TableWriter.Prepared::usesGenericPlans);
    }

    /**
     * Adds all the statements to a pipeline, followed by the statement that stores the position.
     *
     * @param missing receives, once the statements are sent, the number of deleted rows that each target table did not
     *     have
     */
    void addTo(Pipeline pipeline, Map<TableName, Long> missing, TransactionEnd end) {
        addWithGenericPlans(pipeline, missing);
        if (allUseGenericPlans()) {
            end.addPosition();
            pipeline.add(USE_CUSTOM_PLANS);
            return;
        }
        pipeline.add(USE_CUSTOM_PLANS);
        for (TableWriter.Prepared table : tables) {
            if (!table.usesGenericPlans()) {
                table.addTo(pipeline, missing);
            }
        }
        end.addPosition();
    }

    /**
     * Adds every table's guard, and the statements that use generic plans. The settings for generic plans remain
     * in force afterwards.
     */
    void addWithGenericPlans(Pipeline pipeline, Map<TableName, Long> missing) {
        pipeline.add(USE_GENERIC_PLANS);
        NewCodeGuard.addAll(
                pipeline,
                tables.stream().flatMap(table -> table.code().guard().stream()).toList());
        for (TableWriter.Prepared table : tables) {
            if (table.usesGenericPlans()) {
                table.addTo(pipeline, missing);
            }
        }
    }
}
