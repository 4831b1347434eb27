package org.pgtandem.internal.target.ddl;

import java.util.List;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.target.schema.StepExecution;

/**
 * Gives a table the columns and CHECK constraints that only the target's parent table has. The source has attached the
 * table without them, and the target refuses to.
 */
final class OwnParentParts {
    private static final String MISSING = """
            WITH tables (parent, child) AS (SELECT ?::regclass, ?::regclass)
            SELECT format('ALTER TABLE %s ', child) || action FROM tables, LATERAL (
                SELECT p.attnum, CASE WHEN c.attname IS NOT NULL THEN format('ALTER %I TYPE %s', p.attname, type) ELSE concat_ws(' ',
                    'ADD', quote_ident(p.attname), type, CASE p.attgenerated WHEN '' THEN 'DEFAULT ' || expression
                        ELSE format('GENERATED ALWAYS AS (%s) %s', expression, CASE p.attgenerated WHEN 's' THEN 'STORED' END) END,
                    CASE WHEN p.attnotnull THEN 'NOT NULL' END) END
                FROM pg_attribute p LEFT JOIN pg_attrdef ON adrelid = parent AND adnum = p.attnum
                    LEFT JOIN pg_attribute c ON c.attrelid = child AND c.attname = p.attname, pg_get_expr(adbin, adrelid) expression,
                    concat(format_type(p.atttypid, p.atttypmod), ' COLLATE ' || nullif(p.attcollation, 0)::regcollation) type
                WHERE p.attrelid = parent AND p.attnum > 0 AND NOT p.attisdropped
                    AND (p.atttypid, p.atttypmod, p.attcollation) IS DISTINCT FROM (c.atttypid, c.atttypmod, c.attcollation)
                UNION ALL SELECT NULL, format('ADD CONSTRAINT %I %s', conname, pg_get_constraintdef(oid)) FROM pg_constraint
                WHERE conrelid = parent AND contype = 'c' AND NOT connoinherit
                    AND conname NOT IN (SELECT conname FROM pg_constraint WHERE conrelid = child)) actions (place, action)
            ORDER BY place
            """;

    private OwnParentParts() {}

    /** Adds what is missing, in the open transaction. The names are SQL. */
    static void addTo(PgConnection target, String child, String parent) {
        List<String> statements = target.queryStrings(MISSING, parent, child);
        statements.forEach(sql -> new StepExecution(target, StepExecution.NEW_EXPRESSION, sql).run());
    }
}
