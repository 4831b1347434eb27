package org.pgtandem.internal.target.extension;

import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.pg.storage.OwnSchema;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.target.store.DifferenceStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps the tables and sequences that extensions' scripts create equal to the source's, and records what it cannot copy
 * as known differences. An instance is for one thread.
 *
 * <p>These relations are compared and copied, not streamed. Publishing them would require their owner's privileges and
 * a replica identity, and the rows that a script writes would arrive a second time when its {@code CREATE EXTENSION} or
 * {@code ALTER EXTENSION} is replayed.
 */
public final class ExtensionData {
    private static final Logger LOG = LoggerFactory.getLogger(ExtensionData.class);

    /** A table that is larger than this is compared only for {@code wait}. */
    private static final long SMALL_BYTES = 16 << 20;

    /** Serializes the writers, so that two subscriptions do not insert the same row at once. */
    private static final String LOCK =
            "SELECT pg_advisory_xact_lock(" + OwnSchema.LOCK_CLASS + ", hashtext('extension data') & 2147483647)";

    private static final String[] REJECTED_ROW_STATES = {"21", "22", "23", "27", "2F", "0A", "42", "44", "55", "P0"};

    /**
     * The result of a relation's last comparison.
     *
     * @param fingerprint the table's fingerprints on both sides at that time. If they are unchanged and nothing differed,
     *     it is not compared again
     */
    private record Outcome(String fingerprint, List<String> differences, boolean hasUnownedRows) {}

    private final PgConnection source;
    private final PgConnection target;
    private final StoredSubscription subscription;
    private final SubscriptionState state;
    private final CopiedRows copied;
    private final Map<TableName, Outcome> outcomes = new HashMap<>();

    public ExtensionData(PgConnection source, PgConnection target, StoredSubscription subscription) {
        this.source = source;
        this.target = target;
        this.subscription = subscription;
        this.state = subscription.state(target);
        this.copied = new CopiedRows(target, subscription.id());
    }

    /**
     * Copies small tables before the stream has caught up, because definitions and rows may need their contents, such
     * as a spatial reference system. If an extension's versions differ, an update may be waiting in the stream, so
     * tables whose rows its script may write are left for later.
     */
    public void copyEarly() {
        try {
            copy(
                    relationPairs(),
                    each -> isSmall(each)
                            && (each.haveSameVersion()
                                    || !each.original().condition().isEmpty()));
        } catch (DatabaseException | PgtandemException failure) {
            if (Failures.isTransient(failure)) {
                throw failure;
            }
            LOG.debug("extensions' rows are left to the audit, which reports what is in their way", failure);
        }
    }

    /**
     * Compares and copies the tables and sequences, and records what still differs.
     *
     * @param all whether large tables are compared too
     * @param catchUp returns once the target has all DDL that the source has committed
     * @return false if an extension has changed meanwhile, in which case nothing was done
     */
    public boolean synchronize(boolean all, Runnable catchUp) {
        List<RelationPair> found = relationPairs();
        if (found.stream().anyMatch(each -> each.copy().isPresent() && !each.haveSameVersion())) {
            List<String> versions = extensionVersions();
            catchUp.run();
            found = relationPairs();
            if (!versions.equals(extensionVersions())) {
                return false;
            }
        }
        Predicate<RelationPair> due = each -> all || isSmall(each);
        copy(found, due);
        recordDifferences(found, due);
        return true;
    }

    /**
     * Records all of the target's rows in these tables as copies, so that the next comparison may replace them. Returns
     * the names of the tables.
     */
    public List<TableName> markRowsAsCopied(Set<Long> sourceOids) {
        return markRowsAsCopied(each -> sourceOids.contains(each.original().oid()));
    }

    /**
     * Prepares a reverse subscription, while both sides are equal: the old primary's rows count as copies from now on.
     * A table that the forward subscription did not copy in full is not copied back.
     *
     * @param movesWholeDatabase whether the application has left the old primary. If that is still used for other work, its
     *     extensions' tables are not changed
     */
    public void prepareReverse(String forwardId, boolean movesWholeDatabase) {
        List<String> removed = target.queryStrings(
                "SELECT oid::regclass::text FROM pg_class WHERE oid = ANY (?::oid[])",
                new SubscriptionState(source, forwardId).members().removed());
        List<String> differing = new SubscriptionState(source, forwardId)
                .differences().accepted().stream()
                        .map(DifferenceStore.Entry::name)
                        .toList();
        state.members()
                .saveRemovedParents(relationPairs().stream()
                        .filter(each -> !movesWholeDatabase
                                || removed.contains(each.name().toString())
                                || differing.contains(differenceName(each)))
                        .map(each -> each.original().oid())
                        .toList());
        CopiedRows forward = new CopiedRows(source, forwardId);
        markRowsAsCopied(each -> forward.hasAny(each.name()));
    }

