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
    private record Forms(TableWriter text, Supplier<TableWriter> binary) {}

    private final TargetTransaction transaction;
    private final Map<Long, Forms> open = new HashMap<>();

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
        Forms forms = open.get(table.oid());
        if (forms == null) {
            openAll(upcoming.get().stream()
                    .filter(each -> !open.containsKey(each.oid()))
                    .toList());
            forms = open.computeIfAbsent(
                    table.oid(), unused -> formsOf(TableWriter.open(transaction.catalog(), table.mapping())));
        }
        return binary ? forms.binary().get() : forms.text();
    }

    void forget(long oid) {
        open.remove(oid);
    }

    void forgetAll() {
        open.clear();
    }

    private void openAll(List<StoredTable> tables) {
        for (List<StoredTable> some : Lists.split(tables, Tables.AT_ONCE)) {
            Map<TargetName, TableWriter> writers = TableWriter.openAll(
                    transaction.catalog(),
                    some.stream().map(StoredTable::mapping).toList());
            for (StoredTable table : some) {
                TableWriter writer = writers.get(table.targetName());
                if (writer != null) {
                    open.put(table.oid(), formsOf(writer));
                }
            }
        }
    }

    private static Forms formsOf(TableWriter writer) {
        return new Forms(writer, new Lazy<>(writer::forBinary));
    }
}
