package org.pgtandem.internal.target.globals;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.internal.pg.storage.OwnSchema;
import org.pgtandem.model.Problem;

/** Finds the target's roles that have been renamed or dropped on the source during replication. */
final class FormerRoles {
    private static final String KNOWN = """
            SELECT DISTINCT source_oid, r.name FROM pgtandem.roles r JOIN pgtandem.subscription s ON id = r.subscription
            WHERE source_system = ? ORDER BY 2
            """;

    private final List<Problem> problems = new ArrayList<>();
    private final Set<String> newNames = new HashSet<>();

    FormerRoles(PgConnection target, DatabaseIdentity source, Map<String, Role> originals, Map<String, Role> copies) {
        if (!OwnSchema.TARGET_FORMAT.exists(target)) {
            return;
        }
        Map<Long, Role> byOid = originals.values().stream().collect(Collectors.toMap(Role::oid, role -> role));
        for (Map.Entry<Long, String> known :
                target.query(KNOWN, row -> Map.entry(row.number(1), row.text(2)), source.system())) {
            Role copy = copies.get(known.getValue());
            if (copy != null && !originals.containsKey(copy.name())) {
                addProblem(copy, byOid.get(known.getKey()), copies);
            }
        }
    }

    List<Problem> problems() {
        return problems;
    }

    /**
     * Returns the new names of the renamed roles. A role must not be created under such a name: it would have none of
     * the old role's privileges, and would prevent the rename.
     */
    Set<String> newNames() {
        return newNames;
    }

    private void addProblem(Role copy, @Nullable Role original, Map<String, Role> copies) {
        if (original != null && !copies.containsKey(original.name())) {
            newNames.add(original.name());
            problems.add(Problem.of(
                    copy + " was renamed on the source, and has its old name on the target",
                    null,
                    "On the target, run: ALTER " + copy.sql() + " RENAME TO " + Sql.identifier(original.name()) + ";"));
        } else if (copy.canLogIn()) {
            problems.add(Problem.of(
                    copy + " is gone from the source, and can still log in to the target",
                    null,
                    "If nothing there needs it, run on the target: DROP " + copy.sql() + ";"));
        }
    }
}
