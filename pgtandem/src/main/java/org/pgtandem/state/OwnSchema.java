package org.pgtandem.state;

import java.util.Optional;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.DatabaseException;
import org.pgtandem.connect.Resources;
import org.pgtandem.connect.Sql;

/**
 * A database's {@code pgtandem} schema. A database can be a source and a target at once, so the schema holds several
 * {@linkplain StoredFormat formats}, and goes when the last of them has.
 */
public final class OwnSchema {
    public static final StoredFormat ON_TARGET = StoredFormat.ofTables(
                    "target_format",
                    "subscription, cutovers, filters, position, shares, tables, ranges, kept, steps, requests, problems, conflicts, kept_skips, uncrashed, relations, sequence_rounds, objects, roles, large_objects, replayed, parking, parked",
                    script("target") + script("parking"))
            .migratedBy(
                    OwnSchema::runningSubscription, target -> target.execute(script("parking") + script("target-2")));

    /** The fence, on either side. It outlasts the subscription. */
    public static final StoredFormat OF_FENCE = StoredFormat.ofTables("fence_format", "fence_holders, fence_undo", """
            CREATE TABLE pgtandem.fence_holders (
                subscription text PRIMARY KEY, name text NOT NULL, side text NOT NULL, peer text NOT NULL,
                stage text NOT NULL, attempt text NOT NULL, way_back text);
            CREATE TABLE pgtandem.fence_undo (raised timestamptz PRIMARY KEY, script text NOT NULL);
            """);

    /** How far each topic has been applied, on a target of the sink. */
    static final StoredFormat OF_SINKS =
            StoredFormat.ofTables("sink_format", "sinks, sink_tables, sink_keys, sink_views", script("sink"));

    /** What {@link HeldBack} remembers, on a target that needs it. */
    static final StoredFormat OF_HELD =
            StoredFormat.ofTables("held_format", "held_for, held, held_steps", script("held"));

    /** The first half of each of our advisory locks' keys: "pgta". */
    public static final int LOCK_CLASS = 0x70677461;

    private static final String MUTE_TRIGGERS = """
            SET LOCAL pgtandem.ddl_stack = 'q';
            DO 'BEGIN SET LOCAL session_replication_role = replica; EXCEPTION WHEN insufficient_privilege THEN END'
            """;

    /** Version 13's log table has to stay readable by all. */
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

    /** Takes back what ALTER DEFAULT PRIVILEGES has given away on our new relations. */
    public static void revokeDefaultGrants(Database database) {
        database.texts(DEFAULT_GRANTS).forEach(database::execute);
    }

    /** Keeps others from creating, migrating or dropping anything in the schema until the open transaction ends. */
    public static void lock(Database database) {
        database.execute("SELECT pg_advisory_xact_lock(" + ((long) LOCK_CLASS << 32) + ")");
    }

    /** Waits for a lock of one subscription's own, which lasts until the connection closes. */
    public static void lockFor(Database database, String id) {
        database.execute("SELECT pg_advisory_lock(" + (Long.parseUnsignedLong(id, 16) >>> 1) + ")");
    }

    /**
     * Runs DDL on our own objects, inside a transaction. Our event triggers do not log it, and the users' do not fire if
     * our role may set {@code session_replication_role}.
     */
    public static void withoutEventTriggers(Database database, Runnable work) {
        String restore = database.text("""
                SELECT format('SET LOCAL pgtandem.ddl_stack = %L;', coalesce(current_setting('pgtandem.ddl_stack', true), ''))
                    || format('SELECT set_config(name, %1$L, true) FROM (VALUES (''session_replication_role'')) setting (name)'
                        ' WHERE current_setting(name) <> %1$L', current_setting('session_replication_role'))
                """);
        database.execute(MUTE_TRIGGERS);
        work.run();
        database.execute(restore);
    }

    /** Drops the schema if nothing is left in it. Call inside a transaction, after {@link #lock}. */
    public static void dropIfEmpty(Database database) {
        withoutEventTriggers(
                database,
                () -> database.tryInSavepoint(
                        "DROP SCHEMA IF EXISTS pgtandem", "2BP01", DatabaseException.INSUFFICIENT_PRIVILEGE));
    }

    /** The {@link StoredFormat.Users} of {@link #ON_TARGET}. The locks that it takes keep a standby from starting. */
    static Optional<String> runningSubscription(Database target) {
        return target.texts("SELECT name FROM pgtandem.subscription").stream()
                .filter(name -> !new Leadership(target, name).tryTakeForTransaction())
                .map(name -> "subscription " + Sql.literal(name))
                .findFirst();
    }

    /** A definition or a migration, from the folder {@code formats} of this package's resources. */
    static String script(String name) {
        return Resources.read(OwnSchema.class, "formats/" + name + ".sql");
    }
}
