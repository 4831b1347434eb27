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
     * @param place the row's tableoid and ctid
     */
    record Found(List<String> place, String text) {
        Tuple location() {
            return Tuple.of(place.get(0), place.get(1));
        }
    }

    private final PgConnection target;
    private final ColumnBinding shape;

    ConflictingRows(PgConnection target, ColumnBinding shape) {
        this.target = target;
        this.shape = shape;
    }

    Optional<Found> withKeyOf(Tuple row) {
        return shape.keyless || row.hasUnchanged(shape.keyPlaces)
                ? Optional.empty()
                : find(
                        shape.statements.locateByKey(shape.columnsAt(shape.keyPlaces)),
                        row,
                        shape.keyPlaces,
                        hits -> hits.size() == 1 ? hits : List.of());
    }

    /**
     * Returns one of the rows that collide with the given row in an index. Finds nothing if the index needs a value
     * that the change does not contain.
     *
     * @param own the row that is being updated. It is ignored, because its old values can overlap its new ones
     */
    Optional<Found> collidingWith(Tuple row, String indexName, Optional<Found> own) {
        int[] known = IntStream.range(0, row.size())
                .filter(place -> !row.isUnchanged(place))
                .toArray();
        return UniqueIndex.named(target, indexName)
                .flatMap(index -> find(
                        shape.statements.locateInIndex(shape.columnsAt(known), index),
                        row,
                        known,
                        hits -> hits.stream()
                                .filter(hit -> own.filter(found -> found.place().equals(hit))
                                        .isEmpty())
                                .toList()));
    }

    void delete(Pipeline pipeline, Found row) {
        ArrayStatement statement = new ArrayStatement(
                shape.statements.delete(KeylessRows.LOCATION),
                KeylessRows.LOCATION_PLACES,
                DeletesAndUpdates.NO_PLACES,
                List.of(shape.textCarrier(), shape.textCarrier()));
        statement.add(row.location(), row.location());
        statement.addTo(pipeline, shape.code, missing -> {});
    }

    /**
     * Runs a query for row locations, and reads the first eligible row.
     *
     * @param eligible filters the locations that the query returns
     */
    private Optional<Found> find(String query, Tuple row, int[] places, UnaryOperator<List<List<String>>> eligible) {
        ArrayStatement statement =
                new ArrayStatement(query, places, DeletesAndUpdates.NO_PLACES, shape.carriersAt(places));
        statement.add(row, row);
        List<Found> found = new ArrayList<>();
        try {
            target.inSavepoint(() -> {
                List<List<String>> locations =
                        eligible.apply(statement.locate(target, shape.code, hit -> List.of(hit.text(2), hit.text(3))));
                if (!locations.isEmpty()) {
                    found.addAll(read(locations.get(0).get(0), locations.get(0).get(1)));
                }
            });
        } catch (DatabaseException failure) {
            if (failure.isPassing()) {
                throw failure;
            }
            LOG.debug("could not look for a row of {}", shape.table.name(), failure);
        }
        return found.stream().findFirst();
    }

    /**
     * Reads the row at a location as text. It uses {@code format}, which calls only the type's output function, because
     * a cast to text could run the table owner's code.
     */
    private List<Found> read(String part, String place) {
        PlannerCalls.requireNone(target, shape.table);
        List<Column> columns = shape.columnsAt(shape.writtenPlaces);
        String values = columns.stream()
                .map(column -> "t." + Sql.identifier(column.name()))
                .map(value -> "CASE num_nulls(" + value + ") WHEN 1 THEN 'null' ELSE convert_to(left(format('%s', "
                        + value + "), " + (RowText.MOST_BYTES + 1) + "), getdatabaseencoding()) END")
                .collect(joining(", "));
        RowText text = new RowText(shape);
        return target.queryOnce(
                "SELECT " + values + " FROM " + shape.table.rows() + " t WHERE t.tableoid = " + Sql.literal(part)
                        + " AND t.ctid = " + Sql.literal(place),
                row -> new Found(
                        List.of(part, place),
                        RowText.of(
                                columns,
                                IntStream.rangeClosed(1, columns.size())
                                        .mapToObj(row::bytes)
                                        .map(bytes -> text.value(bytes, 0, bytes.length))
                                        .toList())));
    }
}
