package org.pgtandem.internal.target.columns;

import java.util.List;
import java.util.Optional;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Table;

/**
 * A column of a target table that replication does not write.
 *
 * @param constantDefault SQL for the column's default, if that is always the same value and runs no user's code
 * @param hasDefault whether the column has a default of any kind: its own, its domain's or an identity
 * @param rootTable the table in which the column can be dropped, which for a partition is the topmost parent
 */
record OwnColumn(String name, Optional<String> constantDefault, boolean hasDefault, boolean notNull, String rootTable) {
    private static final String CATALOG_QUERY = """
            SELECT attname, CASE WHEN adbin::text !~ '[{](?!CONST|FUNCEXPR|RELABELTYPE|ARRAYEXPR)' AND NOT EXISTS (
                    SELECT FROM regexp_matches(adbin::text, 'funcid (\\d+)', 'g') call JOIN pg_proc p ON p.oid = call[1]::oid
                    WHERE p.oid >= 16384 OR provolatile <> 'i')
                THEN '(' || pg_get_expr(adbin, adrelid) || ')::' || format_type(atttypid, atttypmod) END,
                atthasdef OR attidentity <> '' OR typdefault IS NOT NULL, attnotnull OR typnotnull,
                coalesce(pg_partition_root(attrelid), attrelid::regclass)::text
            FROM pg_attribute JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
            WHERE attrelid = ?::oid AND attname = ANY (?::name[]) ORDER BY attnum
            """;

    /** Reads the table's columns that are neither written nor generated. If there are none, it runs no query. */
    static List<OwnColumn> read(PgConnection target, Table table, List<String> written) {
        List<String> names = table.columns().stream()
                .filter(column -> !column.isGenerated() && !written.contains(column.name()))
                .map(column -> column.name())
                .toList();
        return names.isEmpty()
                ? List.of()
                : target.query(
                        CATALOG_QUERY,
                        row -> new OwnColumn(
                                row.text(1),
                                Optional.ofNullable(row.textOrNull(2)),
                                row.flag(3),
                                row.flag(4),
                                row.text(5)),
                        table.oid(),
                        names);
    }

    /**
     * Returns a condition for the rows whose value is worth a block. It compares bytes, because many types have no
     * equality operator. A value that a default such as {@code now()} gave cannot be told from a user's, so it counts.
     */
    String holdsValue() {
        return constantDefault
                .map(value -> "pg_catalog.record_image_ne(ROW(" + Sql.identifier(name) + "), ROW(" + value + "))")
                .orElse(isSet(name));
    }

    /** Returns a condition for the rows that could get another value if they were inserted again. */
    String needsSaving() {
        return hasDefault && constantDefault.isEmpty() ? "true" : holdsValue();
    }

    /** Returns the statement after which no row {@linkplain #holdsValue holds a value}. */
    String discardStatement(Table table) {
        return constantDefault.isEmpty() && notNull
                ? "ALTER TABLE " + rootTable + " DROP COLUMN " + Sql.readable(name)
                : "UPDATE " + (table.partitioned() ? "" : "ONLY ") + table.name() + " SET " + Sql.readable(name)
                        + (constantDefault.isPresent() ? " = DEFAULT" : " = NULL");
    }

    /** Returns a condition that a column is not null. IS NOT NULL would test each field of a composite value. */
    static String isSet(String column) {
        return "pg_catalog.num_nulls(" + Sql.identifier(column) + ") = 0";
    }
}
