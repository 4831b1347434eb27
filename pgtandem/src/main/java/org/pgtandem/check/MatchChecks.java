package org.pgtandem.check;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;
import org.pgtandem.catalog.Lists;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Side;
import org.pgtandem.connect.Sql;
import org.pgtandem.schema.Roles;
import org.pgtandem.state.Settings;

/** What the target must have in common with the source. */
final class MatchChecks {
    /** The columns for the locale's provider and version differ between versions, so they are read by name. */
    private static final String LOCALE = """
            SELECT concat_ws(', ', 'collate ' || datcollate, 'ctype ' || datctype, 'provider ' || nullif(row ->> 'datlocprovider', 'c'),
                             'locale ' || coalesce(row ->> 'datlocale', row ->> 'daticulocale')), row ->> 'datcollversion'
            FROM pg_database d, to_jsonb(d) row WHERE datname = current_database()
            """;

    private static final String DATABASE_SETTINGS = """
            SELECT concat(CASE WHEN setrole <> 0 THEN 'for ' || setrole::regrole || ' ' END, split_part(unnest(setconfig), '=', 1)) FROM pg_db_role_setting
            JOIN pg_database d ON d.oid = setdatabase WHERE datname = current_database() ORDER BY 1
            """;

    private final Findings findings;
    private final Database source;
    private final Database target;
    private final Settings settings;

    MatchChecks(Findings findings, Database source, Database target, Settings settings) {
        this.findings = findings;
        this.source = source;
        this.target = target;
        this.settings = settings;
    }

    void run() {
        if (target.major() < source.major()) {
            findings.obstacle(
                    "the target (PostgreSQL " + target.major() + ") is older than the source (" + source.major() + ")",
                    null,
                    "Use a target of version " + source.major() + " or later.");
        }
        if (!source.encoding().equals(target.encoding())) {
            findings.obstacle(
                    "the source's encoding is " + source.encoding() + " and the target's is " + target.encoding(),
                    "A conversion can change or refuse values.",
                    "Create the target with CREATE DATABASE ... TEMPLATE template0 ENCODING "
                            + Sql.literal(source.encoding()) + ".");
        }
        checkLocale();
        checkDatabaseItself();
        if (!settings.noSchema()) {
            checkExtensions();
            checkRoles();
            checkTablespaces();
            checkSuperuserObjects();
        }
    }

    private void checkLocale() {
        Function<Database, String[]> read = database -> database.query(LOCALE, row ->
                        new String[] {row.text(1), Objects.toString(row.textOrNull(2), "")})
                .get(0);
        String[] ofSource = read.apply(source);
        String[] ofTarget = read.apply(target);
        String effect = "Text may sort differently, and fall into other partitions or generate other values.";
        if (!ofSource[0].equals(ofTarget[0])) {
            findings.warning(
                    "the source's collation is (" + ofSource[0] + ") and the target's is (" + ofTarget[0] + ")",
                    effect,
                    "Create the target with the source's locale, unless the change is meant.");
        } else if (!ofSource[1].isEmpty() && !ofSource[1].equals(ofTarget[1])) {
            findings.warning(
                    "the collation's version is " + ofSource[1] + " on the source and " + ofTarget[1]
                            + " on the target",
                    effect,
                    null);
        }
    }

    private void checkDatabaseItself() {
        String owner = "SELECT datdba::regrole::text FROM pg_database WHERE datname = current_database()";
        if (!source.text(owner).equals(target.text(owner))) {
            findings.warning(
                    "the source database belongs to " + source.text(owner) + " and the target to " + target.text(owner),
                    "The database's owner is not carried.",
                    "Use ALTER DATABASE ... OWNER TO on the target if it should be the same.");
        }
        findings.warnOf(
                source.texts(DATABASE_SETTINGS),
                "the source database's own settings are not carried",
                null,
                "Set them with ALTER DATABASE or ALTER ROLE on the target before applications use it.");
        findings.warnOf(
                source.texts(
                        "SELECT pubname FROM pg_publication WHERE pubname !~ '^pgtandem' UNION ALL SELECT subname FROM pg_subscription JOIN pg_database d ON d.oid = subdbid WHERE datname = current_database()"),
                "the source's publications and subscriptions are not carried",
                null,
                null);
    }

