package org.pgtandem.internal.target.write;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.Table;

/**
 * Builds the SQL that changes many rows of one target table at once. Each column's values are one array parameter. The
 * arrays are unnested side by side under the alias {@code v}, and the table has the alias {@code t}.
 */
final class StatementBuilder {
    /** The types whose equality operator is cheap, and true for any two identical values. */
    private static final Set<String> SIMPLE_TYPES = Set.of(
            "smallint",
            "integer",
            "bigint",
            "uuid",
            "text",
            "character varying",
            "date",
            "timestamp without time zone",
            "timestamp with time zone");

    /**
     * The operator is qualified because a table's code runs with {@code public} on the search path, where any role may
     * have created a closer match for {@code =}.
     */
    private static final String EQUALS = "OPERATOR(pg_catalog.=)";

    private final Table table;
    private final String encoding;
    private final boolean sandboxed;
    private final boolean usesKeyLookups;
    private final boolean binary;

    /**
     * Creates a builder for one table.
     *
     * @param sandboxed whether the table is sandboxed. {@link TableOwnerSandbox} passes the arrays as the rows of one
     *     two-dimensional parameter
     * @param usesKeyLookups whether a unique index finds a row by the matched columns, none of which may be an array
     */
    StatementBuilder(Table table, String encoding, boolean sandboxed, boolean usesKeyLookups, boolean binary) {
        this.binary = binary;
        this.usesKeyLookups = usesKeyLookups;
        this.sandboxed = sandboxed;
        this.table = table;
        this.encoding = encoding;
    }

    /**
     * Returns whether values can be sent as text. The connection's encoding is UTF-8, so values in any other encoding
     * must be sent as bytea.
     */
    boolean takesText() {
        return encoding.equals("UTF8");
    }

    String insert(List<Column> columns) {
        return "INSERT INTO " + table.name().sql() + " ("
                + Sql.identifiers(columns.stream().map(Column::name).toList()) + ") OVERRIDING SYSTEM VALUE SELECT "
                + IntStream.range(0, columns.size())
                        .mapToObj(index -> value(index, columns.get(index)))
                        .collect(joining(", "))
                + " FROM " + arrays(columns.size(), "");
    }

    /** Returns a DELETE whose parameters are the matched columns. */
    String delete(List<Column> matched) {
        return "DELETE FROM " + table.fromItem() + " t USING " + arrays(matched.size(), "") + " WHERE "
                + keyLookupCondition(matched);
    }

    /** Returns a statement that updates rows. Its parameters are the matched columns, and then the assigned columns. */
    String update(List<Column> matched, List<Column> assigned) {
        String arrays = arrays(matched.size() + assigned.size(), "");
        Map<String, String> values = new LinkedHashMap<>();
        assigned.forEach(column -> values.put(column.name(), value(matched.size() + values.size(), column)));
        if (assigned.stream().noneMatch(column -> column.generation() == Column.Generation.ALWAYS_IDENTITY)) {
            String assignments = values.entrySet().stream()
                    .map(entry -> Sql.identifier(entry.getKey()) + " = " + entry.getValue())
                    .collect(joining(", "));
            return "UPDATE " + table.fromItem() + " t SET " + assignments + " FROM " + arrays + " WHERE "
                    + keyLookupCondition(matched);
        }
        // UPDATE cannot assign to a column that is GENERATED ALWAYS AS IDENTITY, but INSERT can.
        List<String> all = table.columns().stream()
                .filter(column -> !column.isGenerated())
                .map(Column::name)
                .toList();
        String newRow = all.stream()
                .map(name -> values.getOrDefault(name, "t." + Sql.identifier(name)) + " AS " + Sql.identifier(name))
                .collect(joining(", "));
        return "WITH gone AS (DELETE FROM " + table.fromItem() + " t USING " + arrays + " WHERE "
                + keyLookupCondition(matched)
                + " RETURNING " + newRow + ") INSERT INTO " + table.name().sql() + " (" + Sql.identifiers(all)
                + ") OVERRIDING SYSTEM VALUE SELECT * FROM gone";
    }

    /**
     * Returns a query that finds rows by all their values, in one pass over the table. For each wanted row that it
     * finds, the query returns the row's number, counted from 1, and a tableoid and ctid. Identical wanted rows get
     * different target rows. Rows are compared as text, because many types have no equality operator, and because 1.0
     * equals 1.00.
     *
     * <p>The parameters are the number of rows, which is omitted for a sandboxed table, and then the columns.
     *
     * @param narrowing the index in {@code columns} of a column by which to filter first, or -1. It must not be null in
     *     any wanted row
     */
    String locate(List<Column> columns, int narrowing) {
        String wantedRow = IntStream.range(0, columns.size())
                .mapToObj(index -> valueWithTypmod(index, columns.get(index)))
                .collect(joining(", "));
        String foundRow = columns.stream()
                .map(column -> "t." + Sql.identifier(column.name()))
                .collect(joining(", "));
        String narrow = "NULL";
        String filter = "true";
        if (narrowing >= 0) {
            Column column = columns.get(narrowing);
            narrow = value(narrowing, column);
            filter = "t." + Sql.identifier(column.name())
                    + (column.leadsIndex()
                            ? " " + EQUALS + " ANY (ARRAY(SELECT DISTINCT narrow FROM wanted))"
                            : " " + EQUALS + " ANY (SELECT narrow FROM wanted)");
        }
        return "WITH wanted AS MATERIALIZED (SELECT number, " + narrow + " AS narrow, ROW(" + wantedRow
                + ")::text COLLATE \"C\" AS image FROM "
                + numberedArrays(columns.size())
                + "), "
                + "candidates AS (SELECT t.tableoid AS part, t.ctid AS place, ROW(" + foundRow
                + ")::text COLLATE \"C\" AS image FROM " + table.fromItem() + " t WHERE " + filter + " OFFSET 0) "
                + "SELECT number, part, place FROM (SELECT *, row_number() OVER (PARTITION BY image) AS twin FROM wanted) w "
                + "JOIN (SELECT *, row_number() OVER (PARTITION BY image) AS twin FROM candidates WHERE image IN (SELECT image FROM wanted)) c USING (image, twin)";
    }

