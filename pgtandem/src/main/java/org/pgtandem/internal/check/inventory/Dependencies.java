package org.pgtandem.internal.check.inventory;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.function.Predicate;
import org.pgtandem.internal.pg.PgConnection;

/** The dependency graph of a database's objects, read from {@code pg_depend}. */
final class Dependencies {
    /**
     * Lists each dependency, and whether the dependent object is a part of the other. The dependencies of a view's rule
     * count as the view's, and a composite type depends on the relation that has its attributes. NOT NULL constraints
     * and TOAST tables are skipped, because they are many and nothing depends on them.
     */
    private static final String EDGES = """
            SELECT CASE WHEN ev_type = '1' THEN 'pg_class'::regclass::oid ELSE classid END, CASE WHEN ev_type = '1' THEN ev_class ELSE objid END,
                refclassid, refobjid, bool_or(deptype <> 'n')
            FROM pg_depend LEFT JOIN pg_rewrite w ON classid = w.tableoid AND objid = w.oid
            WHERE objid >= 16384 AND refobjid >= 16384 AND deptype IN ('n', 'a', 'i', 'P', 'S')
                AND classid <> 'pg_attrdef'::regclass AND refclassid <> 'pg_namespace'::regclass
                AND NOT EXISTS (SELECT FROM pg_constraint c WHERE c.tableoid = classid AND c.oid = objid AND contype = 'n')
                AND NOT EXISTS (SELECT FROM pg_class c WHERE c.tableoid = classid AND c.oid = objid AND relkind = 't')
            GROUP BY 1, 2, 3, 4
            UNION ALL SELECT 'pg_type'::regclass, reltype, tableoid, oid, false FROM pg_class WHERE relkind = 'c'
            """;

    private static final String DEFAULTS = """
            SELECT seqrelid, adrelid FROM pg_attrdef d JOIN pg_depend ON classid = d.tableoid AND objid = d.oid
            JOIN pg_sequence ON refclassid = 'pg_class'::regclass AND refobjid = seqrelid
            """;

    private record Edge(DependencyAddress dependent, DependencyAddress referenced, boolean isPart) {}

    private final Map<DependencyAddress, List<DependencyAddress>> dependents = new HashMap<>();
    private final Map<DependencyAddress, List<DependencyAddress>> containers = new HashMap<>();
    private final Map<DependencyAddress, List<DependencyAddress>> sequenceUsers = new HashMap<>();

    Dependencies(PgConnection connection) {
        for (Edge edge : connection.query(
                EDGES, row -> new Edge(DependencyAddress.read(row, 1), DependencyAddress.read(row, 3), row.flag(5)))) {
            link(dependents, edge.referenced(), edge.dependent());
            if (edge.isPart() && !edge.dependent().equals(edge.referenced())) {
                link(containers, edge.dependent(), edge.referenced());
            }
        }
        connection
                .query(
                        DEFAULTS,
                        row -> Map.entry(
                                DependencyAddress.ofRelation(row.number(1)),
                                DependencyAddress.ofRelation(row.number(2))))
                .forEach(use -> link(sequenceUsers, use.getKey(), use.getValue()));
    }

    /**
     * Returns the objects that an object is part of and would be dropped with, such as an index's table or constraint,
     * or a serial sequence's table.
     */
    List<DependencyAddress> containersOf(DependencyAddress part) {
        return containers.getOrDefault(part, List.of());
    }

    /** Returns the relations that own a sequence, or use it in a column default. */
    List<DependencyAddress> usersOf(DependencyAddress sequence) {
        List<DependencyAddress> users = new ArrayList<>(containersOf(sequence));
        users.addAll(sequenceUsers.getOrDefault(sequence, List.of()));
        return users;
    }

    /**
     * Returns the roots and all objects that depend on them, directly or not. An exempt object is neither included nor
     * followed.
     */
    Set<DependencyAddress> withDependents(Collection<DependencyAddress> roots, Predicate<DependencyAddress> exempt) {
        Set<DependencyAddress> found = new HashSet<>(roots);
        Queue<DependencyAddress> waiting = new ArrayDeque<>(roots);
        while (!waiting.isEmpty()) {
            for (DependencyAddress next : dependents.getOrDefault(waiting.remove(), List.of())) {
                if (!exempt.test(next) && found.add(next)) {
                    waiting.add(next);
                }
            }
        }
        return found;
    }

    private static void link(
            Map<DependencyAddress, List<DependencyAddress>> links, DependencyAddress from, DependencyAddress to) {
        links.computeIfAbsent(from, unused -> new ArrayList<>(2)).add(to);
    }
}
