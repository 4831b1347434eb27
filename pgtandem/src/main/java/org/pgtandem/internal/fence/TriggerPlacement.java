package org.pgtandem.internal.fence;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiPredicate;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;

/** Decides which tables get which triggers for the fence of a selection. */
final class TriggerPlacement {
    /**
     * A parent with more partitions gets no row triggers. The server clones such a trigger to all partitions at once,
     * and writers wait until it has finished.
     */
    static final int MAX_PARTITIONS = 1000;

    private final PgConnection connection;
    private final Relations relations;
    private final Map<Long, SelectedTable> selected = new HashMap<>();
    private final Map<Relation, List<FenceTrigger>> triggers = new LinkedHashMap<>();

    /** For each partitioned table that is fenced as a whole, its leaf partitions. */
    private final Map<Relation, List<Relation>> leaves = new HashMap<>();

    TriggerPlacement(PgConnection connection, Collection<SelectedTable> tables) {
        this.connection = connection;
        this.relations = new Relations(connection);
        tables.forEach(table -> selected.put(table.oid(), table));
        relations.all().stream()
                .filter(table -> table.isLeafTable() && table.partition())
                .forEach(leaf -> relations
                        .ancestors(leaf)
                        .forEach(parent -> leaves.computeIfAbsent(parent, unused -> new ArrayList<>())
                                .add(leaf)));
        // A parent is not fenced if it has a partition outside the selection, or partitions with different filters.
        leaves.values()
                .removeIf(some -> !some.stream().allMatch(leaf -> selected.containsKey(leaf.oid()))
                        || some.stream().map(this::filterOf).distinct().count() > 1);
    }

    /**
     * Returns the triggers that each table should have.
     *
     * @param unowned the tables on which our role cannot create triggers
     * @param has tests whether a table has a trigger already
     */
    Map<Relation, List<FenceTrigger>> assignTriggers(
            String claim, List<FenceTrigger> ofTable, Set<Long> unowned, BiPredicate<Relation, FenceTrigger> has) {
        Map<Relation, List<FenceTrigger>> byTopmost = new HashMap<>();
        for (Relation table : relations.all()) {
            if (selected.containsKey(table.oid())) {
                SelectedTable selectedTable = requireNonNull(selected.get(table.oid()));
                if (selectedTable.filter().isEmpty()) {
                    triggers.put(
                            table,
                            ofTable.stream()
                                    .filter(trigger -> table.isLeafTable() || !trigger.forRows())
                                    .toList());
                    continue;
                }
                Relation topmost = topmost(table, unowned).orElse(table);
                for (FenceTrigger trigger : byTopmost.computeIfAbsent(
                        topmost,
                        unused -> FenceTrigger.ofRows(
                                claim, new RowCondition(connection, table.name(), selectedTable)))) {
                    boolean cloned = trigger.forRows() && canCloneFrom(topmost, trigger, has);
                    add(cloned ? topmost : table, trigger);
                    if (cloned && has.test(table, trigger)) {
                        // The partition's clone of the trigger is listed too, because it can be disabled separately.
                        add(table, trigger);
                    }
                }
            } else if (leaves.containsKey(table)
                    && !unowned.contains(table.oid())
                    && filterOf(leaves.get(table).get(0)).isEmpty()) {
                triggers.put(
                        table,
                        ofTable.stream().filter(trigger -> !trigger.forRows()).toList());
            }
        }
        return triggers;
    }

    /**
     * Returns the highest ancestor that can have the table's row triggers. The highest is best, because the server also
     * clones a parent's row triggers to partitions that are added later.
     */
    private Optional<Relation> topmost(Relation table, Set<Long> unowned) {
        return relations.ancestors(table).stream()
                .filter(parent -> leaves.containsKey(parent)
                        && leaves.get(parent).size() <= MAX_PARTITIONS
                        && !unowned.contains(parent.oid()))
                .reduce((lower, higher) -> higher);
    }

    /**
     * Whether the trigger can go on the parent and be cloned from there. That is impossible if a partition already has
     * its own trigger of that name, from before the selection included all partitions.
     */
    private boolean canCloneFrom(Relation parent, FenceTrigger trigger, BiPredicate<Relation, FenceTrigger> has) {
        return triggers.getOrDefault(parent, List.of()).contains(trigger)
                || has.test(parent, trigger)
                || leaves.getOrDefault(parent, List.of()).stream().noneMatch(leaf -> has.test(leaf, trigger));
    }

    private void add(Relation table, FenceTrigger trigger) {
        List<FenceTrigger> own = triggers.computeIfAbsent(table, unused -> new ArrayList<>());
        if (!own.contains(trigger)) {
            own.add(trigger);
        }
    }

    private String filterOf(Relation leaf) {
        return requireNonNull(selected.get(leaf.oid())).filter();
    }
}
