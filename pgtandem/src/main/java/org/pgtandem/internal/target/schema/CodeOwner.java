package org.pgtandem.internal.target.schema;

import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toMap;
import static java.util.stream.Collectors.toSet;

import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.source.dump.ObjectAddress;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * Manages the role that replaces the source's untrusted roles on the target under {@code --no-owner}, so that their
 * code does not run with our privileges. Each target database has one such role, called the code owner. It is created
 * when first needed, and cannot log in.
 *
 * <p>The code owner owns the objects that {@link CodeObjects} selects. On other objects it has the privileges that the
 * untrusted roles have on the source. To replay a statement of such a role, it temporarily owns the objects that the
 * statement names.
 */
public final class CodeOwner {
    /** The code owner's name is this prefix followed by the database's OID. */
    public static final String PREFIX = "pgtandem_code_";

    /**
     * The condition that an object is replicated. It excludes members of extensions, and tables that no subscription
     * writes.
     */
    private static final String IS_REPLICATED = """
             NOT EXISTS (SELECT FROM pg_depend WHERE classid = o.catalog AND objid = o.oid AND deptype = 'e')
            AND (o.relkind <> 'r' OR (nspname, name) IN (SELECT schema_name::name, table_name::name FROM pgtandem.tables))
            """;

    /**
     * Lists the privileges that some roles have, or lack. TRIGGER is omitted, because it would let the code owner
     * attach code to a table that our role owns.
     */
    private static final String PRIVILEGES = """
            SELECT kind, identity, privilege FROM @ALL@, unnest(CASE kind WHEN 'TABLE' THEN '{SELECT,INSERT,UPDATE,DELETE,TRUNCATE,REFERENCES}'
                WHEN 'SEQUENCE' THEN '{USAGE,SELECT,UPDATE}' WHEN 'ROUTINE' THEN '{EXECUTE}' ELSE '{USAGE}' END::text[]) privilege
            WHERE (? OR name = ANY (?::name[])) AND @CONDITION@ EXISTS (SELECT FROM unnest(?::oid[]) role WHERE CASE kind
                WHEN 'TABLE' THEN has_table_privilege(role, o.oid, privilege) WHEN 'SEQUENCE' THEN has_sequence_privilege(role, o.oid, privilege)
                WHEN 'ROUTINE' THEN has_function_privilege(role, o.oid, privilege) WHEN 'TYPE' THEN has_type_privilege(role, o.oid, privilege)
                ELSE has_schema_privilege(role, o.oid, privilege) END)
            """.replace("@ALL@", OwnedObject.ALL);

    /**
     * Finds the objects that a statement may refer to. An index or a column's sequence is replaced by its table, since
     * it always has the table's owner. Descendants can be included, because a statement on a table may recurse to them.
     */
    private static final String NAMED = """
            WITH RECURSIVE relations (oid) AS (
                SELECT coalesce((SELECT refobjid FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND refclassid = c.tableoid
                    AND deptype IN ('a', 'i') AND relkind IN ('i', 'I', 'S') LIMIT 1), (SELECT indrelid FROM pg_index WHERE indexrelid = c.oid), c.oid)
                FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE (? OR relname = ANY (?::name[])) AND nspname = ANY (?::name[])
                UNION SELECT inhrelid FROM relations JOIN pg_inherits ON inhparent = relations.oid WHERE ?)
            """ + OwnedObject.SELECT + """
             WHERE (o.oid = ANY (ARRAY(TABLE relations)) AND relkind <> ' '
                    OR relkind = ' ' AND (? OR name = ANY (?::name[])) AND nspname = ANY (?::name[]))
                AND pg_has_role(o.owner, 'USAGE') AND
            """ + IS_REPLICATED + " ORDER BY 2";

    /**
     * The objects that a statement may refer to, judging by its text.
     *
     * @param names every name that occurs in the statement
     * @param schemas the schemas in which the statement may find objects
     * @param all whether the statement applies to all objects in those schemas
     */
    public record StatementNames(Set<String> names, Set<String> schemas, boolean all) {
        private static final StatementNames EVERYTHING = new StatementNames(Set.of(), Set.of(), true);

