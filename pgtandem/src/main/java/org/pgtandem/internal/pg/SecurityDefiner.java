package org.pgtandem.internal.pg;

import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * Runs users' SQL with only the privileges of a given role.
 *
 * <p>SET ROLE is not enough, because any function that the SQL calls could reset the role. The server forbids that
 * inside a SECURITY DEFINER function. So the SQL runs in a temporary SECURITY DEFINER function that the role owns, and
 * that no other role may call.
 */
public final class SecurityDefiner {
    /**
     * PL/pgSQL that fires the deferred triggers now, because at COMMIT they could regain our privileges. A trigger can
     * defer itself again, but only by writing a row. The write gives the block's subtransaction an xid, and so a new
     * transactionid lock. The loop ends with the first round that adds no such lock.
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

    private static final String SCRIPT_SIGNATURE = "pg_temp.pgtandem_as_role(text, text[], text[])";

    /**
     * The body of the function that applies settings and runs a script. It skips a locale, a tablespace or a text
     * search configuration that the target lacks.
     */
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

    /**
     * Lists the temporary functions of a name, and whether each is still as we defined it. The role's code can alter
     * its own function, or add an overload that a call would prefer.
     */
    private static final String FUNCTIONS_OF_NAME = """
            SELECT oid::regprocedure::text, prosecdef AND proowner = ?::oid AND prosrc = ? FROM pg_proc
            WHERE proname = ?::name AND pronamespace = pg_my_temp_schema()
            """;

    private final PgConnection connection;
    private final String role;

    public SecurityDefiner(PgConnection connection, String role) {
        this.connection = connection;
        this.role = role;
    }

    /**
     * Returns the role to run as in place of the given one. That is the role itself, or our role if it is a superuser
     * that we cannot SET ROLE to. The result is empty if there is no such role.
     */
    public static Optional<String> effectiveRole(PgConnection connection, String role) {
        return connection.queryFirst(
                "SELECT CASE WHEN rolsuper AND NOT pg_has_role(oid, ?) THEN current_user ELSE rolname END FROM pg_roles WHERE rolname = ?::name",
                row -> row.text(1),
                connection.major() >= 16 ? "SET" : "MEMBER",
                role);
    }

    /** Runs a script as the role, under the given settings and search path. Call inside a transaction. */
    public void execute(String script, Map<String, String> settings, List<String> searchPath) {
        Map<String, String> all = new LinkedHashMap<>(settings);
        all.put("search_path", Sql.identifiers(searchPath));
        execute(script, all);
    }

    /** Runs a script as the role, under settings that may include the search path. Call inside a transaction. */
    public void execute(String script, Map<String, String> settings) {
        Map<String, String> all = AcceptedSettings.fitToDriver(connection, settings);
        // Discard temporary objects first. An earlier role's code may have left some, and they would hide permanent
        // objects of the same names.
        define("DISCARD TEMP;", SCRIPT_SIGNATURE, "void", SCRIPT_BODY);
        connection.runUserCode(() -> connection.queryUnprepared(
                "SELECT pg_temp.pgtandem_as_role(" + Sql.literal(script) + "::pg_catalog.text, "
                        + Sql.array(all.keySet()) + ", " + Sql.array(all.values()) + ")",
                row -> true));
        connection.execute("DISCARD TEMP");
    }

    /**
     * Runs a statement as the role, under the given settings. The statement's one parameter holds an array for each
     * column. The temporary function is reused, since this is called for each batch.
     *
     * @param returnsRows whether the statement returns rows of a number, a table's OID and a ctid. Otherwise the result
     *     is one row with the statement's row count
     */
    public <T> List<T> call(
            long roleOid,
            String sql,
            Object[] columns,
            Map<String, String> settings,
            boolean returnsRows,
            Function<Row, T> reader) {
        String name = "pgtandem_write_as_" + roleOid;
        List<Map.Entry<String, Boolean>> present = connection.query(
                FUNCTIONS_OF_NAME, row -> Map.entry(row.text(1), row.flag(2)), roleOid, STATEMENT_BODY, name);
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
        return connection.runUserCode(() -> connection.query(
                "SELECT * FROM pg_temp." + name + "(?::text, " + arrays + ", " + returnsRows
                        + ", ?::text[], ?::text[])",
                reader,
                Stream.of(new Object[] {sql}, columns, new Object[] {settings.keySet(), settings.values()})
                        .flatMap(Stream::of)
                        .toArray()));
    }

    /**
     * Creates a function that the role owns. Its SET clause restores the date style on exit, before the server would
     * report another style to the driver.
     */
    private void define(String drops, String signature, String result, String body) {
        executeWithoutEventTriggers(drops + "CREATE FUNCTION " + signature + " RETURNS " + result
                + " LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET datestyle = 'ISO, MDY' AS "
                + Sql.literal(body) + "; REVOKE ALL ON FUNCTION " + signature + " FROM PUBLIC; ALTER FUNCTION "
                + signature + " OWNER TO " + Sql.identifier(role) + ";");
    }

    /**
     * Runs our own DDL hidden from event triggers. The database may itself be a source, whose DDL log must not record
     * these statements. Users' event triggers are turned off too, where our role and the server allow it.
     */
    private void executeWithoutEventTriggers(String script) {
        connection.execute("DO "
                + Sql.literal("DECLARE stack text := coalesce(current_setting('pgtandem.ddl_stack', true), '');"
                        + " mutes boolean := current_setting('event_triggers', true) = 'on' AND current_setting('is_superuser')::bool;"
                        + " BEGIN SET LOCAL pgtandem.ddl_stack = 'q'; IF mutes THEN SET LOCAL event_triggers = off; END IF; "
                        + script
                        + " IF mutes THEN SET LOCAL event_triggers = on; END IF;"
                        + " PERFORM set_config('pgtandem.ddl_stack', stack, true); END"));
    }
}
