package org.pgtandem.internal.target.write;

import static java.util.Objects.requireNonNull;

import java.util.BitSet;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.LongConsumer;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.BinaryType;
import org.pgtandem.internal.pg.Pipeline;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.source.decode.Tuple;

/**
 * Collects the deletes and updates for one table. There is one DELETE statement, and one UPDATE statement for each set
 * of assigned columns.
 */
final class DeletesAndUpdates {
    static final int[] NO_PLACES = {};

    private final ColumnBinding shape;
    private final List<Column> matched;
    private final int[] matchedPlaces;
    private final ArrayStatement deletes;
    private final Map<BitSet, ArrayStatement> updates = new LinkedHashMap<>();
    private final BitSet assigned = new BitSet();

    /**
     * Creates an empty collection.
     *
     * @param matched the columns that identify a row
     * @param matchedPlaces the indexes of those columns' values in the {@code match} tuples given to {@link #add}
     */
    DeletesAndUpdates(ColumnBinding shape, List<Column> matched, int[] matchedPlaces) {
        this.shape = shape;
        this.matched = matched;
        this.matchedPlaces = matchedPlaces;
        this.deletes = statement(shape.deleteStatement(matched), NO_PLACES);
    }

    void add(NetChanges.NetRow row, Tuple match) {
        Tuple values = row.values;
        if (values == null) {
            deletes.add(match, match);
            return;
        }
        if (shape.writtenPlaces.length == 0) {
            return;
        }
        findAssigned(requireNonNull(row.origin), values);
        ArrayStatement update = updates.get(assigned);
        if (update == null) {
            int[] places = assigned.stream().toArray();
            update = statement(shape.updateStatement(matched, places), places);
            updates.put((BitSet) assigned.clone(), update);
        }
        update.add(match, values);
    }

    boolean hasSeveralUpdates() {
        return updates.size() > 1;
    }

    /**
     * Adds the statements to a pipeline. An update of a missing row fails.
     *
     * @param onMissing is called with the number of deleted rows that the target did not have, if there are any
     */
    void addTo(Pipeline pipeline, LongConsumer onMissing) {
        deletes.addTo(pipeline, shape.code, onMissing);
        for (ArrayStatement update : updates.values()) {
            update.addTo(pipeline, shape.code, missing -> {
                throw RowCountException.missingRow();
            });
        }
    }

    /**
     * Computes the set of columns to assign. It omits unchanged TOAST values, unchanged key columns and unchanged
     * identity columns.
     */
    private void findAssigned(Tuple origin, Tuple values) {
        for (int place : shape.writtenPlaces) {
            assigned.set(place, !values.isUnchanged(place));
        }
        for (int place : shape.keyPlaces) {
            if ((!shape.keyless || shape.columns.get(place).generation() == Column.Generation.ALWAYS_IDENTITY)
                    && values.sameValue(origin, place)) {
                assigned.clear(place);
            }
        }
        if (assigned.isEmpty()) {
            assigned.set(shape.keyPlaces[0]);
        }
    }

    private ArrayStatement statement(String sql, int[] assignedPlaces) {
        List<BinaryType> matchedCarriers = shape.keyless
                ? Collections.nCopies(matched.size(), shape.textCarrier())
                : shape.carriersAt(matchedPlaces);
        return new ArrayStatement(
                sql,
                matchedPlaces,
                assignedPlaces,
                Stream.concat(matchedCarriers.stream(), shape.carriersAt(assignedPlaces).stream())
                        .toList());
    }
}
