package org.pgtandem.internal.pg.catalog;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.pgtandem.internal.pg.Fields;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.util.Lists;

/** Reads {@link Table} and {@link Column} definitions from a database's catalog. */
public final class Tables {
    private static final String TABLES = """
            SELECT c.oid, nspname, relname, relkind = 'p', relpersistence = 'u', relreplident,
                   (SELECT array_agg(attname::text ORDER BY attnum) FROM pg_index i JOIN pg_attribute ON attrelid = indrelid
                        AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])
                    WHERE indrelid = c.oid AND indisvalid AND indimmediate
                      AND CASE relreplident WHEN 'i' THEN indisreplident WHEN 'n' THEN false ELSE indisprimary END
                    HAVING bool_and(attgenerated = '')),
                   coalesce((SELECT string_agg(inhparent::regclass::text, ', ' ORDER BY inhseqno)
                             FROM pg_inherits WHERE inhrelid = c.oid), '') || coalesce(' ' || pg_get_expr(relpartbound, 0), ''),
                   EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgenabled IN ('A', 'R') AND tgname !~ '^pgtandem_fence')
                       OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND ev_enabled IN ('A', 'R')),
                   relfilenode,
                   (SELECT md5(coalesce(string_agg(xmin::text, ',' ORDER BY attnum), '')) FROM pg_attribute
                    WHERE attrelid = c.oid AND attnum > 0)
            FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
            WHERE c.oid = ANY (?::oid[]) AND relkind IN ('r', 'p') ORDER BY nspname, relname
            """;

    private static final String COLUMNS = """
            SELECT attrelid, attname, attnum,
                   concat_ws(':', encode(convert_to(attname, getdatabaseencoding()), 'hex'), atttypid, atttypmod),
                   atttypid, format_type(atttypid, atttypmod), format_type(atttypid, -1),
                   CASE WHEN attgenerated = 's' THEN 'STORED' WHEN attgenerated = 'v' THEN 'VIRTUAL'
                        WHEN attidentity = 'a' THEN 'ALWAYS_IDENTITY' ELSE 'WRITTEN' END,
                   attnotnull AND NOT atthasdef AND attidentity = '', coalesce(equality, '='), leads,
                   concat(CASE WHEN base <> atttypid AND category = 'E' THEN '::' || base::regtype END, ordering),
                   coalesce((SELECT '::' || format_type(string, -1) FROM unnest('{25,1042,1043}'::oid[]) string
                             WHERE category <> 'S' AND NOT EXISTS (
                                 SELECT FROM pg_cast WHERE castsource = string AND casttarget = base AND castmethod <> 'i')
                             ORDER BY string LIMIT 1),
                    CASE WHEN category = 'S' THEN '::text' WHEN base IN (114, 3802) THEN 'as ' || base::regtype ELSE 'by record' END)
            FROM pg_attribute CROSS JOIN LATERAL (
                SELECT typcategory, CASE typtype WHEN 'd' THEN (
                    WITH RECURSIVE bases (oid, below) AS (
                        SELECT t.oid, t.typbasetype UNION ALL SELECT b.oid, b.typbasetype FROM bases JOIN pg_type b ON b.oid = below)
                    SELECT oid FROM bases WHERE below = 0) ELSE t.oid END
                FROM pg_type t WHERE t.oid = atttypid OFFSET 0) typed (category, base)
            LEFT JOIN LATERAL (
                SELECT format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname) AS equality, place = 0 AS leads,
                       (SELECT ' COLLATE ' || oid::regcollation FROM pg_collation
                        WHERE oid = indcollation[place] AND oid <> attcollation AND (collisdeterministic OR indisreplident)) AS ordering
                FROM pg_index, generate_series(0, indnkeyatts - 1) place, pg_opclass c, pg_amop, pg_operator o
                WHERE indrelid = attrelid AND indkey[place] = attnum AND indpred IS NULL AND c.oid = indclass[place]
                  AND opcmethod = 403 AND amopfamily = opcfamily AND amoplefttype = opcintype
                  AND amoprighttype = opcintype AND amopstrategy = 3 AND o.oid = amopopr
                ORDER BY indisreplident DESC, indisprimary DESC, place LIMIT 1) indexed ON true
            WHERE attrelid = ANY (?::oid[]) AND attnum > 0 AND NOT attisdropped ORDER BY attrelid, attnum
            """;

    /**
     * A query for the types that {@code pg_type t} is built from: a domain's base type, an array's element type, a
     * composite's attribute types and a range's subtype.
     */
    public static final String PARTS_OF_TYPE = """
            SELECT typbasetype WHERE typtype = 'd' UNION ALL SELECT typelem WHERE typlen = -1 AND typelem <> 0
            UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0
            UNION ALL SELECT rngsubtype FROM pg_range r
                WHERE typtype IN ('r', 'm') AND t.oid IN (rngtypid, (to_jsonb(r) ->> 'rngmultitypid')::oid)
            """;

    /** How many tables are read by one query, so that a large catalog is never all in one result. */
    public static final int TABLES_PER_QUERY = 500;

    /** A query, and how many columns it has. */
    public record Query(String sql, int width) {}

    private Tables() {}

    /** Returns the tables with these OIDs, by OID. Tables that do not exist are left out. */
    public static Map<Long, Table> read(PgConnection connection, Collection<Long> oids) {
        Map<Long, Table> tables = new LinkedHashMap<>();
        for (List<Long> chunk : Lists.split(List.copyOf(oids), TABLES_PER_QUERY)) {
            Map<Long, List<Column>> columns = new HashMap<>();
            connection.query(
                    COLUMNS,
                    row -> columns.computeIfAbsent(row.number(1), unused -> new ArrayList<>())
                            .add(column(row)),
                    chunk);
            connection
                    .query(TABLES, row -> table(row, columns.getOrDefault(row.number(1), List.of())), chunk)
                    .forEach(table -> tables.put(table.oid(), table));
        }
        return tables;
    }

    public static Optional<Table> read(PgConnection connection, long oid) {
        return Optional.ofNullable(read(connection, List.of(oid)).get(oid));
    }

    /** Returns the query for the tables in an SQL expression of type {@code oid[]}. {@link #table} reads its rows. */
    public static Query tablesQuery(String oids) {
        return new Query(TABLES.replace("?::oid[]", oids), 11);
    }

    /** Returns the query for those tables' columns, with the table's OID first. {@link #column} reads its rows. */
    public static Query columnsQuery(String oids) {
        return new Query(COLUMNS.replace("?::oid[]", oids), 13);
    }

    public static Table table(Fields row, List<Column> columns) {
        return new Table(
                row.number(1),
                new TableName(row.text(2), row.text(3)),
                row.flag(4),
                row.flag(5),
                row.text(6).charAt(0),
                columns,
                row.textArray(7),
                row.text(8),
                row.flag(9),
                new Table.Storage(row.number(10), row.text(11)));
    }

    public static Column column(Fields row) {
        return new Column(
                row.text(2),
                (int) row.number(3),
                row.text(4),
                row.number(5),
                row.text(6).intern(),
                row.text(7).intern(),
                Column.Generation.valueOf(row.text(8)),
                row.flag(9),
                row.text(10).intern(),
                row.flag(11),
                row.text(12).intern(),
                row.text(13).intern());
    }
}
