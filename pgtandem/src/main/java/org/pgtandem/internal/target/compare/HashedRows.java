package org.pgtandem.internal.target.compare;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Collectors;
import org.pgtandem.internal.mapping.TableMapping;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.source.TableLayout;

/**
 * One table's rows on both sides, as 64-bit hashes that the servers compute. Immutable.
 *
 * <p>A hash depends on every byte of each value's text, and on no collation or equality operator, so 1.0 is not 1.00.
 * The seeds are random: rows that collide in one comparison, at odds of 1 in 2^64, do not in the next.
 */
public final class HashedRows {
    /** Adds up over any division of the rows, and counts duplicates. */
    public record Sum(long rows, long hash) {
        public static final Sum ZERO = new Sum(0, 0);

        static Sum read(Row row, int column) {
            return new Sum(row.number(column), new BigInteger(row.text(column + 1)).longValue());
        }

        public Sum plus(Sum other) {
            return new Sum(rows + other.rows, hash + other.hash);
        }
    }

    /** Types that are hashed as stored, which is several times faster. The server's own bigint hash folds it in half. */
    private static final Map<String, String> DIRECT = Map.of(
            "smallint", "hashint4extended(%s, %s)",
            "integer", "hashint4extended(%s, %s)",
            "boolean", "hashint4extended(%s::int, %s)",
            "bigint", "hashint4extended(0, %s # %s)",
            "uuid", "uuid_hash_extended(%s, %s)",
            "text", "hashtextextended(%s COLLATE \"C\", %s)",
            "character varying", "hashtextextended(%s COLLATE \"C\", %s)");

    /** Blind to trailing blanks, so only for a column that has a length. */
    private static final String PADDED = "hashbpcharextended(%s COLLATE \"C\", %s)";

    /** Keeps the expression within the server's stack. */
    private static final int MOST_DIRECT = 100;

    private static final int MOST_COLUMNS_SHOWN = 10;

    private final BothSides<Table> tables;
    private final BothSides<String> conditions;
    private final List<String> identifying;
    private final String rowHash;
    private final String keyHash;

    /**
     * @param tables the target's must be able to hold the layout's rows
     * @param condition picks the source's rows; the target should have no others
     */
    public HashedRows(BothSides<Table> tables, TableMapping mapping, String condition) {
        this(tables, mapping, new BothSides<>(condition, "true"));
    }

    /** @param conditions pick the rows that count on each side */
    public HashedRows(BothSides<Table> tables, TableMapping mapping, BothSides<String> conditions) {
        TableLayout layout = mapping.layout();
        List<String> compared = mapping.comparedColumns(tables.source(), tables.target());
        this.tables = tables;
        this.conditions = conditions;
        this.identifying = layout.key().isEmpty() ? compared : layout.key();
        this.rowHash = hashOf(compared, tables);
        this.keyHash = layout.key().isEmpty() ? rowHash : hashOf(layout.key(), tables);
    }

    /** The hashes of strings depend on the processor's byte order. */
    public static boolean areComparable(BothSides<PgConnection> sides) {
        String probe = "SELECT hashtextextended('byte order' COLLATE \"C\", 0)";
        return sides.source().queryLong(probe) == sides.target().queryLong(probe);
    }

    public Table table(Side side) {
        return tables.on(side);
    }

    /** @param range a condition */
    public Sum sum(PgConnection connection, String range) {
        return connection
                .queryOnce(
                        "SELECT count(*), coalesce(sum(" + rowHash + "), 0)::text" + from(connection, range),
                        row -> Sum.read(row, 1))
                .get(0);
    }

    /** The keys of some rows, as in {@code (id)=(4711)}. A table without a key shows its first columns. */
    public Map<RowLocation, String> keysAt(PgConnection connection, List<RowLocation> places) {
        List<String> shown = identifying.stream().limit(MOST_COLUMNS_SHOWN).toList();
        String names = shown.stream().map(Sql::readable).collect(joining(", ", "(", ")"));
        String values = shown.stream()
                .map(name -> ", CASE num_nulls(%1$s) WHEN 1 THEN 'null' ELSE left(format('%%s', %1$s), 100) END"
                        .formatted(Sql.identifier(name)))
                .collect(joining());
        // As bytes, since a SQL_ASCII database may hold what is not UTF-8.
        String text = "convert_to(concat_ws(', ', NULL" + values + "), '"
                + (connection.encoding().equals("SQL_ASCII") ? "SQL_ASCII" : "UTF8") + "')";
        return connection
                .queryOnce(
                        "SELECT tableoid, ctid, " + text + from(connection, RowLocation.condition(places)),
                        row -> Map.entry(
                                RowLocation.read(row, 1),
                                names + "=(" + new String(row.bytes(3), StandardCharsets.UTF_8) + ")"))
                .stream()
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
    }

    String rowHash() {
        return rowHash;
    }

    /** The whole row's, if there is no key. */
    String keyHash() {
        return keyHash;
    }

    String from(PgConnection connection, String range) {
        return " FROM " + table(connection.side()).rows() + " WHERE (" + conditions.on(connection.side()) + ") AND "
                + range;
    }

    private static String hashOf(List<String> names, BothSides<Table> tables) {
        Map<String, Column> onSource = tables.source().columnsByName();
        Map<String, Column> onTarget = tables.target().columnsByName();
        List<String> parts = new ArrayList<>(List.of(seed()));
        List<String> asText = new ArrayList<>();
        for (String name : names) {
            Column column = requireNonNull(onSource.get(name));
            String direct = column.type().matches("character\\(\\d+\\)") ? PADDED : DIRECT.get(column.bareType());
            if (direct != null
                    && parts.size() < MOST_DIRECT
                    && column.type().equals(requireNonNull(onTarget.get(name)).type())) {
                parts.add("coalesce(" + direct.formatted(Sql.identifier(name), seed()) + ", " + seed() + ")");
            } else {
                asText.add(name);
            }
        }
        if (!asText.isEmpty()) {
            parts.add("hashtextextended(ROW(" + Sql.identifiers(asText) + ")::text COLLATE \"C\", " + seed() + ")");
        }
        // Mixed once more, or two rows could swap a value and leave the sum nearly as it was.
        return "hashint4extended(0, " + String.join(" # ", parts) + ")";
    }

    private static String seed() {
        return "'" + ThreadLocalRandom.current().nextLong() + "'::int8";
    }
}
