package org.pgtandem.internal.target.write;

import static java.util.Objects.requireNonNull;

import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.function.LongConsumer;
import java.util.stream.IntStream;
import org.pgtandem.internal.pg.Pipeline;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.source.decode.Tuple;

/**
 * Deletes and updates rows in a table without a key, where only all of a row's values identify it. One query finds the
 * rows, and then they are changed by tableoid and ctid.
 */
final class KeylessRows {
    static final List<Column> LOCATION = List.of(systemColumn("tableoid", "oid"), systemColumn("ctid", "tid"));
    static final int[] LOCATION_INDEXES = {0, 1};

    private KeylessRows() {}

    /**
     * Finds the rows on the target, and adds the statements that change them to the pipeline.
     *
     * @param onMissing is called with the number of deleted rows that the target did not have, if there are any
     */
    static void add(Pipeline pipeline, ColumnBinding binding, List<NetChanges.NetRow> rows, LongConsumer onMissing) {
        List<Tuple> origins = rows.stream()
                .map(row -> ColumnBinding.requireComplete(requireNonNull(row.origin), binding.keyIndexes))
                .toList();
        ArrayStatement locate = new ArrayStatement(
                binding.statements.locate(binding.columnsAt(binding.keyIndexes), narrowingIndex(binding, origins)),
                binding.keyIndexes,
                DeletesAndUpdates.NO_INDEXES,
                binding.parameterTypesAt(binding.keyIndexes));
        origins.forEach(origin -> locate.add(origin, origin));
        // A nested loop join, chosen on a poor estimate, would take quadratic time.
        pipeline.add("SET LOCAL enable_nestloop = off");
        List<Map.Entry<NetChanges.NetRow, Tuple>> found = locate.locate(
                pipeline.flushedConnection(),
                binding.code,
                row -> Map.entry(rows.get((int) row.number(1) - 1), Tuple.of(row.text(2), row.text(3))));
        pipeline.add("SET LOCAL enable_nestloop = on");
        if (found.stream().filter(entry -> entry.getKey().values != null).count()
                < rows.stream().filter(row -> row.values != null).count()) {
            throw RowCountException.missingRow();
        }
        DeletesAndUpdates edits = new DeletesAndUpdates(binding, LOCATION, LOCATION_INDEXES);
        found.forEach(entry -> edits.add(entry.getKey(), entry.getValue()));
        edits.addTo(pipeline, onMissing);
        if (found.size() < rows.size()) {
            onMissing.accept(rows.size() - found.size());
        }
    }

    /**
     * Chooses a column by which the query can cheaply skip most rows, preferring an indexed column. Returns its index
     * among the identifying columns, or -1.
     */
    private static int narrowingIndex(ColumnBinding binding, List<Tuple> origins) {
        List<Column> columns = binding.columnsAt(binding.keyIndexes);
        return IntStream.range(0, columns.size())
                .boxed()
                .filter(index -> StatementBuilder.canNarrow(columns.get(index)))
                .sorted(Comparator.comparing(index -> !columns.get(index).leadsIndex()))
                .filter(index -> origins.stream().noneMatch(origin -> origin.isNull(binding.keyIndexes[index])))
                .findFirst()
                .orElse(-1);
    }

    private static Column systemColumn(String name, String type) {
        return new Column(name, 0, "", 0, type, type, Column.Generation.WRITTEN, false, "=", false, "", "");
    }
}
