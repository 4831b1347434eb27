package org.pgtandem.internal.target.follow;

import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.storage.UserEventTriggers;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.schema.Differ;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.ObjectId;
import org.pgtandem.internal.schema.Property;
import org.pgtandem.internal.schema.Rebase;
import org.pgtandem.internal.schema.Relaxation;
import org.pgtandem.internal.schema.SchemaModel;
import org.pgtandem.internal.schema.SchemaObject;
import org.pgtandem.internal.source.decode.RelationMessage;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.target.ddl.CopyRequests;
import org.pgtandem.internal.target.ddl.Dialect;
import org.pgtandem.internal.target.ddl.PendingSteps;
import org.pgtandem.internal.target.ddl.PlanRunner;
import org.pgtandem.internal.target.schema.CodeOwner;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionState;

/**
 * Makes one change of the target's schema from one reading of the source's catalog, inside the caller's transaction. No
 * row may be applied meanwhile. {@link CatalogFollower} says when each stage is used.
 */
final class SchemaUpdate {
    enum Stage {
        /** Makes the target take the rows of both schemas, while the stream is behind the reading. */
        RELAX,
        /** Makes the whole change, once the stream has passed the reading. */
        FINISH,
        /** Makes the roots equal to the source's, whichever side has changed. */
        REPAIR
    }

    private static final String UNCOMMITTED_LABEL = "55P04";

    private final BothSides<PgConnection> sides;
    private final PgConnection target;
    private final StoredSubscription subscription;
    private final SubscriptionState state;
    private final SourceReading reading;
    private final SourceChanges changes;
    private final Stage stage;
    private final CopyRequests copies;
    private final TableFollower tables;
    private final StatementSkips skips;
    private final PlanRunner runner;
    private final SuspendedConstraints suspended;
    private final boolean restoresSuspended;

    /** The roots in which something differs from the stored model. The others were only written again. */
    private final Set<ObjectId> differing;

    /** Those of them that differ in more than the owner, privileges and comments. */
    private final Set<ObjectId> redefined;

    SchemaUpdate(
            BothSides<PgConnection> sides,
            StoredSubscription subscription,
            SourceReading reading,
            Stage stage,
            Consumer<List<Long>> cancelCopies) {
        this.sides = sides;
        this.target = sides.target();
        this.subscription = subscription;
        this.state = subscription.state(target);
        this.reading = reading;
        this.changes = reading.changes;
        this.stage = stage;
        this.copies = new CopyRequests(target, subscription.id(), cancelCopies);
        this.tables = new TableFollower(target, subscription, reading, copies, reading.concernedTables());
        this.skips = new StatementSkips(target, subscription, reading);
        this.runner = new PlanRunner(
                sides::source, target, subscription, new Dialect(reading.sourceMajor, target.major()), skips);
        this.differing = rootsWhere(key -> true);
        this.redefined = rootsWhere(key -> !Property.isAnnotation(key));
        this.suspended = new SuspendedConstraints(target, subscription.id());
        this.restoresSuspended = !redefined.isEmpty() && suspended.isActive();
    }

    /** @param message a Relation message whose changes are to be written next */
    CatalogFollower.Result run(Optional<RelationMessage> message) {
        suspended.requireAllSuspended();
        PendingSteps steps = new PendingSteps(target, subscription.id(), affected(), copies);
        if (stage == Stage.FINISH) {
            state.steps().deleteDependentOn(ObjectId.relationOids(changes.dropped));
        }
        UserEventTriggers.withoutReplicated(target, () -> {
            steps.runEarly(step -> true);
            List<PendingSteps.TakenStep> taken = steps.takeStepsNeedingRows();
            if (restoresSuspended) {
                suspended.withRestored(wordsForSuspended(), () -> change(message));
            } else {
                change(message);
            }
            steps.reinsert(taken);
        });
        suspended.suspend();
        Set<Long> relations = new HashSet<>(ObjectId.relationOids(changes.written.keySet()));
        relations.addAll(ObjectId.relationOids(changes.dropped));
        relations.addAll(copies.requeued());
        return new CatalogFollower.Result(
                relations, copies.requeued(), runner.executed(), Optional.of(reading.snapshot));
    }

