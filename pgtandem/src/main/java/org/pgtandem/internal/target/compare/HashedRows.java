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
 * Represents one table's rows on the source and the target as 64-bit hashes, which the servers compute. An instance is
 * immutable.
 *
 * <p>A hash depends on every byte of each value's text, and not on any collation or equality operator, so 1.0 differs
 * from 1.00. The seeds are random, so rows that collide in one comparison, at odds of 1 in 2^64, do not collide in the
 * next.
 */
public final class HashedRows {
    /**
     * The number of rows and the sum of their hashes. Sums of disjoint sets of rows can be added, and duplicate rows
     * each count.
     */
    public record Sum(long rows, long hash) {
        public static final Sum ZERO = new Sum(0, 0);

        static Sum read(Row row, int column) {
            return new Sum(row.number(column), new BigInteger(row.text(column + 1)).longValue());
        }

        public Sum plus(Sum other) {
            return new Sum(rows + other.rows, hash + other.hash);
        }
    }

    /**
     * The hash expressions for types that are hashed without conversion to text, which is several times faster.
     * PostgreSQL's own bigint hash is not used, because it first folds the value to 32 bits.
     */
    private static final Map<String, String> DIRECT = Map.of(
            "smallint", "hashint4extended(%s, %s)",
            "integer", "hashint4extended(%s, %s)",
            "boolean", "hashint4extended(%s::int, %s)",
            "bigint", "hashint4extended(0, %s # %s)",
            "uuid", "uuid_hash_extended(%s, %s)",
            "text", "hashtextextended(%s COLLATE \"C\", %s)",
            "character varying", "hashtextextended(%s COLLATE \"C\", %s)");

    /**
     * The hash expression for {@code character(n)}. It ignores trailing blanks, so it is only correct for a column with
     * a declared length.
     */
    private static final String PADDED = "hashbpcharextended(%s COLLATE \"C\", %s)";

    /**
     * Limits the number of directly hashed columns, so that the expression does not exceed the server's stack depth.
     */
    private static final int MAX_DIRECT_COLUMNS = 100;

    private static final int MAX_COLUMNS_SHOWN = 10;

    private final BothSides<Table> tables;
    private final BothSides<String> conditions;
    private final List<String> identifying;
    private final String rowHash;
    private final String keyHash;

    /**
     * Prepares the hashes for a table whose target rows are all compared.
     *
     * @param tables the table on each side. The target's table must be able to store the mapping's rows
     * @param condition selects the source's rows. The target should have no other rows
     */
    public HashedRows(BothSides<Table> tables, TableMapping mapping, String condition) {
        this(tables, mapping, new BothSides<>(condition, "true"));
    }

    /**
     * Prepares the hashes for a table.
     *
     * @param conditions select the rows to compare on each side
     */
    public HashedRows(BothSides<Table> tables, TableMapping mapping, BothSides<String> conditions) {
        TableLayout layout = mapping.layout();
        List<String> compared = mapping.comparedColumns(tables.source(), tables.target());
        this.tables = tables;
        this.conditions = conditions;
        this.identifying = layout.key().isEmpty() ? compared : layout.key();
        this.rowHash = hashOf(compared, tables);
        this.keyHash = layout.key().isEmpty() ? rowHash : hashOf(layout.key(), tables);
    }

    /**
     * Returns whether the two servers compute the same hashes. They may not, because string hashes depend on the
     * processor's byte order.
     */
    public static boolean areComparable(BothSides<PgConnection> sides) {
        String probe = "SELECT hashtextextended('byte order' COLLATE \"C\", 0)";
        return sides.source().queryLong(probe) == sides.target().queryLong(probe);
    }

    public Table table(Side side) {
        return tables.on(side);
    }

    /**
     * Counts one side's rows and sums their hashes.
     *
     * @param range an SQL condition that selects the rows
     */
    public Sum sum(PgConnection connection, String range) {
        return connection
                .queryUnprepared(
                        "SELECT count(*), coalesce(sum(" + rowHash + "), 0)::text" + fromClause(connection, range),
                        row -> Sum.read(row, 1))
                .get(0);
    }

    /**
     * Returns the keys of the rows at these locations, formatted as in {@code (id)=(4711)}. For a table without a key,
     * the first columns are shown.
     */
    public Map<RowLocation, String> keysAt(PgConnection connection, List<RowLocation> locations) {
        List<String> shown = identifying.stream().limit(MAX_COLUMNS_SHOWN).toList();
        String names = shown.stream().map(Sql::readable).collect(joining(", ", "(", ")"));
        String values = shown.stream()
                .map(name -> ", CASE num_nulls(%1$s) WHEN 1 THEN 'null' ELSE left(format('%%s', %1$s), 100) END"
                        .formatted(Sql.identifier(name)))
                .collect(joining());
        // The text is fetched as bytes, because a SQL_ASCII database may contain text that is not valid UTF-8.
        String text = "convert_to(concat_ws(', ', NULL" + values + "), '"
                + (connection.encoding().equals("SQL_ASCII") ? "SQL_ASCII" : "UTF8") + "')";
        return connection
                .queryUnprepared(
                        "SELECT tableoid, ctid, " + text + fromClause(connection, RowLocation.condition(locations)),
                        row -> Map.entry(
                                RowLocation.read(row, 1),
                                names + "=(" + new String(row.bytes(3), StandardCharsets.UTF_8) + ")"))
                .stream()
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
    }

    String rowHash() {
        return rowHash;
    }

    /** Returns the SQL expression for the hash of the key, or of the whole row if the table has no key. */
    String keyHash() {
        return keyHash;
    }

    String fromClause(PgConnection connection, String range) {
        return " FROM " + table(connection.side()).fromItem() + " WHERE (" + conditions.on(connection.side()) + ") AND "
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
                    && parts.size() < MAX_DIRECT_COLUMNS
                    && column.type().equals(requireNonNull(onTarget.get(name)).type())) {
                parts.add("coalesce(" + direct.formatted(Sql.identifier(name), seed()) + ", " + seed() + ")");
            } else {
                asText.add(name);
            }
        }
        if (!asText.isEmpty()) {
            parts.add("hashtextextended(ROW(" + Sql.identifiers(asText) + ")::text COLLATE \"C\", " + seed() + ")");
        }
        // The combined value is hashed again. Otherwise two rows could swap a value and leave the sum nearly unchanged.
        return "hashint4extended(0, " + String.join(" # ", parts) + ")";
    }

    private static String seed() {
        return "'" + ThreadLocalRandom.current().nextLong() + "'::int8";
    }
}
