package org.pgtandem.internal.subscription.audit;

import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.pgtandem.internal.check.inventory.RepairedObjects;
import org.pgtandem.internal.fence.Fence;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.FailureOrigin;
import org.pgtandem.internal.source.ddl.DdlCapture;
import org.pgtandem.internal.source.ddl.DdlLog;
import org.pgtandem.internal.subscription.apply.ApplierControl;
import org.pgtandem.internal.subscription.tables.SchemaPlanner;
import org.pgtandem.internal.target.schema.ObjectMismatch;
import org.pgtandem.internal.target.schema.SchemaComparison;
import org.pgtandem.internal.target.schema.SchemaDrift;
import org.pgtandem.internal.target.store.DifferenceStore;
import org.pgtandem.internal.target.store.SchemaStep;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.internal.target.store.TableStore;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/** The part of an {@link Audit} that looks for schema changes which did not arrive through the stream. */
public final class SchemaAudit {
    /**
     * The skip id of the problem that reports schema differences. Its prefix tells programs that {@code skip} applies,
     * which in this case accepts a difference.
     */
    private static final String DIFFERENCES_SKIP_ID = DdlLog.SKIP_ID_PREFIX + "differences";

    /**
     * Reads a version for each populated view. Every refresh, even a concurrent one, changes the xmin of the view's row
     * in pg_class.
     */
    private static final String VIEW_VERSIONS =
            "SELECT oid, xmin::text FROM pg_class WHERE relkind = 'm' AND relispopulated ORDER BY oid";

    private final CommandContext context;
    private final ApplierControl applier;
    private final StoredSubscription subscription;
    private final PgConnection source;
    private final PgConnection target;
    private final SubscriptionState state;
    private final Runnable onNewSteps;
    private final DifferenceStore differences;

    /**
     * The differences that the last comparison found. A difference counts only when two consecutive comparisons find
     * it, because DDL can run during a comparison.
     */
    private Set<DifferenceStore.Entry> lastFound = Set.of();

    SchemaAudit(
            CommandContext context,
            StoredSubscription subscription,
            ApplierControl applier,
            PgConnection source,
            PgConnection target,
            Runnable onNewSteps) {
        this.context = context;
        this.subscription = subscription;
        this.applier = applier;
        this.source = source;
        this.target = target;
        this.state = subscription.state(target);
        this.onNewSteps = onNewSteps;
        this.differences = state.differences();
    }

    /**
     * Audits the schema. Returns false if it could not compare because the target is still being filled, or if it has
     * to compare again.
     */
    boolean run() {
        SubscriptionSettings settings = subscription.settings();
        if (settings.capturesDdl()) {
            requireTriggers();
        }
        TableStore tables = state.tables();
        if (tables.readyVersion().isEmpty() || state.steps().count() > 0) {
            return false;
        }
        if (settings.noSchema()) {
            clearRepaired(new BothSides<>(source, target), subscription, Set.of());
        } else {
            state.roles().renamedOn(source);
            if (!compare()) {
                return false;
            }
        }
        if (!settings.capturesDdl()) {
            refreshViews();
        }
        return true;
    }

    private void requireTriggers() {
        DdlCapture capture = new DdlCapture(source, subscription);
        capture.problem().ifPresent(problem -> {
            throw PgtandemException.blocked(problem);
        });
        capture.interruption().ifPresent(version -> {
            requireSkipped(
                    version,
                    Problem.of(
                            "our event triggers on the source have been altered",
                            "Any DDL that was made while they were off has not been recorded.",
                            "Repeat that DDL on the target, if there was any, and run `pgtandem skip`."));
            capture.acceptInterruption(version);
        });
    }

    /**
     * Compares the schemas, repairs what it can, and throws if a confirmed difference needs the user. Returns true only
     * if it found no difference.
     */
    private boolean compare() {
        long ddlCount = applier.ddlHistory().count();
        SchemaDrift drift = new SchemaDrift(new BothSides<>(source, target), subscription);
        List<ObjectMismatch> drifted = List.of();
        if (drift.hasChanged()) {
            applier.catchUp();
            if (drift.isAfterGap()) {
                registerHandMadeRelations(ddlCount);
            }
            drifted = drift.compare();
        }
        Set<DifferenceStore.Entry> earlier = lastFound;
        lastFound = drifted.stream().map(ObjectMismatch::entry).collect(toSet());
        boolean tried =
                drift.repairTask(drifted).map(work -> repair(work, ddlCount)).orElse(true);
        List<ObjectMismatch> confirmed = drifted.stream()
                .filter(mismatch -> earlier.contains(mismatch.entry()))
                .toList();
        if (!tried) {
            lastFound = Set.of();
            return false;
        }
        List<DifferenceStore.Entry> open = record(confirmed, drift);
        clearRepaired(new BothSides<>(source, target), subscription, lastFound);
        if (confirmed.size() == drifted.size()) {
            drift.forgetSkipped();
        }
        if (!open.isEmpty()) {
            throw PgtandemException.blocked(
                    DifferenceStore.describe(describe(drift), open).at(null, DIFFERENCES_SKIP_ID, null));
        }
        if (drifted.isEmpty() && drift.isAfterGap()) {
            drift.closeGap();
        }
        return drifted.isEmpty();
    }