        /** Collects the names in SQL that the server has generated, in which every name is schema-qualified. */
        public static StatementNames ofQualified(String script) {
            List<StepScript.Name> names = StepScript.of(script).names();
            return new StatementNames(
                    names.stream().map(StepScript.Name::name).collect(toSet()),
                    names.stream().map(StepScript.Name::schema).collect(toSet()),
                    false);
        }
    }

    /** Which of the objects that a statement names its role must own. */
    public enum RequiredOwnership {
        NO_TABLES,
        TABLES,
        TABLES_AND_DESCENDANTS,
        ALL_WITH_SCHEMAS
    }

    private final PgConnection source;
    private final PgConnection target;
    private final String name;
    private final CodeObjects onSource;

    public CodeOwner(PgConnection source, PgConnection target) {
        this.source = source;
        this.target = target;
        this.name = nameOn(target);
        this.onSource = CodeObjects.onSource(source, target, true);
    }

    private static String nameOn(PgConnection target) {
        return PREFIX + target.queryLong("SELECT oid FROM pg_database WHERE datname = current_database()");
    }

    public String name() {
        return name;
    }

    public boolean exists() {
        return oidOn(target, name).isPresent();
    }

    /**
     * Returns whether a role of the source is replaced by the code owner, and not by our role. A role that no longer
     * exists is treated as untrusted.
     */
    public boolean replaces(String sourceRole) {
        return oidOn(source, sourceRole).map(onSource::isUntrusted).orElse(true);
    }

    /**
     * Returns the statements still needed to create the code owner and make our role a member. We or an administrator
     * run them.
     */
    public List<String> creationStatements() {
        String creation = "CREATE ROLE " + name;
        String membership = target.queryString("SELECT format('GRANT %I TO %I', ?::text, current_user)", name);
        if (!exists()) {
            return isSuperuser() ? List.of(creation) : List.of(creation, membership);
        }
        return target.queryBoolean("SELECT pg_has_role(?::name, 'USAGE')", name) ? List.of() : List.of(membership);
    }

    /** Creates the code owner and makes our role a member, where necessary. Call inside a transaction. */
    public void createIfMissing() {
        List<String> statements = creationStatements();
        if (!statements.isEmpty()
                && !target.tryInSavepoint(String.join(";", statements), DatabaseException.INSUFFICIENT_PRIVILEGE)) {
            throw PgtandemException.blocked(Problem.of(
                    "our role on the target cannot create or join role " + name,
                    "With --no-owner, code that an ordinary role wrote runs as that role, so that it has none of our privileges.",
                    "As an administrator of the target, run:\n" + String.join(";\n", statements) + ";"));
        }
    }

    /**
     * Returns the source's objects that the code owner is to own on the target, each mapped to the code owner's name.
     */
    public Map<ObjectAddress, String> objectsToOwn() {
        return onSource.needingOwner().stream().collect(toMap(OwnedObject::address, object -> name));
    }

    /** Grants the code owner the privileges that the source's untrusted owners have now. Call inside a transaction. */
    public void grantAll() {
        grant(StatementNames.EVERYTHING);
    }

