package org.pgtandem.internal.target.write;

import java.util.List;
import java.util.Map;
import org.pgtandem.internal.source.decode.RowChange;

/**
 * The changes that are written in one go, in order within each table.
 *
 * @param expendable whether a failure may take the whole transaction with it, unexplained
 */
public record WriteBatch(Map<TableWriter, List<RowChange>> tables, boolean onlyInserts, boolean expendable) {
    public int size() {
        return tables.values().stream().mapToInt(List::size).sum();
    }
}
