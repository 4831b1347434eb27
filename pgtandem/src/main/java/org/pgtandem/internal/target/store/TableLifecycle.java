package org.pgtandem.internal.target.store;

import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.mapping.TableMapping;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Snapshot;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.target.store.TableState.CopyPlan;
import org.pgtandem.internal.target.store.TableState.LoadMode;

/**
 * Makes every change to a table's {@link TableState}, and notifies the threads that depend on it.
 *
 * <p>All tables share one stream, which never waits for a copy. So a table that is being copied cannot take its changes
 * yet, and must not lose them either. Its state decides what the applier does with them: drop, buffer or apply.
 *
 * <h2>States</h2>
 *
 * <pre>
 * Joining ------+
 *               +--&gt; Queued --&gt; Copying --&gt; Loaded --&gt; CatchingUp --&gt; Ready
 * Republishing -+    |  ^          |           |            |           |
 *       ^            |  +----------+-----------+------------+-----------+  requeue
 *       +------------+  unpublished
 *
 * any state --&gt; Leaving --&gt; no row         any state --&gt; no row, when the source drops the table
 *
 * State         Changes   Moved on by               Event
 * Joining       dropped   a publishing job          admitted
 * Republishing  dropped   a publishing job          admitted
 * Queued        dropped   a copy, in a pause        copyBegun
 * Copying       buffered  that copy                 rowsLoaded, in the transaction of the last rows
 * Loaded        buffered  that copy                 indexesBuilt
 * CatchingUp    buffered  that copy, in a pause     caughtUp, in the transaction of the last buffered change
 * Ready         applied
 * Leaving       dropped   a publishing job          left
 * </pre>
 *
 * <p>A table enters as {@code Queued} when the subscription is created, and as {@code Joining} when it is added later.
 * It enters as {@code Ready} if there is nothing to copy: replayed DDL has created it empty, or a cutover has found it
 * equal. It is requeued by a request (resync, repair), by the applier (DDL, a change that does not fit, a conflict that
 * the source wins), by the auditor (drift, rows that differ), by its own copy, and as a replication session starts (a
 * failover of the source, a crash of the target). A requeued table takes the unfinished rest of its group along.
 *
 * <h2>Crashes</h2>
 *
 * <p>Every state is a row on the target, and commits in the same transaction as the work that it describes. No state
 * lives only in memory, and the wake-ups are only hints, so a new replication session continues from the rows alone. An
 * interrupted copy keeps its finished ranges, its snapshot and its buffered changes; only a requeue discards them. A
 * crash of the target empties unlogged tables, so those are requeued.
 *
 * <h2>Two rules against races</h2>
 *
 * <p><b>What the applier does with a table's changes is altered only on the applier's thread.</b> Another thread has the
 * applier pause: it commits all that it has, runs the event, and reads the table's state again before it continues.
 * Otherwise:
 *
 * <ul>
 *   <li>A copy could store {@code Copying} and take its snapshot while the applier still drops the table's changes. A
 *       change that commits just after the snapshot would be neither copied nor buffered.
 *   <li>A copy could apply the last buffered change that it sees and store {@code Ready}, while the applier's open
 *       transaction holds more of them. Nothing would ever apply those.
 * </ul>
 *
 * <p><b>Work on a table commits only under the attempt number with which it began.</b> Beginning a copy, a requeue and
 * a removal each raise the number. The work checks it with a row lock before it commits, so whoever raises it either
 * waits for that commit or makes it fail. For example:
 *
 * <ul>
 *   <li>DDL requeues a table while its rows are loading. The copy is cancelled, but may reach its commit first. The
 *       check then fails, and rows in the old definition are rolled back.
 *   <li>A process freezes during a copy, and its successor begins the next attempt. When the first one resumes, none of
 *       its ranges can commit.
 *   <li>A table is removed and added again while the job for the first addition still waits for a transaction on the
 *       source. The new row starts above all earlier numbers, so that job cannot admit it with the old filter.
 * </ul>
 *
 * <p>A table's row is locked before its ranges and buffered changes, by copies and requeues alike, so that they cannot
 * deadlock.
 *
 * <h2>Callers</h2>
 *
 * <p>An instance is for one thread, like its connection. The methods come in three sections:
 *
 * <ol>
 *   <li>Events that can alter what the applier does. They join the caller's transaction, and are for the applier's
 *       thread, for a pause, and for times when no applier runs. The applier wakes the other threads after its commit.
 *   <li>Events that cannot. They join the caller's transaction, on any thread.
 *   <li>Events of the other threads, on an instance that has a {@link Session}. They pause the applier, commit, and
 *       give the wake-ups themselves. Only the end of a copy or of a publishing job is announced by that job's thread,
 *       once it has cleared the table's last error.
 * </ol>
 */
