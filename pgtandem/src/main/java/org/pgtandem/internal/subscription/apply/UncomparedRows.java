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
 * Which rows have been applied since their table's generated columns were last compared with the source's.
 *
 * <p>It follows the tables that have been {@link #take taken} once, and those that the {@link ComparedStore} had when the
 * session began. The first change after a table was stored there removes it again, in that change's transaction. So after
 * a crash, which loses the keys, the whole table is compared.
 *
 * <p>Only the applier's thread uses it. Others do so {@link ApplierControl#withUncompared in a pause}, when all that it has noted is committed.
 */
public final class UncomparedRows {
    /**
     * What one table has been through.
     *
     * @param keys those of all its new and updated rows; empty if they are not known
     */
    public record Changes(boolean any, Optional<List<ChangedKeys>> keys) {}

    /** For the keys of all tables. A row's location takes about ten times the room of a short key. */
    private static final long MOST_BYTES = 2 << 20;

    private static final class Followed {
        boolean changed;
        boolean mayBeStored = true;

        @Nullable
        Map<TableWriter, ChangedKeys> keys = new HashMap<>();
    }

    private final Map<Long, Followed> tables = new HashMap<>();
    private final LongConsumer forget;
    private long bytes;

    /** @param forget removes a table from the store, in the open transaction */
    UncomparedRows(Set<Long> stored, LongConsumer forget) {
        this.forget = forget;
        stored.forEach(oid -> tables.put(oid, new Followed()));
    }

    /** The changes to these tables since the last call. Other tables are no longer looked at, but for the store's sake. */
    public Map<Long, Changes> take(Set<Long> oids) {
        Map<Long, Changes> taken = new HashMap<>();
        for (long oid : oids) {
            Followed old = tables.get(oid);
            Followed fresh = new Followed();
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

    /** Has a table stored as compared, unless it has changed since it was taken. */
    public void storeIfUnchanged(long oid, Runnable store) {
        Followed table = tables.get(oid);
        if (table != null && !table.changed) {
            table.mayBeStored = true;
            store.run();
        }
    }

    void row(long oid, TableWriter writer, RowChange change) {
        Followed table = tables.isEmpty() ? null : touch(oid);
        if (table == null || table.keys == null) {
            return;
        }
        ChangedKeys keys = table.keys.computeIfAbsent(writer, ChangedKeys::new);
        long before = keys.bytes();
        if (bytes < MOST_BYTES && keys.add(change)) {
            bytes += keys.bytes() - before;
        } else {
            table.keys = null;
        }
    }

    void truncate(long oid) {
        touch(oid);
    }

    /** The removals from the store have been rolled back too. */
    void rolledBack() {
        tables.values().forEach(table -> table.mayBeStored = true);
    }

    private @Nullable Followed touch(long oid) {
        Followed table = tables.get(oid);
        if (table != null) {
            table.changed = true;
            if (table.mayBeStored) {
                forget.accept(oid);
                table.mayBeStored = false;
            }
        }
        return table;
    }
}
