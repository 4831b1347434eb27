package org.pgtandem.internal.pg.storage;

import static java.util.stream.Collectors.joining;

import java.util.Collection;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;

/**
 * Stores rows on a source without creating a table. A table would be part of every {@code FOR ALL TABLES} publication,
 * would break {@code pg_dump} for roles that may not read it, and would be emptied by tools that truncate every table.
 *
 * <p>The rows are JSON in a COMMENT, and a view exposes them, so read them with an ordinary SELECT from
 * {@code pgtandem.<name>}. They are transactional, and reach standbys and dumps. Any role can read a comment, so
 * confidential values belong in a {@link StoredSecret}.
 *
 * <p>Each write replaces the whole comment. Writers are serialized by an advisory lock, which lasts until their
 * transaction ends and blocks no reader. They must use READ COMMITTED. There are no keys and no defaults.
 */
public final class CommentTable {
    private static final int PARTS = 251;

    /**
     * Calls the input function directly, because a cast would run any cast from text to jsonb that a user has defined.
     */
    private static final String AS_JSON = "pg_catalog.jsonb_in(pg_catalog.textout(comments.description))";

    private final String name;
    private final String columns;
    private final boolean inParts;

    /**
     * The number of the column of the view {@code <name>_parts} whose comment this instance writes, or zero for the
     * comment on the view itself.
     */
    private final long part;

    private CommentTable(String name, String columns, boolean inParts, long part) {
        this.name = name;
        this.columns = columns;
        this.inParts = inParts;
        this.part = part;
    }

    /**
     * Defines a table whose rows are all in one comment.
     *
     * @param columns names and types, such as {@code "id text, tables oid[]"}
     */
    public static CommentTable of(String name, String columns) {
        return new CommentTable(name, columns, false, 0);
    }

    /**
     * Defines a table for thousands of rows, which are divided among many comments. Each write must go through
     * {@link #partFor}.
     */
    public static CommentTable inParts(String name, String columns) {
        return new CommentTable(name, columns, true, 0);
    }

    /** Groups items so that the keys of each group are in one part. */
    public static <T> Collection<List<T>> byPart(Collection<T> items, ToLongFunction<T> key) {
        return items.stream()
                .collect(Collectors.groupingBy(item -> partNumber(key.applyAsLong(item))))
                .values();
    }

    /**
     * Returns the part that holds the rows of a key, such as a table's OID. A write through it affects no other part.
     */
    public CommentTable partFor(long key) {
        return new CommentTable(name, columns, true, partNumber(key));
    }

    /**
     * Adds the rows of a query, and returns their number.
     *
     * @param query a SELECT or VALUES with every column, in order; it may read the table's view
     */
    public long insert(PgConnection connection, String query, @Nullable Object... parameters) {
        return write(
                connection,
                "SELECT to_jsonb(" + name + "), false FROM " + rows() + " UNION ALL SELECT to_jsonb(added), true FROM ("
                        + query + ") added (" + columnNames() + ")",
                parameters);
    }

    /**
     * Changes the rows that meet a condition, and returns their number.
     *
     * @param values a select list whose aliases name the columns to set, such as {@code "starts + 1 AS starts"}
     */
    public long update(PgConnection connection, String values, String condition, @Nullable Object... parameters) {
        return write(
                connection,
                "SELECT to_jsonb(" + name + ") || coalesce(changes, '{}'), changes IS NOT NULL FROM " + rows()
                        + " LEFT JOIN LATERAL (SELECT to_jsonb(new) FROM (SELECT " + values + " WHERE " + condition
                        + ") new) changed (changes) ON true",
                parameters);
    }

    /** Removes the rows that meet a condition, and returns their number. */
    public long delete(PgConnection connection, String condition, @Nullable Object... parameters) {
        return write(
                connection,
                "SELECT CASE WHEN NOT hit THEN to_jsonb(" + name + ") END, hit FROM " + rows() + ", LATERAL (SELECT ("
                        + condition + ") IS TRUE) tested (hit)",
                parameters);
    }

