package org.pgtandem.internal.pg.catalog;

import java.util.List;
import org.pgtandem.internal.pg.PgConnection;

/**
 * The stored generated columns of one table whose values could differ when computed on another server, or on the same
 * server at another time. That is every such column unless it uses only arithmetic, comparisons of numbers and a few
 * functions that depend on bytes alone.
 *
 * @param functions the user-defined and extension functions that the columns call
 * @param fingerprint a hash that changes when the columns' expressions do
 */
public record GeneratedColumns(TableName table, List<String> names, List<String> functions, String fingerprint) {
    /**
     * A regular expression for the names of the built-in functions that depend on no setting, collation, dictionary or
     * library.
     */
    private static final String PORTABLE_FUNCTIONS = String.join(
            "|",
            "(int|float)[248]+(pl|mi|mul|div|mod|um|abs|eq|ne|lt|le|gt|ge)?",
            "(numeric|date|timestamp|timestamptz)_(add|sub|mul|uminus|mi|mii|pli|eq|ne|lt|le|gt|ge)",
            "numeric|round|abs|bool(eq|ne)|text(cat|len)?|varchar|length|char_length|octet_length|md5|sha256",
            "jsonb_(object_field|array_element|extract_path)(_text)?");

    private static final String QUERY = """
            SELECT nspname, relname, array_agg(attname::text ORDER BY attnum),
                string_to_array(string_agg(array_to_string(users, E'\\n'), E'\\n' ORDER BY attnum), E'\\n'),
                md5(string_agg(d.oid::text, ' ' ORDER BY attnum))
            FROM pg_attrdef d JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum AND attgenerated = 's'
            JOIN pg_class c ON c.oid = adrelid AND relkind = 'r' JOIN pg_namespace n ON n.oid = relnamespace, LATERAL (
                SELECT array_agg(DISTINCT p.oid::regprocedure::text) FILTER (WHERE p.oid >= 16384), bool_or(p.oid >= 16384 OR proname !~ ?)
                FROM regexp_matches(adbin::text, 'funcid (\\d+)', 'g') call, LATERAL (SELECT oid, proname FROM pg_proc WHERE oid = call[1]::oid OFFSET 0) p
                WHERE attgenerated = 's') calls (users, doubtful)
            WHERE doubtful OR attgenerated = 's' AND adbin::text ~ '[{](COERCEVIAIO|MINMAXEXPR|ROWCOMPAREEXPR|XMLEXPR|JSON)' GROUP BY 1, 2
            """;

    /** Returns an entry for each table in the database that has such columns. */
    public static List<GeneratedColumns> findServerDependent(PgConnection connection) {
        return connection.query(
                QUERY,
                row -> new GeneratedColumns(
                        new TableName(row.text(1), row.text(2)),
                        row.textArray(3),
                        row.textArray(4).stream().distinct().toList(),
                        row.text(5)),
                "^(" + PORTABLE_FUNCTIONS + ")$");
    }
}