    private void change(Optional<RelationMessage> message) {
        Set<ObjectId> losing = new HashSet<>(redefined);
        losing.removeIf(id -> !reading.base.contains(id) && stage != Stage.REPAIR);
        TargetModel onTarget = new TargetModel(target, changes, differing, losing);
        SchemaModel base = stage == Stage.REPAIR ? SchemaModel.EMPTY : reading.base.with(adopted(onTarget));
        Predicate<SchemaObject> isUnchanged = object -> object.parent() == null && !differing.contains(object.id());
        Rebase rebase = new Rebase(
                base.without(isUnchanged), reading.model.without(isUnchanged), onTarget.model, onTarget.roots);
        if (stage != Stage.REPAIR) {
            new NameClashes(target, reading, onTarget, rebase.current(), tables).requireNone();
        }
        tables.begin(base, id -> !differing.contains(id) || isFollowed(id, rebase));
        WantedSchema wanted = wanted(rebase, onTarget, base);
        SchemaModel result =
                stage == Stage.RELAX ? Relaxation.between(rebase.current(), wanted.model()) : wanted.model();
        apply(rebase.current(), result);
        if (subscription.settings().noOwner() && !runner.executed().isEmpty()) {
            Optional.of(new CodeOwner(sides.source(), target))
                    .filter(CodeOwner::exists)
                    .ifPresent(CodeOwner::grantAll);
        }
        SchemaModel withUnchanged = reading.model
                .without(object -> object.parent() == null && differing.contains(object.id()))
                .with(result.all());
        FollowedModel stored = new FollowedModel(target, state, changes);
        switch (stage) {
            case RELAX -> {
                tables.finishRelaxed(withUnchanged, message);
                stored.storeRelaxed(base, rebase, result, onTarget, differing);
            }
            case FINISH -> {
                tables.finish(withUnchanged);
                stored.store(wanted.toStore(base), wanted.incomplete());
            }
            case REPAIR -> requeueRepaired(rebase.current(), result);
        }
        tables.recordRelations(result);
    }

    private WantedSchema wanted(Rebase rebase, TargetModel onTarget, SchemaModel base) {
        WantedSchema wanted = new WantedSchema(rebase, reading);
        reading.tables.forEach((oid, now) -> wanted.allowNulls(ObjectId.ofRelation(oid), tables.filterOf(now, base)));
        if (!changes.newTables.isEmpty()
                || !copies.requeued().isEmpty()
                || !state.tables().notReadyOids().isEmpty()) {
            wanted.putOffForeignKeys();
        }
        Set<String> ours = new HashSet<>(changes.expected().all().keySet());
        changes.stored.values().forEach(entry -> ours.add(entry.identity()));
        if (onTarget.listed.values().stream()
                .anyMatch(object -> object.type().equals("table") && !ours.contains(object.identity()))) {
            wanted.spareOtherUsers();
        }
        return wanted;
    }

    /** Runs the plan. If rows that are out of date anyway make it fail, it is made again for their emptied tables. */
    private void apply(SchemaModel current, SchemaModel result) {
        skips.between(current, result);
        while (true) {
            Differ.Plan plan = runner.plan(current, result);
            tables.prepareFor(plan, current, result);
            try {
                target.inSavepoint(() -> runner.run(plan, true));
                return;
            } catch (PlanRunner.Refusal refusal) {
                if (refusal.failure.hasState(UNCOMMITTED_LABEL)) {
                    throw Failures.transientFailure("a new enum label must be committed before it is used");
                }
                if (!refusal.mayBeCausedByRows()
                        || !(emptyStaleTables(refusal, current) || runner.noteIfEmpty(refusal))) {
                    throw runner.blockedBy(refusal);
                }
            }
        }
    }

