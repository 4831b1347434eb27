package org.pgtandem.internal.subscription.audit;

import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.pg.catalog.Snapshot;
import org.pgtandem.internal.pg.storage.UserEventTriggers;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.source.DdlMode;
import org.pgtandem.internal.source.ExcludedObjects;
import org.pgtandem.internal.source.dump.AdoptedObjects;
import org.pgtandem.internal.source.dump.ObjectAddress;
import org.pgtandem.internal.subscription.apply.ApplierControl;
import org.pgtandem.internal.subscription.tables.SchemaPlanner;
import org.pgtandem.internal.target.schema.StepRunner;
import org.pgtandem.internal.target.store.DifferenceStore;
import org.pgtandem.internal.target.store.MemberStore;
import org.pgtandem.internal.target.store.RelationStore;
import org.pgtandem.internal.target.store.SchemaStep;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionState;

/**
 * The part of an {@link Audit} that creates the objects which no table copy creates: partitioned tables without
 * partitions, and objects that were added to an extension with {@code ALTER EXTENSION ... ADD}
 * ({@link AdoptedObjects}). They can be missing after an {@code add}, when no event trigger reports them, and in a
 * subscription that an earlier release created.
 */
final class MissingDefinitions {
    private final CommandContext context;
    private final ApplierControl applier;
    private final StoredSubscription subscription;
    private final PgConnection source;
    private final PgConnection target;
    private final SubscriptionState state;
    private final Runnable onNewSteps;
    private AdoptedObjects adopted = AdoptedObjects.NONE;
    private String adoptedVersion = "";

    /**
     * The objects that the last attempt tried to create. If they are still missing, they depend on something that is
     * not replicated, so they are not dumped again until the table set changes.
     */
    private Set<ObjectAddress> lastAttempted = Set.of();

    private List<Long> tablesAtLastAttempt = List.of();

    MissingDefinitions(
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
    }

    /**
     * Reads the source's relations, including those that were added to an extension on the source but not on the
     * target.
     */
    Relations readRelations() {
        String version = AdoptedObjects.version(source) + " " + AdoptedObjects.version(target);
        if (!version.equals(adoptedVersion)) {
            adopted = AdoptedObjects.ofInstalled(source, target);
            adoptedVersion = version;
        }
        return new Relations(source, adopted.relations());
    }

    /**
     * Creates the missing objects. Returns false if the rest of the audit has to wait, because schema steps were queued
     * or DDL has been replayed since the relations were read.
     */
    boolean create(Relations relations, long ddlCount) {
        if (subscription.settings().noSchema()) {
            return true;
        }
        List<Long> parents = new TableDrift(source, target, subscription)
                .unreplicatedParents(relations).stream().map(Relation::oid).toList();
        Set<ObjectAddress> missing = new HashSet<>(adopted.addresses());
        parents.forEach(oid -> missing.add(ObjectAddress.ofRelation(oid)));
        if (missing.isEmpty() && adopted.uncertain().isEmpty()) {
            recordDifferences(List.of());
            return true;
        }
        // Wait for pending copies, because a table's copy also creates its parents.
        if (!state.tables().notReadyOids().isEmpty() || state.steps().count() > 0) {
            return true;
        }

        MemberStore members = state.members();
        if (subscription.settings().ddl() != DdlMode.OFF) {
            members.saveAddedParents(parents);
        }
        Selection.Chosen chosen =
                subscription.settings().selection().chooseExactly(relations, members.admittedWithParents());
        missing.removeAll(ExcludedObjects.of(source, chosen).objects());
        chosen.leftOut().forEach(relation -> missing.remove(ObjectAddress.ofRelation(relation.oid())));
        if (!missing.isEmpty()) {
            applier.catchUp();
            if (applier.ddlHistory().count() != ddlCount) {
                return false;
            }
        }
        List<AdoptedObjects.Member> nonMembers = adopted.replicated().stream()
                .filter(member -> missing.contains(member.address()))
                .toList();
        if (!missing.isEmpty()
                && !(lastAttempted.containsAll(missing) && tablesAtLastAttempt.equals(chosen.tableOids()))) {
            boolean stepsRemain = define(missing);
            lastAttempted = missing;
            tablesAtLastAttempt = chosen.tableOids();
            if (stepsRemain) {
                onNewSteps.run();
                return false;
            }
        }
        recordDifferences(nonMembers);
        return true;
    }