    private void checkExtensions() {
        List<String> needingSuperuser = new ArrayList<>();
        for (Map.Entry<String, String> extension : source.query(
                "SELECT extname, extversion FROM pg_extension WHERE extname <> 'plpgsql' ORDER BY oid",
                row -> Map.entry(row.text(1), row.text(2)))) {
            String name = extension.getKey();
            Optional<String> version = target.first(
                    "SELECT coalesce(installed_version, default_version) FROM pg_available_extensions WHERE name = ?",
                    row -> row.text(1),
                    name);
            if (version.isEmpty()) {
                findings.obstacle(
                        "extension " + name + " is not available on the target",
                        null,
                        "Install its package on the target's server.");
            } else if (!version.get().equals(extension.getValue())) {
                findings.warning(
                        "extension " + name + " is version " + extension.getValue() + " on the source and will be "
                                + version.get() + " on the target",
                        null,
                        null);
            }
            if (target.holds(
                    "SELECT superuser AND NOT trusted AND NOT current_setting('is_superuser')::bool FROM pg_available_extensions e JOIN pg_available_extension_versions v ON v.name = e.name AND version = default_version WHERE e.name = ? AND installed_version IS NULL",
                    name)) {
                String schema = source.text(
                        "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = ?", name);
                if (!target.holds("SELECT to_regnamespace(?) IS NOT NULL", schema)) {
                    needingSuperuser.add("CREATE SCHEMA " + schema + " AUTHORIZATION "
                            + target.text("SELECT quote_ident(current_user)"));
                }
                needingSuperuser.add("CREATE EXTENSION " + Sql.identifier(name) + " SCHEMA " + schema);
            }
        }
        findings.require(Side.TARGET, "create these extensions", needingSuperuser);
        findings.warnOf(
                source.texts("SELECT unnest(extconfig)::regclass::text FROM pg_extension"),
                "the rows of these extensions' tables are not copied",
                null,
                "Copy them by hand if you have changed them.");
    }

    private void checkRoles() {
        Roles roles = new Roles(source, target, settings);
        List<String> missing = roles.missing();
        if (!missing.isEmpty()) {
            findings.plan("target: create roles " + String.join(", ", missing)
                    + (roles.canReadPasswords() ? "" : ", without their passwords, which our role cannot read"));
            findings.require(
                    Side.TARGET,
                    "create the missing roles " + Lists.some(missing),
                    target.texts(
                            "SELECT format('ALTER ROLE %I CREATEROLE', rolname) FROM pg_roles WHERE rolname = current_user AND NOT rolsuper AND NOT rolcreaterole"));
        }
        findings.require(
                Side.TARGET,
                "give objects to their owners (--no-owner avoids the need)",
                target.texts(
                        "SELECT format('GRANT %I TO %I', rolname, current_user) FROM pg_roles WHERE rolname = ANY (?::name[]) AND NOT pg_has_role(oid, 'USAGE')",
                        roles.owners()));
        findings.require(
                Side.TARGET,
                "create objects in schemas that are there already",
                target.texts(
                        "SELECT format('GRANT USAGE, CREATE ON SCHEMA %I TO %I WITH GRANT OPTION', nspname, current_user) FROM pg_namespace WHERE nspname = ANY (?::name[]) AND NOT has_schema_privilege(oid, ?)",
                        source.texts(
                                "SELECT nspname FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$|pgtandem$)'"),
                        settings.noOwner() ? "CREATE" : "CREATE WITH GRANT OPTION"));
    }

    private void checkTablespaces() {
        List<String> missing = new ArrayList<>(
                source.texts(
                        "SELECT DISTINCT spcname FROM pg_class JOIN pg_tablespace t ON t.oid = reltablespace WHERE spcname !~ '^pg_'"));
        missing.removeAll(
                target.texts("SELECT spcname FROM pg_tablespace WHERE has_tablespace_privilege(oid, 'CREATE')"));
        findings.warnOf(
                missing,
                "the target lacks these tablespaces, so their objects go to its default one",
                null,
                "Create them on the target first, and grant CREATE on them.");
    }

    private void checkSuperuserObjects() {
        if (!target.holds("SELECT current_setting('is_superuser')::bool")) {
            findings.warnOf(
                    source.texts("""
                    SELECT pg_describe_object(tableoid, oid, 0) FROM (
                        SELECT tableoid, oid FROM pg_event_trigger WHERE evtname !~ '^pgtandem' UNION ALL SELECT tableoid, oid FROM pg_foreign_data_wrapper
                        UNION ALL SELECT tableoid, oid FROM pg_am UNION ALL SELECT tableoid, oid FROM pg_opfamily) objects
                    WHERE oid >= 16384 AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = objects.tableoid AND objid = objects.oid AND deptype = 'e')
                    """),
                    "these are left out if our role on the target may not create them",
                    null,
                    "Have a superuser create them there.");
        }
    }
}