    /** Empties the stale tables whose rows a refused statement reads. Returns whether there were any. */
    private boolean emptyStaleTables(PlanRunner.Refusal refusal, SchemaModel current) {
        SchemaObject root = refusal.statement.root();
        boolean readsOthers = root.kind() != Kind.TABLE || refusal.failure.hasState("23503");
        boolean any = tables.emptyStaleTables(
                id -> readsOthers || TableFollower.isAtOrBelow(id, Set.of(root.id()), current),
                refusal.failure.explanation());
        if (any && restoresSuspended) {
            suspended.restoreForDdl(wordsForSuspended());
        }
        return any;
    }

    private String wordsForSuspended() {
        return "disable detach references " + String.join(" ", affected().names());
    }

    /**
     * Returns the roots that are new to the model and are taken as they are, without a statement: the target has them
     * already, or did without them before there was a model. The audit compares them. Only a missing column is added.
     */
    private List<SchemaObject> adopted(TargetModel onTarget) {
        Set<String> earlier =
                changes.stored.isEmpty() ? state.baseline().versions().keySet() : Set.of();
        List<SchemaObject> adopted = new ArrayList<>();
        changes.written.forEach((id, listed) -> {
            ObjectId counterpart = onTarget.roots.get(id);
            if (!reading.base.contains(id)
                    && (counterpart != null || tables.find(id).isPresent() || earlier.contains(listed.identity()))) {
                Set<String> columns = counterpart == null
                        ? Set.of()
                        : onTarget.model.partsOf(counterpart, Kind.COLUMN).stream()
                                .map(SchemaObject::name)
                                .collect(toSet());
                boolean addsColumns = counterpart != null
                        && listed.type().equals("table")
                        && reading.model.partsOf(id, Kind.COLUMN).stream()
                                .map(SchemaObject::name)
                                .toList()
                                .containsAll(columns);
                reading.model
                        .withParts(id)
                        .filter(object ->
                                !addsColumns || object.kind() != Kind.COLUMN || columns.contains(object.name()))
                        .forEach(adopted::add);
            }
        });
        return adopted;
    }

    /** Whether the target has a table, and it is the one that the rows have gone to so far or has replaced it by a rename. */
    private boolean isFollowed(ObjectId id, Rebase rebase) {
        return rebase.current()
                .find(id)
                .filter(table -> reading.base.contains(id)
                        || tables.find(id)
                                .filter(stored -> stored.targetName().sql().equals(table.sqlName()))
                                .isPresent())
                .isPresent();
    }

    /** Requeues the tables that were missing, or of which a column was: the target does not have their values. */
    private void requeueRepaired(SchemaModel current, SchemaModel result) {
        for (SchemaObject object : result.all()) {
            if ((object.kind() == Kind.TABLE || object.kind() == Kind.COLUMN)
                    && current.find(object.id())
                            .filter(old ->
                                    !old.differsFrom(object, Property.TYPE, Property.GENERATED, Property.DEFINITION))
                            .isEmpty()) {
                tables.find(result.rootOf(object).id())
                        .ifPresent(table -> tables.requeue(table, "its columns were repaired"));
            }
        }
    }

    private Set<ObjectId> rootsWhere(Predicate<String> keyCounts) {
        return Stream.concat(changes.written.keySet().stream(), changes.dropped.stream())
                .filter(id -> stage == Stage.REPAIR || reading.differs(id, keyCounts))
                .collect(toSet());
    }

    /** Returns what the change concerns among the objects that the target has, by their earlier and their new names. */
    private PendingSteps.Affected affected() {
        List<SchemaObject> roots = redefined.stream()
                .filter(reading.base::contains)
                .flatMap(id -> Stream.concat(reading.base.find(id).stream(), reading.model.find(id).stream()))
                .toList();
        return new PendingSteps.Affected(
                roots.stream().map(SchemaObject::name).collect(toSet()),
                Set.copyOf(ObjectId.relationOids(
                        roots.stream().map(SchemaObject::id).toList())),
                roots.stream().anyMatch(root -> root.kind() == Kind.SCHEMA || root.kind() == Kind.EXTENSION));
    }
}
