package org.pgtandem.internal.target.write;

import java.util.List;
import java.util.Map;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.ExpressionSettings;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.pg.catalog.UserCode;

/**
 * The settings under which a table is written, reconciled with the need to read its values exactly. Those arrive as printed
 * under our own settings, and of the source's only {@code lc_monetary} would misread them.
 *
 * @param table with the columns that read their values under these settings
 * @param needsFunction whether it takes a function to write the table, and so rules out COPY
 */
record WriteSettings(Table table, ExpressionSettings settings, boolean needsFunction) {
    /** Whether an expression among what {@link UserCode} has reached could depend on a setting. */
    static final String DEPEND_ON_SETTINGS = """
            EXISTS (SELECT FROM reached, LATERAL (
                SELECT conbin::text FROM pg_constraint WHERE catalog = 'pg_constraint'::regclass AND oid = object
                UNION ALL SELECT adbin::text FROM pg_attrdef WHERE catalog = 'pg_attrdef'::regclass AND oid = object
                UNION ALL SELECT concat(indexprs, indpred) FROM pg_index WHERE catalog = 'pg_class'::regclass AND indexrelid = object
                UNION ALL SELECT partexprs::text FROM pg_partitioned_table WHERE partrelid = object) expressions (tree)
            WHERE tree ~ '[{](COERCEVIAIO|SQLVALUEFUNCTION|XMLEXPR|JSON)' OR EXISTS (
                SELECT FROM regexp_matches(tree, 'funcid (\\d+)', 'g') call
                WHERE (SELECT oid >= 16384 OR provolatile <> 'i' FROM pg_proc WHERE oid = call[1]::oid)))
            """;

    /** The columns that hold money, and whether each does so only as a plain value or a domain over one. */
    private static final String MONEY_COLUMNS = """
            WITH RECURSIVE parts (name, type, is_plain) AS (
                SELECT attname, atttypid, true FROM pg_attribute WHERE attrelid = ?::oid AND attnum > 0 AND attgenerated = ''
                UNION SELECT name, part, is_plain AND typtype = 'd' FROM parts JOIN pg_type t ON t.oid = type, LATERAL (@PARTS@) within (part))
            SELECT name, bool_and(is_plain) FROM parts WHERE type = 'money'::regtype GROUP BY name
            """.replace("@PARTS@", Tables.PARTS_OF_TYPE);

    /** For a table with no expression that needs the source's settings. */
    static WriteSettings none(Table table) {
        return new WriteSettings(table, ExpressionSettings.NONE, false);
    }

    static WriteSettings under(ExpressionSettings settings, PgConnection target, Table table) {
        List<Map.Entry<String, Boolean>> money = settings.readsMoneyOtherwise()
                ? target.query(MONEY_COLUMNS, row -> Map.entry(row.text(1), row.flag(2)), table.oid())
                : List.of();
        if (money.isEmpty()) {
            return new WriteSettings(table, settings, settings.printsDatesOtherwise());
        }
        if (!money.stream().allMatch(Map.Entry::getValue)) {
            // Inside an array, a range or a composite it can only be read by its input function.
            return new WriteSettings(table, settings.without("lc_monetary"), settings.printsDatesOtherwise());
        }
        List<String> names = money.stream().map(Map.Entry::getKey).toList();
        List<Column> columns = table.columns().stream()
                .map(column -> names.contains(column.name()) ? column.readingMoneyInAnyLocale() : column)
                .toList();
        return new WriteSettings(table.withColumns(columns), settings, true);
    }
}
