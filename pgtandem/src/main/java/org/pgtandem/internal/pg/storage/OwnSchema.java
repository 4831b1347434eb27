package org.pgtandem.internal.pg.storage;

import java.util.Optional;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.LeaderLock;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.util.Resources;

/**
 * A database's {@code pgtandem} schema. A database can be a source and a target at once, so the schema holds several
 * {@linkplain StoredFormat formats}. It is dropped along with the last of them.
 */
public final class OwnSchema {
    public static final StoredFormat TARGET_FORMAT = StoredFormat.ofTables(
                    "target_format",
                    "subscription, cutovers, filters, position, shares, tables, ranges, kept, steps, requests, problems, conflicts, kept_skips, uncrashed, relations, sequence_rounds, objects, roles, large_objects, large_object_watches, replayed, parking, parked, differences, extension_rows, model",
                    script("target")
                            + script("parking")
                            + script("extensions")
                            + script("differences")
                            + script("fingerprints")
                            + script("model"))
            .migratedBy(
                    OwnSchema::runningSubscription,
                    target -> target.execute(script("parking")
                            + script("extensions")
                            + script("differences")
                            + script("fingerprints")
                            + script("model")
                            + script("target-2")));

    /** The sink's state on its target, including how far each topic has been applied. */
    public static final StoredFormat SINK_FORMAT =
            StoredFormat.ofTables("sink_format", "sinks, sink_tables, sink_keys, sink_views", script("sink"));

    /** The state of {@link SuspendedConstraints}, on a target that needs it. */
    public static final StoredFormat SUSPENDED_FORMAT =
            StoredFormat.ofTables("held_format", "held_for, held, held_steps", script("held"));

    /** The first half of our advisory locks' keys: "pgta" in ASCII. */
    public static final int LOCK_CLASS = 0x70677461;

    /**
     * Builds the REVOKE statements for {@link #revokeDefaultGrants}. It spares SELECT on {@code ddl_log}, the log table
     * on PostgreSQL 13, which must stay readable by all roles.
     */
    private static final String DEFAULT_GRANTS = """
            SELECT DISTINCT format('REVOKE %s ON %s FROM %s', a.privilege_type, c.oid::regclass,
                CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END)
            FROM pg_default_acl, aclexplode(defaclacl) d, pg_class c, aclexplode(relacl) a
            WHERE defaclnamespace IN (0, relnamespace) AND defaclobjtype IN ('r', 'S') AND defaclrole = relowner
                AND relnamespace = to_regnamespace('pgtandem') AND pg_has_role(relowner, 'USAGE')
                AND (a.grantee, a.privilege_type) = (d.grantee, d.privilege_type) AND a.grantee <> relowner
                AND (relname, a.privilege_type) <> ('ddl_log', 'SELECT')
            """;

    private OwnSchema() {}

    /** Revokes the privileges that ALTER DEFAULT PRIVILEGES has granted on our new relations. */
    public static void revokeDefaultGrants(PgConnection connection) {
        connection.queryStrings(DEFAULT_GRANTS).forEach(connection::execute);
    }

    /**
     * Keeps other pgtandem sessions from creating, migrating or dropping anything in the schema until the open
     * transaction ends.
     */
    public static void lock(PgConnection connection) {
        connection.execute("SELECT pg_advisory_xact_lock(" + ((long) LOCK_CLASS << 32) + ")");
    }

    /** Waits for an advisory lock on one subscription's id, which lasts until the connection closes. */
    public static void lockSubscription(PgConnection connection, String id) {
        connection.execute("SELECT pg_advisory_lock(" + (Long.parseUnsignedLong(id, 16) >>> 1) + ")");
    }

    /**
     * Runs DDL on our own objects. Our event triggers do not log it, and users' event triggers do not fire, as far as
     * our role can prevent that. Call inside a transaction.
     */
    public static void withoutEventTriggers(PgConnection connection, Runnable work) {
        String restore = connection.queryString("""
                SELECT string_agg(format('SELECT set_config(%1$L, %2$L, true) WHERE current_setting(%1$L) <> %2$L;', name, current_setting(name)), '')
                    || format('SET LOCAL pgtandem.ddl_stack = %L', coalesce(current_setting('pgtandem.ddl_stack', true), ''))
                FROM unnest('{session_replication_role, event_triggers}'::text[]) name WHERE current_setting(name, true) IS NOT NULL
                """);
        connection.execute("SET LOCAL pgtandem.ddl_stack = 'q';" + UserEventTriggers.muteStatement(true));
        if (connection.side() == Side.TARGET) {
            UserEventTriggers.withoutAny(connection, work);
        } else {
            work.run();
        }
        connection.execute(restore);
    }

    /** Runs a script without event triggers, in a transaction of its own if none is open. */
    public static void withoutEventTriggers(PgConnection connection, String script) {
        connection.atomically(() -> withoutEventTriggers(connection, () -> connection.execute(script)));
    }

    /** Drops the schema if nothing is left in it. Call inside a transaction, after {@link #lock}. */
    public static void dropIfEmpty(PgConnection connection) {
        withoutEventTriggers(
                connection,
                () -> connection.tryInSavepoint(
                        "DROP SCHEMA IF EXISTS pgtandem", "2BP01", DatabaseException.INSUFFICIENT_PRIVILEGE));
    }

    /**
     * Returns a subscription that is running on the target, as the {@link StoredFormat.RunningProcesses} of {@link #TARGET_FORMAT}.
     * The leader locks that it takes keep a waiting process from starting during the migration.
     */
    static Optional<String> runningSubscription(PgConnection target) {
        return target.queryStrings("SELECT name FROM pgtandem.subscription").stream()
                .filter(name -> !new LeaderLock(target, name).tryAcquireForTransaction())
                .map(name -> "subscription " + Sql.literal(name))
                .findFirst();
    }

    /** Reads a definition or a migration from the folder {@code formats} of this package's resources. */
    public static String script(String name) {
        return Resources.read(OwnSchema.class, "formats/" + name + ".sql");
    }
}
