package org.pgtandem.internal.pg.catalog;

import java.util.List;
import org.pgtandem.internal.pg.PgConnection;

/**
 * A table's stored generated columns that another server, or the same one at another time, might compute otherwise. That is
 * all but those of arithmetic, comparisons of numbers and a few functions that go by bytes alone.
 *
 * @param functions those of users and extensions that they call
 * @param fingerprint changes with the columns' expressions
 */
public record GeneratedColumns(TableName table, List<String> names, List<String> functions, String fingerprint) {
    /** The server's functions that depend on no setting, collation, dictionary or library, by their names in pg_proc. */
    private static final String PLAIN = String.join(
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

    /** Those of all the database's tables that have any. */
    public static List<GeneratedColumns> notPlainlyImmutable(PgConnection connection) {
        return connection.query(
                QUERY,
                row -> new GeneratedColumns(
                        new TableName(row.text(1), row.text(2)),
                        row.texts(3),
                        row.texts(4).stream().distinct().toList(),
                        row.text(5)),
                "^(" + PLAIN + ")$");
    }
}
