package org.pgtandem.internal.target.schema;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.CloudProviders;
import org.pgtandem.internal.pg.catalog.DefaultSetting;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Finds the roles that the source's schema refers to, with their members and groups, and creates those that the target
 * lacks.
 */
public final class SchemaRoles {

    private static final Logger LOG = LoggerFactory.getLogger(SchemaRoles.class);

    /**
     * Selects each role that the schema refers to, with the kind of use. The bootstrap superuser has no entries in
     * pg_shdepend, so its objects are searched for. OFFSET 0 keeps the planner from looking up other databases'
     * objects.
     */
    private static final String NAMED = """
            SELECT refobjid AS role, CASE WHEN classid = 'pg_default_acl'::regclass THEN 'a' ELSE deptype::text END AS use
            FROM (SELECT s.* FROM pg_shdepend s JOIN pg_database d ON d.oid = dbid AND datname = current_database() OFFSET 0) pg_shdepend
            WHERE refclassid = 'pg_authid'::regclass AND classid NOT IN ('pg_publication'::regclass, 'pg_extension'::regclass)
              AND coalesce((pg_identify_object(classid, objid, 0)).schema, (pg_identify_object(classid, objid, 0)).identity) !~ '^(pgtandem$|pg_temp)'
              AND NOT EXISTS (SELECT FROM pg_depend e WHERE e.classid = pg_shdepend.classid AND e.objid = pg_shdepend.objid AND e.deptype = 'e')
            UNION SELECT 10, 'o' FROM (
                SELECT tableoid, oid, relnamespace FROM pg_class WHERE relowner = 10 AND relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
                UNION ALL SELECT tableoid, oid, pronamespace FROM pg_proc WHERE proowner = 10 AND oid >= 16384
                UNION ALL SELECT tableoid, oid, typnamespace FROM pg_type WHERE typowner = 10 AND typtype IN ('d', 'e', 'r')
                UNION ALL SELECT tableoid, oid, oid FROM pg_namespace WHERE nspowner = 10) owned (catalog, oid, schema)
            WHERE oid >= 16384 AND schema::regnamespace::text !~ '^(pg_|pgtandem$)'
              AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = catalog AND objid = owned.oid AND deptype = 'e')
            """;

    /**
     * Selects the roles in use, with their members and groups. A cloud provider's role is included only if a policy
     * names it, because the policy cannot be created without it.
     */
    private static final String WITH_MEMBERS_AND_GROUPS = """
            WITH RECURSIVE named AS (SELECT role, use FROM (%s) uses WHERE use = ANY (?::text[])),
            members AS (SELECT role FROM named WHERE role NOT IN (@OPERATORS@) UNION SELECT member FROM pg_auth_members JOIN members ON roleid = role AND roleid >= 16384),
            groups AS (SELECT role FROM members UNION SELECT roleid FROM pg_auth_members JOIN groups ON member = role)
            SELECT rolname FROM pg_roles JOIN groups ON oid = role WHERE rolname !~ '^pg_' AND CASE WHEN rolname ~ '@PROVIDERS@' THEN role IN (SELECT role FROM named WHERE use = 'r')
                ELSE role IN (SELECT role FROM named) OR rolname <> current_user END ORDER BY 1
            """.replace("%s", NAMED)
            .replace("@PROVIDERS@", CloudProviders.ROLES)
            .replace("@OPERATORS@", CloudProviders.SUPERUSERS);

    /**
     * Selects the roles that we must act as to restore privileges: those with default privileges, and grantors other
     * than the owner.
     */
    private static final String GRANTORS = """
            SELECT defaclrole FROM pg_default_acl UNION SELECT grantor FROM (
                SELECT relowner, relacl FROM pg_class UNION SELECT proowner, proacl FROM pg_proc UNION SELECT nspowner, nspacl FROM pg_namespace
                UNION SELECT typowner, typacl FROM pg_type
                UNION SELECT relowner, attacl FROM pg_attribute JOIN pg_class ON oid = attrelid WHERE attacl IS NOT NULL) objects (owner, acl), aclexplode(acl)
            WHERE grantor <> owner
            """;

