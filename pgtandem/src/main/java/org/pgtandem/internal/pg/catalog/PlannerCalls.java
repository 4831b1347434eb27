package org.pgtandem.internal.pg.catalog;

import static java.util.stream.Collectors.toSet;

import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * Finds untrusted functions that would run as our role if we merely read a table. To plan any query of a table, the
 * server simplifies its index and statistics expressions: it calls functions whose arguments are constant, and inlines
 * SQL functions. Writes can be confined to a SECURITY DEFINER function, but reads cannot, since COPY does not work
 * inside a function. So such a table is refused.
 */
public final class PlannerCalls {
    /**
     * Lists each index or statistics expression with each untrusted function in it. A SQL function's body is only text,
     * so it is assumed to call any other untrusted function, operator or domain whose name it contains.
     */
    private static final String CANDIDATES = """
            SELECT pg_describe_object(catalog, object, 0), tree, p.oid, p.oid::regprocedure::text, inlined, inlined AND EXISTS (
                SELECT FROM (SELECT proname, proowner FROM pg_proc other WHERE other.oid >= 16384 AND other.oid <> p.oid AND prolang NOT IN (12, 13) AND NOT prosecdef
                        AND provolatile <> 'v' AND prorettype <> 'trigger'::regtype
                    UNION ALL SELECT oprname, oprowner FROM pg_operator WHERE oid >= 16384 AND (SELECT prolang NOT IN (12, 13) FROM pg_proc WHERE oid = oprcode)
                    UNION ALL SELECT typname, typowner FROM pg_type WHERE oid >= 16384 AND typtype = 'd') others (name, owner)
                WHERE @UNTRUSTED_OTHER@ AND substring(pg_get_functiondef(p.oid) FROM '\\n.*') ~* (
                    'u&"|(?<![[:alnum:]_])' || regexp_replace(name, '(\\W)', '\\\\\\1', 'g') || '(?![[:alnum:]_])'))
            FROM unnest(?::oid[]) wanted (relation), LATERAL (
                SELECT 'pg_class'::regclass, indexrelid, concat(indexprs, indpred) FROM pg_index
                    WHERE indrelid = relation AND (indexprs IS NOT NULL OR indpred IS NOT NULL)
                UNION ALL SELECT s.tableoid, s.oid, to_jsonb(s) ->> 'stxexprs' FROM pg_statistic_ext s WHERE stxrelid = relation) parts (catalog, object, tree),
                LATERAL (SELECT DISTINCT call[1]::oid FROM regexp_matches(tree, 'funcid (\\d+)', 'g') call) calls (function),
                LATERAL (SELECT *, prolang = 14 AND proconfig IS NULL AS inlined FROM pg_proc WHERE oid = function OFFSET 0) p
            WHERE prolang NOT IN (12, 13) AND NOT prosecdef AND @UNTRUSTED@
            """.replace("@UNTRUSTED@", UserCode.isUntrusted("proowner"))
            .replace("@UNTRUSTED_OTHER@", UserCode.isUntrusted("owner"));

    private static final String CALLS_SQL = """
            SELECT true FROM (SELECT concat(indexprs, indpred) FROM pg_index WHERE indrelid = ?::oid
                UNION ALL SELECT partexprs::text FROM pg_partitioned_table WHERE partrelid = ?::oid) expressions (tree),
                regexp_matches(tree, 'funcid (\\d+)', 'g') call
            WHERE (SELECT oid >= 16384 AND prolang = 14 FROM pg_proc WHERE oid = call[1]::oid) LIMIT 1
            """;

    private record Candidate(
            String part, String tree, long function, String name, boolean inlined, boolean namesOthers) {}

    private PlannerCalls() {}

    public static Optional<Problem> problem(PgConnection connection, Collection<Long> tables) {
        List<Candidate> candidates = connection.query(
                CANDIDATES,
                row -> new Candidate(row.text(1), row.text(2), row.number(3), row.text(4), row.flag(5), row.flag(6)),
                tables);
        Set<Long> inlined = candidates.stream()
                .filter(Candidate::inlined)
                .map(Candidate::function)
                .collect(toSet());
        List<String> calls = candidates.stream()
                .filter(each -> each.namesOthers()
                        || !ExpressionTree.calledWithConstants(each.tree(), Set.of(each.function()), inlined)
                                .isEmpty())
                .map(each -> each.name() + " in " + each.part())
                .sorted()
                .toList();
        return calls.isEmpty()
                ? Optional.empty()
                : Optional.of(Problem.of(
                        "reading a table on the " + connection.side()
                                + " could run an ordinary role's code as our role: " + Lists.abbreviate(calls),
                        "To plan a query, the server calls a function there whose arguments are constant, and expands a SQL function that calls others.",
                        "On the source, make the function SECURITY DEFINER with a fixed search_path, so that it runs as its owner."
                                + " Or, if you trust it, give it to our role with ALTER FUNCTION ... OWNER TO."));
    }

    /**
     * Throws if planning a query of the table could run untrusted code, and then calls {@link #expandFunctions}. Call
     * this before querying the table.
     */
    public static void requireSafeToQuery(PgConnection connection, Table table) {
        problem(connection, List.of(table.oid())).ifPresent(problem -> {
            throw PgtandemException.blocked(problem.at(table.name().toString(), null, null));
        });
        expandFunctions(connection, table);
    }

    /**
     * Prepares the session to read a table whose index or partition key calls a SQL function that needs a search path.
     * The planner parses such a body only once for each session and table, so one EXPLAIN under that path is enough for
     * the later queries.
     */
    public static void expandFunctions(PgConnection connection, Table table) {
        if (!connection.queryBoolean(CALLS_SQL, table.oid(), table.oid())) {
            return;
        }
        String plan = "EXPLAIN SELECT FROM " + table.fromItem();
        try {
            connection.atomically(() -> connection.execute(plan));
        } catch (DatabaseException failure) {
            if (!failure.mayLackSearchPath()) {
                throw failure;
            }
            connection.execute(ExpressionSettings.onlyPathForOurRole(connection).wrap(plan));
        }
    }
}