public final class TableLifecycle {
    /** Gives access to the threads of a replication session that act on the tables' states. */
    public interface Session {
        /**
         * Runs work on the applier's thread, at a moment when no source transaction is half applied and all earlier
         * ones are committed.
         *
         * @param changed the tables whose states the applier must read again afterwards. The work may add to them, even
         *     if it fails
         */
        void betweenTransactions(Collection<Long> changed, Runnable work);

        /** Cancels these tables' copies, and wakes the threads that copy, publish and finish tables. */
        void tablesChanged(List<Long> oids);
    }

    /** Tables that have the same transition are updated by one statement. */
    private record Transition(long attempt, TableState next, long nextAttempt) {}

    private final PgConnection target;
    private final String id;
    private final TableStore tables;
    private final TableUpdates updates;
    private final MemberStore members;
    private final @Nullable Session session;

    /**
     * The tables that this instance has requeued, added or removed, or whose copy it has begun. Each pause uses a new
     * instance.
     */
    private final Set<Long> changed = new LinkedHashSet<>();

    TableLifecycle(PgConnection target, String id, @Nullable Session session) {
        this.target = target;
        this.id = id;
        this.tables = new TableStore(target, id);
        this.updates = new TableUpdates(target, id);
        this.members = new MemberStore(target, id);
        this.session = session;
    }

    // Events on the applier's thread, in a pause, or while no applier runs.

    /** Adds a table that is published and needs its first copy. */
    public void selected(NewTable table, long publicationRelOid) {
        updates.insert(table, publicationRelOid, new TableState.Queued(new CopyPlan(table.oid(), LoadMode.FILL)));
    }

    /** Adds a table that is published, and has the same rows on both sides at this position of the stream. */
    public void selectedAsEqual(NewTable table, long publicationRelOid) {
        updates.insert(table, publicationRelOid, new TableState.Ready());
    }

    /**
     * Adds a table that has still to be published. A table that was leaving starts again from the beginning.
     *
     * @param replace whether the target's table may have rows and readers
     * @return false if the subscription already has the table, in which case nothing changes
     */
    public boolean added(NewTable table, PublishingCause cause, boolean replace) {
        updates.deleteIfLeaving(table.oid());
        if (!tables.withOids(List.of(table.oid())).isEmpty()) {
            return false;
        }
        markChanged(List.of(table.oid()));
        CopyPlan plan = new CopyPlan(table.oid(), replace ? LoadMode.REPLACE : LoadMode.FILL);
        updates.insert(table, 0, new TableState.Joining(cause, plan));
        members.forgetRemoved(table.oid());
        return true;
    }

    /** Adds the tables of one request. Those whose rows are replaced become ready together, as in a resync. */
    public void addRequested(List<NewTable> wanted, PublishingCause cause, boolean replace) {
        List<Long> joined = new ArrayList<>();
        for (NewTable table : wanted) {
            if (added(table, cause, replace)) {
                joined.add(table.oid());
                if (!replace) {
                    // A copy group that this table once left may still have the table's OID as its number.
                    requeue(List.of(table.oid()), false);
                }
            }
        }
        if (replace) {
            requeue(joined, false);
        }
    }

    /** Requeues the tables as one copy group. With {@code repair}, only the rows that differ are rewritten. */
    public void resyncRequested(Collection<Long> oids, boolean repair) {
        requeue(oids, repair);
    }

    /** Requeues all tables, each as a group of its own. */
    public void fullResyncRequested() {
        restart(updates.lock(tables.oids()), table -> new TableEvent.Requeued(table.oid(), false));
    }

    /**
     * Requeues a table whose rows the stream can no longer keep equal to the source's. Returns all tables of its new
     * copy group.
     */
    public List<Long> rowsOutdated(long oid) {
        return requeue(List.of(oid), false);
    }

    /** Requeues the unlogged tables if the target has crashed since the last call. It runs in its own transaction. */
    public void targetMayHaveCrashed() {
        target.inTransaction(() -> {
            if (updates.restoreCrashMarker()) {
                tables.all().stream().filter(table -> !table.logged()).forEach(table -> rowsOutdated(table.oid()));
            }
        });
    }

    /** Marks queued tables to be published again. A table that is already joining or leaving keeps its state. */
    public void unpublished(Collection<Long> oids, PublishingCause cause) {
        apply(updates.lock(oids), table -> new TableEvent.Unpublished(cause));
    }

    /**
     * Starts to remove the tables from the subscription, and records that they must not be added again automatically.
     */
    public void removed(Collection<Long> oids, PublishingCause cause) {
        markChanged(oids);
        apply(updates.lock(oids), table -> new TableEvent.Removed(cause));
        members.saveRemoved(oids);
        tables.abandonAsideTables(oids);
    }

