package org.pgtandem.internal.target.write;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import org.pgtandem.internal.pg.Pipeline;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.source.decode.RowChange;

/** The statements for the net changes to several tables, in the order in which they are sent. Making them needs no connection. */
final class BatchStatements {
    /** A statement that goes by {@link StatementBuilder#probing} has only one plan without a full scan, so that can be kept. */
    private static final String FIXED_PLANS =
            "SELECT set_config('enable_seqscan', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true)";

    private static final String FREE_PLANS =
            "SELECT set_config('enable_seqscan', NULL, true), set_config('plan_cache_mode', 'force_custom_plan', true)";

    private final List<TableWriter.Prepared> tables;

    private BatchStatements(List<TableWriter.Prepared> tables) {
        this.tables = tables;
    }

    static BatchStatements of(WriteBatch batch) {
        List<TableWriter.Prepared> tables = new ArrayList<>();
        batch.tables().forEach((table, changes) -> tables.add(table.current().prepare(changes)));
        // The same tables then make the same text, which stays prepared. Confined ones go last, since their code could
        // alter a table whose guard has been checked.
        tables.sort(Comparator.comparing(
                        (TableWriter.Prepared table) -> table.code().isConfined())
                .thenComparingLong(TableWriter.Prepared::tableOid));
        return new BatchStatements(tables);
    }

    static BatchStatements of(TableWriter table, List<RowChange> changes) {
        return new BatchStatements(List.of(table.prepare(changes)));
    }

    boolean haveFixedPlans() {
        return tables.stream().allMatch(TableWriter.Prepared::hasFixedPlans);
    }

    /**
     * Adds all the statements, and the position after the last.
     *
     * @param missing is given the number of deleted rows that each table did not have, once the statements are sent
     */
    void addTo(Pipeline pipeline, Map<TableName, Long> missing, TransactionEnd end) {
        addFixedPlans(pipeline, missing);
        if (haveFixedPlans()) {
            end.addPosition();
            pipeline.add(FREE_PLANS);
            return;
        }
        pipeline.add(FREE_PLANS);
        for (TableWriter.Prepared table : tables) {
            if (!table.hasFixedPlans()) {
                table.addTo(pipeline, missing);
            }
        }
        end.addPosition();
    }

    /** Adds every table's guard, and the statements that have fixed plans. Their planner settings stay in force. */
    void addFixedPlans(Pipeline pipeline, Map<TableName, Long> missing) {
        pipeline.add(FIXED_PLANS);
        NewCodeGuard.addAll(
                pipeline,
                tables.stream().flatMap(table -> table.code().guard().stream()).toList());
        for (TableWriter.Prepared table : tables) {
            if (table.hasFixedPlans()) {
                table.addTo(pipeline, missing);
            }
        }
    }
}
