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
    static final int[] NO_INDEXES = {};

    private final ColumnBinding binding;
    private final List<Column> matched;
    private final int[] matchedIndexes;
    private final ArrayStatement deletes;
    private final Map<BitSet, ArrayStatement> updates = new LinkedHashMap<>();
    private final BitSet assigned = new BitSet();

    /**
     * Creates an empty collection.
     *
     * @param matched the columns that identify a row
     * @param matchedIndexes the indexes of those columns' values in the {@code match} tuples given to {@link #add}
     */
    DeletesAndUpdates(ColumnBinding binding, List<Column> matched, int[] matchedIndexes) {
        this.binding = binding;
        this.matched = matched;
        this.matchedIndexes = matchedIndexes;
        this.deletes = statement(binding.deleteStatement(matched), NO_INDEXES);
    }

    void add(NetChanges.NetRow row, Tuple match) {
        Tuple values = row.values;
        if (values == null) {
            deletes.add(match, match);
            return;
        }
        if (binding.writtenIndexes.length == 0) {
            return;
        }
        findAssigned(requireNonNull(row.origin), values);
        ArrayStatement update = updates.get(assigned);
        if (update == null) {
            int[] indexes = assigned.stream().toArray();
            update = statement(binding.updateStatement(matched, indexes), indexes);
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
        deletes.addTo(pipeline, binding.code, onMissing);
        for (ArrayStatement update : updates.values()) {
            update.addTo(pipeline, binding.code, missing -> {
                throw RowCountException.missingRow();
            });
        }
    }

    /**
     * Computes the set of columns to assign. It omits unchanged TOAST values, unchanged key columns and unchanged
     * identity columns.
     */
    private void findAssigned(Tuple origin, Tuple values) {
        for (int index : binding.writtenIndexes) {
            assigned.set(index, !values.isUnchanged(index));
        }
        for (int index : binding.keyIndexes) {
            if ((!binding.keyless || binding.columns.get(index).generation() == Column.Generation.ALWAYS_IDENTITY)
                    && values.sameValue(origin, index)) {
                assigned.clear(index);
            }
        }
        if (assigned.isEmpty()) {
            assigned.set(binding.keyIndexes[0]);
        }
    }

    private ArrayStatement statement(String sql, int[] assignedIndexes) {
        List<BinaryType> matchedTypes = binding.keyless
                ? Collections.nCopies(matched.size(), binding.textParameterType())
                : binding.parameterTypesAt(matchedIndexes);
        return new ArrayStatement(
                sql,
                matchedIndexes,
                assignedIndexes,
                Stream.concat(matchedTypes.stream(), binding.parameterTypesAt(assignedIndexes).stream())
                        .toList());
    }
}
