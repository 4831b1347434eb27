package org.pgtandem.internal.source;

import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toSet;

import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableName;

/**
 * The definition under which a source table's rows are copied and its changes are read. If the source's definition
 * stops matching the layout, the table has to be copied again. A layout says nothing about the target.
 *
 * @param name the table's name on the source
 * @param columns the names of the columns in a change, in the stream's order
 * @param types the types of those columns
 * @param generated those among them that the target computes for itself
 * @param key the columns that identify a row; empty when only the whole row does
 * @param signature what a Relation message must match: the columns' signatures, joined by {@link #signatureOf}
 * @param lineage the columns' numbers and the table's parents, which distinguish a column from a later column of the
 *     same name, and a partition from a detached table
 */
public record TableLayout(
        TableName name,
        List<String> columns,
        List<String> types,
        List<String> generated,
        List<String> key,
        String signature,
        String lineage) {

    /**
     * Returns the layout of a table as it is defined now.
     *
     * @param sourceMajor the source's major version. From 18 the stream includes stored generated columns, because FULL
     *     identity requires them there
     * @param listed the column list of the table's entry in the publication; empty for all columns
     */
    public static TableLayout of(Table table, int sourceMajor, List<String> listed) {
        boolean storedToo = sourceMajor >= 18 && listed.isEmpty();
        List<Column> streamed = table.columns().stream()
                .filter(column -> column.isGenerated()
                        ? storedToo && column.generation() == Column.Generation.STORED
                        : listed.isEmpty() || listed.contains(column.name()))
                .toList();
        return new TableLayout(
                table.name(),
                streamed.stream().map(Column::name).toList(),
                streamed.stream().map(Column::type).toList(),
                streamed.stream().filter(Column::isGenerated).map(Column::name).toList(),
                table.key(),
                signatureOf(streamed.stream().map(Column::signature).toList()),
                table.columns().stream()
                                .map(column -> String.valueOf(column.number()))
                                .collect(joining(",")) + " " + table.parents());
    }

    public static String signatureOf(List<String> columnSignatures) {
        return String.join(",", columnSignatures);
    }

    public TableLayout renamed(TableName newName) {
        return new TableLayout(newName, columns, types, generated, key, signature, lineage);
    }

    /** Returns this layout with other columns to identify a row. */
    public TableLayout withKey(List<String> newKey) {
        return new TableLayout(name, columns, types, generated, newKey, signature, lineage);
    }

    /** The numbers of all the table's columns, replicated or not. */
    public Set<Integer> columnNumbers() {
        return Stream.of(lineage.substring(0, lineage.indexOf(' ')).split(",", -1))
                .filter(number -> !number.isEmpty())
                .map(Integer::valueOf)
                .collect(toSet());
    }

    /** The columns whose values we write. */
    public List<String> writtenColumns() {
        return columns.stream().filter(column -> !generated.contains(column)).toList();
    }

    /**
     * Returns the indexes, within a change, of the columns that identify a row: the key columns, or all written columns
     * if there is no key.
     */
    public int[] identifyingIndexes() {
        return indexesOf(key.isEmpty() ? writtenColumns() : key);
    }

    public int[] indexesOf(List<String> names) {
        Set<String> wanted = Set.copyOf(names);
        return IntStream.range(0, columns.size())
                .filter(index -> wanted.contains(columns.get(index)))
                .toArray();
    }

    /** Returns the written columns as a column list for COPY and INSERT, or an empty string if the table has none. */
    public String columnList() {
        List<String> written = writtenColumns();
        return written.isEmpty() ? "" : " (" + Sql.identifiers(written) + ")";
    }
}
