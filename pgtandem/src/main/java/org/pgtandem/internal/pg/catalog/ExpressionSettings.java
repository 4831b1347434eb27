package org.pgtandem.internal.pg.catalog;

import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.AcceptedSettings;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;

/**
 * The settings under which one statement evaluates the source's expressions. They are the source database's settings,
 * with a search path that is safe for the role that runs the statement. Immutable.
 *
 * <p>{@code pg_catalog} always comes first on that path, so the names in our own statement keep their meaning.
 * {@code public} is added even if the source's path lacks it, since functions often rely on it while only some roles
 * have it on their path.
 */
public final class ExpressionSettings {
    /** The statement that restores our own settings. */
    public static final String RESTORE_OURS = Sql.setConfig(AcceptedSettings.OUR_VALUES, true);

    public static final ExpressionSettings NONE = new ExpressionSettings(Map.of());

    private static final Pattern PATH_ENTRY = Pattern.compile("\"((?:[^\"]|\"\")*)\"|[^,\\s]+");

    /** Matches an amount of money as the C locale prints it. */
    private static final Pattern MONEY = Pattern.compile("\\$\\d");

    /**
     * Filters a search path down to the schemas in which no untrusted role has created, or can create, anything that a
     * name could resolve to. Many databases let everyone create in {@code public}, so that schema is moved to the end
     * instead. It is dropped only if an untrusted function or operator in it has the name of a trusted one that trusted
     * code uses.
     */
    private static final String TRUSTED_SCHEMAS = """
            WITH untrusted AS MATERIALIZED (SELECT oid FROM pg_roles r WHERE @UNTRUSTED@ AND NOT rolsuper AND rolname <> 'pg_database_owner'),
            callable (name, schema, is_trusted) AS (
                SELECT proname, pronamespace, proowner NOT IN (TABLE untrusted) FROM pg_proc
                UNION ALL SELECT oprname, oprnamespace, oprowner NOT IN (TABLE untrusted) FROM pg_operator)
            SELECT nspname FROM unnest(?::text[]) WITH ORDINALITY path (entry, place)
            JOIN pg_namespace n ON nspname = CASE entry WHEN '$user' THEN current_user ELSE entry END::name, LATERAL (
                SELECT EXISTS (SELECT FROM untrusted WHERE has_schema_privilege(untrusted.oid, n.oid, 'CREATE'))
                    OR EXISTS (SELECT FROM callable WHERE schema = n.oid AND NOT is_trusted)
                    OR EXISTS (SELECT FROM pg_type WHERE typnamespace = n.oid AND typowner IN (TABLE untrusted))) schema (is_shared)
            WHERE NOT is_shared OR nspname = 'public' AND NOT EXISTS (
                SELECT FROM (SELECT name FROM callable WHERE schema = n.oid AND NOT is_trusted
                    INTERSECT SELECT name FROM callable WHERE is_trusted) rivals
                JOIN pg_proc p ON strpos(lower(prosrc), lower(name)) > 0
                WHERE p.oid >= 16384 AND prolang NOT IN (12, 13) AND proowner NOT IN (TABLE untrusted)
                    AND pronamespace IS DISTINCT FROM to_regnamespace('pgtandem') AND pronamespace <> pg_my_temp_schema())
            ORDER BY is_shared, place
            """.replace("@UNTRUSTED@", UserCode.isUntrusted("r.oid"));

    /**
     * Returns no row if ANALYZE or REFRESH of the relation evaluates no expression. Otherwise it returns whether the
     * relation and all its descendants have untrusted owners.
     */
    private static final String OWNERS_ARE_UNTRUSTED = """
            WITH RECURSIVE family (member) AS (SELECT to_regclass(?)::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = member)
            SELECT bool_and(@UNTRUSTED@) FROM family JOIN pg_class c ON c.oid = member
            HAVING bool_or(relkind = 'm' OR EXISTS (SELECT FROM pg_statistic_ext WHERE stxrelid = member)
                OR EXISTS (SELECT FROM pg_index WHERE indrelid = member AND (indexprs IS NOT NULL OR indpred IS NOT NULL)))
            """.replace("@UNTRUSTED@", UserCode.isUntrusted("relowner"));

    private final Map<String, String> values;

    private ExpressionSettings(Map<String, String> values) {
        this.values = Map.copyOf(values);
    }

    /**
     * Returns the source's settings without its search path. That suits expressions that need no name look-up, such as
     * those already parsed.
     */
    public static ExpressionSettings withoutPath(PgConnection target) {
        return new ExpressionSettings(target.sourceSettings().acceptedBy(target)).without("search_path");
    }

    /** Returns the settings for code that runs as an untrusted role, which gets the source's whole search path. */
    public static ExpressionSettings forUntrustedRole(PgConnection target) {
        return withoutPath(target).withPath(schemas(target));
    }

    /** Returns the settings for code that runs with our privileges, which gets only the trusted schemas of the path. */
    public static ExpressionSettings forOurRole(PgConnection target) {
        return withoutPath(target).withPath(target.queryStrings(TRUSTED_SCHEMAS, schemas(target)));
    }

