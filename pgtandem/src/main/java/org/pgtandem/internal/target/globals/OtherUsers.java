package org.pgtandem.internal.target.globals;

import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.CloudProviders;
import org.pgtandem.internal.pg.storage.OwnSchema;
import org.pgtandem.internal.target.schema.CodeOwner;
import org.pgtandem.internal.target.store.SharedSource;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.util.Lazy;
import org.pgtandem.internal.util.Lists;

/**
 * Finds out whether anyone other than the replicated application uses the target's database, its server or one of its
 * roles. Each answer is a sentence that gives the evidence, or empty if there is none. The catalogs are read on first
 * use.
 *
 * <p>A database's owner, settings and connections are not evidence that it has other users. A new database has those
 * too, and a short-lived session could make a dry run differ from the cutover.
 *
 * <p>In a failback, what is {@linkplain SharedSource shared on the source} counts too.
 */
final class OtherUsers {
    /**
     * Selects the roles with privileges, policies or settings in this database, except superusers, the database's owner
     * and pgtandem's own roles.
     */
    private static final String GRANTEES = """
            SELECT rolname FROM pg_roles r, pg_database d
            WHERE datname = current_database() AND NOT rolsuper AND r.oid <> datdba AND rolname NOT IN (session_user, current_user)
                AND r.oid NOT IN (SELECT nspowner FROM pg_namespace WHERE nspname = 'pgtandem') AND NOT starts_with(rolname, '@CODE_OWNER@')
                AND (r.oid IN (SELECT setrole FROM pg_db_role_setting WHERE setdatabase = d.oid UNION ALL SELECT grantee FROM aclexplode(datacl))
                    OR EXISTS (SELECT FROM pg_shdepend WHERE refclassid = 'pg_authid'::regclass AND refobjid = r.oid AND dbid = d.oid
                        AND (deptype <> 'o' OR classid = 'pg_default_acl'::regclass) OFFSET 0))
            ORDER BY 1
            """.replace("@CODE_OWNER@", CodeOwner.PREFIX);

    /**
     * Selects the server's other databases. Every server has one named postgres, which counts only if a role has
     * something in it.
     */
    private static final String DATABASES = """
            SELECT datname FROM pg_database d WHERE datname <> current_database() AND NOT datistemplate AND datname !~ ?
                AND (datname <> 'postgres' OR EXISTS (SELECT FROM pg_shdepend WHERE dbid = d.oid)) ORDER BY 1
            """;

    private static final String CONNECTED = """
            SELECT DISTINCT usename FROM pg_stat_activity
            WHERE usename <> session_user AND NOT starts_with(application_name, 'pgtandem ') AND (datname <> current_database() OR ? AND datname IS NOT NULL)
            """;

    /** The attributes and predefined roles that give access to the data, files or sessions of everyone on a server. */
    private static final Set<String> SERVER_WIDE = Set.of(
            "SUPERUSER",
            "REPLICATION",
            "pg_read_all_data",
            "pg_write_all_data",
            "pg_maintain",
            "pg_signal_backend",
            "pg_read_server_files",
            "pg_write_server_files",
            "pg_execute_server_program");

    private final PgConnection source;
    private final PgConnection target;
    private final SubscriptionSettings settings;
    private final Set<String> created;
    private final SharedSource onSource;
    private final Supplier<TargetOwnedObjects> targetOwned;
    private final Supplier<Optional<String>> database = new Lazy<>(this::findInDatabase);
    private final Supplier<Optional<String>> server = new Lazy<>(this::findOnServer);
    private final Supplier<Map<String, String>> roles = new Lazy<>(this::findRoles);

    /**
     * Creates an instance that has read nothing yet.
     *
     * @param created the roles that this cutover has created, which nobody else uses. The caller may add to the set
     *     later
     */
    OtherUsers(
            PgConnection source,
            PgConnection target,
            SubscriptionSettings settings,
            Set<String> created,
            SharedSource onSource) {
        this.source = source;
        this.target = target;
        this.settings = settings;
        this.created = created;
        this.onSource = onSource;
        this.targetOwned = new Lazy<>(() -> new TargetOwnedObjects(source, target));
    }

    Optional<String> ofDatabase() {
        return sharedOnSource(onSource.database(), "database").or(database);
    }

    /** Returns whether the target's database has other users, regardless of whether the source's had. */
    boolean isDatabaseShared() {
        return database.get().isPresent();
    }

    Optional<String> ofServer() {
        return sharedOnSource(onSource.server(), "server").or(server);
    }