    private static final String DEFINITION = """
            SELECT concat_ws(' ', CASE WHEN rolcanlogin THEN 'LOGIN' END, CASE WHEN NOT rolinherit THEN 'NOINHERIT' END,
                             'CONNECTION LIMIT ' || rolconnlimit, 'VALID UNTIL ' || quote_literal(rolvaliduntil)),
                   concat_ws(' ', CASE WHEN rolsuper THEN 'SUPERUSER' END, CASE WHEN rolcreatedb THEN 'CREATEDB' END,
                             CASE WHEN rolcreaterole THEN 'CREATEROLE' END, CASE WHEN rolreplication THEN 'REPLICATION' END,
                             CASE WHEN rolbypassrls THEN 'BYPASSRLS' END),
                   shobj_description(oid, 'pg_authid')
            FROM pg_roles WHERE rolname = ?
            """;

    private final PgConnection source;
    private final PgConnection target;
    private final SubscriptionSettings settings;

    public SchemaRoles(PgConnection source, PgConnection target, SubscriptionSettings settings) {
        this.source = source;
        this.target = target;
        this.settings = settings;
    }

    /** Returns the roles that our role must be able to act as on the target. */
    public List<String> owners() {
        return source.queryStrings(
                "SELECT rolname FROM pg_roles WHERE (? AND oid IN (SELECT role FROM (" + NAMED
                        + ") uses WHERE use = 'o') OR ? AND oid IN (" + GRANTORS
                        + ")) AND rolname !~ '^pg_' AND rolname !~ ? ORDER BY 1",
                !settings.noOwner(),
                !settings.noPrivileges(),
                CloudProviders.ROLES);
    }

    public List<String> missing() {
        List<String> uses = new ArrayList<>(List.of("r"));
        if (!settings.noOwner()) {
            uses.add("o");
        }
        if (!settings.noPrivileges()) {
            uses.add("a");
        }
        Set<String> present = Set.copyOf(target.queryStrings("SELECT rolname FROM pg_roles"));
        return source.queryStrings(WITH_MEMBERS_AND_GROUPS, uses).stream()
                .filter(role -> !present.contains(role))
                .toList();
    }

    public boolean canReadPasswords() {
        return Passwords.areReadable(source);
    }

    /**
     * Creates the missing roles, and never alters an existing one. Password hashes go straight from server to server.
     */
    public void createMissing() {
        List<String> missing = missing();
        if (!missing.isEmpty()) {
            List<String> owners = owners();
            target.inTransaction(() -> create(missing, owners));
        }
    }

    /**
     * Creates the missing roles that DDL names, in the open transaction. A role that the source has since dropped gets
     * no attributes.
     */
    public static void createNamed(
            Supplier<PgConnection> source,
            PgConnection target,
            StoredSubscription subscription,
            Collection<String> names) {
        List<String> missing = absent(target, names);
        if (missing.isEmpty()) {
            return;
        }
        // Refuse to create a role that was renamed. It would have none of the old role's privileges, and a REVOKE would
        // miss them.
        subscription.state(target).roles().renamedOn(source.get()).forEach((name, before) -> {
            if (missing.contains(name)) {
                throw PgtandemException.blocked(Problem.of(
                        "role " + Sql.readable(before) + " was renamed on the source",
                        "Roles belong to the whole cluster, so we rename none that the target has.",
                        "On the target, run: ALTER ROLE " + Sql.identifier(before) + " RENAME TO "
                                + Sql.identifier(name) + ";"));
            }
        });
        new SchemaRoles(source.get(), target, subscription.settings()).createEach(missing);
    }

    /**
     * Creates those of the named roles that the target lacks, in the open transaction, and lets our role act as them.
     */
    public void createIfMissing(Collection<String> names) {
        createEach(absent(target, names));
    }

    /** Returns the names for which the target has no role, except reserved names that begin with {@code pg_}. */
    public static List<String> absent(PgConnection target, Collection<String> names) {
        return target.queryStrings(
                "SELECT name FROM unnest(?::name[]) name WHERE name !~ '^pg_' AND NOT EXISTS (SELECT FROM pg_roles WHERE rolname = name)",
                names);
    }