    /** Returns {@link #forUntrustedRole} or {@link #forOurRole}, depending on whether the role is trusted. */
    public static ExpressionSettings forRole(PgConnection target, String role) {
        return forRole(target, role, target.sourceSettings().acceptedBy(target));
    }

    /** Returns the given settings, with their search path made safe for the role. */
    public static ExpressionSettings forRole(PgConnection target, String role, Map<String, String> settings) {
        List<String> schemas = schemas(target, settings);
        boolean untrusted = target.queryBoolean("SELECT " + UserCode.isUntrusted("?::name"), role);
        return new ExpressionSettings(settings)
                .withPath(untrusted ? schemas : target.queryStrings(TRUSTED_SCHEMAS, schemas));
    }

    /** Returns only the search path of {@link #forOurRole}. The connection may be to the source or the target. */
    static ExpressionSettings onlyPathForOurRole(PgConnection connection) {
        return NONE.withPath(connection.queryStrings(TRUSTED_SCHEMAS, schemas(connection)));
    }

    /** Returns the settings for ANALYZE and REFRESH, during which the server switches to the relation's owner. */
    public static ExpressionSettings forMaintenance(PgConnection target, String relation) {
        return target.queryFirst(OWNERS_ARE_UNTRUSTED, row -> row.flag(1), relation)
                .map(untrusted -> untrusted ? forUntrustedRole(target) : forOurRole(target))
                .orElse(NONE);
    }

    /** Runs ANALYZE under {@link #forMaintenance}, because it evaluates index and statistics expressions. */
    public static void analyze(PgConnection target, String options, String relation) {
        target.execute(forMaintenance(target, relation).wrap("ANALYZE " + options + relation));
    }

    public Map<String, String> values() {
        return values;
    }

    /** Returns a copy without the named settings, so that our own values stay in force for them. */
    public ExpressionSettings without(String... names) {
        Map<String, String> rest = new TreeMap<>(values);
        Stream.of(names).forEach(rest::remove);
        return new ExpressionSettings(rest);
    }

    /**
     * Returns the settings for SQL whose constants were printed under our own settings. Only money would be misread, so
     * {@code lc_monetary} is left out if the SQL seems to contain an amount.
     */
    public ExpressionSettings forConstantsIn(String sql) {
        return MONEY.matcher(sql).find() ? without("lc_monetary") : this;
    }

    /** Returns the settings for a query that compares values by their text, which must then lose no precision. */
    public ExpressionSettings withExactText() {
        Map<String, String> exact = new TreeMap<>(without("extra_float_digits", "standard_conforming_strings").values);
        exact.computeIfPresent("datestyle", (name, style) -> AcceptedSettings.withIsoOutput(style));
        return new ExpressionSettings(exact);
    }

    /**
     * Returns whether the date style is not ISO. Such settings may be in force only within one query, or the driver
     * would close the connection.
     */
    public boolean hasNonIsoDateStyle() {
        return !values.getOrDefault("datestyle", "ISO").startsWith("ISO");
    }

    /**
     * Returns whether {@code lc_monetary} differs from C, so that money printed under our settings cannot be read under
     * these.
     */
    public boolean hasNonCMonetaryLocale() {
        return !values.getOrDefault("lc_monetary", "C").matches("C|POSIX|C\\..*");
    }

    /** Returns the statement that puts these settings in force, until {@link #RESTORE_OURS} or the end of the transaction. */
    public String setStatement() {
        return Sql.setConfig(values, true);
    }

    /** Returns a script that runs the given one under these settings, and then restores ours. */
    public String wrap(String script) {
        return values.isEmpty() ? script : setStatement() + ";\n" + script + "\n;" + RESTORE_OURS;
    }

    private ExpressionSettings withPath(List<String> schemas) {
        Map<String, String> all = new TreeMap<>(values);
        all.put("search_path", "pg_catalog, " + (schemas.isEmpty() ? "" : Sql.identifiers(schemas) + ", ") + "pg_temp");
        return new ExpressionSettings(all);
    }

    /**
     * Returns the schemas of the source's search path, and public. A connection that was not given the source's
     * settings uses its own default path.
     */
    private static List<String> schemas(PgConnection connection) {
        return schemas(connection, connection.sourceSettings().sourceValues());
    }

    private static List<String> schemas(PgConnection connection, Map<String, String> settings) {
        String path = Optional.ofNullable(settings.get("search_path"))
                .orElseGet(
                        () -> connection.queryString("SELECT reset_val FROM pg_settings WHERE name = 'search_path'"));
        Stream<String> entries = PATH_ENTRY
                .matcher(path)
                .results()
                .map(entry -> entry.group(1) == null
                        ? entry.group().toLowerCase(Locale.ROOT)
                        : entry.group(1).replace("\"\"", "\""));
        return Stream.concat(entries, Stream.of("public"))
                .filter(schema -> !schema.isEmpty() && !schema.startsWith("pg_"))
                .distinct()
                .toList();
    }
}
