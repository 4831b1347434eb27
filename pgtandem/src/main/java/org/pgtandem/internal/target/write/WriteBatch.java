package org.pgtandem.internal.target.write;

import java.util.List;
import java.util.Map;
import org.pgtandem.internal.source.decode.RowChange;

/**
 * The changes that are written in one go, in order within each table.
 *
 * @param expendable whether a failure may abort the whole transaction without naming the change at fault. That holds for
 *     a transaction that is applied before its commit, since it is then simply read again
 */
public record WriteBatch(Map<TableWriter, List<RowChange>> tables, boolean onlyInserts, boolean expendable) {
    public int size() {
        return tables.values().stream().mapToInt(List::size).sum();
    }
}