    /** Forgets tables that the source no longer has. */
    public void dropped(Collection<Long> oids) {
        markChanged(oids);
        tables.abandonAsideTables(oids);
        updates.delete(oids);
    }

    // Events that do not alter what the applier does with the table's changes.

    /**
     * Queues a joining or republishing table for its copy.
     *
     * @param definition the table's current definition on the source
     * @param existed whether the target had the table before
     */
    public void admitted(StoredTable table, Table definition, long publicationRelOid, boolean existed) {
        apply(List.of(table), unused -> new TableEvent.Admitted(existed));
        updates.saveMembership(table.oid(), !definition.unlogged(), publicationRelOid);
    }

    /** Deletes the row of a leaving table that is no longer in the publication. It runs in its own transaction. */
    public void leftPublication(StoredTable table) {
        target.inTransaction(() -> {
            tables.dropStagingTable(table);
            tables.requireAttempt(table);
            updates.delete(List.of(table.oid()));
        });
    }

    public void copyProgressed(long oid, long rows, long bytes) {
        updates.saveProgress(oid, rows, bytes);
    }

    /** Records that all rows are loaded. Call it in the transaction that loads the table's last rows. */
    public void rowsLoaded(StoredTable table, Snapshot snapshot, long rows) {
        apply(List.of(table), unused -> new TableEvent.RowsLoaded(snapshot));
        updates.saveCopiedRows(table.oid(), rows);
    }

    /** Records that the group's indexes are built, and returns the tables in their new state. */
    public List<StoredTable> indexesBuilt(List<StoredTable> group) {
        return apply(group, table -> new TableEvent.IndexesBuilt());
    }

    /** Stores the definition with which the table's rows are written from now on. */
    public void definitionChanged(long oid, TableMapping mapping, Table.Storage storage) {
        updates.saveMapping(oid, mapping, storage);
    }

    /**
     * Stores a change of the source table's storage that did not alter its values. It does nothing if the table was
     * requeued or altered since it was read.
     */
    public void storageChanged(StoredTable table, Table.Storage storage) {
        updates.saveStorage(table, storage);
    }

    /** Records that a table was made logged or unlogged. In both cases it now has no entry in the publication. */
    public void persistenceChanged(long oid, boolean logged) {
        updates.saveMembership(oid, logged, 0);
    }

    // Events of the threads other than the applier's.

    /**
     * Runs the events of a request in one pause and one transaction, and then wakes the other threads.
     *
     * @param afterCommit is called with the changed tables, before any thread is woken
     */
    public void applyRequest(Consumer<TableLifecycle> events, Consumer<List<Long>> afterCommit) {
        List<Long> oids = commitInPause(List.of(), events);
        afterCommit.accept(oids);
        if (!oids.isEmpty()) {
            wake(oids);
        }
    }

    /**
     * Begins a new attempt to copy a group. From then on, the applier buffers the group's changes.
     *
     * @param expected the group's tables, in order of OID. If the group has changed since they were read, the copy is
     *     cancelled
     * @param inSamePause is called with the tables in their new state, before the applier continues
     */
    public <T> T copyBegun(long group, List<Long> expected, Function<List<StoredTable>, T> inSamePause) {
        AtomicReference<T> result = new AtomicReference<>();
        pause(expected, paused -> {
            List<StoredTable> begun = new ArrayList<>();
            target.inTransaction(() -> {
                List<StoredTable> current = updates.lockGroup(group);
                if (!oidsOf(current).equals(expected) || !current.stream().allMatch(StoredTable::isMember)) {
                    throw new CancellationException("the group has changed");
                }
                begun.addAll(paused.apply(current, table -> new TableEvent.CopyBegun()));
            });
            result.set(inSamePause.apply(begun));
        });
        return Objects.requireNonNull(result.get());
    }

    /**
     * Makes a group ready, in one pause.
     *
     * @param applyLastChanges applies the last buffered changes, and runs its argument in the same transaction
     */
    public void caughtUp(List<StoredTable> group, Consumer<Runnable> applyLastChanges) {
        pause(
                oidsOf(group),
                paused -> applyLastChanges.accept(() -> {
                    paused.apply(group, table -> new TableEvent.CaughtUp());
                    updates.discardCopy(oidsOf(group));
                }));
    }

    /**
     * Requeues the group that the caller is copying. No thread is woken, because the scheduler retries a copy that
     * fails.
     */
    public void copyAbandoned(List<StoredTable> group) {
        commitInPause(oidsOf(group), paused -> {
            group.forEach(tables::requireAttempt);
            paused.requeue(oidsOf(group), false);
        });
    }

