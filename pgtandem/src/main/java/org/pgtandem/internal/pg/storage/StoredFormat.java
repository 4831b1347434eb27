package org.pgtandem.internal.pg.storage;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One kind of state that we store in a database's {@code pgtandem} schema: its definition, its version, and the
 * migrations from its earlier versions.
 *
 * <p>The first process that calls {@link #exists} migrates the state. All pending migrations and the new version commit
 * together, under {@link OwnSchema#lock}, so a crash leaves the old version whole and two processes never both migrate.
 * All subscriptions of the database share the state, so the migration is refused while an earlier release is still
 * running one of them. After the migration, that release reads the new version and refuses to start.
 *
 * <p>To change a format, change its definition and add a migration with {@link #migratedBy}. Never edit a migration
 * that has been released.
 */
public final class StoredFormat {
    /** Finds the processes that a migration would break. */
    public interface RunningProcesses {
        /**
         * Describes a process that is using the old version, as in "subscription 'a'". Runs in the migration's
         * transaction.
         */
        Optional<String> find(PgConnection connection);
    }

    private static final Logger LOG = LoggerFactory.getLogger(StoredFormat.class);
    private static final int RETRY_MILLIS = 200;

    /**
     * Lets every role look up names in the schema, which gives no access to any relation in it. Monitoring queries look
     * up every relation by name, and would otherwise fail on ours.
     */
    private static final String GRANT_USAGE = "GRANT USAGE ON SCHEMA pgtandem TO PUBLIC;";

    /**
     * How often a migration is retried before it reports what blocks it. The sessions of a process that was just
     * stopped can linger briefly.
     */
    private static final int RETRIES_BEFORE_REPORTING = 15;

    private final String versionRelation;
    private final boolean hasTables;
    private final String definition;
    private final String removal;
    private final RunningProcesses users;
    private final List<Consumer<PgConnection>> migrations;

    private StoredFormat(
            String versionRelation,
            boolean hasTables,
            String definition,
            String removal,
            RunningProcesses users,
            List<Consumer<PgConnection>> migrations) {
        this.versionRelation = versionRelation;
        this.hasTables = hasTables;
        this.definition = definition;
        this.removal = removal;
        this.users = users;
        this.migrations = migrations;
    }

    /**
     * Defines a format of ordinary tables, which only a target may have.
     *
     * @param versionRelation the relation that holds the version
     * @param tables the tables that the definition creates, separated by a comma and a space
     */
    public static StoredFormat ofTables(String versionRelation, String tables, String definition) {
        // Use IF EXISTS, because a script for psql may run against an earlier version that lacks some of the tables.
        String removal =
                "DROP TABLE IF EXISTS pgtandem." + (tables + ", " + versionRelation).replace(", ", ", pgtandem.") + ";";
        return new StoredFormat(versionRelation, true, definition, removal, connection -> Optional.empty(), List.of());
    }

    /** Defines a format without tables, for a source. Its version is stored in a view. */
    public static StoredFormat ofCommentTables(String versionRelation, CommentTable... tables) {
        return new StoredFormat(
                versionRelation,
                false,
                Stream.of(tables).map(CommentTable::createScript).collect(joining()),
                Stream.of(tables).map(CommentTable::dropScript).collect(joining()) + "DROP VIEW pgtandem."
                        + versionRelation + ";",
                connection -> Optional.empty(),
                List.of());
    }

    /**
     * Returns this format with one more version. The migration turns the previous version's objects into the new
     * version's.
     */
    public StoredFormat migratedBy(RunningProcesses usersOfOld, Consumer<PgConnection> migration) {
        return new StoredFormat(
                versionRelation,
                hasTables,
                definition,
                removal,
                usersOfOld,
                Stream.concat(migrations.stream(), Stream.of(migration)).toList());
    }

    /** Returns whether the state exists. Migrates an earlier version, and refuses a later one. */
    public boolean exists(PgConnection connection) {
        Optional<Long> found = storedVersion(connection);
        if (found.isPresent() && found.get() < version()) {
            migrate(connection);
            return storedVersion(connection).isPresent();
        }
        return found.isPresent();
    }

    /** Creates the state, and the schema too, unless they exist. Call inside a transaction. */
    public void createIfMissing(PgConnection connection) {
        OwnSchema.lock(connection);
        if (!exists(connection)) {
            boolean hasSchema = connection.queryBoolean("SELECT true FROM pg_namespace WHERE nspname = 'pgtandem'");
            OwnSchema.withoutEventTriggers(connection, () -> {
                connection.execute((hasSchema ? "" : "CREATE SCHEMA pgtandem;" + GRANT_USAGE)
                        + definition
                        + versionRelationScript());
                OwnSchema.revokeDefaultGrants(connection);
            });
        }
    }

    /**
     * Drops the state, and the schema if it is then empty. Call inside a transaction, after {@link OwnSchema#lock},
     * when nothing uses the state any more.
     */
    public void drop(PgConnection connection) {
        OwnSchema.withoutEventTriggers(connection, () -> connection.execute(removal));
        OwnSchema.dropIfEmpty(connection);
    }

    /** Returns PL/pgSQL that does the work of {@link #drop}. */
    public String dropBlock() {
        return removal + " BEGIN DROP SCHEMA pgtandem; EXCEPTION WHEN dependent_objects_still_exist THEN END;";
    }

    public String dropScript() {
        return removal;
    }

    private int version() {
        return migrations.size() + 1;
    }

    private Optional<Long> storedVersion(PgConnection connection) {
        if (versionRelationKind(connection).isEmpty()) {
            return Optional.empty();
        }
        long found = connection.queryLong("SELECT version FROM pgtandem." + versionRelation);
        if (found > version()) {
            throw PgtandemException.refused(
                    "the " + connection.side() + "'s pgtandem schema has format " + found
                            + ", and this release knows format " + version(),
                    null,
                    "Use the release that wrote it, or a later one.");
        }
        return Optional.of(found);
    }

    private Optional<String> versionRelationKind(PgConnection connection) {
        return connection.queryFirst(
                "SELECT CASE relkind WHEN 'v' THEN 'VIEW' ELSE 'TABLE' END FROM pg_class WHERE relnamespace = to_regnamespace('pgtandem') AND relname = ?",
                row -> row.text(1),
                versionRelation);
    }

    private String versionRelationScript() {
        return hasTables
                ? "CREATE TABLE pgtandem.%1$s (version int PRIMARY KEY); INSERT INTO pgtandem.%1$s VALUES (%2$s);"
                        .formatted(versionRelation, version())
                : "CREATE VIEW pgtandem.%s AS SELECT %s AS version;".formatted(versionRelation, version());
    }

    private void migrate(PgConnection connection) {
        for (int retries = 0; ; retries++) {
            try {
                connection.atomically(() -> migrateOnce(connection));
                return;
            } catch (PgtandemException inUse) {
                if (retries >= RETRIES_BEFORE_REPORTING) {
                    throw inUse;
                }
            } catch (DatabaseException failure) {
                if (failure.hasState(DatabaseException.INSUFFICIENT_PRIVILEGE)) {
                    throw cannotMigrate(
                            connection,
                            failure.explanation(),
                            "Start `pgtandem run` or `stream` first, as the role that it has used.");
                }
                if (!failure.hasState(DatabaseException.LOCK_NOT_AVAILABLE, "40P01")) {
                    throw failure;
                }
                if (retries == RETRIES_BEFORE_REPORTING) {
                    LOG.info("waiting for open transactions on the {} to migrate our stored state", connection.side());
                }
            }
            Waits.sleep(RETRY_MILLIS);
        }
    }

    /**
     * Makes one attempt to migrate. Its lock time-out is short, because other sessions queue behind our wait for a
     * lock; the caller retries.
     */
    private void migrateOnce(PgConnection connection) {
        OwnSchema.lock(connection);
        long found = storedVersion(connection).orElse((long) version());
        if (found == version()) {
            return;
        }
        String lockTimeout = connection.queryString("SELECT current_setting('lock_timeout')");
        connection.execute("SET LOCAL lock_timeout = '100ms'");
        users.find(connection).ifPresent(user -> {
            throw cannotMigrate(
                    connection,
                    "That release is still running " + user + ".",
                    "Stop its processes on this database, and then start them with this release.");
        });
        OwnSchema.withoutEventTriggers(connection, () -> {
            // Switch to the owner of the state. An administrator may run the migration, and the new objects must belong
            // to the role that replicates.
            String role = connection.queryString("SELECT current_setting('role')");
            setRole(
                    connection,
                    connection.queryString(
                            "SELECT pg_get_userbyid(relowner) FROM pg_class WHERE oid = ?::regclass",
                            "pgtandem." + versionRelation));
            connection.execute(GRANT_USAGE);
            migrations.stream().skip(found - 1).forEach(migration -> migration.accept(connection));
            connection.execute(
                    hasTables
                            ? "UPDATE pgtandem." + versionRelation + " SET version = " + version()
                            : "DROP " + versionRelationKind(connection).orElseThrow() + " pgtandem." + versionRelation
                                    + ";" + versionRelationScript());
            OwnSchema.revokeDefaultGrants(connection);
            setRole(connection, role);
        });
        connection.execute("SET LOCAL lock_timeout = " + Sql.literal(lockTimeout));
        LOG.info("migrating the {}'s pgtandem.{} from {} to {}", connection.side(), versionRelation, found, version());
    }

    private static void setRole(PgConnection connection, String role) {
        connection.queryString("SELECT set_config('role', ?, true)", role);
    }

    private static PgtandemException cannotMigrate(PgConnection connection, String detail, String hint) {
        return PgtandemException.refused(
                "could not migrate the state that an earlier release stored on the " + connection.side(), detail, hint);
    }
}
