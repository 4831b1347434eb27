package org.pgtandem.engine;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toSet;

import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.pgtandem.batch.Batch;
import org.pgtandem.catalog.Layout;
import org.pgtandem.catalog.Selection;
import org.pgtandem.catalog.Snapshot;
import org.pgtandem.catalog.Table;
import org.pgtandem.catalog.TableName;
import org.pgtandem.catalog.Tables;
import org.pgtandem.connect.Both;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Failures;
import org.pgtandem.copy.Workplace;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.pgtandem.schema.Baseline;
import org.pgtandem.schema.StepRunner;
import org.pgtandem.sequence.Adoption;
import org.pgtandem.source.Publication;
import org.pgtandem.state.HeldBack;
import org.pgtandem.state.MemberStore;
import org.pgtandem.state.Neighbours;
import org.pgtandem.state.RelationStore;
import org.pgtandem.state.Step;
import org.pgtandem.state.StepStore;
import org.pgtandem.state.StoredTable;
import org.pgtandem.state.TableStore;

/**
 * Gives published tables their schema, as one snapshot sees it, and lets their copies begin.
 *
 * <p>Until then, DDL on a joining table is not replayed, since the snapshot will show it. So this happens while the
 * applier pauses at a point where it has passed over all DDL that the snapshot sees, and none that it does not.
 */
final class Admission {
    private final Workplace workplace;
    private final String id;
    private final Database reader;
    private final Database target;
    private final List<StoredTable> tables;
    private final SchemaSteps schema;

    /** @param reader a source connection in a transaction that has no snapshot yet */
    Admission(Workplace workplace, Database source, Database reader, Database target, List<StoredTable> tables) {
        this.workplace = workplace;
        this.id = workplace.subscription().id();
        this.reader = reader;
        this.target = Batch.prepare(target, id);
        this.tables = tables;
        this.schema = new SchemaSteps(workplace.context(), workplace.subscription(), source, reader, target);
    }

    void run() {
        String exported = reader.text("SELECT pg_export_snapshot()");
        Snapshot snapshot = Snapshot.current(reader);
        workplace.catchUp();
        Map<Long, Table> current = Transit.read(reader, tables);
        Set<Long> joining = tables.stream()
                .filter(Admission::isJoining)
                .map(StoredTable::oid)
                .collect(toSet());
        Selection.Chosen chosen = schema.chosenWith(joining);
        List<Step> steps = joining.isEmpty() ? List.of() : schema.forAdded(exported, joining, chosen);
        Map<Long, TableName> others = joining.isEmpty() ? Map.of() : schema.otherRelations(chosen);
        Map<Long, Long> memberships = new Publication(reader, workplace.subscription()).memberships();
        workplace.applier().between(List.of(), () -> {
            // Whatever DDL does to a table that is being published again, the applier has recorded itself.
            if (!joining.isEmpty() && workplace.applier().ddlHistory().outdates(snapshot, joining)) {
                throw Failures.passing("DDL has changed the source's schema since it was read");
            }
            AtomicBoolean ceded = new AtomicBoolean();
            target.inTransaction(() -> {
                ceded.set(cedeToSiblings());
                if (!ceded.get()) {
                    store(current, steps, others, memberships);
                }
            });
            if (ceded.get()) {
                throw Failures.passing("another subscription from the same source has taken a new table");
            }
            workplace.sequences().reload(target, others.keySet());
        });
    }

    /** A new table that two subscriptions select goes to the one that reaches it first. Returns whether any did. */
    private boolean cedeToSiblings() {
        Neighbours neighbours = new Neighbours(target, workplace.subscription());
        neighbours.lock();
        List<Long> taken = neighbours.replicatedBySiblings(tables.stream()
                .filter(table -> isJoining(table) && table.request() <= 0)
                .map(StoredTable::oid)
                .toList());
        if (!taken.isEmpty()) {
            new MemberStore(target, id).leave(taken, 0);
        }
        return !taken.isEmpty();
    }

    /** The tables' definitions, the steps that follow their rows, and their new standing commit together. */
    private void store(
            Map<Long, Table> current, List<Step> steps, Map<Long, TableName> others, Map<Long, Long> memberships) {
        new Neighbours(target, workplace.subscription())
                .requireUnclaimed(tables.stream()
                        .filter(Admission::isJoining)
                        .map(table -> requireNonNull(current.get(table.oid())).name())
                        .toList());
        target.execute("SET LOCAL lock_timeout = '500ms'");
        Map<TableName, Table> present =
                Tables.named(target, current.values().stream().map(Table::name).toList());
        new StepStore(target, id).insert(steps);
        new StepRunner(target, id)
                .define(
                        steps.stream()
                                .filter(step -> step.stage() == Step.Stage.DEFINITION)
                                .toList(),
                        () -> reader);
        Set<Long> unlisted = list(others);
        for (StoredTable table : tables) {
            Table now = requireNonNull(current.get(table.oid()));
            Table onTarget = present.get(now.name());
            if (isJoining(table)) {
                requireReplaceable(table, onTarget);
                new TableStore(target, id)
                        .saveLayout(
                                table.oid(),
                                Layout.of(now, reader.major(), table.layout().filter()),
                                now.storage());
            }
            new MemberStore(target, id)
                    .admit(
                            table,
                            now,
                            memberships.getOrDefault(table.oid(), 0L),
                            table.hasReaders() && (onTarget != null || !isJoining(table)));
        }
        new HeldBack(target, id).take();
        Set<Long> ownForm = tables.stream()
                .filter(table -> isJoining(table)
                        && present.containsKey(
                                requireNonNull(current.get(table.oid())).name()))
                .map(StoredTable::oid)
                .collect(Collectors.toCollection(HashSet::new));
        if (!ownForm.isEmpty() && Baseline.isKept(workplace.subscription().settings())) {
            // A table that the target has already keeps its definition, and so do its sequences and parents.
            ownForm.addAll(unlisted);
            new Baseline(new Both<>(reader, target), workplace.subscription()).acceptRelations(ownForm);
        }
    }

    /** Returns those that were not listed before. */
    private Set<Long> list(Map<Long, TableName> others) {
        RelationStore relations = new RelationStore(target, id);
        Set<Long> unlisted = new HashSet<>(others.keySet());
        unlisted.removeAll(relations.among(others.keySet()));
        relations.expect(others);
        relations.resolve();
        Adoption.updateDefinitions(reader, target, workplace.subscription(), unlisted);
        return unlisted;
    }

    /** The request was checked when it was made, which may have been long ago. */
    private void requireReplaceable(StoredTable table, @Nullable Table onTarget) {
        if (onTarget != null && !table.hasReaders() && onTarget.hasRows(target)) {
            throw PgtandemException.blocked(Problem.of(
                            "table " + onTarget.name() + " has rows on the target",
                            null,
                            "Empty it, or remove it and add it with --replace.")
                    .at(table.name().toString(), null, null));
        }
    }

    private static boolean isJoining(StoredTable table) {
        return table.standing() == StoredTable.Standing.JOINING;
    }
}
