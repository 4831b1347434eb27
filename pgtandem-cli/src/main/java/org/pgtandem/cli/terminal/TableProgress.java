package org.pgtandem.cli.terminal;

import java.util.Comparator;
import java.util.List;
import org.pgtandem.model.TableStatus;

/** Computes the copy progress of tables, and the order in which to list them. */
public final class TableProgress {
    private static final List<TableStatus.State> BY_URGENCY = List.of(
            TableStatus.State.BLOCKED,
            TableStatus.State.COPYING,
            TableStatus.State.CATCHING_UP,
            TableStatus.State.QUEUED,
            TableStatus.State.READY);

    public static final Comparator<TableStatus> MOST_URGENT_FIRST =
            Comparator.comparingInt(table -> BY_URGENCY.indexOf(table.state()));

    private TableProgress() {}

    public static List<TableStatus> inState(List<TableStatus> tables, TableStatus.State state) {
        return tables.stream().filter(table -> table.state() == state).toList();
    }

    public static double fraction(TableStatus table) {
        return table.state() == TableStatus.State.READY ? 1 : Math.max(0, Math.min(1, table.copiedFraction()));
    }

    /** Returns the copied fraction of all tables, weighted by their sizes. */
    public static double totalFraction(List<TableStatus> tables) {
        double all = 0;
        double done = 0;
        for (TableStatus table : tables) {
            double weight = (double) Math.max(1, table.sizeBytes());
            all += weight;
            done += weight * fraction(table);
        }
        return all == 0 ? 0 : done / all;
    }
}
