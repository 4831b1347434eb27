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
 * The settings under which one statement computes the source's expressions: the source database's, with a search path
 * that is safe for the role which runs them. Immutable.
 *
 * <p>{@code pg_catalog} always comes first on that path, so the names in our own statement keep their meaning. And
 * {@code public} is always on it, since functions often rely on that while only some roles have it.
 */
public final class ExpressionSettings {
    /** Puts our own settings back. */
    public static final String LEAVE = Sql.setting(AcceptedSettings.OURS, true);

    public static final ExpressionSettings NONE = new ExpressionSettings(Map.of());

    private static final Pattern PATH_ENTRY = Pattern.compile("\"((?:[^\"]|\"\")*)\"|[^,\\s]+");

    /** What the locale C makes of an amount of money. */
    private static final Pattern MONEY = Pattern.compile("\\$\\d");

    /**
     * The schemas in which no untrusted role has put, or can put, anything that a name could resolve to. Many databases let
     * everyone create in public, so that only goes last; unless something there could be taken for a trusted function or
     * operator that trusted code names.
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

    /** No row unless maintaining the relation computes something; then whether it and its descendants all have untrusted owners. */
    private static final String MAINTAINED = """
            WITH RECURSIVE family (member) AS (SELECT to_regclass(?)::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = member)
            SELECT bool_and(@UNTRUSTED@) FROM family JOIN pg_class c ON c.oid = member
            HAVING bool_or(relkind = 'm' OR EXISTS (SELECT FROM pg_statistic_ext WHERE stxrelid = member)
                OR EXISTS (SELECT FROM pg_index WHERE indrelid = member AND (indexprs IS NOT NULL OR indpred IS NOT NULL)))
            """.replace("@UNTRUSTED@", UserCode.isUntrusted("relowner"));

    private final Map<String, String> values;

    private ExpressionSettings(Map<String, String> values) {
        this.values = Map.copyOf(values);
    }

    /** For expressions that name all they use, as parsed ones do. The search path stays ours. */
    public static ExpressionSettings withoutPath(PgConnection target) {
        return new ExpressionSettings(target.codeSettings().takenBy(target)).without("search_path");
    }

    /** For code that runs as an untrusted role, which gets the whole path. */
    public static ExpressionSettings forUntrustedRole(PgConnection target) {
        return withoutPath(target).withPath(schemas(target));
    }

    /** For code that runs with our privileges. */
    public static ExpressionSettings forOurRole(PgConnection target) {
        return withoutPath(target).withPath(target.queryStrings(TRUSTED_SCHEMAS, schemas(target)));
    }

    /** One of the two above, by the role's name. */
    public static ExpressionSettings forRole(PgConnection target, String role) {
        return forRole(target, role, target.codeSettings().takenBy(target));
    }

    /** The same with other settings than the source's. */
    public static ExpressionSettings forRole(PgConnection target, String role, Map<String, String> settings) {
        List<String> schemas = schemas(target, settings);
        boolean untrusted = target.queryBoolean("SELECT " + UserCode.isUntrusted("?::name"), role);
        return new ExpressionSettings(settings)
                .withPath(untrusted ? schemas : target.queryStrings(TRUSTED_SCHEMAS, schemas));
    }

    /** Only the path of {@link #forOurRole}, on either side. */
    static ExpressionSettings onlyPathForOurRole(PgConnection connection) {
        return NONE.withPath(connection.queryStrings(TRUSTED_SCHEMAS, schemas(connection)));
    }

    /** For ANALYZE and REFRESH, in which the server changes to the relation's owner. */
    public static ExpressionSettings forMaintaining(PgConnection target, String relation) {
        return target.queryFirst(MAINTAINED, row -> row.flag(1), relation)
                .map(untrusted -> untrusted ? forUntrustedRole(target) : forOurRole(target))
                .orElse(NONE);
    }

    /** Runs ANALYZE, which computes the expressions of indexes and statistics. */
    public static void analyze(PgConnection target, String options, String relation) {
        target.execute(forMaintaining(target, relation).around("ANALYZE " + options + relation));
    }

    public Map<String, String> values() {
        return values;
    }

    /** The same, with our own values for these. */
    public ExpressionSettings without(String... names) {
        Map<String, String> rest = new TreeMap<>(values);
        Stream.of(names).forEach(rest::remove);
        return new ExpressionSettings(rest);
    }

    /** The same for SQL whose constants were printed under our settings. Only money would be misread. */
    public ExpressionSettings forConstantsIn(String sql) {
        return MONEY.matcher(sql).find() ? without("lc_monetary") : this;
    }

    /** The same for a query that compares values by their text, which must then be exact. */
    public ExpressionSettings withExactText() {
        Map<String, String> exact = new TreeMap<>(without("extra_float_digits", "standard_conforming_strings").values);
        exact.computeIfPresent("datestyle", (name, style) -> AcceptedSettings.withIsoOutput(style));
        return new ExpressionSettings(exact);
    }

    /** If so, they can be in force only within one query, or the driver would close the connection. */
    public boolean printsDatesOtherwise() {
        return !values.getOrDefault("datestyle", "ISO").startsWith("ISO");
    }

    /** If so, money that was printed under our settings cannot be read under these. */
    public boolean readsMoneyOtherwise() {
        return !values.getOrDefault("lc_monetary", "C").matches("C|POSIX|C\\..*");
    }

    /** The statement that puts them in force, until {@link #LEAVE} or the end of the transaction. */
    public String enter() {
        return Sql.setting(values, true);
    }

    /** A script that runs another under them. */
    public String around(String script) {
        return values.isEmpty() ? script : enter() + ";\n" + script + "\n;" + LEAVE;
    }

    private ExpressionSettings withPath(List<String> schemas) {
        Map<String, String> all = new TreeMap<>(values);
        all.put("search_path", "pg_catalog, " + (schemas.isEmpty() ? "" : Sql.identifiers(schemas) + ", ") + "pg_temp");
        return new ExpressionSettings(all);
    }

    /** The source's path, and public. A connection that was not told of that path goes by its own database's. */
    private static List<String> schemas(PgConnection connection) {
        return schemas(connection, connection.codeSettings().wanted());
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
