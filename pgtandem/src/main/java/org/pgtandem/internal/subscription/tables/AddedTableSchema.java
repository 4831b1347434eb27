package org.pgtandem.internal.subscription.tables;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toSet;

import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.mapping.TargetTables;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.pg.catalog.Snapshot;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.source.Publication;
import org.pgtandem.internal.subscription.apply.ApplierControl;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.target.follow.ModelRecorder;
import org.pgtandem.internal.target.schema.Baseline;
import org.pgtandem.internal.target.schema.ExpectedObjects;
import org.pgtandem.internal.target.schema.StepRunner;
import org.pgtandem.internal.target.sequence.SequenceMirror;
import org.pgtandem.internal.target.sequence.StaleDefinitions;
import org.pgtandem.internal.target.store.OtherSubscriptions;
import org.pgtandem.internal.target.store.PublishingCause;
import org.pgtandem.internal.target.store.RelationStore;
import org.pgtandem.internal.target.store.SchemaStep;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.TableState;
import org.pgtandem.internal.target.write.WriteConnections;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * Creates the schema of newly published tables on the target, as one source snapshot sees it, and queues the tables for
 * their copies.
 *
 * <p>DDL on a joining table is not replayed until then, because the snapshot includes its effect. So the schema is
 * created in a pause, at a position where the applier has passed all DDL that the snapshot sees, and no relevant DDL
 * that the snapshot does not see.
 */
final class AddedTableSchema {
    private final StoredSubscription subscription;
    private final ApplierControl applier;
    private final SequenceMirror sequences;
    private final String id;
    private final PgConnection reader;
    private final PgConnection target;
    private final SubscriptionState state;
    private final List<StoredTable> tables;
    private final Mapping mapping;
    private final SchemaPlanner schema;

    /** @param reader a source connection in a transaction that has no snapshot yet */
    AddedTableSchema(
            CommandContext context,
            StoredSubscription subscription,
            ApplierControl applier,
            SequenceMirror sequences,
            PgConnection source,
            PgConnection reader,
            PgConnection target,
            List<StoredTable> tables) {
        this.subscription = subscription;
        this.applier = applier;
        this.sequences = sequences;
        this.id = subscription.id();
        this.reader = reader;
        this.target = WriteConnections.prepare(target, id);
        this.state = new SubscriptionState(target, id);
        this.tables = tables;
        this.mapping = Mapping.of(context);
        this.schema = new SchemaPlanner(context, subscription, source, reader, target);
    }

    void run() {
        String exported = reader.queryString("SELECT pg_export_snapshot()");
        Snapshot snapshot = Snapshot.current(reader);
        applier.catchUp();
        Map<Long, Table> current = TablePublisher.readDefinitions(reader, tables);
        Set<Long> joining = tables.stream()
                .filter(StoredTable::isJoining)
                .map(StoredTable::oid)
                .collect(toSet());
        Selection.Chosen chosen = schema.chosenWith(joining);
        List<SchemaStep> steps = joining.isEmpty() ? List.of() : schema.planAdded(exported, joining, chosen);
        Map<Long, TargetName> otherRelations = joining.isEmpty() ? Map.of() : schema.otherRelations(chosen);
        Map<Long, Long> memberships = new Publication(reader, subscription).memberships();
        applier.betweenTransactions(List.of(), () -> {
            // Only joining tables need this check. For a table that is being published again, the applier records the
            // effects of DDL itself.
            if (!joining.isEmpty() && applier.ddlHistory().hasChangesSince(snapshot, joining)) {
                throw Failures.transientFailure("DDL has changed the source's schema since it was read");
            }
            AtomicBoolean removedAny = new AtomicBoolean();
            target.inTransaction(() -> {
                removedAny.set(removeTablesReplicatedByOthers());
                if (!removedAny.get()) {
                    store(current, steps, otherRelations, memberships);
                }
            });
            if (removedAny.get()) {
                throw Failures.transientFailure("another subscription from the same source has taken a new table");
            }
            sequences.reload(target, otherRelations.keySet());
        });
    }