    /**
     * Runs a repair on the target between two of the applier's transactions. Returns false, without running it, if DDL
     * has been replayed since the source was read.
     */
    private boolean repair(Runnable work, long ddlCount) {
        // The applier must reload the tables, because a new owner changes how a table is written to.
        return applier.betweenTransactions(state.tables().oids(), () -> {
            if (applier.ddlHistory().count() != ddlCount) {
                return false;
            }
            target.inTransaction(() -> {
                target.execute("SET LOCAL lock_timeout = '500ms'");
                work.run();
                new Fence(target).allowLoginTriggers();
            });
            return true;
        });
    }

    /**
     * Stores the differences, and accepts those that come from skipped DDL. Returns the others, on which the user has
     * yet to decide.
     */
    private List<DifferenceStore.Entry> record(List<ObjectMismatch> confirmed, SchemaDrift drift) {
        if (!confirmed.isEmpty()) {
            target.inTransaction(() -> {
                differences.record(confirmed.stream().map(ObjectMismatch::entry).toList());
                confirmed.stream()
                        .filter(drift::wasSkipped)
                        .map(ObjectMismatch::identity)
                        .forEach(differences::accept);
            });
        }
        return confirmed.stream()
                .filter(mismatch -> !drift.wasSkipped(mismatch))
                .map(ObjectMismatch::entry)
                .toList();
    }

    /**
     * Clears the open differences in definitions that no longer exist, whichever command found them, and updates the
     * descriptions of the rest.
     *
     * @param stillPresent the differences that are known to remain, and need no new comparison
     */
    static void clearRepaired(
            BothSides<PgConnection> sides, StoredSubscription subscription, Set<DifferenceStore.Entry> stillPresent) {
        subscription.state(sides.target()).rowDifferences().clearFormerTables();
        RepairedObjects.clear(sides, subscription);
        DifferenceStore differences = subscription.state(sides.target()).differences();
        Set<String> toRecheck = differences.unresolved().stream()
                .filter(entry -> entry.kind() == DifferenceStore.Kind.DEFINITION && !stillPresent.contains(entry))
                .map(DifferenceStore.Entry::name)
                .collect(Collectors.toCollection(HashSet::new));
        if (!toRecheck.isEmpty()) {
            List<DifferenceStore.Entry> remaining = new SchemaComparison(
                            sides, subscription.settings(), subscription.id())
                    .mismatches().stream()
                            .filter(mismatch -> toRecheck.contains(mismatch.identity()))
                            .map(ObjectMismatch::entry)
                            .toList();
            differences.record(remaining);
            remaining.forEach(entry -> toRecheck.remove(entry.name()));
            differences.clear(DifferenceStore.Kind.DEFINITION, toRecheck);
        }
    }

    private String describe(SchemaDrift drift) {
        if (drift.isAfterGap()) {
            return "the schemas differ after a gap in the stream, whose DDL cannot be replayed";
        }
        return "the source's schema has changed in a way that "
                + (subscription.settings().capturesDdl()
                        ? "the stream has not brought"
                        : "cannot be replicated without event triggers");
    }

    /**
     * Registers the relations that the user has created by hand on the target, so that later DDL on them is replicated.
     */
    private void registerHandMadeRelations(long ddlCount) {
        Selection.Chosen chosen = subscription
                .settings()
                .selection()
                .chooseExactly(
                        new Relations(source),
                        state.members().withParents(state.tables().oids()));
        Map<Long, TargetName> others =
                new SchemaPlanner(context, subscription, source, source, target).otherRelations(chosen);
        applier.catchUp();
        if (applier.ddlHistory().count() != ddlCount) {
            throw Failures.transientFailure("the source's schema has just changed");
        }
        state.relations().add(others);
    }

    private void refreshViews() {
        Map<Long, String> versions = new LinkedHashMap<>();
        source.query(VIEW_VERSIONS, row -> Map.entry(row.number(1), row.text(2)))
                .forEach(view -> versions.put(view.getKey(), view.getValue()));
        if (versions.isEmpty()) {
            return;
        }
        applier.catchUp();
        List<String> changed = new ArrayList<>();
        target.inTransaction(() -> {
            changed.addAll(state.relations().saveRowsVersions(versions));
            changed.forEach(
                    view -> state.steps().append(SchemaStep.Stage.LAST, SchemaStep.REFRESH, view, view, List.of()));
        });
        if (!changed.isEmpty()) {
            onNewSteps.run();
        }
    }

    /**
     * Blocks with the problem unless the user has skipped it.
     *
     * @param finding distinguishes this occurrence from later ones, so that one {@code skip} covers only this
     *     occurrence
     */
    private void requireSkipped(Object finding, Problem problem) {
        String skipId = DdlLog.SKIP_ID_PREFIX + Integer.toHexString(finding.hashCode());
        if (!new SubscriptionStore(target).skipsDdl(subscription.id(), skipId)) {
            throw FailureOrigin.ofDdl(skipId, Lsn.ZERO).blocked(problem.at(null, skipId, null));
        }
    }
}
