package org.pgtandem.internal.target.write;

import java.util.List;
import java.util.Map;
import org.pgtandem.internal.source.decode.RowChange;

/**
 * Changes that are written together. Each table's changes are in stream order.
 *
 * @param expendable whether a failure may abort the whole transaction without identifying the change at fault. This is
 *     true for a source transaction that is applied before its commit, because such a transaction can simply be read
 *     again
 */
public record WriteBatch(Map<TableWriter, List<RowChange>> tables, boolean onlyInserts, boolean expendable) {
    public int size() {
        return tables.values().stream().mapToInt(List::size).sum();
    }
}
