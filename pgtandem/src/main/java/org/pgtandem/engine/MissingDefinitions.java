package org.pgtandem.engine;

import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.pgtandem.catalog.Relation;
import org.pgtandem.catalog.Relations;
import org.pgtandem.catalog.Selection;
import org.pgtandem.catalog.Snapshot;
import org.pgtandem.catalog.TableName;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.DatabaseException;
import org.pgtandem.connect.Failures;
import org.pgtandem.copy.Workplace;
import org.pgtandem.schema.AdoptedObjects;
import org.pgtandem.schema.LeftOut;
import org.pgtandem.schema.ObjectAddress;
import org.pgtandem.schema.StepRunner;
import org.pgtandem.state.DdlMode;
import org.pgtandem.state.DifferenceStore;
import org.pgtandem.state.EventTriggers;
import org.pgtandem.state.MemberStore;
import org.pgtandem.state.RelationStore;
import org.pgtandem.state.Step;
import org.pgtandem.state.StepStore;
import org.pgtandem.state.StoredSubscription;
import org.pgtandem.state.TableStore;

/**
 * The part of an {@link Audit} that creates what comes with no table's rows: partitioned tables that have no partitions,
 * and objects that an extension has adopted. They are missing after an {@code add}, where no event trigger reports them,
 * and in a subscription that an earlier release created.
 */
final class MissingDefinitions {
    private final Workplace workplace;
    private final StoredSubscription subscription;
    private final Database source;
    private final Database target;
    private final Runnable onNewSteps;
    private AdoptedObjects adopted = AdoptedObjects.NONE;
    private String adoptedVersion = "";

    /** What was missing after the last attempt. No dump is made for it again, since it needs what is not replicated. */
    private Set<ObjectAddress> unobtainable = Set.of();

    private List<Long> unobtainableWith = List.of();

    MissingDefinitions(Workplace workplace, Database source, Database target, Runnable onNewSteps) {
        this.workplace = workplace;
        this.subscription = workplace.subscription();
        this.source = source;
        this.target = target;
        this.onNewSteps = onNewSteps;
    }

    /** The source's relations, with those that its extensions have adopted and the target's have not. */
    Relations readRelations() {
        String version = AdoptedObjects.version(source) + " " + AdoptedObjects.version(target);
        if (!version.equals(adoptedVersion)) {
            adopted = AdoptedObjects.ofInstalled(source, target);
            adoptedVersion = version;
        }
        return new Relations(source, adopted.relations());
    }

    /** Returns false if the rest of the audit has to wait, since steps are left or DDL has come since the relations were read. */
    boolean create(Relations relations, long commands) {
        if (subscription.settings().noSchema()) {
            return true;
        }
        List<Long> parents = new Drift(source, target, subscription)
                .unreplicatedParents(relations).stream().map(Relation::oid).toList();
        Set<ObjectAddress> missing = new HashSet<>(adopted.addresses());
        parents.forEach(oid -> missing.add(ObjectAddress.ofRelation(oid)));
        if (missing.isEmpty() && adopted.doubtful().isEmpty()) {
            recordDifferences(List.of());
            return true;
        }
        // A table that is on its way brings its parents along.
        if (!new TableStore(target, subscription.id()).notReadyOids().isEmpty()
                || new StepStore(target, subscription.id()).count() > 0) {
            return true;
        }

        MemberStore members = new MemberStore(target, subscription.id());
        if (subscription.settings().ddl() != DdlMode.OFF) {
            members.saveAddedParents(parents);
        }
        Selection.Chosen chosen = subscription.settings().selection().exactly(relations, members.admittedWithParents());
        missing.removeAll(LeftOut.of(source, chosen).objects());
        chosen.leftOut().forEach(relation -> missing.remove(ObjectAddress.ofRelation(relation.oid())));
        if (!missing.isEmpty()) {
            workplace.catchUp();
            if (workplace.applier().ddlHistory().count() != commands) {
                return false;
            }
        }
        List<AdoptedObjects.Member> strays = adopted.carried().stream()
                .filter(member -> missing.contains(member.address()))
                .toList();
        if (!missing.isEmpty() && !(unobtainable.containsAll(missing) && unobtainableWith.equals(chosen.tableOids()))) {
            boolean leftSteps = define(missing);
            unobtainable = missing;
            unobtainableWith = chosen.tableOids();
            if (leftSteps) {
                onNewSteps.run();
                return false;
            }
        }
        recordDifferences(strays);
        return true;
    }

