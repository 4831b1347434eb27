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
 * Compares the values that the source and the target have computed for one table's stored generated columns. Only rows
 * that are equal in all other columns are counted, so a row that differs for another reason is left to {@code verify}.
 * Both connections must stay in transactions that see the same position of the stream.
 */
public final class ComputedValues {
    /** The number of differing rows at which counting stops. */
    public static final int MAX_COUNTED = 1000;

    private static final int ROWS_PER_QUERY = 20_000;

    private final BothSides<PgConnection> sides;
    private final BothSides<Table> tables;
    private final HashedRows rows;
    private final boolean hasInputs;

    /**
     * Creates a comparison for one table.
     *
     * @param condition selects the source's rows that are replicated
     */
    public ComputedValues(
            BothSides<PgConnection> sides, BothSides<Table> tables, TableMapping mapping, String condition) {
        TableLayout layout = mapping.layout();
        this.sides = sides;
        this.tables = tables;
        this.hasInputs = !layout.writtenColumns().isEmpty();
        TableMapping keyedByInputs = new TableMapping(
                layout.withKey(layout.writtenColumns()), mapping.targetName(), mapping.filter(), mapping.rows());
        this.rows = new HashedRows(tables, keyedByInputs, condition);
    }

    /**
     * Returns whether the rows with these keys are equal in all columns. If it returns false, {@link #countDiffering}
     * shows whether generated values are the cause.
     */
    public boolean areEqualAt(List<ChangedKeys> keys) {
        if (!keys.stream().allMatch(some -> some.canLocateIn(tables.source()) && some.canLocateIn(tables.target()))) {
            return false;
        }
        // The two sides are queried one after the other, because both queries use the same parameter objects.
        return sumAt(sides.source(), keys).equals(sumAt(sides.target(), keys));
    }

    /**
     * Counts the rows whose generated values differ. It reads the whole table once if the table is equal, and otherwise
     * up to three times.
     */
    public int countDiffering() {
        BothSides<HashedRows.Sum> sums = BothSides.queryBoth(sides, connection -> rows.sum(connection, "true"));
        if (sums.source().equals(sums.target())) {
            return 0;
        }
        DifferingRows differingRows = new DifferingRows(sides, rows);
        int count = 0;
        for (Optional<DifferingRows.Mismatch> next = differingRows.next();
                next.isPresent() && count < MAX_COUNTED;
                next = differingRows.next()) {
            if (next.get().kind() == (hasInputs ? Difference.Kind.CHANGED : Difference.Kind.MISSING)) {
                count++;
            }
        }
        differingRows.finish();
        return count;
    }

    private HashedRows.Sum sumAt(PgConnection connection, List<ChangedKeys> keys) {
        List<RowLocation> locations = keys.stream()
                .flatMap(some ->
                        some.locate(connection, tables.on(connection.side()), row -> RowLocation.read(row, 2)).stream())
                .distinct()
                .toList();
        return Lists.split(locations, ROWS_PER_QUERY).stream()
                .map(some -> rows.sum(connection, RowLocation.condition(some)))
                .reduce(HashedRows.Sum.ZERO, HashedRows.Sum::plus);
    }
}