    /** Like {@link #locate}, but finds rows by their key. */
    String locateByKey(List<Column> key) {
        return "SELECT v.number::int8, t.tableoid, t.ctid FROM " + table.fromItem() + " t, "
                + numberedArrays(key.size()) + " WHERE " + match(key);
    }

    /**
     * Like {@link #locate}, but finds up to two rows that collide in an index with one given row, which has these
     * columns.
     */
    String locateInIndex(List<Column> columns, UniqueIndex index) {
        String row = IntStream.range(0, columns.size())
                .mapToObj(position -> valueWithTypmod(position, columns.get(position)) + " AS "
                        + Sql.identifier(columns.get(position).name()))
                .collect(joining(", "));
        List<String> entry = new ArrayList<>();
        StringBuilder condition = new StringBuilder(embedded(index.predicate()));
        for (int position = 0; position < index.expressions().size(); position++) {
            String expression = embedded(index.expressions().get(position));
            String equality = index.operators().isEmpty()
                    ? table.findColumn(index.columns().get(position))
                            .map(StatementBuilder::equalityOf)
                            .orElse(EQUALS)
                    : escaped(index.operators().get(position));
            entry.add(expression + " AS k" + position);
            condition.append(" AND " + expression + " " + equality + " (SELECT k" + position + " FROM wanted)");
        }
        return "WITH wanted AS (SELECT " + String.join(", ", entry) + " FROM (SELECT " + row + " FROM "
                + numberedArrays(columns.size()) + ") new_row) SELECT 1::int8, t.tableoid, t.ctid FROM "
                + table.fromItem()
                + " t WHERE t.tableoid = " + index.table() + "::oid AND " + condition + " LIMIT 2";
    }

    private String embedded(String expression) {
        return "(" + escaped(expression) + ")";
    }

    /**
     * Escapes the question marks in embedded SQL from the JDBC driver. A sandboxed table's statement needs no escaping,
     * because it is sent as a parameter value.
     */
    private String escaped(String sql) {
        return sandboxed ? sql : Sql.escapeQuestionMarks(sql);
    }

    private String numberedArrays(int count) {
        return arrays(
                count,
                sandboxed ? "generate_series(1::int8, pg_catalog.array_length($1, 2))" : "generate_series(1, ?)");
    }

    private static String equalityOf(Column column) {
        return column.equality().equals("=") ? EQUALS : column.equality();
    }

    static boolean canNarrow(Column column) {
        return SIMPLE_TYPES.contains(column.bareType());
    }

    /**
     * Returns a FROM item that unnests the array parameters. The unnest calls are in a select list, where the arrays
     * are read in step. In a FROM clause, each array would be materialized first.
     */
    private String arrays(int count, String numbering) {
        List<String> columns = new ArrayList<>();
        if (!numbering.isEmpty()) {
            columns.add("pg_catalog." + numbering + " AS number");
        }
        for (int index = 0; index < count; index++) {
            columns.add("pg_catalog.unnest(" + (sandboxed ? "$1[" + (index + 1) + ":" + (index + 1) + "]" : "?")
                    + ") AS v" + index);
        }
        return "(SELECT " + String.join(", ", columns) + ") v";
    }

    /**
     * Returns a join condition that makes the planner look up each row separately in the index, if the table allows
     * that. With a plain join, the planner may scan the whole table for a few rows, or even once for each row when its
     * statistics say that the table is empty.
     */
    private String keyLookupCondition(List<Column> columns) {
        // An index scan can evaluate ANY but a merge join cannot, so the planner has no reason to read a whole index.
        return usesKeyLookups && !columns.equals(KeylessRows.LOCATION)
                ? match(columns, value -> "ANY (ARRAY[" + value + "])")
                : match(columns);
    }

    private String match(List<Column> columns) {
        return match(columns, value -> value);
    }

    private String match(List<Column> columns, UnaryOperator<String> operand) {
        return IntStream.range(0, columns.size())
                .mapToObj(index -> {
                    Column column = columns.get(index);
                    return column.operand("t." + Sql.identifier(column.name())) + " " + equalityOf(column) + " "
                            + operand.apply(column.operand(value(index, column)));
                })
                .collect(joining(" AND "));
    }

    private String value(int index, Column column) {
        return value(index, column, column.bareType());
    }

    /**
     * Returns a value cast with the column's type modifier, so that it is padded or rounded as the column would store
     * it.
     */
    private String valueWithTypmod(int index, Column column) {
        return value(index, column, column.type());
    }

    private String value(int index, Column column, String type) {
        String text = takesText()
                ? "v.v" + index
                : "pg_catalog.convert_from(v.v" + index + ", " + Sql.literal(encoding) + ")";
        return binary ? text + "::" + type : column.fromText(text, type);
    }
}
