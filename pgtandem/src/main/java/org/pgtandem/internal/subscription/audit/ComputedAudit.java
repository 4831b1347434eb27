package org.pgtandem.internal.subscription.audit;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.EffectiveSettings;
import org.pgtandem.internal.pg.catalog.GeneratedColumns;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.subscription.apply.ApplierControl;
import org.pgtandem.internal.subscription.apply.UncomparedRows;
import org.pgtandem.internal.target.store.ComparedStore;
import org.pgtandem.internal.target.store.DifferenceStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.TableLifecycle;
import org.pgtandem.internal.target.store.TableStore;
import org.pgtandem.internal.target.write.ChangedKeys;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Decides when the target's generated columns are compared with the source's, and ends the replication session when the
 * source's settings have changed. Only the auditor's thread uses it.
 *
 * <p>A table is scanned in full after each copy. After that, only the rows that the stream has changed are compared, by
 * key. The table is scanned in full again if those keys are not known, or for as long as it differs. A round takes the
 * changed keys first and the snapshots of both sides afterwards, so every change is visible to the round that takes its
 * key.
 */
public final class ComputedAudit {
    public static final String SETTINGS_CHANGED =
            "the source database's settings have changed; continuing under the new ones";

    private static final Logger LOG = LoggerFactory.getLogger(ComputedAudit.class);
    private static final DifferenceStore.Kind KIND = DifferenceStore.Kind.COMPUTED;

    /**
     * The delay after a background round, as a multiple of its duration. It limits those rounds to a small part of the
     * servers' time.
     */
    private static final long DELAY_TO_WORK_RATIO = 10;

    private static final long DELAY_TO_FULL_SCAN_RATIO = 100;

    private final ApplierControl applier;
    private final PgConnection source;
    private final PgConnection target;
    private final ComputedComparison comparison;
    private final TableLifecycle lifecycle;
    private final TableStore tables;
    private final ComparedStore store;
    private final DifferenceStore differences;

    /**
     * For each table OID, the version of the table that has been compared, except for the changes that the applier has
     * recorded since.
     */
    private final Map<Long, String> compared;

    private final Map<Long, Long> nextFullScanAt = new HashMap<>();
    private long nextRoundAt = System.nanoTime();
    private EffectiveSettings settings;

    /** @param settings the source's settings when the replication session began */
    public ComputedAudit(
            CommandContext context,
            EffectiveSettings settings,
            StoredSubscription subscription,
            ApplierControl applier,
            Scope scope,
            BothSides<PgConnection> sides,
            Consumer<Runnable> withWatchdog) {
        this.settings = settings;
        this.applier = applier;
        this.source = sides.source();
        this.target = sides.target();
        this.comparison = new ComputedComparison(context, subscription, applier, scope, withWatchdog);
        SubscriptionState state = subscription.state(target);
        this.lifecycle = state.lifecycle(applier);
        this.tables = state.tables();
        this.store = state.compared();
        this.differences = state.differences();
        this.compared = new HashMap<>(store.all());
    }

    /**
     * Runs a background round if one is due. Call this every few seconds. A failure to compare is ignored here, and
     * left for {@link #compareAll} to report.
     */
    void compareIfDue() {
        long began = System.nanoTime();
        try {
            if (began - nextRoundAt >= 0 || settingsHaveChanged()) {
                runRound(false);
                long ended = System.nanoTime();
                nextRoundAt = ended + Math.min(10_000_000_000L, (ended - began) * DELAY_TO_WORK_RATIO);
            }
        } catch (DatabaseException failure) {
            // The cause may only be that no connection was free. If the auditor's own connections are lost, its next
            // statement will fail.
            LOG.debug("could not check the source's settings and the generated columns", failure);
        }
    }

    /**
     * Compares everything that has been applied. Returns false, and must be called again, if the comparison failed
     * transiently or a copy is in progress.
     */
    boolean compareAll() {
        return runRound(true)
                && tablesToCompare().keySet().stream().allMatch(table -> table.isReady() && isCompared(table));
    }

    private boolean isCompared(StoredTable table) {
        return ComparedStore.versionOf(table).equals(compared.get(table.oid()));
    }

