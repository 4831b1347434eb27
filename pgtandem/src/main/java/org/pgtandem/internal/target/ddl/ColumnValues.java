package org.pgtandem.internal.target.ddl;

import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.mapping.TargetTables;
import org.pgtandem.internal.pg.ArrayText;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.PlannerCalls;
import org.pgtandem.internal.schema.SchemaObject;

/** Tells a column that a user has merely added on the target ahead of the source from one that holds the user's values. */
public final class ColumnValues {
    private ColumnValues() {}

    /** Whether some row of a table on the target has another value in the column than the one that it got with the column. */
    public static boolean wereWritten(PgConnection target, SchemaObject table, SchemaObject column) {
        TargetTables.find(target, new TargetName(table.schema(), table.name()))
                .ifPresent(found -> PlannerCalls.requireSafeToQuery(target, found));
        // A cast could run a user's function, and format calls only the type's output function.
        String differs = target
                .queryStrings(
                        "SELECT attmissingval::text FROM pg_attribute WHERE attrelid = ?::regclass AND attname = ? AND atthasmissing",
                        table.sqlName(),
                        column.name())
                .stream()
                .findFirst()
                .flatMap(ArrayText::onlyElement)
                .map(value -> "num_nulls(%1$s) > 0 OR format('%%s', %1$s) <> %2$s"
                        .formatted(column.sqlName(), Sql.literal(value)))
                .orElse("num_nonnulls(" + column.sqlName() + ") > 0");
        return !target.queryUnprepared(
                        "SELECT FROM ONLY " + table.sqlName() + " WHERE " + differs + " LIMIT 1", row -> true)
                .isEmpty();
    }
}
