package org.pgtandem.internal.target.write;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Pipeline;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.PlannerCalls;
import org.pgtandem.internal.source.decode.Tuple;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Finds the rows of a target table that a change conflicts with. If the target refuses a search, the search finds
 * nothing.
 */
final class ConflictingRows {
    private static final Logger LOG = LoggerFactory.getLogger(ConflictingRows.class);

    /**
     * A row on the target.
     *
     * @param tableOidAndCtid the row's tableoid and ctid
     */
    record Found(List<String> tableOidAndCtid, String text) {
        Tuple location() {
            return Tuple.of(tableOidAndCtid.get(0), tableOidAndCtid.get(1));
        }
    }

    private final PgConnection target;
    private final ColumnBinding binding;

    ConflictingRows(PgConnection target, ColumnBinding binding) {
        this.target = target;
        this.binding = binding;
    }

    Optional<Found> withKeyOf(Tuple row) {
        return binding.keyless || row.hasUnchanged(binding.keyIndexes)
                ? Optional.empty()
                : find(
                        binding.statements.locateByKey(binding.columnsAt(binding.keyIndexes)),
                        row,
                        binding.keyIndexes,
                        hits -> hits.size() == 1 ? hits : List.of());
    }

    /**
     * Returns one of the rows that collide with the given row in an index. Finds nothing if the index needs a value
     * that the change does not contain.
     *
     * @param updatedRow the row that is being updated. It is ignored, because its old values can overlap its new ones
     */
    Optional<Found> collidingWith(Tuple row, String indexName, Optional<Found> updatedRow) {
        int[] known = IntStream.range(0, row.size())
                .filter(position -> !row.isUnchanged(position))
                .toArray();
        return UniqueIndex.named(target, indexName)
                .flatMap(index -> find(
                        binding.statements.locateInIndex(binding.columnsAt(known), index),
                        row,
                        known,
                        hits -> hits.stream()
                                .filter(hit -> updatedRow
                                        .filter(found -> found.tableOidAndCtid().equals(hit))
                                        .isEmpty())
                                .toList()));
    }

    void delete(Pipeline pipeline, Found row) {
        ArrayStatement statement = new ArrayStatement(
                binding.statements.delete(KeylessRows.LOCATION),
                KeylessRows.LOCATION_INDEXES,
                DeletesAndUpdates.NO_INDEXES,
                List.of(binding.textParameterType(), binding.textParameterType()));
        statement.add(row.location(), row.location());
        statement.addTo(pipeline, binding.code, missing -> {});
    }

    /**
     * Runs a query for row locations, and reads the first eligible row.
     *
     * @param eligible filters the locations that the query returns
     */
    private Optional<Found> find(String query, Tuple row, int[] indexes, UnaryOperator<List<List<String>>> eligible) {
        ArrayStatement statement =
                new ArrayStatement(query, indexes, DeletesAndUpdates.NO_INDEXES, binding.parameterTypesAt(indexes));
        statement.add(row, row);
        List<Found> found = new ArrayList<>();
        try {
            target.inSavepoint(() -> {
                List<List<String>> locations = eligible.apply(
                        statement.locate(target, binding.code, hit -> List.of(hit.text(2), hit.text(3))));
                if (!locations.isEmpty()) {
                    found.addAll(read(locations.get(0).get(0), locations.get(0).get(1)));
                }
            });
        } catch (DatabaseException failure) {
            if (failure.isTransientOrDiskFull()) {
                throw failure;
            }
            LOG.debug("could not look for a row of {}", binding.table.name(), failure);
        }
        return found.stream().findFirst();
    }

    /**
     * Reads the row at a location as text. It uses {@code format}, which calls only the type's output function, because
     * a cast to text could run the table owner's code.
     */
    private List<Found> read(String tableOid, String position) {
        PlannerCalls.requireSafeToQuery(target, binding.table);
        List<Column> columns = binding.columnsAt(binding.writtenIndexes);
        String values = columns.stream()
                .map(column -> "t." + Sql.identifier(column.name()))
                .map(value -> "CASE num_nulls(" + value + ") WHEN 1 THEN 'null' ELSE convert_to(left(format('%s', "
                        + value + "), " + (RowText.MAX_BYTES + 1) + "), getdatabaseencoding()) END")
                .collect(joining(", "));
        RowText text = new RowText(binding);
        return target.queryUnprepared(
                "SELECT " + values + " FROM " + binding.table.fromItem() + " t WHERE t.tableoid = "
                        + Sql.literal(tableOid) + " AND t.ctid = " + Sql.literal(position),
                row -> new Found(
                        List.of(tableOid, position),
                        RowText.of(
                                columns,
                                IntStream.rangeClosed(1, columns.size())
                                        .mapToObj(row::bytes)
                                        .map(bytes -> text.value(bytes, 0, bytes.length))
                                        .toList())));
    }
}
