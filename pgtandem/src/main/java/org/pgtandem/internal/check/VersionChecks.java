package org.pgtandem.internal.check;

import java.util.List;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.util.Lists;

/**
 * Finds the parts of the source's schema that a newer target would refuse or interpret differently, and that we cannot
 * translate.
 */
final class VersionChecks {
    private static final int FIRST_WITH_COMPATIBLE_ARRAYS = 14;
    private static final int FIRST_TO_BUILD_WITHOUT_PATH = 17;

    private static final String NOT_IN_EXTENSION =
            " AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = o.tableoid AND objid = o.oid AND deptype = 'e')";

    /**
     * Lists the aggregates and operators that PostgreSQL 14 and later cannot create. They have no postfix operators,
     * and the array functions named here take anycompatiblearray instead of anyarray.
     */
    private static final String REFUSED_BY_14 = """
            WITH changed AS (
                SELECT oid FROM pg_proc WHERE pronamespace = 'pg_catalog'::regnamespace AND 'anyarray'::regtype = ANY (proargtypes)
                    AND proname ~ '^(array_(append|prepend|cat|positions?|remove|replace)|width_bucket)$')
            SELECT pg_describe_object(o.tableoid, o.oid, 0) FROM (
                SELECT 'pg_proc'::regclass::oid, aggfnoid::oid FROM pg_aggregate
                WHERE aggtranstype = 'anyarray'::regtype AND ARRAY[aggtransfn, aggfinalfn, aggcombinefn]::oid[] && ARRAY(TABLE changed)
                UNION ALL SELECT tableoid, oid FROM pg_operator
                WHERE oprright = 0 OR oprcode::oid IN (TABLE changed) AND 'anyarray'::regtype IN (oprleft, oprright)) o (tableoid, oid)
            WHERE o.oid >= 16384
            """ + NOT_IN_EXTENSION + " ORDER BY 1";

    private static final String USER_FUNCTIONS = """
            SELECT o.oid::regprocedure::text FROM pg_proc o JOIN pg_namespace n ON n.oid = pronamespace
            WHERE o.oid >= 16384 AND nspname !~ '^(pg_|pgtandem$)'
            """ + NOT_IN_EXTENSION;

    /**
     * Lists the functions that an index or a materialized view calls, that set no search_path, and whose bodies seem to
     * name a function or a relation outside pg_catalog without its schema.
     */
    private static final String NEED_SEARCH_PATH = USER_FUNCTIONS + """
             AND NOT EXISTS (SELECT FROM unnest(proconfig) setting WHERE starts_with(setting, 'search_path='))
            AND o.oid IN (
                SELECT refobjid FROM pg_depend LEFT JOIN pg_rewrite r ON (r.tableoid, r.oid) = (classid, objid)
                JOIN pg_class c ON c.oid = CASE classid WHEN 'pg_class'::regclass THEN objid ELSE ev_class END
                WHERE refclassid = 'pg_proc'::regclass AND (relkind IN ('i', 'I') OR relkind = 'm' AND r.oid IS NOT NULL))
            AND (EXISTS (
                SELECT FROM regexp_matches(lower(prosrc), '([\\w$.]+)\\s*\\(', 'g') called
                WHERE (SELECT bool_and(pronamespace <> 'pg_catalog'::regnamespace) FROM pg_proc WHERE proname = called[1]::name))
            OR EXISTS (
                SELECT FROM regexp_matches(lower(prosrc), '\\m(?:from|join)\\s+([\\w$.]+)', 'g') named
                WHERE (SELECT bool_and(oid >= 16384) FROM pg_class WHERE relname = named[1]::name)))
            ORDER BY 1
            """;

    private static final String SIGNATURE = "proname || '(' || oidvectortypes(proargtypes) || ')'";

    private static final String BUILT_IN =
            "SELECT " + SIGNATURE + " FROM pg_proc WHERE pronamespace = 'pg_catalog'::regnamespace";

    private final CheckFindings findings;
    private final PgConnection source;
    private final PgConnection target;

    VersionChecks(CheckFindings findings, PgConnection source, PgConnection target) {
        this.findings = findings;
        this.source = source;
        this.target = target;
    }

    void run() {
        if (source.major() >= target.major()) {
            return;
        }
        if (source.major() < FIRST_WITH_COMPATIBLE_ARRAYS) {
            checkAgainst14();
        }
        if (source.major() < FIRST_TO_BUILD_WITHOUT_PATH && target.major() >= FIRST_TO_BUILD_WITHOUT_PATH) {
            checkSearchPaths();
        }
        findings.warnOf(
                source.queryStrings(
                        USER_FUNCTIONS + " AND " + SIGNATURE + " IN (SELECT unnest(?::text[]) EXCEPT " + BUILT_IN
                                + ") ORDER BY 1",
                        target.queryStrings(BUILT_IN)),
                "PostgreSQL " + target.major() + " has built-in functions with the names and arguments of these",
                "Views, defaults and constraints continue to call yours. A query or a function's body that gives no schema will call the built-in one.",
                "Write the schema in those calls before the cutover, unless the two give the same results.");
    }

    private void checkSearchPaths() {
        List<String> functions = source.queryStrings(NEED_SEARCH_PATH);
        findings.warnOf(
                functions,
                "indexes or materialized views call these functions, which seem to rely on the search path",
                "From version 17 the server builds an index and refreshes a materialized view with no search path, so that would fail on the target.",
                "On the source, in a session that has the application's search path, run:"
                        + functions.stream()
                                .map(function -> "\nALTER FUNCTION " + function + " SET search_path FROM CURRENT;")
                                .collect(Collectors.joining()));
    }

    private void checkAgainst14() {
        List<String> refused = source.queryStrings(REFUSED_BY_14);
        if (!refused.isEmpty()) {
            findings.obstacle(
                    "PostgreSQL " + target.major() + " cannot create " + Lists.abbreviate(refused),
                    "From 14 there are no postfix operators, and functions such as array_append take anycompatiblearray instead of anyarray.",
                    "On the source, replace each such operator by a function, and define each such aggregate with anycompatiblearray and a function of your own that calls the built-in one.");
        }
        findings.warnOf(
                source.queryStrings(USER_FUNCTIONS + " AND prosrc ~* '\\mextract\\s*\\(' ORDER BY 1"),
                "in the bodies of these functions, extract will give numeric on the target and gives float8 on the source",
                "Like the application's queries, a body is read by the server that runs it.",
                "Where the type matters, write date_part instead.");
    }
}
