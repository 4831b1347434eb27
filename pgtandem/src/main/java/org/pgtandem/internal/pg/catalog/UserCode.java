package org.pgtandem.internal.pg.catalog;

/**
 * Builds SQL that finds the code which the server may run when certain objects are used. That code is SQL and
 * procedural functions, triggers and rules that fire for replicas, and expressions that call a built-in function with
 * side effects or access to privileged data.
 */
public final class UserCode {
    /**
     * A pseudo-catalog for a root of {@link #reachedFrom}. Such a root means only a table's column types and partition
     * key, and those of its ancestors, without its constraints, indexes and partitions.
     */
    public static final String KEY_AND_TYPES = "'pg_partitioned_table'::regclass";

    /**
     * A condition on {@code pg_trigger} that is false for the trigger of a whole-database fence. It goes by the
     * function and the lack of a WHEN clause, not by the name. Any user could take the trigger's name, or attach one of
     * our functions with a WHEN clause or an argument of their own.
     */
    public static final String IS_USER_TRIGGER =
            "(tgqual IS NOT NULL OR tgfoid IS DISTINCT FROM to_regproc('pgtandem.fence_writes'))";

    private static final String QUERIES = """
            WITH RECURSIVE reached (catalog, object) AS (
                SELECT catalog::oid, object::oid FROM (@ROOTS@) roots (catalog, object)
                UNION SELECT next.* FROM reached, LATERAL (
                    SELECT refclassid, refobjid FROM pg_depend
                        WHERE classid = CASE catalog WHEN @KEY@ THEN 'pg_class'::regclass ELSE catalog END AND objid = object
                        AND (refclassid IN ('pg_type'::regclass, 'pg_proc'::regclass, 'pg_operator'::regclass, 'pg_opclass'::regclass)
                            OR refclassid = 'pg_class'::regclass AND (classid = 'pg_type'::regclass
                                OR classid = 'pg_rewrite'::regclass AND (SELECT relkind = 'v' FROM pg_class WHERE oid = refobjid)))
                    UNION ALL SELECT classid, objid FROM pg_depend WHERE refclassid = catalog AND refobjid = object AND (classid = 'pg_cast'::regclass
                        OR classid IN ('pg_class'::regclass, 'pg_constraint'::regclass, 'pg_statistic_ext'::regclass) AND deptype IN ('a', 'i'))
                    UNION ALL SELECT d.tableoid, d.oid FROM pg_attrdef d WHERE catalog = 'pg_class'::regclass AND adrelid = object AND (@DEFAULTS@)
                    UNION ALL SELECT p.tableoid, partrelid FROM pg_inherits JOIN pg_partitioned_table p ON partrelid = inhparent
                        WHERE catalog IN ('pg_class'::regclass, @KEY@) AND inhrelid = object
                    UNION ALL SELECT t.tableoid, t.oid FROM pg_trigger t
                        WHERE catalog = 'pg_class'::regclass AND tgrelid = object AND tgenabled IN ('A', 'R') AND @NOT_OURS@
                    UNION ALL SELECT r.tableoid, r.oid FROM pg_rewrite r
                        WHERE catalog = 'pg_class'::regclass AND ev_class = object AND (ev_enabled IN ('A', 'R') OR ev_type = '1')
                    UNION ALL SELECT p.tableoid, p.oid FROM pg_opclass o JOIN pg_amproc ON amprocfamily = opcfamily JOIN pg_proc p ON p.oid = amproc
                        WHERE catalog = o.tableoid AND o.oid = object AND prolang NOT IN (12, 13)) next),
            code (catalog, object, author, called) AS (
                SELECT catalog, object, found.* FROM reached, LATERAL (
                    SELECT proowner, proname FROM pg_proc p
                        WHERE catalog = 'pg_proc'::regclass AND p.oid = object AND (prolang NOT IN (12, 13) OR provolatile = 'v')
                    UNION ALL SELECT (SELECT relowner FROM pg_class WHERE oid = tgrelid), '' FROM pg_trigger t
                        WHERE catalog = 'pg_trigger'::regclass AND t.oid = object
                    UNION ALL SELECT (SELECT relowner FROM pg_class WHERE oid = ev_class), '' FROM pg_rewrite r
                        WHERE catalog = 'pg_rewrite'::regclass AND r.oid = object AND ev_type <> '1'
                    UNION ALL SELECT owner, proname FROM (
                        SELECT conbin, conrelid, contypid FROM pg_constraint c WHERE catalog = 'pg_constraint'::regclass AND c.oid = object
                        UNION ALL SELECT adbin, adrelid, 0 FROM pg_attrdef d WHERE catalog = 'pg_attrdef'::regclass AND d.oid = object
                        UNION ALL SELECT typdefaultbin, 0, t.oid FROM pg_type t WHERE catalog = 'pg_type'::regclass AND t.oid = object
                        ) expressions (tree, relation, type),
                        regexp_matches(tree::text, 'funcid (\\d+)', 'g') call,
                        -- Some stable functions run queries or a domain's checks, or read what only we may.
                        LATERAL (SELECT proname FROM pg_proc WHERE oid = call[1]::oid AND prolang IN (12, 13) AND (provolatile = 'v' OR provolatile = 's'
                            AND (proname ~ '_to_xml|^current_setting|^pg_(?!column_size|typeof)' OR proargtypes[0] = 'cstring'::regtype)) OFFSET 0) risky,
                        LATERAL (SELECT relowner FROM pg_class WHERE oid = ANY (relation || ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = relation))
                            UNION ALL SELECT typowner FROM pg_type WHERE oid = type) owners (owner)) found)
            """.replace("@KEY@", KEY_AND_TYPES).replace("@NOT_OURS@", IS_USER_TRIGGER);

    private UserCode() {}

    /**
     * Returns a WITH clause with two queries. {@code reached (catalog, object)} lists the roots and every object that
     * using them involves. {@code code (catalog, object, author, called)} lists the code among those, with the role
     * that controls it and the function's name. Function bodies are not searched.
     *
     * @param roots a query for catalogs and OIDs
     */
    public static String reachedFrom(String roots) {
        return reachedFrom(roots, "true");
    }

    /**
     * Like {@link #reachedFrom(String)}, but follows only some column defaults.
     *
     * @param defaults a condition on {@code pg_attrdef} for the defaults to follow
     */
    public static String reachedFrom(String roots, String defaults) {
        return QUERIES.replace("@ROOTS@", roots).replace("@DEFAULTS@", defaults);
    }

    /**
     * Returns a condition that is true if a role, given by name or OID, does not have all of our role's privileges.
     * Such a role's code must not run as our role.
     */
    public static String isUntrusted(String role) {
        return "NOT pg_has_role(" + role + ", current_user, 'USAGE')";
    }
}