    /**
     * Removes the automatically added tables that another subscription from the same source already replicates, and
     * returns whether there were any. A new table that two subscriptions select belongs to the one that gets here
     * first.
     */
    private boolean removeTablesReplicatedByOthers() {
        OtherSubscriptions otherSubscriptions = new OtherSubscriptions(target, subscription);
        otherSubscriptions.lock();
        List<Long> taken = otherSubscriptions.replicatedFromSameSource(tables.stream()
                .filter(table -> table.state() instanceof TableState.Joining joining
                        && !joining.cause().isRequest())
                .map(StoredTable::oid)
                .toList());
        if (!taken.isEmpty()) {
            state.lifecycle().removed(taken, PublishingCause.RUN);
        }
        return !taken.isEmpty();
    }

    /**
     * Creates the tables, and stores their remaining schema steps and their new states, all in the caller's
     * transaction.
     */
    private void store(
            Map<Long, Table> current,
            List<SchemaStep> steps,
            Map<Long, TargetName> otherRelations,
            Map<Long, Long> memberships) {
        new OtherSubscriptions(target, subscription)
                .requireNotWrittenByOthers(tables.stream()
                        .filter(StoredTable::isJoining)
                        .map(table -> targetName(current, table))
                        .toList());
        target.execute("SET LOCAL lock_timeout = '500ms'");
        Map<TargetName, Table> present = TargetTables.findAll(
                target, tables.stream().map(table -> targetName(current, table)).toList());
        state.steps().insert(steps);
        new StepRunner(target, id)
                .define(
                        steps.stream()
                                .filter(step -> step.stage() == SchemaStep.Stage.DEFINITION)
                                .toList(),
                        () -> reader);
        Set<Long> unlisted = storeOtherRelations(otherRelations);
        for (StoredTable table : tables) {
            Table now = requireNonNull(current.get(table.oid()));
            Table onTarget = present.get(targetName(current, table));
            if (table.isJoining()) {
                requireReplaceable(table, onTarget);
                state.lifecycle()
                        .definitionChanged(
                                table.oid(),
                                mapping.table(
                                        now, reader.major(), table.mapping().filter()),
                                now.storage());
            }
            state.lifecycle().admitted(table, now, memberships.getOrDefault(table.oid(), 0L), onTarget != null);
        }
        new SuspendedConstraints(target, id).suspend();
        BothSides<PgConnection> sides = new BothSides<>(reader, target);
        if (subscription.settings().followsCatalog() && tables.stream().anyMatch(StoredTable::isJoining)) {
            new ModelRecorder(sides, subscription, new ExpectedObjects(sides, subscription.settings(), id))
                    .recordAdded();
        }
        Set<Long> keepTargetDefinition = tables.stream()
                .filter(table -> table.isJoining() && present.containsKey(targetName(current, table)))
                .map(StoredTable::oid)
                .collect(Collectors.toCollection(HashSet::new));
        if (!keepTargetDefinition.isEmpty() && Baseline.isNeeded(subscription.settings())) {
            // A table that the target already has keeps its definition, and so do its sequences and parents. The
            // auditor must not report their differences as drift.
            keepTargetDefinition.addAll(unlisted);
            new Baseline(sides, subscription).acceptRelations(keepTargetDefinition);
        }
    }

    /**
     * Returns the target name for the name that the snapshot sees, because the source's table may have been renamed
     * after it was listed.
     */
    private TargetName targetName(Map<Long, Table> current, StoredTable table) {
        return mapping.targetName(requireNonNull(current.get(table.oid())).name());
    }

    /** Stores the relations that accompany the tables, and returns the OIDs of those that were not stored before. */
    private Set<Long> storeOtherRelations(Map<Long, TargetName> otherRelations) {
        RelationStore relations = state.relations();
        Set<Long> unlisted = new HashSet<>(otherRelations.keySet());
        unlisted.removeAll(relations.mappedAmong(otherRelations.keySet()));
        relations.expect(otherRelations);
        relations.resolve();
        StaleDefinitions.updateDefinitions(reader, target, subscription, unlisted);
        return unlisted;
    }

    /**
     * Blocks if the copy would overwrite rows on the target without permission. The request was checked when it was
     * made, but that may have been long ago.
     */
    private void requireReplaceable(StoredTable table, @Nullable Table onTarget) {
        if (onTarget != null && !table.hasReaders() && onTarget.hasRows(target)) {
            throw PgtandemException.blocked(Problem.of(
                            "table " + onTarget.name() + " has rows on the target",
                            null,
                            "Empty it, or remove it and add it with --replace.")
                    .at(table.name().toString(), null, null));
        }
    }
}