    /**
     * Dumps the missing objects and creates them on the target. Like
     * {@link org.pgtandem.internal.subscription.tables.AddedTableSchema}, it does so when the applier has replayed all
     * DDL that the dump sees, and no later DDL that affects these objects. Returns whether schema steps remain to be
     * run.
     */
    private boolean define(Set<ObjectAddress> missing) {
        List<SchemaStep> steps = new ArrayList<>();
        source.inTransaction(() -> {
            source.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY");
            String exported = Snapshot.export(source);
            Snapshot snapshot = Snapshot.current(source);
            applier.catchUp();
            SchemaPlanner schema = new SchemaPlanner(context, subscription, source, source, target);
            Selection.Chosen chosen = schema.chosenWith(Set.of());
            steps.addAll(schema.planMissing(exported, missing, chosen));
            Map<Long, TargetName> others = schema.otherRelations(chosen);
            applier.catchUp();
            applier.betweenTransactions(List.of(), () -> {
                Set<Long> oids = missing.stream().map(ObjectAddress::oid).collect(toSet());
                if (applier.ddlHistory().hasChangesSince(snapshot, oids)) {
                    throw Failures.transientFailure("DDL has changed the source's schema since it was read");
                }
                target.inTransaction(() -> store(steps, others));
            });
        });
        return steps.stream().anyMatch(step -> step.stage() != SchemaStep.Stage.DEFINITION);
    }

    private void store(List<SchemaStep> steps, Map<Long, TargetName> others) {
        target.execute("SET LOCAL lock_timeout = '500ms'");
        state.steps().insert(steps);
        new StepRunner(target, subscription.id())
                .define(
                        steps.stream()
                                .filter(step -> step.stage() == SchemaStep.Stage.DEFINITION)
                                .toList(),
                        () -> source);
        // Sequences are left to the audit, which registers them and also starts to follow them.
        RelationStore relations = state.relations();
        Set<Long> sequences = Set.copyOf(source.queryLongs("SELECT seqrelid FROM pg_sequence"));
        others.keySet().removeAll(sequences);
        relations.expect(others);
        relations.resolve();
    }

    /**
     * Adds objects to their extensions on the target, and records a difference for each that cannot be added.
     *
     * @param nonMembers objects that are extension members only on the source. The target may have them outside the
     *     extension
     */
    private void recordDifferences(List<AdoptedObjects.Member> nonMembers) {
        List<DifferenceStore.Entry> found = new ArrayList<>();
        for (AdoptedObjects.Member member : nonMembers) {
            try {
                target.inTransaction(() -> UserEventTriggers.withoutReplicated(target, () -> {
                    target.execute("SET LOCAL lock_timeout = '500ms'");
                    target.tryInSavepoint(member.addStatement(), AdoptedObjects.ALREADY_A_MEMBER);
                }));
            } catch (DatabaseException failure) {
                if (!failure.hasState("42", "0A", DatabaseException.UNDEFINED_SCHEMA)) {
                    throw failure;
                }
                found.add(difference(member, "only on the source (" + failure.explanation() + ")"));
            }
        }
        adopted.uncertain()
                .forEach(member -> found.add(
                        difference(member, "on the source, and the target's version of that does not have it")));
        state.differences().replace(DifferenceStore.Kind.EXTENSION_MEMBER, found);
    }

    private static DifferenceStore.Entry difference(AdoptedObjects.Member member, String how) {
        return new DifferenceStore.Entry(
                DifferenceStore.Kind.EXTENSION_MEMBER,
                member.identity(),
                "it is a member of extension " + member.extension() + " " + how,
                "Create it on the target if it is not there, and have the extension's owner run: "
                        + member.addStatement() + ".",
                "");
    }
}
