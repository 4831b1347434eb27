package org.pgtandem.internal.pg;

import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * Runs others' SQL with no more than their own privileges.
 *
 * <p>SET ROLE would not do: any function that the SQL calls could set it back. Inside a SECURITY DEFINER function
 * the server forbids that, so the SQL runs in a temporary one that the role owns, and that no other role may call.
 */
public final class SecurityDefiner {
    /**
     * Fires the deferred triggers, which COMMIT would run with our privileges at hand. One can defer itself again, but
     * only by writing a row, which gives the block's subtransaction an id and so a lock. A round without that is the last.
     */
    private static final String FIRE_DEFERRED = """
                FOR round IN 1 .. 100 LOOP
                    DECLARE
                        before bigint := @IDS@;
                    BEGIN
                        SET CONSTRAINTS ALL IMMEDIATE;
                        IF before OPERATOR(pg_catalog.=) @IDS@ THEN
                            RETURN;
                        END IF;
                    EXCEPTION WHEN assert_failure THEN
                        RAISE;
                    END;
                END LOOP;
                RAISE 'a deferred trigger of role % keeps deferring itself', current_user;
            """.replace("@IDS@", """
                    (SELECT pg_catalog.count(*) FROM pg_catalog.pg_lock_status()
                        WHERE pid OPERATOR(pg_catalog.=) pg_catalog.pg_backend_pid() AND locktype OPERATOR(pg_catalog.=) 'transactionid')""");

    private static final String FOR_SCRIPTS = "pg_temp.pgtandem_as_role(text, text[], text[])";

    /** The target may lack a locale, a tablespace or a configuration that only the source has. */
    private static final String SCRIPT_BODY = """
            BEGIN
                FOR place IN 1 .. cardinality($2) LOOP
                    BEGIN
                        PERFORM pg_catalog.set_config($2[place], $3[place], true);
                    EXCEPTION WHEN invalid_parameter_value THEN
                        IF $2[place] NOT IN ('lc_monetary', 'default_tablespace', 'default_text_search_config') THEN
                            RAISE;
                        END IF;
                    END;
                END LOOP;
                EXECUTE $1;
            """ + FIRE_DEFERRED + "END";

    private static final String STATEMENT_BODY = """
            BEGIN
                PERFORM pg_catalog.set_config($4[place], $5[place], true) FROM generate_subscripts($4, 1) place;
                IF $3 THEN
                    RETURN QUERY EXECUTE $1 USING $2;
                ELSE
                    EXECUTE $1 USING $2;
                    GET DIAGNOSTICS found_number = ROW_COUNT;
                    RETURN NEXT;
                END IF;
            """ + FIRE_DEFERRED + "END";

    /** The role's code can alter its function, or add another of that name which a call would prefer. */
    private static final String NAMESAKES = """
            SELECT oid::regprocedure::text, prosecdef AND proowner = ?::oid AND prosrc = ? FROM pg_proc
            WHERE proname = ?::name AND pronamespace = pg_my_temp_schema()
            """;

    private final PgConnection connection;
    private final String role;

    public SecurityDefiner(PgConnection connection, String role) {
        this.connection = connection;
        this.role = role;
    }

    /** We stand in for a superuser whom we cannot become. Empty if there is no such role. */
    public static Optional<String> actorFor(PgConnection connection, String role) {
        return connection.queryFirst(
                "SELECT CASE WHEN rolsuper AND NOT pg_has_role(oid, ?) THEN current_user ELSE rolname END FROM pg_roles WHERE rolname = ?::name",
                row -> row.text(1),
                connection.major() >= 16 ? "SET" : "MEMBER",
                role);
    }

    /** Call inside a transaction. */
    public void execute(String script, Map<String, String> settings, List<String> searchPath) {
        Map<String, String> all = new LinkedHashMap<>(settings);
        all.put("search_path", Sql.identifiers(searchPath));
        execute(script, all);
    }

    /** The same, with any search path among the settings. */
    public void execute(String script, Map<String, String> settings) {
        Map<String, String> all = AcceptedSettings.fitToDriver(connection, settings);
        // An earlier role's code may have left temporary objects, which would hide others of their names.
        define("DISCARD TEMP;", FOR_SCRIPTS, "void", SCRIPT_BODY);
        connection.withOthersCode(() -> connection.queryOnce(
                "SELECT pg_temp.pgtandem_as_role(" + Sql.literal(script) + "::pg_catalog.text, "
                        + Sql.array(all.keySet()) + ", " + Sql.array(all.values()) + ")",
                row -> true));
        connection.execute("DISCARD TEMP");
    }

    /**
     * Runs a statement whose one parameter holds an array for each column, under the given settings. The
     * function for this is kept, since it is called for each batch.
     *
     * @param returnsRows whether it gives rows of a number, a table's OID and a ctid; otherwise one row has its count
     */
    public <T> List<T> call(
            long roleOid,
            String sql,
            Object[] columns,
            Map<String, String> settings,
            boolean returnsRows,
            Function<Row, T> reader) {
        String name = "pgtandem_write_as_" + roleOid;
        List<Map.Entry<String, Boolean>> present =
                connection.query(NAMESAKES, row -> Map.entry(row.text(1), row.flag(2)), roleOid, STATEMENT_BODY, name);
        if (present.size() != 1 || !present.get(0).getValue()) {
            StringBuilder drops = new StringBuilder();
            present.forEach(each -> drops.append("DROP ROUTINE pg_temp.")
                    .append(each.getKey().substring(each.getKey().indexOf(name)))
                    .append(';'));
            define(
                    drops.toString(),
                    "pg_temp." + name + "(text, anyarray, boolean, text[], text[])",
                    "TABLE (found_number bigint, found_part oid, found_place tid)",
                    STATEMENT_BODY);
        }
        String arrays = columns.length == 0
                ? "NULL::text[]"
                : "ARRAY[" + String.join(", ", Collections.nCopies(columns.length, "?")) + "]";
        return connection.withOthersCode(() -> connection.query(
                "SELECT * FROM pg_temp." + name + "(?::text, " + arrays + ", " + returnsRows
                        + ", ?::text[], ?::text[])",
                reader,
                Stream.of(new Object[] {sql}, columns, new Object[] {settings.keySet(), settings.values()})
                        .flatMap(Stream::of)
                        .toArray()));
    }

    /** The function puts the date style back as it ends, before the driver hears of another. */
    private void define(String drops, String signature, String result, String body) {
        executeUnlogged(drops + "CREATE FUNCTION " + signature + " RETURNS " + result
                + " LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET datestyle = 'ISO, MDY' AS "
                + Sql.literal(body) + "; REVOKE ALL ON FUNCTION " + signature + " FROM PUBLIC; ALTER FUNCTION "
                + signature + " OWNER TO " + Sql.identifier(role) + ";");
    }

    /** The database may itself be a source, whose DDL log must not get these statements. Nor are they for users' event triggers. */
    private void executeUnlogged(String script) {
        connection.execute("DO "
                + Sql.literal("DECLARE stack text := coalesce(current_setting('pgtandem.ddl_stack', true), '');"
                        + " mutes boolean := current_setting('event_triggers', true) = 'on' AND current_setting('is_superuser')::bool;"
                        + " BEGIN SET LOCAL pgtandem.ddl_stack = 'q'; IF mutes THEN SET LOCAL event_triggers = off; END IF; "
                        + script
                        + " IF mutes THEN SET LOCAL event_triggers = on; END IF;"
                        + " PERFORM set_config('pgtandem.ddl_stack', stack, true); END"));
    }
}
