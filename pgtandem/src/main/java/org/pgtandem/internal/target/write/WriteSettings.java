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
 * The settings under which a table is written. They are the source's settings, adjusted so that incoming values are
 * still parsed correctly. Values arrive as printed under pgtandem's own settings, and {@code lc_monetary} is the only
 * source setting that would parse them wrongly.
 *
 * @param table the table, with columns that parse their values correctly under these settings
 * @param needsFunction whether the table must be written through a function, which rules out COPY
 */
record WriteSettings(Table table, ExpressionSettings settings, boolean needsFunction) {
    /**
     * An SQL condition that is true if an expression among the objects that {@link UserCode} has reached could depend
     * on a setting.
     */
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

    /**
     * Selects the columns that contain money, and whether each contains it only as a plain value or a domain over one.
     */
    private static final String MONEY_COLUMNS = """
            WITH RECURSIVE parts (name, type, is_plain) AS (
                SELECT attname, atttypid, true FROM pg_attribute WHERE attrelid = ?::oid AND attnum > 0 AND attgenerated = ''
                UNION SELECT name, part, is_plain AND typtype = 'd' FROM parts JOIN pg_type t ON t.oid = type, LATERAL (@PARTS@) within (part))
            SELECT name, bool_and(is_plain) FROM parts WHERE type = 'money'::regtype GROUP BY name
            """.replace("@PARTS@", Tables.PARTS_OF_TYPE);

    /** Returns the settings for a table in which no expression needs the source's settings. */
    static WriteSettings none(Table table) {
        return new WriteSettings(table, ExpressionSettings.NONE, false);
    }

    static WriteSettings under(ExpressionSettings settings, PgConnection target, Table table) {
        List<Map.Entry<String, Boolean>> money = settings.hasNonCMonetaryLocale()
                ? target.query(MONEY_COLUMNS, row -> Map.entry(row.text(1), row.flag(2)), table.oid())
                : List.of();
        if (money.isEmpty()) {
            return new WriteSettings(table, settings, settings.hasNonIsoDateStyle());
        }
        if (!money.stream().allMatch(Map.Entry::getValue)) {
            // Money inside an array, a range or a composite can only be parsed by its input function, so the source's
            // lc_monetary cannot be used.
            return new WriteSettings(table, settings.without("lc_monetary"), settings.hasNonIsoDateStyle());
        }
        List<String> names = money.stream().map(Map.Entry::getKey).toList();
        List<Column> columns = table.columns().stream()
                .map(column -> names.contains(column.name()) ? column.readingMoneyInAnyLocale() : column)
                .toList();
        return new WriteSettings(table.withColumns(columns), settings, true);
    }
}