    /** Like an {@link Admission}, it acts where the applier has passed all DDL that the dump sees, and no other. */
    private boolean define(Set<ObjectAddress> missing) {
        List<Step> steps = new ArrayList<>();
        source.inTransaction(() -> {
            source.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY");
            String exported = Snapshot.export(source);
            Snapshot snapshot = Snapshot.current(source);
            workplace.catchUp();
            SchemaSteps schema = new SchemaSteps(workplace.context(), subscription, source, source, target);
            Selection.Chosen chosen = schema.chosenWith(Set.of());
            steps.addAll(schema.forMissing(exported, missing, chosen));
            Map<Long, TableName> others = schema.otherRelations(chosen);
            workplace.catchUp();
            workplace.applier().between(List.of(), () -> {
                Set<Long> oids = missing.stream().map(ObjectAddress::oid).collect(toSet());
                if (workplace.applier().ddlHistory().outdates(snapshot, oids)) {
                    throw Failures.passing("DDL has changed the source's schema since it was read");
                }
                target.inTransaction(() -> store(steps, others));
            });
        });
        return steps.stream().anyMatch(step -> step.stage() != Step.Stage.DEFINITION);
    }

    private void store(List<Step> steps, Map<Long, TableName> others) {
        target.execute("SET LOCAL lock_timeout = '500ms'");
        new StepStore(target, subscription.id()).insert(steps);
        new StepRunner(target, subscription.id())
                .define(
                        steps.stream()
                                .filter(step -> step.stage() == Step.Stage.DEFINITION)
                                .toList(),
                        () -> source);
        // Sequences are listed by the audit, which also starts to follow them.
        RelationStore relations = new RelationStore(target, subscription.id());
        Set<Long> sequences = Set.copyOf(source.numbers("SELECT seqrelid FROM pg_sequence"));
        others.keySet().removeAll(sequences);
        relations.expect(others);
        relations.resolve();
    }

    /** @param strays adopted objects that were no members on the target, which may have them all the same */
    private void recordDifferences(List<AdoptedObjects.Member> strays) {
        List<DifferenceStore.Entry> found = new ArrayList<>();
        for (AdoptedObjects.Member member : strays) {
            try {
                target.inTransaction(() -> EventTriggers.withoutCarried(target, () -> {
                    target.execute("SET LOCAL lock_timeout = '500ms'");
                    target.tryInSavepoint(member.adoption(), AdoptedObjects.ALREADY_A_MEMBER);
                }));
            } catch (DatabaseException failure) {
                if (!failure.hasState("42", "0A", DatabaseException.UNDEFINED_SCHEMA)) {
                    throw failure;
                }
                found.add(difference(member, "only on the source (" + failure.explanation() + ")"));
            }
        }
        adopted.doubtful()
                .forEach(member -> found.add(
                        difference(member, "on the source, and the target's version of that does not have it")));
        new DifferenceStore(target, subscription.id()).replace(DifferenceStore.Kind.EXTENSION_MEMBER, found);
    }

    private static DifferenceStore.Entry difference(AdoptedObjects.Member member, String how) {
        return new DifferenceStore.Entry(
                DifferenceStore.Kind.EXTENSION_MEMBER,
                member.identity(),
                "it is a member of extension " + member.extension() + " " + how,
                "Create it on the target if it is not there, and have the extension's owner run: " + member.adoption()
                        + ".",
                "");
    }
}
