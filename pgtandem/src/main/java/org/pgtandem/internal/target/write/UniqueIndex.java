package org.pgtandem.internal.target.write;

import java.util.List;
import java.util.Optional;
import org.pgtandem.internal.pg.PgConnection;

/**
 * A unique index on the target, or the index of an exclusion constraint.
 *
 * @param table the OID of the table or partition that has the index
 * @param expressions the index's key columns and expressions, as SQL
 * @param columns for each expression, the column's name if it is a plain column, and otherwise an empty string
 * @param operators for each expression, the operator by which an exclusion constraint detects a collision. The list is
 *     empty if there is no exclusion constraint
 */
record UniqueIndex(
        long table, List<String> expressions, List<String> columns, List<String> operators, String predicate) {
    /**
     * Reads an index from the catalog.
     *
     * @param name the index's schema-qualified name, as SQL
     */
    static Optional<UniqueIndex> named(PgConnection target, String name) {
        return target.queryFirst(
                """
                SELECT indrelid,
                    ARRAY(SELECT pg_get_indexdef(indexrelid, n, false) FROM generate_series(1, indnkeyatts) n ORDER BY n),
                    ARRAY(SELECT coalesce(attname::text, '') FROM generate_series(1, indnkeyatts) n
                          LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[n - 1] ORDER BY n),
                    ARRAY(SELECT format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname)
                          FROM pg_constraint, unnest(conexclop) WITH ORDINALITY listed (operator, n) JOIN pg_operator o ON o.oid = operator
                          WHERE conindid = indexrelid AND conrelid = indrelid ORDER BY n),
                    coalesce(pg_get_expr(indpred, indrelid), 'true')
                FROM pg_index WHERE indexrelid = to_regclass(?) AND (indisunique OR indisexclusion)
                """,
                row -> new UniqueIndex(
                        row.number(1), row.textArray(2), row.textArray(3), row.textArray(4), row.text(5)),
                name);
    }
}