    /** Returns PL/pgSQL that does the work of {@link #delete}, for a table that is not in parts. */
    public String deleteBlock(String condition) {
        return "EXECUTE format('COMMENT ON VIEW pgtandem.%1$s IS %%L', (SELECT jsonb_agg(%1$s) FROM pgtandem.%1$s WHERE (%2$s) IS NOT TRUE));"
                .formatted(name, condition);
    }

    /**
     * Returns the script that creates the views. A migration moves the old table out of the way, runs this script, and
     * then calls {@link #insert} with the old rows.
     */
    public String createScript() {
        String parts = IntStream.rangeClosed(1, PARTS)
                .mapToObj(number -> "0 AS part" + number)
                .collect(joining(", ", "CREATE VIEW " + commentedView() + " AS SELECT ", ";"));
        return (inParts ? parts : "") + "CREATE VIEW pgtandem." + name + " AS SELECT " + name + ".* FROM "
                + comments(inParts ? "objsubid > 0" : "objsubid = 0") + ";";
    }

    String dropScript() {
        return "DROP VIEW pgtandem." + name + (inParts ? ", " + commentedView() : "") + ";";
    }

    /**
     * Replaces the comment, and returns the number of rows affected.
     *
     * @param rows a query that returns each row as JSON, or NULL to leave it out, and whether the write affects it
     */
    private long write(PgConnection connection, String rows, @Nullable Object... parameters) {
        record Outcome(String json, long count) {}
        if (inParts && part == 0) {
            throw new IllegalStateException("a write to " + name + " must name its part");
        }
        AtomicLong count = new AtomicLong();
        connection.atomically(() -> {
            lock(connection);
            Outcome outcome = connection
                    .query(
                            "SELECT coalesce(jsonb_agg(content) FILTER (WHERE content IS NOT NULL), '[]')::text, count(*) FILTER (WHERE concerned) FROM ("
                                    + rows + ") written (content, concerned)",
                            row -> new Outcome(row.text(1), row.number(2)),
                            parameters)
                    .get(0);
            count.set(outcome.count());
            if (outcome.count() > 0) {
                String object = inParts ? "COLUMN " + commentedView() + ".part" + part : "VIEW " + commentedView();
                OwnSchema.withoutEventTriggers(
                        connection,
                        () -> connection.execute("COMMENT ON " + object + " IS " + Sql.literal(outcome.json())));
            }
        });
        return count.get();
    }

    /** Takes the writers' advisory lock. LOCK on the view would also lock the catalog that the view reads. */
    private void lock(PgConnection connection) {
        connection.execute("SELECT pg_advisory_xact_lock(" + ((long) OwnSchema.LOCK_CLASS << 32 | 1L << 31) + " | "
                + Sql.literal(commentedView()) + "::regclass::int8)");
    }

    private String rows() {
        return comments("objsubid = " + part);
    }

    /**
     * Returns a FROM item for the rows in the matching comments. It names the commented view in text and not by OID, so
     * that it means the same after a dump and restore.
     */
    private String comments(String which) {
        return "(SELECT description FROM pg_catalog.pg_description WHERE objoid = pg_catalog.to_regclass("
                + Sql.literal(commentedView()) + ") AND classoid = 'pg_catalog.pg_class'::regclass AND " + which
                + ") comments CROSS JOIN pg_catalog.jsonb_to_recordset(" + AS_JSON + ") AS " + name + " ("
                + columns + ")";
    }

    private static long partNumber(long key) {
        return 1L + Math.floorMod(key, PARTS);
    }

    private String commentedView() {
        return "pgtandem." + name + (inParts ? "_parts" : "");
    }

    private String columnNames() {
        return columns.replaceAll("(\\w+) [^,]+", "$1");
    }
}
