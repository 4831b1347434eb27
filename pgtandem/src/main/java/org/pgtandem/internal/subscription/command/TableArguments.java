package org.pgtandem.internal.subscription.command;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiConsumer;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.NamePattern;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * Resolves the table names and patterns given to a command. Problems are collected, so that all bad names can be
 * reported together.
 */
public final class TableArguments {
    private final Relations relations;
    private final Map<Long, TableName> members;
    private final List<Problem> problems = new ArrayList<>();

    /**
     * Prepares to resolve names against the source's relations.
     *
     * @param members the subscription's tables, as they will be once all earlier requests are done
     */
    public TableArguments(Relations relations, Map<Long, TableName> members) {
        this.relations = relations;
        this.members = members;
    }

    /**
     * Returns the subscription's tables that match the names.
     *
     * @param evenIfGone whether to match a table's stored name too, since it may have been dropped or renamed on the
     *     source
     */
    public Map<Long, TableName> members(List<String> names, boolean evenIfGone) {
        Map<Long, TableName> found = new LinkedHashMap<>();
        forEach(names, (name, pattern) -> {
            List<Relation> matching = relations.matching(pattern);
            List<Long> oids = new ArrayList<>(matching.stream()
                    .map(Relation::oid)
                    .filter(members::containsKey)
                    .toList());
            if (evenIfGone && (oids.isEmpty() || !pattern.isPlainName())) {
                members.entrySet().stream()
                        .filter(member -> pattern.matches(asRelation(member.getKey(), member.getValue())))
                        .forEach(member -> oids.add(member.getKey()));
            }
            if (oids.isEmpty() && isTable(name, matching) && !matching.stream().allMatch(relations::lacksLeaves)) {
                problems.add(Problem.of(
                        "table " + name + " is not in this subscription",
                        null,
                        "`pgtandem add` adds it; `pgtandem status` lists those that are."));
            }
            oids.forEach(oid -> found.put(oid, requireNonNull(members.get(oid))));
        });
        return found;
    }

    /**
     * Returns the source's tables, partitioned or not, that match the names. A pattern with wildcards skips the tables
     * that the selection excludes.
     */
    Set<Relation> matchOnSource(List<String> names, Selection selection) {
        Set<Relation> excluded = selection.excluded(relations);
        Set<Relation> found = new LinkedHashSet<>();
        forEach(names, (name, pattern) -> {
            List<Relation> matching = relations.matching(pattern);
            if (isTable(name, matching)) {
                matching.stream()
                        .filter(each -> each.isTable() && (pattern.isPlainName() || !excluded.contains(each)))
                        .forEach(found::add);
            }
        });
        return found;
    }

    /** Returns the problems found with the names so far. */
    public List<Problem> problems() {
        return problems;
    }

    private void forEach(List<String> names, BiConsumer<String, NamePattern> action) {
        if (names.isEmpty()) {
            problems.add(Problem.of("no table is named", null, "Name one or more, or a schema as in 'sales.*'."));
        }
        for (String name : names) {
            try {
                action.accept(name, new NamePattern(name));
            } catch (PgtandemException invalid) {
                problems.add(invalid.problem());
            }
        }
    }

    private boolean isTable(String name, List<Relation> matching) {
        if (matching.stream().anyMatch(Relation::isTable)) {
            return true;
        }
        if (!matching.isEmpty()) {
            problems.add(Problem.of(name + " is a " + matching.get(0).kindName() + ", not a table", null, null));
        } else if (relations.all().stream()
                .anyMatch(relation -> relation.name().schema().equals(name))) {
            problems.add(Problem.of(
                    name + " is a schema, not a table",
                    null,
                    "Name all its tables as '" + Sql.readable(name) + ".*'."));
        } else {
            problems.add(Problem.of("no table on the source matches " + name, null, NamePattern.HINT));
        }
        return false;
    }

    private static Relation asRelation(long oid, TableName name) {
        return new Relation(oid, name, 'r', name.schema().equals("public"), false, List.of());
    }
}