    /**
     * Returns the names of the tables to which a subscription has copied rows. This class records what still differs in
     * them, so {@code verify} need not.
     */
    public static Set<String> copiedTables(PgConnection target, String id) {
        CopiedRows copied = new CopiedRows(target, id);
        return ExtensionRelation.all(target).stream()
                .map(ExtensionRelation::name)
                .filter(copied::hasAny)
                .map(TableName::toString)
                .collect(toSet());
    }

    /**
     * Returns whether a table is selected, belongs to an extension that the target has, and is not empty on the source.
     */
    boolean covers(TableName table) {
        return relationPairs().stream()
                .anyMatch(each -> each.name().equals(table) && !each.original().isEmpty(source));
    }

    private List<TableName> markRowsAsCopied(Predicate<RelationPair> which) {
        List<RelationPair> tables = relationPairs().stream()
                .filter(each -> !each.original().isSequence()
                        && each.copy().filter(ExtensionRelation::readable).isPresent())
                .filter(which)
                .toList();
        tables.forEach(each -> new ExtensionTableMirror(source, target, each, copied).markAllAsCopied());
        return tables.stream().map(RelationPair::name).toList();
    }

    private static String differenceName(RelationPair each) {
        return each.original().isSequence() ? "value of " + each.name() : DifferenceStore.rowsOf(each.name());
    }

    private List<RelationPair> relationPairs() {
        if (subscription.settings().onlySequences()
                || ExtensionRelation.all(source).isEmpty()) {
            return List.of();
        }
        SubscriptionState state = subscription.state(target);
        Set<Long> streamed = Stream.of(
                        state.tables().oids(),
                        state.members().removed(),
                        state.relations().sequences().keySet())
                .flatMap(oids -> oids.stream())
                .collect(toSet());
        return RelationPair.selected(source, target, subscription.settings().selection(), streamed);
    }

    private List<String> extensionVersions() {
        return source.queryStrings("SELECT concat_ws('/', oid, extversion) FROM pg_extension ORDER BY oid");
    }

    /**
     * Compares and copies the relations that are due, in one transaction on each side. Sequences are copied after the
     * rows, so that they are never behind them, and commit with them at the latest.
     */
    private void copy(List<RelationPair> found, Predicate<RelationPair> due) {
        if (found.stream().noneMatch(due)) {
            return;
        }
        Map<TableName, Outcome> newOutcomes = new HashMap<>();
        source.atomically(() -> target.atomically(() -> {
            // A session with this application_name is ended if DDL waits for its locks.
            String name = source.queryString("SHOW application_name");
            source.execute("SET LOCAL application_name = "
                    + Sql.literal(CommandContext.snapshotSessionName(subscription.id())));
            copyTables(
                    found.stream()
                            .filter(due)
                            .filter(each -> !each.original().isSequence())
                            .toList(),
                    newOutcomes);
            Set<String> shared = found.stream()
                    .filter(each -> Optional.ofNullable(
                                    newOutcomes.getOrDefault(each.name(), outcomes.get(each.name())))
                            .filter(Outcome::hasUnownedRows)
                            .isPresent())
                    .map(each -> each.original().extension())
                    .collect(toSet());
            found.stream()
                    .filter(due.and(each -> each.original().isSequence()))
                    .forEach(each -> newOutcomes.put(
                            each.name(),
                            new Outcome(
                                    "",
                                    ExtensionSequence.copy(
                                            source,
                                            target,
                                            each,
                                            shared.contains(each.original().extension())),
                                    false)));
            source.execute("SET LOCAL application_name = " + Sql.literal(name));
        }));
        outcomes.putAll(newOutcomes);
    }