    private boolean runRound(boolean forWait) {
        Map<StoredTable, GeneratedColumns> candidates = tablesToCompare();
        Map<String, DifferenceStore.Entry> open = indexByName(differences.unresolved());
        Map<String, DifferenceStore.Entry> accepted = indexByName(differences.accepted());
        if (clearOutdated(candidates, Stream.concat(open.values().stream(), accepted.values().stream()))) {
            return false;
        }
        List<StoredTable> ready =
                candidates.keySet().stream().filter(StoredTable::isReady).toList();
        Map<Long, UncomparedRows.Changes> changes = ready.isEmpty()
                ? Map.of()
                : applier.withUncomparedRows(
                        rows -> rows.take(ready.stream().map(StoredTable::oid).collect(Collectors.toSet())));
        List<ComputedComparison.Task> tasks = new ArrayList<>();
        List<StoredTable> changed = new ArrayList<>();
        for (StoredTable table : ready) {
            UncomparedRows.Changes tableChanges = changes.get(table.oid());
            boolean known = isCompared(table);
            String name = DifferenceStore.rowsOf(table.name());
            // Compare a differing table again, since the user may have repaired it by hand on the target.
            boolean again = forWait && open.containsKey(name);
            if (tableChanges == null || (known && !tableChanges.hasChanges() && !again)) {
                continue;
            }
            changed.add(table);
            if (known && accepted.containsKey(name)) {
                continue;
            }
            compared.remove(table.oid());
            Optional<List<ChangedKeys>> keys = tableChanges.keys().filter(unused -> known && !open.containsKey(name));
            if (forWait
                    || keys.isPresent()
                    || System.nanoTime() - nextFullScanAt.getOrDefault(table.oid(), nextRoundAt) >= 0) {
                tasks.add(new ComputedComparison.Task(
                        table, Optional.ofNullable(candidates.get(table)).orElseThrow(), keys));
            }
        }
        if (settingsHaveChanged()) {
            // These tables' latest rows may have been written under the new settings, but computed on the target under
            // the old ones.
            lifecycle.sourceSettingsChanged(
                    changed.stream().map(StoredTable::oid).toList());
            throw Failures.transientFailure(SETTINGS_CHANGED);
        }
        return tasks.isEmpty() || compare(tasks, forWait, open.keySet());
    }

    private boolean compare(List<ComputedComparison.Task> tasks, boolean forWait, Set<String> open) {
        List<StoredTable> done = new ArrayList<>();
        try {
            comparison.run(tasks, result -> {
                StoredTable table = result.table();
                result.difference()
                        .ifPresentOrElse(
                                difference -> {
                                    differences.record(List.of(difference));
                                    if (!open.contains(difference.name())) {
                                        LOG.error("{}. {}", difference, difference.remedy());
                                    }
                                },
                                () -> differences.clear(KIND, List.of(DifferenceStore.rowsOf(table.name()))));
                compared.put(table.oid(), ComparedStore.versionOf(table));
                nextFullScanAt.merge(
                        table.oid(), System.nanoTime() + result.nanos() * DELAY_TO_FULL_SCAN_RATIO, Math::max);
                done.add(table);
            });
        } catch (DatabaseException | PgtandemException failure) {
            if (forWait && !ComputedComparison.isTransient(failure)) {
                throw failure;
            }
            LOG.debug("could not compare generated columns", failure);
        }
        applier.withUncomparedRows(rows -> {
            done.forEach(table -> rows.storeIfUnchanged(table.oid(), () -> store.save(table)));
            return true;
        });
        return done.size() == tasks.size();
    }

    private Map<StoredTable, GeneratedColumns> tablesToCompare() {
        Map<TableName, GeneratedColumns> byName = GeneratedColumns.findServerDependent(target).stream()
                .collect(Collectors.toMap(GeneratedColumns::table, columns -> columns));
        Map<StoredTable, GeneratedColumns> found = new HashMap<>();
        for (StoredTable table : byName.isEmpty() ? List.<StoredTable>of() : tables.all()) {
            Optional.ofNullable(byName.get(table.targetName().toTableName()))
                    .ifPresent(columns -> found.put(table, columns));
        }
        return found;
    }

    private static Map<String, DifferenceStore.Entry> indexByName(List<DifferenceStore.Entry> entries) {
        return entries.stream()
                .filter(entry -> entry.kind() == KIND)
                .collect(Collectors.toMap(DifferenceStore.Entry::name, entry -> entry));
    }

    /**
     * Clears the recorded differences of tables that have left the subscription, or whose generation expressions have
     * changed. A table of the second kind is requeued for repair first, because a column keeps its values when its
     * expression is dropped. Returns whether there was such a table.
     */
    private boolean clearOutdated(
            Map<StoredTable, GeneratedColumns> candidates, Stream<DifferenceStore.Entry> recorded) {
        Map<String, String> fingerprints = new HashMap<>();
        candidates.forEach(
                (table, columns) -> fingerprints.put(DifferenceStore.rowsOf(table.name()), columns.fingerprint()));
        Set<String> outdated = recorded.filter(entry -> !entry.version().equals(fingerprints.get(entry.name())))
                .map(DifferenceStore.Entry::name)
                .collect(Collectors.toSet());
        if (outdated.isEmpty()) {
            return false;
        }
        List<StoredTable> remaining = tables.all().stream()
                .filter(table -> outdated.contains(DifferenceStore.rowsOf(table.name())))
                .toList();
        lifecycle.generatedValuesOutdated(
                remaining.stream().map(StoredTable::oid).toList());
        differences.clear(KIND, outdated);
        return !remaining.isEmpty();
    }

    private boolean settingsHaveChanged() {
        settings = settings.refreshed(source);
        return !settings.values().equals(target.sourceSettings().sourceValues());
    }
}
