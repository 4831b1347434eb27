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
            "subscription, cutovers, filters, position, shares, tables, ranges, kept, steps, requests, problems, conflicts, kept_skips, uncrashed, relations, sequence_rounds, objects, roles, large_objects, replayed",
            script("target"));

    public static final StoredFormat ON_SOURCE =
            StoredFormat.ofTables("source_format", "subscribers, patterns, identities", """
            CREATE TABLE pgtandem.subscribers (
                id text PRIMARY KEY, name text NOT NULL, target text NOT NULL,
                sets_full boolean NOT NULL, captures boolean NOT NULL DEFAULT false, triggers text);
            CREATE TABLE pgtandem.patterns (
                subscription text REFERENCES pgtandem.subscribers ON DELETE CASCADE,
                kind text, schema_pattern text, name_pattern text,
                PRIMARY KEY (subscription, kind, schema_pattern, name_pattern));
            CREATE TABLE pgtandem.identities (
                table_oid oid, subscription text REFERENCES pgtandem.subscribers, original text NOT NULL,
                PRIMARY KEY (table_oid, subscription));
            """);

    /** The state of streams, which have no target to keep it. */
    public static final StoredFormat OF_STREAMS =
            StoredFormat.ofTables("stream_format", "streams, stream_tables, stream_masks", """
            CREATE TABLE pgtandem.streams (
                id text PRIMARY KEY, name text NOT NULL UNIQUE, phase text NOT NULL, includes text[] NOT NULL,
                excludes text[] NOT NULL, keyless text NOT NULL, max_retained_wal bigint NOT NULL, ddl text NOT NULL,
                snapshot boolean NOT NULL, temporary boolean NOT NULL, hash_key text NOT NULL,
                publication_version text NOT NULL DEFAULT '', starts bigint NOT NULL DEFAULT 0,
                snapshot_begun boolean NOT NULL DEFAULT false, had_namesake boolean NOT NULL DEFAULT false,
                error text, error_detail text, error_hint text);
            CREATE TABLE pgtandem.stream_tables (
                stream text REFERENCES pgtandem.streams ON DELETE CASCADE, table_oid oid, since pg_lsn,
                standing text NOT NULL, membership oid NOT NULL, file oid NOT NULL, column_versions text NOT NULL,
                schema_name text NOT NULL, table_name text NOT NULL, columns text[] NOT NULL, types text[] NOT NULL,
                generated text[] NOT NULL, key text[] NOT NULL, lineage text NOT NULL, numbers int8[] NOT NULL,
                always_identity text[] NOT NULL, copied_rows bigint NOT NULL, PRIMARY KEY (stream, table_oid, since));
            CREATE TABLE pgtandem.stream_masks (
                stream text REFERENCES pgtandem.streams ON DELETE CASCADE, pattern text, column_name text,
                method text NOT NULL, replacement text NOT NULL, names text[] NOT NULL, tables oid[] NOT NULL,
                columns text[] NOT NULL, PRIMARY KEY (stream, pattern, column_name));
            """);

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

    private OwnSchema() {}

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
