package org.pgtandem.internal.source.ddl;

import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.pg.storage.OwnSchema;
import org.pgtandem.internal.pg.storage.StoredSecret;
import org.pgtandem.internal.schema.ModelQuery;
import org.pgtandem.internal.source.FullIdentities;
import org.pgtandem.internal.util.Resources;

/**
 * Creates and drops the event triggers that capture DDL, with their functions and their transport (logical messages, or
 * a log table on version 13). All subscribers of a source share one set of triggers.
 */
public final class CaptureTriggers {
    /** The first version whose pgoutput sends logical messages. */
    public static final int FIRST_WITH_MESSAGES = 14;

    /** The key with which the logical messages are signed and encrypted. */
    public static final StoredSecret MESSAGE_KEY = new StoredSecret("ddl_key");

    static final int COUNT = 6;
    static final String FROM =
            " FROM pg_event_trigger WHERE evtfoid::regproc::text IN ('pgtandem.capture', 'pgtandem.note_caller')";

    /**
     * SQL for a version string of the triggers. The string changes when a trigger is altered, even if the change is
     * undone later, and when {@link #MESSAGE_KEY} is replaced.
     */
    public static final String VERSION = "(SELECT string_agg(oid || '/' || xmin, ' ' ORDER BY oid)"
            + " || coalesce(' ' || to_regclass('pgtandem.ddl_key')::oid, '')" + FROM + ")";

    /**
     * SQL for whether REASSIGN OWNED alone explains why the current {@code version} differs from the stored
     * {@code triggers}. In that case the OIDs are unchanged, and one transaction has written each trigger and its
     * function.
     */
    static final String ONLY_REASSIGNED =
            "regexp_replace(triggers, '/\\d+', '', 'g') = regexp_replace(version, '/\\d+', '', 'g')"
                    + " AND (SELECT bool_and(xmin = (SELECT xmin FROM pg_proc WHERE oid = evtfoid))" + FROM + ")";

    private static final List<String> SCRIPTS =
            List.of("log", "statements", "changes", "relations", "publishing", "triggers");
    /** The clauses that make a function print values as our own sessions do. */
    private static final String AS_OUR_SESSIONS =
            "SET datestyle = 'ISO, MDY' SET timezone = 'UTC' SET intervalstyle = postgres SET extra_float_digits = 3"
                    + " SET bytea_output = hex SET lc_monetary = 'C' SET standard_conforming_strings = on"
                    + " SET quote_all_identifiers = off";

    private static final Pattern FUNCTION = Pattern.compile("CREATE FUNCTION (pgtandem\\.\\w+)");

    private final PgConnection source;

    public CaptureTriggers(PgConnection source) {
        this.source = source;
    }

    public boolean areDefined() {
        return source.queryBoolean("SELECT to_regproc('pgtandem.capture') IS NOT NULL");
    }

    /**
     * Whether any of the capture functions exists. When an ordinary role restores a dump, only some of them are
     * created, and not the one that {@link #areDefined} looks for.
     */
    boolean haveAnyFunction() {
        return source.queryBoolean(
                "SELECT true FROM pg_proc WHERE pronamespace = to_regnamespace('pgtandem') AND 'pgtandem.' || proname = ANY (?::text[]) LIMIT 1",
                functionNames());
    }

    /** Creates the triggers and their functions, replacing any that exist. Call inside a transaction. */
    void create() {
        OwnSchema.withoutEventTriggers(source, () -> {
            dropEventTriggers();
            defineFunctions();
            source.execute(script("event-triggers"));
        });
    }

    /** Creates or replaces everything except the event triggers. Call inside {@link OwnSchema#withoutEventTriggers}. */
    public void defineFunctions() {
        Stream.concat(SCRIPTS.stream(), Stream.of(sendsMessages() ? "by-message" : "by-table"))
                .forEach(name -> source.execute(script(name).replace("CREATE FUNCTION", "CREATE OR REPLACE FUNCTION")));
        // The text of a nested statement is parsed out of the server's context message, which therefore must not be
        // translated.
        source.tryInSavepoint(
                "ALTER FUNCTION pgtandem.capture() SET lc_messages = 'C'", DatabaseException.INSUFFICIENT_PRIVILEGE);
        OwnSchema.revokeDefaultGrants(source);
        renewKeyIfLost();
    }

    boolean sendsMessages() {
        return source.major() >= FIRST_WITH_MESSAGES;
    }

    /**
     * Whether the message key is missing, as after a restore or a REFRESH ... WITH NO DATA. The triggers log nothing
     * without it.
     */
    boolean hasLostKey() {
        return sendsMessages() && MESSAGE_KEY.read(source).isEmpty();
    }

    /** Writes a new message key if the key is missing. Call inside a transaction, after {@link OwnSchema#lock}. */
    void renewKeyIfLost() {
        if (hasLostKey()) {
            MESSAGE_KEY.write(source, StoredSecret.randomKey());
        }
    }

    void dropEventTriggers() {
        source.queryStrings("SELECT evtname" + FROM)
                .forEach(name -> source.execute("DROP EVENT TRIGGER " + Sql.identifier(name)));
    }

    /** Returns SQL that drops the functions, the event triggers, the log table and the message key. */
    public static String dropScript() {
        return "DROP FUNCTION IF EXISTS " + String.join(", ", functionNames()) + " CASCADE;" + "DROP TABLE IF EXISTS "
                + DdlCapture.LOG_TABLE.sql() + ";" + MESSAGE_KEY.dropScript();
    }

    private static List<String> functionNames() {
        return Stream.concat(SCRIPTS.stream(), Stream.of("by-message"))
                .flatMap(name -> FUNCTION.matcher(template(name)).results())
                .map(found -> found.group(1))
                .toList();
    }

    private static String template(String name) {
        return Resources.read(CaptureTriggers.class, "capture/" + name + ".sql");
    }

    private String script(String name) {
        boolean hasFilters = source.major() >= 15;
        return template(name)
                .replace("@MODEL@", ModelQuery.functionBody(source.major()))
                .replace("@PARTS@", ModelQuery.parts("roots"))
                .replace("@AS_OUR_SESSIONS@", AS_OUR_SESSIONS)
                .replace("@HAS_FILTER@", hasFilters ? "(r.prqual IS NOT NULL OR r.prattrs IS NOT NULL)" : "false")
                .replace("@HAS_COLUMN_LIST@", hasFilters ? "r.prattrs IS NOT NULL" : "false")
                .replace("@IS_USERS@", Relation.IS_USER_RELATION_OR_ADOPTED)
                .replace("@THIS_DATABASE@", DatabaseIdentity.KEY)
                .replace("@MARK@", FullIdentities.MARK)
                .replace("@TABLES@", asLogRecords("table", Tables.tablesQuery("leaves")))
                .replace("@COLUMNS@", asLogRecords("column", Tables.columnsQuery("patterns")));
    }

    private static String asLogRecords(String kind, Tables.Query query) {
        List<String> fields = IntStream.rangeClosed(1, query.width())
                .mapToObj(number -> "field" + number)
                .toList();
        return "SELECT pgtandem.fact(" + Sql.literal(kind) + ", " + String.join("::text, ", fields) + "::text) FROM ("
                + query.sql() + ") described (" + String.join(", ", fields) + ")";
    }
}
