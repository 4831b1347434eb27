package org.pgtandem.internal.target.globals;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * Applies corrections in the open transaction, as far as our role may. A correction that would take a privilege from
 * our role is rolled back. Success is judged by comparing again, because a GRANT or REVOKE that our role may not make
 * can end with only a warning.
 */
final class Corrector {
    /**
     * How often to correct and compare again. A role is created in one round and gets its attributes in the next, and a
     * REVOKE can cascade to grants that must then be restored.
     */
    private static final int ROUNDS = 4;

    private static final String OUR_PRIVILEGES = """
            SELECT kind || oid FROM pg_roles, unnest('{USAGE,MEMBER}'::text[]) kind WHERE pg_has_role(oid, kind)
            UNION ALL SELECT kind FROM unnest('{CONNECT,CREATE,TEMPORARY}'::text[]) kind WHERE has_database_privilege(current_database(), kind)
            UNION ALL SELECT 'OWNER' FROM pg_database WHERE datname = current_database() AND pg_has_role(datdba, 'USAGE')
            """;

    private final PgConnection target;
    private final Supplier<List<Correction>> differences;
    private final Map<String, Problem> failures = new LinkedHashMap<>();

    private Corrector(PgConnection target, Supplier<List<Correction>> differences) {
        this.target = target;
        this.differences = differences;
    }

    /**
     * Applies the corrections, and returns what still differs. {@code differences} must read the target anew at each
     * call.
     */
    static List<Problem> apply(PgConnection target, Supplier<List<Correction>> differences) {
        List<Correction> first = differences.get();
        Corrector corrector = new Corrector(target, differences);
        if (!first.isEmpty()) {
            corrector.runRounds(first);
        }
        return List.copyOf(corrector.failures.values());
    }

    static boolean isSuperuser(PgConnection connection) {
        return connection.queryBoolean("SELECT current_setting('is_superuser')::bool");
    }

    private void runRounds(List<Correction> first) {
        List<String> privileges = isSuperuser(target) ? List.of() : target.queryStrings(OUR_PRIVILEGES);
        List<Correction> pending = first;
        for (int round = 0; round < ROUNDS && !pending.isEmpty(); round++) {
            pending.forEach(correction -> attempt(correction, privileges));
            List<Correction> remaining = differences.get();
            failures.keySet()
                    .retainAll(remaining.stream().map(Correction::subject).collect(Collectors.toSet()));
            pending = remaining.stream()
                    .filter(correction -> !failures.containsKey(correction.subject()))
                    .toList();
        }
        pending.forEach(
                correction -> failures.put(correction.subject(), correction.failure("Our role may not change it.")));
    }

    private void attempt(Correction correction, List<String> privileges) {
        try {
            target.inSavepoint(() -> {
                correction.work().accept(target);
                if (!privileges.isEmpty()
                        && !Set.copyOf(target.queryStrings(OUR_PRIVILEGES)).containsAll(privileges)) {
                    throw PgtandemException.blocked(
                            correction.failure("It would take privileges from the role that we connect as."));
                }
            });
        } catch (DatabaseException failure) {
            if (failure.isTransientOrDiskFull() || failure.side() != target.side()) {
                throw failure;
            }
            failures.put(correction.subject(), correction.failure(failure.explanation()));
        } catch (PgtandemException refusal) {
            failures.put(correction.subject(), refusal.problem());
        }
    }
}
