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
 * What a stream knows about a table, from one position on.
 *
 * @param since the first position at which this entry is valid
 * @param membership the OID of the table's entry in our publication. Zero if it has none, or if we cannot be sure that
 *     the entry has covered all its changes
 * @param attnums the attnum of each column in the layout, in the layout's order
 */
record StreamTable(
        long oid,
        Lsn since,
        State state,
        long membership,
        Table.Storage storage,
        TableLayout layout,
        List<Long> attnums,
        List<String> alwaysIdentity,
        long copiedRows) {
    /** How the rows that the plugin has received compare with the table. */
    enum State {
        /**
         * The table's first snapshot is still to come. Its changes are not delivered, because the snapshot will contain
         * them.
         */
        AWAITED,
        /** The table's changes are delivered, but its rows must be sent again. */
        STALE,
        /**
         * The table was created from a masked table. Nothing of it is delivered until the user has decided; see
         * {@link DerivedTables}.
         */
        UNDECIDED,
        /** Like {@link #UNDECIDED}, for a table of unknown origin. The table is checked when its snapshot is taken. */
        UNCHECKED,
        CURRENT,
        DROPPED
    }

    static StreamTable of(Table table, int sourceMajor, Lsn since, State state, long membership, long copiedRows) {
        TableLayout layout = TableLayout.of(table, sourceMajor, List.of());
        return new StreamTable(
                table.oid(),
                since,
                state,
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

    Map<Integer, String> columnNamesByAttnum() {
        return IntStream.range(0, attnums.size())
                .boxed()
                .collect(Collectors.toMap(index -> attnums.get(index).intValue(), layout.columns()::get));
    }

    boolean needsSnapshot() {
        return awaitsFirstSnapshot() || state == State.STALE;
    }

    boolean awaitsFirstSnapshot() {
        return state == State.AWAITED || mayHoldMaskedValues();
    }

    boolean mayHoldMaskedValues() {
        return state == State.UNDECIDED || state == State.UNCHECKED;
    }

    /** Returns the state that the table gets when the delivered rows may no longer match it. */
    State outdatedState() {
        return awaitsFirstSnapshot() ? state : State.STALE;
    }

    StreamTable with(Lsn from, State updated, long newMembership) {
        return new StreamTable(oid, from, updated, newMembership, storage, layout, attnums, alwaysIdentity, copiedRows);
    }

    StreamTable with(Table.Storage updated) {
        return new StreamTable(oid, since, state, membership, updated, layout, attnums, alwaysIdentity, copiedRows);
    }
}
