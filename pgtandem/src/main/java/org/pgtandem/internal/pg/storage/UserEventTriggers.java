package org.pgtandem.internal.pg.storage;

import java.util.List;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;

/**
 * Keeps the users' event triggers from firing for our DDL. One that was carried to a target has had its say on the
 * source, and would add rows a second time, or refuse what the source has accepted.
 */
public final class UserEventTriggers {
    /** Those that this session would fire, and that our role may alter. */
    private static final String LIVE = """
            SELECT oid, CASE evtenabled WHEN 'A' THEN 'ALWAYS' WHEN 'R' THEN 'REPLICA' ELSE '' END FROM pg_event_trigger
            WHERE evtname !~ '^pgtandem_' AND evtevent <> 'login' AND pg_has_role(evtowner, 'USAGE')
                AND evtenabled IN ('A', CASE current_setting('session_replication_role') WHEN 'replica' THEN 'R' ELSE 'O' END::"char")
                AND current_setting('event_triggers', true) IS DISTINCT FROM 'off'
            """;

    private static final String CARRIED =
            " AND 'event trigger ' || quote_ident(evtname) IN (SELECT identity FROM pgtandem.objects)";

    /** Two transactions that altered one trigger at once would fail. */
    private static final String LOCK = "SELECT pg_advisory_xact_lock(" + ((long) OwnSchema.LOCK_CLASS << 32 | 1) + ")";

    private record Live(long oid, String mode) {}

    private UserEventTriggers() {}

    /**
     * Runs DDL inside a transaction, with the event triggers that came from a source disabled for just that long. No
     * other session sees that. If the work fails, it must be rolled back together with this call.
     */
    public static <T> T withoutCarried(PgConnection target, Supplier<T> work) {
        List<Live> live = disable(target, LIVE + CARRIED);
        T result = work.get();
        enable(target, live);
        return result;
    }

    public static void withoutCarried(PgConnection target, Runnable work) {
        without(target, LIVE + CARRIED, work);
    }

    /** Runs DDL on a scratch table or view of ours. */
    public static void executeUnseen(PgConnection target, String script) {
        if (read(target, LIVE).isEmpty()) {
            target.execute(script);
        } else {
            target.atomically(() -> OwnSchema.withoutEventTriggers(target, () -> target.execute(script)));
        }
    }

    /** Like {@link #withoutCarried}, for all of the users' event triggers. */
    static void withoutAny(PgConnection target, Runnable work) {
        without(target, LIVE, work);
    }

    /**
     * For a session that from now on runs only DDL of our own, and deletes nothing from our tables, whose foreign keys
     * would not cascade. It does what our role and the server's version allow.
     */
    public static void muteSession(PgConnection connection) {
        connection.configure(muting(false));
    }

    /** A statement that mutes event triggers by the settings that our role may change. */
    static String muting(boolean local) {
        return "DO " + Sql.block("""
                BEGIN
                    BEGIN PERFORM set_config('session_replication_role', 'replica', %1$s); EXCEPTION WHEN insufficient_privilege THEN END;
                    BEGIN PERFORM set_config('event_triggers', 'off', %1$s); EXCEPTION WHEN insufficient_privilege OR undefined_object THEN END;
                END""".formatted(local));
    }

    private static void without(PgConnection target, String query, Runnable work) {
        List<Live> live = disable(target, query);
        work.run();
        enable(target, live);
    }

    private static List<Live> disable(PgConnection target, String query) {
        List<Live> live = read(target, query);
        if (!live.isEmpty()) {
            target.execute(LOCK);
            live = read(target, query);
        }
        live.forEach(trigger -> alter(target, trigger, "DISABLE"));
        return live;
    }

    private static void enable(PgConnection target, List<Live> disabled) {
        disabled.forEach(trigger -> alter(target, trigger, "ENABLE " + trigger.mode()));
    }

    private static List<Live> read(PgConnection target, String query) {
        return target.query(query, row -> new Live(row.number(1), row.text(2)));
    }

    /** The work may have dropped the trigger along with its function. */
    private static void alter(PgConnection target, Live trigger, String action) {
        target.queryStrings("SELECT evtname FROM pg_event_trigger WHERE oid = ?::oid", trigger.oid())
                .forEach(name -> target.execute("ALTER EVENT TRIGGER " + Sql.identifier(name) + " " + action));
    }
}
