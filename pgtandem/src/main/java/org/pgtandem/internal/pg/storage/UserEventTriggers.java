package org.pgtandem.internal.pg.storage;

import java.util.List;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;

/**
 * Keeps users' event triggers from firing for our DDL. An event trigger that was copied to a target has already run on
 * the source. It would add its rows a second time, or refuse DDL that the source has accepted.
 */
public final class UserEventTriggers {
    /** Finds the users' event triggers that this session would fire, and that our role may alter. */
    private static final String ENABLED = """
            SELECT oid, CASE evtenabled WHEN 'A' THEN 'ALWAYS' WHEN 'R' THEN 'REPLICA' ELSE '' END FROM pg_event_trigger
            WHERE evtname !~ '^pgtandem_' AND evtevent <> 'login' AND pg_has_role(evtowner, 'USAGE')
                AND evtenabled IN ('A', CASE current_setting('session_replication_role') WHEN 'replica' THEN 'R' ELSE 'O' END::"char")
                AND current_setting('event_triggers', true) IS DISTINCT FROM 'off'
            """;

    private static final String REPLICATED =
            " AND 'event trigger ' || quote_ident(evtname) IN (SELECT identity FROM pgtandem.objects)";

    /**
     * Serializes the transactions that disable event triggers. Two that altered the same trigger at once would fail.
     */
    private static final String LOCK = "SELECT pg_advisory_xact_lock(" + ((long) OwnSchema.LOCK_CLASS << 32 | 1) + ")";

    private record EnabledTrigger(long oid, String mode) {}

    private UserEventTriggers() {}

    /**
     * Runs DDL with the event triggers that were copied from a source disabled. Call inside a transaction, so that no
     * other session sees them disabled. If the work fails, the caller must roll back to before this call.
     */
    public static <T> T withoutReplicated(PgConnection target, Supplier<T> work) {
        List<EnabledTrigger> triggers = disable(target, ENABLED + REPLICATED);
        T result = work.get();
        enable(target, triggers);
        return result;
    }

    public static void withoutReplicated(PgConnection target, Runnable work) {
        without(target, ENABLED + REPLICATED, work);
    }

    /** Returns whether this session's DDL needs {@link #withoutReplicated}, and so a transaction. */
    public static boolean anyReplicatedFires(PgConnection target) {
        return !read(target, ENABLED + REPLICATED).isEmpty();
    }

    /** Runs DDL on one of our scratch tables or views, without firing users' event triggers. */
    public static void executeWithoutFiring(PgConnection target, String script) {
        if (read(target, ENABLED).isEmpty()) {
            target.execute(script);
        } else {
            target.atomically(() -> OwnSchema.withoutEventTriggers(target, () -> target.execute(script)));
        }
    }

    /** Like {@link #withoutReplicated}, for all of the users' event triggers. */
    static void withoutAny(PgConnection target, Runnable work) {
        without(target, ENABLED, work);
    }

    /**
     * Mutes event triggers for the rest of the session, as far as our role and the server's version allow. The session
     * must then run only our own DDL. It must delete nothing from our tables, because their foreign keys no longer
     * cascade.
     */
    public static void muteSession(PgConnection connection) {
        connection.configure(muteStatement(false));
    }

    /** Returns a statement that mutes event triggers, through whichever settings our role may change. */
    static String muteStatement(boolean local) {
        return "DO " + Sql.dollarQuote("""
                BEGIN
                    BEGIN PERFORM set_config('session_replication_role', 'replica', %1$s); EXCEPTION WHEN insufficient_privilege THEN END;
                    BEGIN PERFORM set_config('event_triggers', 'off', %1$s); EXCEPTION WHEN insufficient_privilege OR undefined_object THEN END;
                END""".formatted(local));
    }

    private static void without(PgConnection target, String query, Runnable work) {
        List<EnabledTrigger> triggers = disable(target, query);
        work.run();
        enable(target, triggers);
    }

    private static List<EnabledTrigger> disable(PgConnection target, String query) {
        List<EnabledTrigger> triggers = read(target, query);
        if (!triggers.isEmpty()) {
            target.execute(LOCK);
            triggers = read(target, query);
        }
        triggers.forEach(trigger -> alter(target, trigger, "DISABLE"));
        return triggers;
    }

    private static void enable(PgConnection target, List<EnabledTrigger> disabled) {
        disabled.forEach(trigger -> alter(target, trigger, "ENABLE " + trigger.mode()));
    }

    private static List<EnabledTrigger> read(PgConnection target, String query) {
        return target.query(query, row -> new EnabledTrigger(row.number(1), row.text(2)));
    }

    /** Alters an event trigger if it still exists. The DDL may have dropped it along with its function. */
    private static void alter(PgConnection target, EnabledTrigger trigger, String action) {
        target.queryStrings("SELECT evtname FROM pg_event_trigger WHERE oid = ?::oid", trigger.oid())
                .forEach(name -> target.execute("ALTER EVENT TRIGGER " + Sql.identifier(name) + " " + action));
    }
}
