package org.pgtandem.internal.stream;

import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.source.TableLayout;

/**
 * What a stream knows of a table, from one position on.
 *
 * @param since the first position at which this holds
 * @param membership the OID of its entry in our publication; zero if it has none, or one that we cannot vouch for
 * @param numbers those of the layout's columns, in its order
 */
record StreamTable(
        long oid,
        Lsn since,
        Standing standing,
        long membership,
        Table.Storage storage,
        TableLayout layout,
        List<Long> numbers,
        List<String> alwaysIdentity,
        long copiedRows) {
    /** How what was delivered compares with the table. */
    enum Standing {
        /** Its first snapshot is still to come, and will hold its changes until then. */
        AWAITED,
        /** Its changes are delivered, but its rows must be sent again. */
        STALE,
        /** It was made from a masked table. Nothing of it is delivered until the user has decided; see {@link DerivedTables}. */
        UNDECIDED,
        /** The same for one of unknown origin, until its snapshot has looked at it. */
        UNCHECKED,
        CURRENT,
        DROPPED
    }

    static StreamTable of(
            Table table, int sourceMajor, Lsn since, Standing standing, long membership, long copiedRows) {
        TableLayout layout = TableLayout.of(table, sourceMajor, List.of());
        return new StreamTable(
                table.oid(),
                since,
                standing,
                membership,
                table.storage(),
                layout,
                table.columns().stream()
                        .filter(column -> layout.columns().contains(column.name()))
                        .map(column -> (long) column.number())
                        .toList(),
                table.columns().stream()
                        .filter(column -> column.generation() == Column.Generation.ALWAYS_IDENTITY)
                        .map(Column::name)
                        .toList(),
                copiedRows);
    }

    Map<Integer, String> numberedColumns() {
        return IntStream.range(0, numbers.size())
                .boxed()
                .collect(Collectors.toMap(place -> numbers.get(place).intValue(), layout.columns()::get));
    }

    boolean needsSnapshot() {
        return awaitsFirstSnapshot() || standing == Standing.STALE;
    }

    boolean awaitsFirstSnapshot() {
        return standing == Standing.AWAITED || mayHoldMaskedValues();
    }

    boolean mayHoldMaskedValues() {
        return standing == Standing.UNDECIDED || standing == Standing.UNCHECKED;
    }

    /** The standing that it gets when its rows can no longer be vouched for. */
    Standing outdated() {
        return awaitsFirstSnapshot() ? standing : Standing.STALE;
    }

    StreamTable with(Lsn from, Standing now, long entry) {
        return new StreamTable(oid, from, now, entry, storage, layout, numbers, alwaysIdentity, copiedRows);
    }

    StreamTable with(Table.Storage now) {
        return new StreamTable(oid, since, standing, membership, now, layout, numbers, alwaysIdentity, copiedRows);
    }
}
