package org.pgtandem.internal.target.write;

import java.util.List;
import java.util.Optional;
import org.pgtandem.internal.pg.PgConnection;

/**
 * A unique index on the target, or that of an exclusion constraint.
 *
 * @param table the OID of the table or partition that has it
 * @param expressions what it holds, as SQL
 * @param columns for each of those, the name of the column that it is, or nothing
 * @param operators for each of those, the one by which an exclusion constraint finds a collision; empty if there is none
 */
record UniqueIndex(
        long table, List<String> expressions, List<String> columns, List<String> operators, String predicate) {
    /** @param name with its schema, as SQL */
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
                row -> new UniqueIndex(row.number(1), row.texts(2), row.texts(3), row.texts(4), row.text(5)), name);
    }
}
