package org.pgtandem.internal.target.ddl;

import org.pgtandem.internal.pg.ArrayText;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.schema.Property;
import org.pgtandem.internal.schema.SchemaObject;

/** Tells a column that a user has merely added on the target ahead of the source from one that holds the user's values. */
public final class ColumnValues {
    private ColumnValues() {}

    /** Whether some row of a table on the target has another value in the column than the one that it got with the column. */
    public static boolean wereWritten(PgConnection target, SchemaObject table, SchemaObject column) {
        String differs = target
                .queryStrings(
                        "SELECT attmissingval::text FROM pg_attribute WHERE attrelid = ?::regclass AND attname = ? AND atthasmissing",
                        table.sqlName(),
                        column.name())
                .stream()
                .findFirst()
                .flatMap(ArrayText::onlyElement)
                .map(value ->
                        "::text IS DISTINCT FROM " + Sql.literal(value) + "::" + column.text(Property.TYPE) + "::text")
                .orElse("::text IS NOT NULL");
        return target.queryBoolean(
                "SELECT true FROM ONLY " + table.sqlName() + " WHERE " + column.sqlName() + differs + " LIMIT 1");
    }
}
