package org.pgtandem.internal.target.ddl;

import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.mapping.TargetTables;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.target.columns.OwnValues;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.TableLifecycle;
import org.pgtandem.internal.target.store.TableStore;
import org.pgtandem.internal.target.write.TruncateCommand;

/** Requeues tables to be copied again, inside the applier's transaction, and remembers which ones. */
public final class CopyRequests {
    private final PgConnection target;
    private final String id;
    private final TableStore tables;
    private final TableLifecycle lifecycle;
    private final SuspendedConstraints suspended;
    private final Consumer<List<Long>> cancelCopies;
    private final Set<Long> requeued = new HashSet<>();
    private final Set<Long> emptied = new HashSet<>();

    /** @param cancelCopies cancels the running copies of the given tables, whose locks would otherwise block the applier */
    public CopyRequests(PgConnection target, String id, Consumer<List<Long>> cancelCopies) {
        this.target = target;
        this.id = id;
        SubscriptionState state = new SubscriptionState(target, id);
        this.tables = state.tables();
        this.lifecycle = state.lifecycle();
        this.suspended = new SuspendedConstraints(target, id);
        this.cancelCopies = cancelCopies;
    }

    public void restart(Collection<StoredTable> affected) {
        for (StoredTable table : affected) {
            if (!requeued.contains(table.oid())) {
                cancelCopies.accept(List.of(table.oid()));
                requeued.addAll(lifecycle.rowsOutdated(table.oid()));
            }
            // The staging table uses the table's column types, and would keep DDL from changing them.
            tables.dropStagingTable(table);
        }
    }

    /**
     * Requeues the tables and truncates them, under their current names. The values of the columns that only the target
     * has are set aside for the copy. Returns whether any table was truncated that this object had not truncated before.
     */
    public boolean empty(Collection<StoredTable> affected) {
        restart(affected);
        List<Long> oids =
                affected.stream().map(StoredTable::oid).filter(emptied::add).toList();
        List<StoredTable> current = tables.withOids(oids);
        Map<TargetName, Table> found = TargetTables.findAll(
                target, current.stream().map(StoredTable::targetName).toList());
        for (StoredTable stored : current) {
            Table table = found.get(stored.targetName());
            if (table != null) {
                OwnValues.setAside(target, id, stored, table);
            }
        }
        if (!found.isEmpty()) {
            // A table that a foreign key refers to is emptied by a DELETE, which must not cascade.
            suspended.keepFromActing();
            TruncateCommand.empty(target, List.copyOf(found.values()));
        }
        return !found.isEmpty();
    }

    /** Records that a new table has been queued for its first copy. */
    public void markQueued(long oid) {
        requeued.add(oid);
    }

    public Set<Long> requeued() {
        return requeued;
    }
}
