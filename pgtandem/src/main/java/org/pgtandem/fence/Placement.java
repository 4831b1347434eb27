package org.pgtandem.fence;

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
import org.pgtandem.catalog.Relation;
import org.pgtandem.catalog.Relations;
import org.pgtandem.connect.Database;

/** Decides which tables get which triggers for the fence of a selection. */
final class Placement {
    /** A parent's row trigger is made for all its partitions at once, and writers wait for that long. */
    static final int MOST_PARTITIONS = 1000;

    private final Database database;
    private final Relations relations;
    private final Map<Long, SelectedTable> selected = new HashMap<>();
    private final Map<Relation, List<Guard>> guards = new LinkedHashMap<>();

    /** For each partitioned table, the tables that hold its rows. */
    private final Map<Relation, List<Relation>> leaves = new HashMap<>();

    Placement(Database database, Collection<SelectedTable> tables) {
        this.database = database;
        this.relations = new Relations(database);
        tables.forEach(table -> selected.put(table.oid(), table));
        relations.all().stream()
                .filter(table -> table.isLeafTable() && table.partition())
                .forEach(leaf -> relations
                        .ancestors(leaf)
                        .forEach(parent -> leaves.computeIfAbsent(parent, unused -> new ArrayList<>())
                                .add(leaf)));
        // A parent with other rows than the selection's stays open.
        leaves.values()
                .removeIf(some -> !some.stream().allMatch(leaf -> selected.containsKey(leaf.oid()))
                        || some.stream().map(this::filterOf).distinct().count() > 1);
    }

    /**
     * @param unowned tables that we cannot give a trigger
     * @param has whether a table has a trigger already
     */
    Map<Relation, List<Guard>> place(
            String claim, List<Guard> ofTable, Set<Long> unowned, BiPredicate<Relation, Guard> has) {
        Map<Relation, List<Guard>> byTopmost = new HashMap<>();
        for (Relation table : relations.all()) {
            if (selected.containsKey(table.oid())) {
                SelectedTable how = requireNonNull(selected.get(table.oid()));
                if (how.filter().isEmpty()) {
                    guards.put(
                            table,
                            ofTable.stream()
                                    .filter(guard -> table.isLeafTable() || !guard.forRows())
                                    .toList());
                    continue;
                }
                Relation topmost = topmost(table, unowned).orElse(table);
                for (Guard guard : byTopmost.computeIfAbsent(
                        topmost, unused -> Guard.ofRows(claim, new RowCondition(database, table.name(), how)))) {
                    boolean passedOn = guard.forRows() && canPassOn(topmost, guard, has);
                    add(passedOn ? topmost : table, guard);
                    if (passedOn && has.test(table, guard)) {
                        // The partition's copy can be disabled by itself.
                        add(table, guard);
                    }
                }
            } else if (leaves.containsKey(table)
                    && !unowned.contains(table.oid())
                    && filterOf(leaves.get(table).get(0)).isEmpty()) {
                guards.put(
                        table,
                        ofTable.stream().filter(guard -> !guard.forRows()).toList());
            }
        }
        return guards;
    }

    /** The server gives a parent's row triggers to its later partitions too, so a filter goes as high up as it holds. */
    private Optional<Relation> topmost(Relation table, Set<Long> unowned) {
        return relations.ancestors(table).stream()
                .filter(parent -> leaves.containsKey(parent)
                        && leaves.get(parent).size() <= MOST_PARTITIONS
                        && !unowned.contains(parent.oid()))
                .reduce((lower, higher) -> higher);
    }

    /** It cannot if a partition has a trigger of that name from before the selection took in all of them. */
    private boolean canPassOn(Relation parent, Guard guard, BiPredicate<Relation, Guard> has) {
        return guards.getOrDefault(parent, List.of()).contains(guard)
                || has.test(parent, guard)
                || leaves.getOrDefault(parent, List.of()).stream().noneMatch(leaf -> has.test(leaf, guard));
    }

    private void add(Relation table, Guard guard) {
        List<Guard> own = guards.computeIfAbsent(table, unused -> new ArrayList<>());
        if (!own.contains(guard)) {
            own.add(guard);
        }
    }

    private String filterOf(Relation leaf) {
        return requireNonNull(selected.get(leaf.oid())).filter();
    }
}
