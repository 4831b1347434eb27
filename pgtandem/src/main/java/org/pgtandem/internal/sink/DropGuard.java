package org.pgtandem.internal.sink;

import static java.util.stream.Collectors.toSet;

import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Keywords;

/** Finds what a script has dropped on the target although the source's command did not. The differ needs no such guard. */
final class DropGuard {
    /**
     * Lists what a user can make that goes with something else. Of the constraints, versions differ in their NOT NULL and in
     * those of partitions, and a constraint's index goes by its constraint.
     */
    private static final String DEPENDENTS = """
            SELECT concat(classid, '/', objid, '/', objsubid), identity
            FROM (SELECT classid, objid, objsubid FROM pg_depend WHERE objid >= 16384 GROUP BY 1, 2, 3
                HAVING bool_or(deptype IN ('n', 'a')) AND NOT bool_or(deptype IN ('i', 'e', 'P'))) dependent,
                pg_identify_object(classid, objid, objsubid)
            WHERE identity !~ '\\mpg_temp' AND NOT EXISTS (
                SELECT FROM pg_constraint c WHERE c.tableoid = classid AND c.oid = objid AND contype = 'n')
            """;

    private DropGuard() {}

    /**
     * Runs the work, and returns the identities of the further objects that it has dropped.
     *
     * @param dropped the identities of the objects that the source dropped
     */
    static List<String> runAndFindLosses(PgConnection target, Collection<String> dropped, Runnable work) {
        Map<String, String> before = read(target);
        work.run();
        Map<String, String> after = read(target);
        // A renamed object keeps its OID, and a rebuilt one its name.
        before.keySet().removeAll(after.keySet());
        before.values().removeAll(new HashSet<>(after.values()));
        Set<String> expected = dropped.stream().map(Keywords::normalize).collect(toSet());
        return before.values().stream()
                .filter(identity -> !expected.contains(Keywords.normalize(identity)))
                .sorted()
                .toList();
    }

    private static Map<String, String> read(PgConnection target) {
        Map<String, String> identities = new HashMap<>();
        target.query(DEPENDENTS, row -> Map.entry(row.text(1), row.text(2)))
                .forEach(object -> identities.put(object.getKey(), object.getValue()));
        return identities;
    }
}
