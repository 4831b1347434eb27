package org.pgtandem.internal.subscription.apply;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.write.TableWriter;
import org.pgtandem.internal.util.Lazy;
import org.pgtandem.internal.util.Lists;

/**
 * Caches the writers of the tables that are ready. A writer is opened when its table's first change arrives, together
 * with the writers that are about to be needed. With a distant target, opening hundreds of writers one by one would
 * take many seconds.
 */
final class TableWriters {
    private record Formats(TableWriter text, Supplier<TableWriter> binary) {}

    private final TargetTransaction transaction;
    private final Map<Long, Formats> open = new HashMap<>();

    TableWriters(TargetTransaction transaction) {
        this.transaction = transaction;
    }

    /**
     * Returns a table's writer, and opens it if necessary.
     *
     * @param upcoming the tables whose writers are opened along with this one; called only if this writer is not open
     *     yet
     */
    TableWriter of(StoredTable table, boolean binary, Supplier<List<StoredTable>> upcoming) {
        Formats formats = open.get(table.oid());
        if (formats == null) {
            openAll(upcoming.get().stream()
                    .filter(each -> !open.containsKey(each.oid()))
                    .toList());
            formats = open.computeIfAbsent(
                    table.oid(),
                    unused -> formatsOf(TableWriter.open(transaction.connectionForReading(), table.mapping())));
        }
        return binary ? formats.binary().get() : formats.text();
    }

    void forget(long oid) {
        open.remove(oid);
    }

    void forgetAll() {
        open.clear();
    }

    private void openAll(List<StoredTable> tables) {
        for (List<StoredTable> chunk : Lists.split(tables, Tables.TABLES_PER_QUERY)) {
            Map<TargetName, TableWriter> writers = TableWriter.openAll(
                    transaction.connectionForReading(),
                    chunk.stream().map(StoredTable::mapping).toList());
            for (StoredTable table : chunk) {
                TableWriter writer = writers.get(table.targetName());
                if (writer != null) {
                    open.put(table.oid(), formatsOf(writer));
                }
            }
        }
    }

    private static Formats formatsOf(TableWriter writer) {
        return new Formats(writer, new Lazy<>(writer::forBinary));
    }
}
