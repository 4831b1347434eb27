package org.pgtandem.internal.target.compare;

import java.util.List;
import java.util.Optional;
import org.pgtandem.internal.mapping.TableMapping;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.source.TableLayout;
import org.pgtandem.internal.target.write.ChangedKeys;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.Difference;

/**
 * Compares what the two sides have computed for one table's stored generated columns. Only rows that agree in all other
 * columns count, so one that differs for another reason is left to {@code verify}. Both connections must stay in
 * transactions that see the same point of the stream.
 */
public final class ComputedValues {
    /** Counting ends here. */
    public static final int MOST_COUNTED = 1000;

    private static final int ROWS_AT_ONCE = 20_000;

    private final BothSides<PgConnection> sides;
    private final BothSides<Table> tables;
    private final HashedRows rows;
    private final boolean hasInputs;

    /** @param condition picks the source's rows that are replicated */
    public ComputedValues(
            BothSides<PgConnection> sides, BothSides<Table> tables, TableMapping mapping, String condition) {
        TableLayout layout = mapping.layout();
        this.sides = sides;
        this.tables = tables;
        this.hasInputs = !layout.written().isEmpty();
        TableMapping keyedByInputs = new TableMapping(
                layout.withKey(layout.written()), mapping.targetName(), mapping.filter(), mapping.rows());
        this.rows = new HashedRows(tables, keyedByInputs, condition);
    }

    /** Whether the rows with these keys are equal in all columns. If not, {@link #countDiffering} tells more. */
    public boolean areEqualAt(List<ChangedKeys> keys) {
        if (!keys.stream().allMatch(some -> some.fit(tables.source()) && some.fit(tables.target()))) {
            return false;
        }
        // One side after the other, since the driver reads the same parameters for both.
        return sumAt(sides.source(), keys).equals(sumAt(sides.target(), keys));
    }

    /** Reads the whole table: once if it is equal, and otherwise up to three times. */
    public int countDiffering() {
        BothSides<HashedRows.Sum> sums = BothSides.ask(sides, connection -> rows.sum(connection, "true"));
        if (sums.source().equals(sums.target())) {
            return 0;
        }
        DifferingRows differingRows = new DifferingRows(sides, rows);
        int count = 0;
        for (Optional<DifferingRows.Mismatch> next = differingRows.next();
                next.isPresent() && count < MOST_COUNTED;
                next = differingRows.next()) {
            if (next.get().kind() == (hasInputs ? Difference.Kind.CHANGED : Difference.Kind.MISSING)) {
                count++;
            }
        }
        differingRows.finish();
        return count;
    }

    private HashedRows.Sum sumAt(PgConnection connection, List<ChangedKeys> keys) {
        List<RowLocation> places = keys.stream()
                .flatMap(some ->
                        some.locate(connection, tables.on(connection.side()), row -> RowLocation.read(row, 2)).stream())
                .distinct()
                .toList();
        return Lists.split(places, ROWS_AT_ONCE).stream()
                .map(some -> rows.sum(connection, RowLocation.condition(some)))
                .reduce(HashedRows.Sum.ZERO, HashedRows.Sum::plus);
    }
}