    /**
     * Requeues a table that has changed on the source in a way that the stream does not show.
     *
     * @return false if the stored table has changed since it was read, in which case DDL may explain the difference
     */
    public boolean driftFound(StoredTable table) {
        List<Long> requeued = commitInPause(List.of(), paused -> {
            if (tables.withOids(List.of(table.oid())).equals(List.of(table))) {
                paused.rowsOutdated(table.oid());
            }
        });
        if (!requeued.isEmpty()) {
            wake(requeued);
        }
        return !requeued.isEmpty();
    }

    /** Requeues unlogged tables for repair. Each list becomes a copy group, and so is read under one snapshot. */
    public void unloggedRowsDiffer(List<List<Long>> groups) {
        wake(commitInPause(List.of(), paused -> groups.forEach(group -> paused.requeue(group, true))));
    }

    /** Requeues those of the tables that are ready for repair. */
    public void generatedValuesOutdated(List<Long> oids) {
        wake(repairIfReady(oids));
    }

    /**
     * Like {@link #generatedValuesOutdated}, but wakes no thread, because only the next replication session has the new
     * settings.
     */
    public void sourceSettingsChanged(List<Long> oids) {
        repairIfReady(oids);
    }

    private List<Long> repairIfReady(List<Long> oids) {
        return commitInPause(
                oids,
                paused -> tables.withOids(oids).stream()
                        .filter(StoredTable::isReady)
                        .forEach(table -> paused.requeue(List.of(table.oid()), true)));
    }

    /**
     * Requeues the named tables and the unfinished rest of their groups as one copy group, whose number is its lowest
     * OID. With {@code repair}, the named tables are repaired, while the others are copied in full.
     */
    private List<Long> requeue(Collection<Long> named, boolean repair) {
        List<StoredTable> group = updates.lockWithTheirGroups(named);
        Set<Long> repaired = repair ? Set.copyOf(named) : Set.of();
        restart(group, table -> new TableEvent.Requeued(group.get(0).oid(), repaired.contains(table.oid())));
        return oidsOf(group);
    }

    private void restart(List<StoredTable> locked, Function<StoredTable, TableEvent> requeued) {
        if (!locked.isEmpty()) {
            apply(locked, requeued);
            updates.resetProgress(oidsOf(locked));
            updates.discardCopy(oidsOf(locked));
        }
    }

    /**
     * Applies an event to each table, stores the new states, and returns the updated tables. The tables must either be
     * locked, or have been read under the caller's own attempt number, since nothing else changes their state without
     * raising that number.
     */
    private List<StoredTable> apply(List<StoredTable> before, Function<StoredTable, TableEvent> events) {
        List<StoredTable> after = new ArrayList<>();
        Map<Transition, List<StoredTable>> transitions = new LinkedHashMap<>();
        for (StoredTable table : before) {
            TableEvent event = events.apply(table);
            TableState next = event.applyTo(table.state())
                    .orElseThrow(() -> new IllegalStateException(
                            event + " cannot happen to table " + table.name() + " in state " + table.state()));
            long attempt = table.attempt();
            if (event.raisesAttempt()) {
                markChanged(List.of(table.oid()));
                attempt++;
            }
            after.add(table.with(next, attempt));
            transitions
                    .computeIfAbsent(new Transition(table.attempt(), next, attempt), unused -> new ArrayList<>())
                    .add(table);
        }
        transitions.forEach((transition, batch) -> {
            if (updates.saveState(oidsOf(batch), transition.attempt(), transition.next(), transition.nextAttempt())
                    < batch.size()) {
                throw batch.get(0).superseded();
            }
        });
        return after;
    }

    private void markChanged(Collection<Long> oids) {
        if (session != null) {
            throw new IllegalStateException("this event needs a pause of the applier");
        }
        changed.addAll(oids);
    }

    private List<Long> commitInPause(List<Long> named, Consumer<TableLifecycle> events) {
        return pause(named, paused -> target.inTransaction(() -> events.accept(paused)));
    }

    /**
     * Runs events in a pause of the applier. Returns the named tables and those that the events have changed, all of
     * which the applier has read again.
     */
    private List<Long> pause(List<Long> named, Consumer<TableLifecycle> events) {
        TableLifecycle paused = new TableLifecycle(target, id, null);
        paused.markChanged(named);
        if (session == null) {
            events.accept(paused);
        } else {
            session.betweenTransactions(paused.changed, () -> events.accept(paused));
        }
        return List.copyOf(paused.changed);
    }

    private void wake(List<Long> oids) {
        if (session != null) {
            session.tablesChanged(oids);
        }
    }

    private static List<Long> oidsOf(List<StoredTable> tables) {
        return tables.stream().map(StoredTable::oid).toList();
    }
}