    private void createEach(Collection<String> names) {
        List<String> known = source.queryStrings("SELECT rolname FROM pg_roles WHERE rolname = ANY (?::name[])", names);
        for (String name : names) {
            if (!known.contains(name)) {
                target.execute("CREATE ROLE " + Sql.identifier(name));
                grantToOurRole(name);
            }
        }
        if (!known.isEmpty()) {
            create(known, known);
        }
    }

    private void create(List<String> names, List<String> owners) {
        names.forEach(this::create);
        names.stream().filter(owners::contains).forEach(this::grantToOurRole);
        names.forEach(this::copySettings);
        grantMemberships(names);
        LOG.info(
                "created roles on the target{}: {}",
                canReadPasswords() ? "" : ", without passwords",
                Lists.abbreviate(names));
    }

    /**
     * Makes our role a member of a role. Unless we are a superuser, only a member can give that role objects and still
     * write to them.
     */
    private void grantToOurRole(String name) {
        if (!target.queryBoolean("SELECT current_setting('is_superuser')::bool")) {
            target.execute("GRANT " + Sql.identifier(name) + " TO CURRENT_USER");
        }
    }

    private void create(String name) {
        String role = Sql.identifier(name);
        String[] parts = source.queryFirst(
                        DEFINITION,
                        row -> new String[] {row.text(1), row.text(2), Objects.toString(row.textOrNull(3), "")},
                        name)
                .orElseThrow();
        target.execute(
                "CREATE ROLE " + role + " " + parts[0] + "; COMMENT ON ROLE " + role + " IS " + Sql.literal(parts[2]));

        if (!parts[1].isEmpty()) {
            tryOrWarn("ALTER ROLE " + role + " " + parts[1]);
        }
        if (canReadPasswords()) {
            source.queryStrings("SELECT rolpassword FROM pg_authid WHERE rolname = ? AND rolpassword IS NOT NULL", name)
                    .forEach(hash -> Passwords.set(target, name, hash));
        }
    }

    private void copySettings(String name) {
        for (String entry : source.queryStrings("SELECT unnest(rolconfig) FROM pg_roles WHERE rolname = ?", name)) {
            DefaultSetting setting = DefaultSetting.parse(entry);
            if (!target.tryInSavepoint(
                    setting.script("ALTER ROLE " + Sql.identifier(name)), "42", "22", "55", "58", "XX")) {
                LOG.warn("could not copy setting {} of role {} to the target", setting.name(), name);
            }
        }
    }

    /**
     * Copies the memberships of newly created roles. Before PostgreSQL 16 a membership has no INHERIT and SET options,
     * so on such a target a membership with neither is omitted.
     */
    private void grantMemberships(List<String> created) {
        boolean hasOptions = target.major() >= 16;
        source.queryStrings("""
                SELECT DISTINCT format('GRANT %I TO %I', r.rolname, m.rolname) || CASE WHEN admin_option THEN ' WITH ADMIN OPTION' ELSE '' END
                    || CASE WHEN to_jsonb(a) ->> 'inherit_option' IS NULL OR NOT ? THEN '' ELSE
                       format('%s INHERIT %s, SET %s', CASE WHEN admin_option THEN ',' ELSE ' WITH' END, to_jsonb(a) ->> 'inherit_option', to_jsonb(a) ->> 'set_option') END
                FROM pg_auth_members a JOIN pg_roles r ON r.oid = roleid JOIN pg_roles m ON m.oid = member
                WHERE (r.rolname = ANY (?::name[]) OR m.rolname = ANY (?::name[])) AND m.rolname <> current_user
                    AND (? OR coalesce((to_jsonb(a) ->> 'inherit_option')::bool OR (to_jsonb(a) ->> 'set_option')::bool, true))
                """, hasOptions, created, created, hasOptions).forEach(this::tryOrWarn);
    }

    private void tryOrWarn(String statement) {
        if (!target.tryInSavepoint(statement, DatabaseException.INSUFFICIENT_PRIVILEGE, "42704", "0LP01")) {
            LOG.warn("could not run this on the target; have an administrator do so if it is needed: {};", statement);
        }
    }
}
