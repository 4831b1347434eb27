package org.pgtandem.internal.check;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.CloudProviders;
import org.pgtandem.internal.target.constraints.BypassedConstraints;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.target.schema.SchemaRoles;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.util.Lists;

/**
 * Checks that our role on the target can create the source's schema. Managed services have rules of their own for
 * extensions and roles, so those statements are tried and rolled back.
 */
final class CreationChecks {
    /** Creates an extension, and those that it requires, in a new schema on which our role has every privilege. */
    private static final String EXTENSION_PROBE =
            "CREATE SCHEMA pgtandem_probe; SET LOCAL search_path = pgtandem_probe; SET LOCAL lock_timeout = '3s'; CREATE EXTENSION %s CASCADE";

    private static final String SUPERUSER_ONLY_OBJECTS =
            """
            SELECT pg_describe_object(tableoid, oid, 0) FROM (
                SELECT tableoid, oid FROM pg_event_trigger WHERE evtname !~ '^pgtandem' UNION ALL SELECT tableoid, oid FROM pg_foreign_data_wrapper
                UNION ALL SELECT tableoid, oid FROM pg_am UNION ALL SELECT tableoid, oid FROM pg_opfamily UNION ALL SELECT tableoid, oid FROM pg_language
                UNION ALL SELECT tableoid, oid FROM pg_ts_parser UNION ALL SELECT tableoid, oid FROM pg_ts_template
                UNION ALL SELECT tableoid, oid FROM pg_transform UNION ALL SELECT tableoid, oid FROM pg_cast WHERE castmethod = 'b'
                UNION ALL SELECT tableoid, oid FROM pg_type WHERE typtype = 'b'
                UNION ALL SELECT tableoid, oid FROM pg_proc WHERE prokind <> 'a' AND (proleakproof OR prolang IN (SELECT oid FROM pg_language WHERE NOT lanpltrusted))) objects
            WHERE oid >= 16384 AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = objects.tableoid AND objid = objects.oid AND deptype IN ('e', 'i'))
            """ + " AND (tableoid, oid) NOT IN (" + CloudProviders.OBJECTS + ")";

    /** Lists the foreign-data wrappers that belong to an extension and are used by a foreign server. */
    private static final String WRAPPERS = """
            SELECT DISTINCT fdwname FROM pg_foreign_data_wrapper w JOIN pg_foreign_server ON srvfdw = w.oid
            JOIN pg_depend ON classid = w.tableoid AND objid = w.oid AND deptype = 'e'
            """;

    private final CheckFindings findings;
    private final PgConnection source;
    private final PgConnection target;
    private final SubscriptionSettings settings;
    private final boolean superuser;

    CreationChecks(CheckFindings findings, PgConnection source, PgConnection target, SubscriptionSettings settings) {
        this.findings = findings;
        this.source = source;
        this.target = target;
        this.settings = settings;
        this.superuser = target.queryBoolean("SELECT current_setting('is_superuser')::bool");
    }

    void run() {
        checkExtensions();
        planRoles();
        checkRoles();
        checkSchemas();
        checkTablespaces();
        if (!settings.noPrivileges()) {
            DefaultPrivilegeChecks.check(findings, source, target);
        }
        if (!superuser) {
            findings.warnOf(
                    source.queryStrings(SUPERUSER_ONLY_OBJECTS),
                    "these are left out if our role on the target may not create them",
                    "What depends on one blocks until it is there.",
                    "Have a superuser create them there.");
        }
        warnOfProviderRoles();
        if (BypassedConstraints.isAnyIn(source)) {
            findings.warning(
                    "the source is itself a target on which constraints, triggers or rules are bypassed",
                    "They arrive in that form, and count as differences.",
                    "Cut that subscription over, or drop it, first.");
        }
        if (SuspendedConstraints.exists(source)) {
            findings.warning(
                    "the source is itself a target whose foreign keys, triggers and rules are suspended",
                    "Those foreign keys are not copied, and those triggers and rules arrive disabled.",
                    "Cut that subscription over, or drop it, first.");
        }
    }