    /**
     * Runs a statement of an untrusted role as the code owner. Afterwards the code owner keeps only the objects that
     * have code.
     *
     * @param tables SQL names of relations that the statement is known to affect, whoever owns them on the source by
     *     now
     * @param work runs the statement as the role whose name it is given
     */
    public void run(
            StatementNames statementNames,
            RequiredOwnership requiredOwnership,
            Collection<String> tables,
            boolean createsSchemas,
            Consumer<String> work) {
        createIfMissing();
        grant(hasGrants() ? statementNames : StatementNames.EVERYTHING);
        List<OwnedObject> named =
                findObjects(statementNames, requiredOwnership == RequiredOwnership.TABLES_AND_DESCENDANTS);
        List<String> subjects = target.queryStrings(
                "SELECT to_regclass(name)::text FROM unnest(?::text[]) name WHERE to_regclass(name) IS NOT NULL",
                tables);
        Set<String> trusted = onSource.trustedAmong(statementNames.names(), statementNames.all());
        TemporaryGrants grants = new TemporaryGrants(target, name);
        List<OwnedObject> schemas = target.query(
                OwnedObject.SELECT + " WHERE kind = 'SCHEMA' AND name = ANY (?::name[])",
                OwnedObject::read,
                statementNames.schemas());
        grants.grantPrivilege("USAGE", schemas);
        grants.grantPrivilege("CREATE", schemas);
        if (createsSchemas) {
            grants.grantCreateOnDatabase();
        }
        grants.grantOwnership(named.stream()
                .filter(object -> !trusted.contains(object.sql()) || subjects.contains(object.identity()))
                .filter(object -> switch (object.kind()) {
                    case "SCHEMA" -> requiredOwnership == RequiredOwnership.ALL_WITH_SCHEMAS;
                    case "TABLE" ->
                        requiredOwnership != RequiredOwnership.NO_TABLES || subjects.contains(object.identity());
                    default -> true;
                })
                .toList());
        work.accept(name);
        grants.revokePrivileges();
        restoreOwnership(grants);
    }

    /**
     * Gives the code owner the named objects that now need it, and the privileges that it now lacks. Call after a
     * trusted role's statement, which may have added code to an untrusted role's object, or made an object use such a
     * role's code.
     */
    public void updateOwnershipAndGrants(StatementNames statementNames) {
        Set<String> wanted = onSource.needingOwner(statementNames.names()).stream()
                .map(OwnedObject::sql)
                .collect(toSet());
        String ourRole = target.queryString("SELECT current_user");
        List<OwnedObject> ours = wanted.isEmpty()
                ? List.of()
                : findObjects(statementNames, false).stream()
                        .filter(object ->
                                wanted.contains(object.sql()) && object.owner().equals(ourRole))
                        .toList();
        if (!ours.isEmpty()) {
            createIfMissing();
            TemporaryGrants grants = new TemporaryGrants(target, name);
            ours.forEach(object -> grants.setOwner(object, name));
            grantAll();
        } else if (exists()) {
            grant(statementNames);
        }
    }

    /** Returns whether the code owner owns a table that the names may refer to. */
    public boolean ownsTableAmong(StatementNames statementNames) {
        return findObjects(statementNames, false).stream()
                .anyMatch(object ->
                        object.kind().equals("TABLE") && object.owner().equals(name));
    }

    /**
     * Drops the code owner for the {@code drop} command, unless an object or another subscription still needs it.
     * Returns a message that says what was done, or empty if there is nothing to report.
     */
    public static Optional<String> drop(PgConnection target, String subscription) {
        String name = nameOn(target);
        Optional<Long> oid = oidOn(target, name);
        if (oid.isEmpty()
                || target.queryBoolean(
                        "SELECT true FROM pgtandem.subscription WHERE no_owner AND id <> ?", subscription)) {
            return Optional.empty();
        }
        String removal = target.queryString(
                "SELECT format('REASSIGN OWNED BY %1$I TO %2$I; DROP OWNED BY %1$I; DROP ROLE %1$I;', ?::text, current_user)",
                name);
        if (!CodeObjects.ofRole(target, oid.get()).needingOwner().isEmpty()) {
            return Optional.of("kept role " + name + ", which owns code that the source's ordinary roles wrote."
                    + " If you trust that code with our role's privileges, run: " + removal);
        }
        try {
            target.inTransaction(() -> target.execute("SET LOCAL lock_timeout = '1500ms';" + removal));
            return Optional.of("dropped role " + name);
        } catch (DatabaseException failure) {
            // If this database was used as a template, objects in the new database depend on the role too.
            if (!failure.hasState(DatabaseException.INSUFFICIENT_PRIVILEGE, "2BP01", "55P03")) {
                throw failure;
            }
            return Optional.of("could not drop role " + name + ": " + failure.explanation()
                    + ". As an administrator, run: " + removal);
        }
    }

