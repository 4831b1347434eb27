package org.pgtandem.internal.subscription.apply;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.source.decode.RowChange;
import org.pgtandem.internal.target.store.ComparedStore;
import org.pgtandem.internal.target.write.ChangedKeys;
import org.pgtandem.internal.target.write.TableWriter;

/**
 * Tracks which rows have been applied since their table's generated columns were last compared with the source's.
 *
 * <p>A table is tracked if it has been passed to {@link #take}, or if it was in the {@link ComparedStore} when the
 * replication session began. The first change to a table in that store removes the table from the store, in the same
 * transaction. So after a crash, which loses the tracked keys, the whole table is compared.
 *
 * <p>Only the applier's thread uses this class. Other threads access it {@link ApplierControl#withUncomparedRows in a
 * pause}, when all tracked changes are committed.
 */
public final class UncomparedRows {
    /**
     * The changes to one table.
     *
     * @param keys the keys of all inserted and updated rows; empty if they are not known
     */
    public record Changes(boolean hasChanges, Optional<List<ChangedKeys>> keys) {}

    /**
     * The memory limit for the keys of all tables. A row's location needs about ten times as much memory as a short
     * key.
     */
    private static final long MAX_BYTES = 2 << 20;

    private static final class TrackedTable {
        boolean changed;
        boolean mayBeStored = true;

        @Nullable
        Map<TableWriter, ChangedKeys> keys = new HashMap<>();
    }

    private final Map<Long, TrackedTable> tables = new HashMap<>();
    private final LongConsumer removeFromStore;
    private long bytes;

    /** @param removeFromStore removes a table from the {@link ComparedStore}, in the open transaction */
    UncomparedRows(Set<Long> stored, LongConsumer removeFromStore) {
        this.removeFromStore = removeFromStore;
        stored.forEach(oid -> tables.put(oid, new TrackedTable()));
    }

    /**
     * Returns the changes to these tables since the last call, and starts tracking them afresh. All other tables count
     * as changed from now on, and are tracked only to remove them from the store.
     */
    public Map<Long, Changes> take(Set<Long> oids) {
        Map<Long, Changes> taken = new HashMap<>();
        for (long oid : oids) {
            TrackedTable old = tables.get(oid);
            TrackedTable fresh = new TrackedTable();
            fresh.mayBeStored = old == null || old.mayBeStored;
            tables.put(oid, fresh);
            taken.put(
                    oid,
                    old == null
                            ? new Changes(true, Optional.empty())
                            : new Changes(
                                    old.changed,
                                    Optional.ofNullable(old.keys).map(keys -> List.copyOf(keys.values()))));
        }
        tables.forEach((oid, table) -> {
            if (!oids.contains(oid)) {
                table.keys = null;
                table.changed = true;
            }
        });
        bytes = 0;
        return taken;
    }

    /** Runs {@code store}, which records the table as compared, unless the table has changed since {@link #take}. */
    public void storeIfUnchanged(long oid, Runnable store) {
        TrackedTable table = tables.get(oid);
        if (table != null && !table.changed) {
            table.mayBeStored = true;
            store.run();
        }
    }

    void row(long oid, TableWriter writer, RowChange change) {
        TrackedTable table = tables.isEmpty() ? null : touch(oid);
        if (table == null || table.keys == null) {
            return;
        }
        ChangedKeys keys = table.keys.computeIfAbsent(writer, ChangedKeys::new);
        long before = keys.bytes();
        if (bytes < MAX_BYTES && keys.add(change)) {
            bytes += keys.bytes() - before;
        } else {
            table.keys = null;
        }
    }

    void truncate(long oid) {
        touch(oid);
    }

    /** Records that the applier's transaction was rolled back, which has also undone its removals from the store. */
    void rolledBack() {
        tables.values().forEach(table -> table.mayBeStored = true);
    }

    private @Nullable TrackedTable touch(long oid) {
        TrackedTable table = tables.get(oid);
        if (table != null) {
            table.changed = true;
            if (table.mayBeStored) {
                removeFromStore.accept(oid);
                table.mayBeStored = false;
            }
        }
        return table;
    }
}
