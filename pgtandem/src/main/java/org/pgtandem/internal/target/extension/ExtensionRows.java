package org.pgtandem.internal.target.extension;

import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toMap;

import java.util.List;
import java.util.Map;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.TableName;

/**
 * One side's rows of an extension's table, in a form that can be compared with the other side's. Values are SQL
 * literals, so they pass only through their types' output and input functions, and never through a cast.
 *
 * @param query returns each row's {@code place} (its ctid), {@code writer} (its xmin), {@code literals}, {@code key}
 *     and {@code hash}
 */
record ExtensionRows(PgConnection connection, String query) {
    /** The first three digits of a key's hash, which put the rows into 4,096 buckets. */
    static final String BUCKET = "left(key, 3)";

    /**
     * The row count and the sum of the row hashes of one bucket.
     *
     * @param maxRowBytes the length of its longest row
     */
    record Bucket(long rows, String sum, long maxRowBytes) {}

    /**
     * Builds the query for a table's rows.
     *
     * @param key the columns of the primary key. If there are none, equal rows are numbered to tell them apart
     * @param where a WHERE clause as an extension gives it, or an empty string
     */
    static ExtensionRows of(
            PgConnection connection,
            TableName table,
            List<String> columns,
            List<String> key,
            String where,
            String condition,
            Map<String, String> values) {
        String literals = literals(columns.stream()
                .map(column -> values.getOrDefault(column, Sql.identifier(column)))
                .toList());
        String rows = "SELECT ctid AS place, xmin AS writer, " + condition + " AS wanted, " + literals
                + " AS literals, " + (key.isEmpty() ? hash(literals) : keyHashExpression(key))
                + " AS identity FROM ONLY "
                + table.sql() + " " + where;
        return new ExtensionRows(
                connection,
                "SELECT place, writer, literals, identity"
                        + (key.isEmpty() ? " || row_number() OVER (PARTITION BY identity)" : "") + " AS key, "
                        + hash("literals") + " AS hash FROM (" + rows + "\n) found WHERE wanted");
    }

    /** Returns the expression for the hash of a row's key. */
    static String keyHashExpression(List<String> columns) {
        return hash(literals(columns.stream().map(Sql::identifier).toList()));
    }

    /**
     * Returns a fingerprint that changes with each write to a table. It reads only system columns, not the rows'
     * values.
     */
    static String fingerprint(PgConnection connection, TableName table) {
        return connection
                .queryUnprepared(
                        "SELECT concat_ws('/', min(tableoid), count(*), sum(hashtextextended(concat(xmin, ctid) COLLATE \"C\", 0))) FROM ONLY "
                                + table.sql(),
                        row -> row.text(1))
                .get(0);
    }

    Map<String, Bucket> buckets() {
        return connection
                .queryUnprepared(
                        "SELECT " + BUCKET
                                + ", count(*), sum(('x' || left(hash, 15))::bit(60)::int8)::text, max(octet_length(literals::text)) FROM ("
                                + query + ") rows GROUP BY 1",
                        row -> Map.entry(row.text(1), new Bucket(row.number(2), row.text(3), row.number(4))))
                .stream()
                .collect(toMap(Map.Entry::getKey, Map.Entry::getValue));
    }

    /**
     * Returns the buckets that have a row for which a condition holds. The condition refers to the query as
     * {@code rows}.
     */
    List<String> bucketsWhere(String condition) {
        return connection.queryUnprepared(
                "SELECT DISTINCT " + BUCKET + " FROM (" + query + ") rows WHERE " + condition, row -> row.text(1));
    }

    private static String literals(List<String> expressions) {
        return expressions.stream()
                .map(expression -> "format('%L', " + expression + ")")
                .collect(joining(", ", "ARRAY[", "]::text[]"));
    }

    private static String hash(String literals) {
        return "md5(convert_to(" + literals + "::text, 'UTF8'))";
    }
}