    void checkRoles() {
        if (superuser) {
            return;
        }
        SchemaRoles roles = new SchemaRoles(source, target, settings);
        List<String> missing = roles.missing();
        if (!missing.isEmpty()
                && !target.hasPrivilegesFor(
                        "CREATE ROLE pgtandem_probe_" + target.driver().getBackendPID())) {
            findings.requireStatements(
                    Side.TARGET,
                    "create the missing roles " + Lists.abbreviate(missing),
                    target.queryStrings("SELECT format('ALTER ROLE %I CREATEROLE', current_user)"));
        }
        List<String> owners = roles.owners();
        MissingMemberships lacking = MissingMemberships.find(
                        target, "SELECT oid FROM pg_roles WHERE rolname = ANY (?::name[])", owners)
                .withAlternative("do without owners and privileges, with --no-owner --no-privileges");
        if (!Collections.disjoint(owners, missing)) {
            // Our role makes itself a member of the owner roles that it creates. That gives it their privileges only if
            // it has INHERIT.
            lacking = lacking.withStatements(
                    target.queryStrings(
                            "SELECT format('ALTER ROLE %I INHERIT', rolname) FROM pg_roles WHERE rolname = current_user AND NOT rolinherit"));
        }
        findings.requireStatements(
                Side.TARGET,
                "act for the objects' owners and grantors (--no-owner --no-privileges avoids the need)",
                lacking);
    }

    private void planRoles() {
        SchemaRoles roles = new SchemaRoles(source, target, settings);
        List<String> missing = roles.missing();
        if (!missing.isEmpty()) {
            findings.plan("target: create roles " + String.join(", ", missing)
                    + (roles.canReadPasswords() ? "" : ", without their passwords, which our role cannot read"));
            findings.warnOf(
                    source.queryStrings(
                            "SELECT rolname FROM pg_roles WHERE rolsuper AND (rolname = ANY (?) OR quote_ident(rolname) = ANY (?)) ORDER BY 1",
                            missing,
                            missing),
                    "these roles will be created as superusers of the target's whole server, as they are on the source",
                    null,
                    "To prevent that, create them there first as you want them, or use --no-owner --no-privileges.");
        }
    }

    private void checkExtensions() {
        List<String> statements = new ArrayList<>();
        for (Map.Entry<String, String> extension : source.query(
                "SELECT extname, extversion FROM pg_extension WHERE extname <> 'plpgsql' ORDER BY oid",
                row -> Map.entry(row.text(1), row.text(2)))) {
            String name = extension.getKey();
            if (isAvailable(name, extension.getValue()) && !mayCreate(name)) {
                statements.addAll(creationStatements(name));
            }
        }
        boolean creates = !statements.isEmpty();
        statements.addAll(target.queryStrings(
                "SELECT format('GRANT USAGE ON FOREIGN DATA WRAPPER %I TO %I WITH GRANT OPTION', name, current_user) FROM unnest(?::name[]) name LEFT JOIN pg_foreign_data_wrapper ON fdwname = name WHERE coalesce(NOT has_foreign_data_wrapper_privilege(oid, 'USAGE'), ?)",
                source.queryStrings(WRAPPERS), creates));
        findings.requireStatements(Side.TARGET, "create or use these extensions", statements);
    }

    private boolean isAvailable(String name, String sourceVersion) {
        Optional<String> version = target.queryFirst(
                "SELECT coalesce(installed_version, default_version) FROM pg_available_extensions WHERE name = ?",
                row -> row.text(1),
                name);
        if (version.isEmpty() && CloudProviders.isExtension(name)) {
            findings.warning("extension " + name + " belongs to the source's provider, and is left out", null, null);
        } else if (version.isEmpty()) {
            findings.obstacle(
                    "extension " + name + " is not available on the target",
                    null,
                    "Install its package on the target's server.");
        } else if (!version.get().equals(sourceVersion)) {
            boolean hasTables = source.queryBoolean("""
                    SELECT true FROM pg_extension e JOIN pg_depend ON (refclassid, refobjid, deptype) = (e.tableoid, e.oid, 'e')
                    JOIN pg_class c ON (classid, objid) = (c.tableoid, c.oid) WHERE extname = ?::name AND relkind IN ('r', 'p') LIMIT 1
                    """, name);
            findings.warning(
                    "extension " + name + " is version " + sourceVersion + " on the source and will be " + version.get()
                            + " on the target",
                    hasTables
                            ? "Of its tables, only the user's rows of its configuration are copied, as far as the target's version takes them."
                            : null,
                    hasTables ? "To have all, give both sides the same version first." : null);
        }
        return version.isPresent();
    }