    /**
     * Takes back the temporary ownership, and gives our role the objects that the statement created. The objects that
     * have code stay with the code owner.
     */
    private void restoreOwnership(TemporaryGrants grants) {
        String ourRole = target.queryString("SELECT current_user");
        CodeObjects objects = CodeObjects.ofRole(target, oidOn(target, name).orElseThrow());
        Set<ObjectAddress> staying =
                objects.needingOwner().stream().map(OwnedObject::address).collect(toSet());
        grants.restoreOwners(object -> staying.contains(object.address())
                && grants.previousOwnerOf(object.address()).orElseThrow().equals(ourRole));
        for (OwnedObject object : objects.reassignable()) {
            if (!staying.contains(object.address())) {
                grants.setOwner(object, ourRole);
                target.execute(grantOwnerPrivilegesSql(object));
            }
        }
    }

    private String grantOwnerPrivilegesSql(OwnedObject object) {
        String privileges = switch (object.kind()) {
            case "TABLE" -> "SELECT, INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES";
            case "SEQUENCE" -> "ALL";
            case "ROUTINE" -> "EXECUTE";
            default -> "USAGE";
        };
        List<String> sequences = target.queryStrings(
                "SELECT objid::regclass::text FROM pg_depend JOIN pg_sequence ON seqrelid = objid WHERE classid = 'pg_class'::regclass AND refclassid = ?::oid AND refobjid = ?::oid AND deptype IN ('a', 'i')",
                object.address().catalog(),
                object.address().oid());
        return "GRANT " + privileges + " ON " + object.sql() + " TO " + name + ";"
                + sequences.stream()
                        .map(sequence -> "GRANT ALL ON SEQUENCE " + sequence + " TO " + name + ";")
                        .collect(joining());
    }

    private void grant(StatementNames statementNames) {
        Set<List<String>> wanted = Set.copyOf(privileges(source, statementNames, "", onSource.untrustedOwners()));
        String script = privileges(
                        target,
                        statementNames,
                        IS_REPLICATED + " AND pg_has_role(o.owner, 'USAGE') AND NOT",
                        List.of(oidOn(target, name).orElseThrow()))
                .stream()
                .filter(wanted::contains)
                .map(lacking -> "GRANT " + lacking.get(2) + " ON " + lacking.get(0) + " " + lacking.get(1) + " TO "
                        + name + ";")
                .collect(joining());
        if (!script.isEmpty()) {
            target.execute(script);
        }
    }

    private static List<List<String>> privileges(
            PgConnection connection, StatementNames statementNames, String condition, Collection<Long> roles) {
        return connection.query(
                PRIVILEGES.replace("@CONDITION@", condition),
                row -> List.of(row.text(1), row.text(2), row.text(3)),
                statementNames.all(),
                statementNames.names(),
                roles);
    }

    private List<OwnedObject> findObjects(StatementNames statementNames, boolean withDescendants) {
        return target.query(
                NAMED,
                OwnedObject::read,
                statementNames.all(),
                statementNames.names(),
                statementNames.schemas(),
                withDescendants,
                statementNames.all(),
                statementNames.names(),
                statementNames.schemas());
    }

    private boolean hasGrants() {
        return target.queryBoolean(
                "SELECT true FROM pg_shdepend WHERE refclassid = 'pg_authid'::regclass AND refobjid = ?::regrole AND deptype = 'a' LIMIT 1",
                name);
    }

    private boolean isSuperuser() {
        return target.queryBoolean("SELECT current_setting('is_superuser')::bool");
    }

    private static Optional<Long> oidOn(PgConnection connection, String role) {
        return connection.queryFirst("SELECT oid FROM pg_roles WHERE rolname = ?::name", row -> row.number(1), role);
    }
}