    private void copyTables(List<RelationPair> tables, Map<TableName, Outcome> newOutcomes) {
        Map<RelationPair, String> changed = new LinkedHashMap<>();
        for (RelationPair table : tables) {
            Optional<List<String>> verdict = differencesIfNotComparable(table);
            if (verdict.isPresent()) {
                newOutcomes.put(table.name(), new Outcome("", verdict.get(), false));
                continue;
            }
            String versions = table + ExtensionRows.fingerprint(source, table.name()) + " "
                    + ExtensionRows.fingerprint(target, table.name());
            Outcome last = outcomes.get(table.name());
            if (last == null
                    || !last.fingerprint().equals(versions)
                    || !last.differences().isEmpty()) {
                changed.put(table, versions);
            }
        }
        if (changed.isEmpty()) {
            return;
        }
        target.execute(LOCK);
        Map<RelationPair, ExtensionTableMirror> mirrors = new LinkedHashMap<>();
        changed.keySet().forEach(table -> mirrors.put(table, new ExtensionTableMirror(source, target, table, copied)));
        mirrors.values().forEach(ExtensionTableMirror::compare);
        // Triggers and foreign keys have already acted on these rows on the source, and must not act again.
        OwnSchema.withoutEventTriggers(target, () -> {
            List<ExtensionTableMirror> reversed = new ArrayList<>(mirrors.values());
            Collections.reverse(reversed);
            reversed.forEach(mirror -> tryWrite(mirror::delete));
            mirrors.forEach((table, mirror) -> {
                List<String> differences = new ArrayList<>();
                tryWrite(() -> differences.addAll(mirror.write())).ifPresent(differences::add);
                newOutcomes.put(
                        table.name(),
                        new Outcome(changed.getOrDefault(table, ""), differences, mirror.foundUnownedRows()));
            });
        });
    }

    /** Returns how a table differs if its rows cannot be compared, or empty if they can. */
    private Optional<List<String>> differencesIfNotComparable(RelationPair table) {
        ExtensionRelation original = table.original();
        if (table.copy().isEmpty()) {
            // A table that is not configuration, and that the target's script did not create, was added with ALTER
            // EXTENSION. It is replicated as a user table.
            boolean lost = original.isConfiguration() && !original.isEmpty(source);
            return Optional.of(
                    lost
                            ? List.of("the target's extension " + original.extension() + " has no such table")
                            : List.of());
        }
        if (original.readable() && table.copy().get().readable()) {
            return Optional.empty();
        }
        return Optional.of(
                original.isEmpty(source) && table.copy().get().isEmpty(target)
                        ? List.of()
                        : List.of("our role may not read all of them on the "
                                + (original.readable() ? "target" : "source")));
    }

    /** Runs the work in a savepoint. If the target refuses the rows, rolls back and returns the reason. */
    private Optional<String> tryWrite(Runnable work) {
        try {
            source.inSavepoint(() -> target.inSavepoint(() -> {
                work.run();
                target.execute("SET CONSTRAINTS ALL IMMEDIATE");
            }));
            return Optional.empty();
        } catch (DatabaseException failure) {
            if (failure.isTransientOrDiskFull() || !failure.hasState(REJECTED_ROW_STATES)) {
                throw failure;
            }
            return Optional.of("they could not be copied (" + failure.getMessage() + ")");
        }
    }

    private void recordDifferences(List<RelationPair> found, Predicate<RelationPair> due) {
        DifferenceStore store = state.differences();
        Set<String> notCompared = new HashSet<>();
        List<DifferenceStore.Entry> entries = new ArrayList<>();
        for (RelationPair each : found) {
            String name = differenceName(each);
            Outcome outcome = outcomes.get(each.name());
            if (!due.test(each) || outcome == null) {
                notCompared.add(name);
            } else if (!outcome.differences().isEmpty()) {
                entries.add(new DifferenceStore.Entry(
                        DifferenceStore.Kind.EXTENSION_DATA,
                        name,
                        String.join("; ", outcome.differences()),
                        outcome.hasUnownedRows()
                                ? "`pgtandem resync " + each.name() + "` replaces the target's own rows."
                                : "Remove the cause, or set the extension up on the target by hand.",
                        ""));
            }
        }
        Stream.concat(store.unresolved().stream(), store.accepted().stream())
                .filter(entry ->
                        entry.kind() == DifferenceStore.Kind.EXTENSION_DATA && notCompared.contains(entry.name()))
                .forEach(entries::add);
        store.replace(DifferenceStore.Kind.EXTENSION_DATA, entries);
        // {@code verify} may have recorded a difference before a table's first rows were copied. That difference is now
        // either repaired or among the entries above.
        Set<String> verified = Set.copyOf(store.names(DifferenceStore.Kind.VIEW_ROWS));
        List<String> superseded = found.stream()
                .filter(each -> verified.contains(differenceName(each)) && due.test(each) && copied.hasAny(each.name()))
                .map(ExtensionData::differenceName)
                .toList();
        if (!superseded.isEmpty()) {
            store.clear(DifferenceStore.Kind.VIEW_ROWS, superseded);
        }
    }

    private static boolean isSmall(RelationPair tables) {
        return tables.original().bytes() <= SMALL_BYTES;
    }
}