    private boolean mayCreate(String extension) {
        if (superuser || target.queryBoolean("SELECT true FROM pg_extension WHERE extname = ?", extension)) {
            return true;
        }
        if (!target.queryBoolean("SELECT has_database_privilege(current_database(), 'CREATE')")) {
            // The probe needs CREATE on the database, which another check asks for. Until that is granted, only the
            // catalog can tell whether the extension needs a superuser.
            return target.queryBoolean(
                    "SELECT trusted OR NOT superuser FROM pg_available_extensions e JOIN pg_available_extension_versions v ON v.name = e.name AND version = default_version WHERE e.name = ?",
                    extension);
        }
        try {
            return target.hasPrivilegesFor(EXTENSION_PROBE.formatted(Sql.identifier(extension)));
        } catch (DatabaseException refusal) {
            if (refusal.isTransientOrDiskFull()) {
                throw refusal;
            }
            findings.obstacle(
                    "extension " + extension + " cannot be created on the target",
                    refusal.explanation() + ".",
                    "Allow or preload it there, as the provider's guide says.");
            return true;
        }
    }

    private List<String> creationStatements(String extension) {
        String schema = source.queryString(
                "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = ?", extension);
        String creation = "CREATE EXTENSION " + Sql.identifier(extension) + " SCHEMA " + schema + " CASCADE";
        return target.queryBoolean("SELECT to_regnamespace(?) IS NOT NULL", schema)
                ? List.of(creation)
                : List.of(
                        "CREATE SCHEMA " + schema + " AUTHORIZATION "
                                + target.queryString("SELECT quote_ident(current_user)"),
                        creation);
    }

    private void checkSchemas() {
        findings.requireStatements(
                Side.TARGET,
                "create objects in schemas that are there already",
                target.queryStrings(
                        "SELECT format('GRANT USAGE, CREATE ON SCHEMA %I TO %I WITH GRANT OPTION', nspname, current_user) FROM pg_namespace WHERE nspname = ANY (?::name[]) AND NOT has_schema_privilege(oid, ?)",
                        source.queryStrings(
                                "SELECT nspname FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$|pgtandem$)' AND (tableoid, oid) NOT IN ("
                                        + CloudProviders.OBJECTS + ")"),
                        settings.noOwner() ? "CREATE" : "CREATE WITH GRANT OPTION"));
    }

    private void checkTablespaces() {
        List<String> missing = new ArrayList<>(
                source.queryStrings(
                        "SELECT DISTINCT spcname FROM pg_class JOIN pg_tablespace t ON t.oid = reltablespace WHERE spcname !~ '^pg_'"));
        missing.removeAll(
                target.queryStrings("SELECT spcname FROM pg_tablespace WHERE has_tablespace_privilege(oid, 'CREATE')"));
        findings.warnOf(
                missing,
                "the target lacks these tablespaces, so their objects go to its default one",
                null,
                "Create them on the target first, and grant CREATE on them.");
    }

    private void warnOfProviderRoles() {
        List<String> lacking = new ArrayList<>(CloudProviders.roles(source));
        if (lacking.isEmpty()) {
            return;
        }
        lacking.removeAll(CloudProviders.roles(target));
        findings.warnOf(
                lacking,
                "these roles are taken for the source's provider's, and left out with their privileges and memberships",
                "What they own of yours goes to our role.",
                "If one is yours, create it on the target first as an ordinary role, and make ours a member.");
    }
}