    Optional<String> ofRole(String name) {
        if (created.contains(name) || RoleUses.isBuiltIn(name)) {
            return Optional.empty();
        }
        return ofSourceRole(name)
                .or(() -> Optional.ofNullable(roles.get().get(name))
                        .map(reason -> "On the target, role " + Sql.readable(name) + " " + reason + "."));
    }

    /**
     * Returns the reason not to give a role this attribute, or membership in this group, if that would expose other
     * users.
     */
    Optional<String> exposedBy(String privilege) {
        return SERVER_WIDE.contains(privilege)
                ? ofServer().map(reason -> "It would give access to what other users have. " + reason)
                : Optional.empty();
    }

    Optional<String> ofSourceRole(String name) {
        return sharedOnSource(onSource.roles().contains(name), "role " + Sql.readable(name));
    }

    /**
     * Returns what the target shares with other users, for a reverse subscription that has the target as its source.
     */
    SharedSource asSource() {
        Set<String> shared = new HashSet<>(roles.get().keySet());
        shared.removeAll(created);
        return new SharedSource(database.get().isPresent(), server.get().isPresent(), shared);
    }

    private static Optional<String> sharedOnSource(boolean shared, String what) {
        return Optional.of("The source's " + what + " had other users when the application moved there.")
                .filter(unused -> shared);
    }

    private Optional<String> findInDatabase() {
        // Another subscription may have moved another tenant of the same source here, which may already be live.
        List<String> subscriptions = OwnSchema.TARGET_FORMAT.exists(target)
                ? target.queryStrings("SELECT name FROM pgtandem.subscription ORDER BY 1")
                : List.of();
        if (subscriptions.size() > 1) {
            return Optional.of(
                    "The target's database has several subscriptions: " + Lists.abbreviate(subscriptions) + ".");
        }
        List<String> names = targetOwned.get().names();
        if (names.isEmpty()) {
            names = granteesUnknownToSource();
        }
        return names.isEmpty()
                ? Optional.empty()
                : Optional.of(
                        "The target's database has other users. Not from the source: " + Lists.abbreviate(names) + ".");
    }

    /**
     * Returns the roles that have grants in the target's database and that the source has never had. Returns none with
     * {@code --no-privileges} or {@code --no-schema}, where the application is meant to use the target's own roles.
     */
    private List<String> granteesUnknownToSource() {
        if (!ObjectAcl.copiesPrivileges(settings)) {
            return List.of();
        }
        Set<String> known = Set.copyOf(source.queryStrings("SELECT rolname FROM pg_roles"));
        List<String> knownOnce = OwnSchema.TARGET_FORMAT.exists(target)
                ? target.queryStrings("SELECT name FROM pgtandem.roles")
                : List.of();
        return target.queryStrings(GRANTEES).stream()
                .filter(role -> !known.contains(role) && !knownOnce.contains(role) && !RoleUses.isBuiltIn(role))
                .map(role -> "role " + Sql.readable(role))
                .toList();
    }

    private Optional<String> findOnServer() {
        List<String> databases = target.queryStrings(DATABASES, CloudProviders.ROLES);
        return databases.isEmpty()
                ? database.get()
                : Optional.of("The target's server has other databases: " + Lists.abbreviate(databases) + ".");
    }

    /**
     * Returns the roles that others may use, each with the strongest reason. The checks run from strongest to weakest.
     */
    private Map<String, String> findRoles() {
        Map<String, String> reasons = new HashMap<>();
        addReason(reasons, RoleUses.inOtherDatabases(target), "is used by another database");
        if (database.get().isPresent()) {
            addReason(reasons, RoleUses.of(target, targetOwned.get()), "serves the database's other users");
        }
        addReason(
                reasons,
                target.queryStrings(
                        "SELECT rolname FROM pg_roles WHERE rolreplication AND NOT rolsuper AND rolname <> session_user"),
                "may serve a standby or a backup");
        if (server.get().isPresent()) {
            // The catalogs do not show that a role uses a database through PUBLIC, or as a superuser.
            addReason(
                    reasons,
                    target.queryStrings("SELECT rolname FROM pg_roles WHERE rolsuper"),
                    "is a superuser of a server that has other users");
            addReason(
                    reasons,
                    RoleUses.unusedInThisDatabase(target),
                    "has no part in what is replicated, and may serve the server's other users");
        }
        addReason(
                reasons,
                target.queryStrings(CONNECTED, database.get().isPresent()),
                "has sessions that may be another application's");
        return reasons;
    }

    private static void addReason(Map<String, String> reasons, List<String> roles, String reason) {
        roles.forEach(role -> reasons.putIfAbsent(role, reason));
    }
}
