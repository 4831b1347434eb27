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
 * Under {@code --no-owner}, the role that takes the place of the source's ordinary roles, so that their code does not run
 * as ours. There is one for each target database, made when it is first needed. It cannot log in.
 *
 * <p>It owns the objects that {@link CodeObjects} picks, and has the privileges on the others that those roles have on the
 * source. For a statement of theirs it is lent what the statement names.
 */
public final class CodeOwner {
    /** Followed by the database's OID. */
    public static final String PREFIX = "pgtandem_code_";

    /** Leaves out what only an extension or the target's own users have a say in. */
    private static final String IS_CARRIED = """
             NOT EXISTS (SELECT FROM pg_depend WHERE classid = o.catalog AND objid = o.oid AND deptype = 'e')
            AND (o.relkind <> 'r' OR (nspname, name) IN (SELECT schema_name::name, table_name::name FROM pgtandem.tables))
            """;

    /** TRIGGER is not among them: it would let the role attach code to a table of ours. */
    private static final String PRIVILEGES = """
            SELECT kind, identity, privilege FROM @ALL@, unnest(CASE kind WHEN 'TABLE' THEN '{SELECT,INSERT,UPDATE,DELETE,TRUNCATE,REFERENCES}'
                WHEN 'SEQUENCE' THEN '{USAGE,SELECT,UPDATE}' WHEN 'ROUTINE' THEN '{EXECUTE}' ELSE '{USAGE}' END::text[]) privilege
            WHERE (? OR name = ANY (?::name[])) AND @CONDITION@ EXISTS (SELECT FROM unnest(?::oid[]) role WHERE CASE kind
                WHEN 'TABLE' THEN has_table_privilege(role, o.oid, privilege) WHEN 'SEQUENCE' THEN has_sequence_privilege(role, o.oid, privilege)
                WHEN 'ROUTINE' THEN has_function_privilege(role, o.oid, privilege) WHEN 'TYPE' THEN has_type_privilege(role, o.oid, privilege)
                ELSE has_schema_privilege(role, o.oid, privilege) END)
            """.replace("@ALL@", OwnedObject.ALL);

    /** An index and a column's sequence follow their table, and a statement on a table can reach all below it. */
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
            """ + IS_CARRIED + " ORDER BY 2";

    /**
     * What a statement is about, as far as its words tell.
     *
     * @param names any that it has
     * @param schemas those that it may find objects in
     * @param all whether it is about all objects of those schemas
     */
    public record Words(Set<String> names, Set<String> schemas, boolean all) {
        private static final Words EVERYTHING = new Words(Set.of(), Set.of(), true);

        /** For SQL that the server has written, with a schema in each name. */
        public static Words ofQualified(String script) {
            List<StepScript.Name> names = StepScript.of(script).names();
            return new Words(
                    names.stream().map(StepScript.Name::name).collect(toSet()),
                    names.stream().map(StepScript.Name::schema).collect(toSet()),
                    false);
        }
    }

    /** What a statement needs to own, of the objects that it names. */
    public enum Needs {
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

    /** Whether a role of the source is replaced by this one, and not by ours. One that is gone is. */
    public boolean replaces(String sourceRole) {
        return oidOn(source, sourceRole).map(onSource::isUntrusted).orElse(true);
    }

    /** The statements that make it, for an administrator or for us. */
    public List<String> creation() {
        String creation = "CREATE ROLE " + name;
        String membership = target.queryString("SELECT format('GRANT %I TO %I', ?::text, current_user)", name);
        if (!exists()) {
            return isSuperuser() ? List.of(creation) : List.of(creation, membership);
        }
        return target.queryBoolean("SELECT pg_has_role(?::name, 'USAGE')", name) ? List.of() : List.of(membership);
    }

    /** Call inside a transaction. */
    public void createIfMissing() {
        List<String> statements = creation();
        if (!statements.isEmpty()
                && !target.tryInSavepoint(String.join(";", statements), DatabaseException.INSUFFICIENT_PRIVILEGE)) {
            throw PgtandemException.blocked(Problem.of(
                    "our role on the target cannot create or join role " + name,
                    "With --no-owner, code that an ordinary role wrote runs as that role, so that it has none of our privileges.",
                    "As an administrator of the target, run:\n" + String.join(";\n", statements) + ";"));
        }
    }

    /** The source's objects that it is to own, each with its name. */
    public Map<ObjectAddress, String> objectsToOwn() {
        return onSource.needingOwner().stream().collect(toMap(OwnedObject::address, object -> name));
    }

    /** Grants it what the source's ordinary owners may do now. Call inside a transaction. */
    public void grantAll() {
        grant(Words.EVERYTHING);
    }

    /**
     * Runs a statement of an ordinary role's. Afterwards this role keeps only the objects that have code.
     *
     * @param tables SQL names of relations that the statement is known to be about, whoever owns them on the source by now
     * @param work is given the role to run it as
     */
    public void run(
            Words words, Needs needs, Collection<String> tables, boolean createsSchemas, Consumer<String> work) {
        createIfMissing();
        grant(hasGrants() ? words : Words.EVERYTHING);
        List<OwnedObject> named = named(words, needs == Needs.TABLES_AND_DESCENDANTS);
        List<String> subjects = target.queryStrings(
                "SELECT to_regclass(name)::text FROM unnest(?::text[]) name WHERE to_regclass(name) IS NOT NULL",
                tables);
        Set<String> trusted = onSource.trustedAmong(words.names(), words.all());
        TemporaryGrants grants = new TemporaryGrants(target, name);
        List<OwnedObject> schemas = target.query(
                OwnedObject.SELECT + " WHERE kind = 'SCHEMA' AND name = ANY (?::name[])",
                OwnedObject::read,
                words.schemas());
        grants.lendPrivilege("USAGE", schemas);
        grants.lendPrivilege("CREATE", schemas);
        if (createsSchemas) {
            grants.lendCreateOnDatabase();
        }
        grants.lendOwnership(named.stream()
                .filter(object -> !trusted.contains(object.sql()) || subjects.contains(object.identity()))
                .filter(object -> switch (object.kind()) {
                    case "SCHEMA" -> needs == Needs.ALL_WITH_SCHEMAS;
                    case "TABLE" -> needs != Needs.NO_TABLES || subjects.contains(object.identity());
                    default -> true;
                })
                .toList());
        work.accept(name);
        grants.endPrivileges();
        settle(grants);
    }

    /** Call after a trusted role's statement, which may have given code to an ordinary role's object, or the reverse. */
    public void adopt(Words words) {
        Set<String> wanted = onSource.needingOwner(words.names()).stream()
                .map(OwnedObject::sql)
                .collect(toSet());
        String us = target.queryString("SELECT current_user");
        List<OwnedObject> ours = wanted.isEmpty()
                ? List.of()
                : named(words, false).stream()
                        .filter(object ->
                                wanted.contains(object.sql()) && object.owner().equals(us))
                        .toList();
        if (!ours.isEmpty()) {
            createIfMissing();
            TemporaryGrants grants = new TemporaryGrants(target, name);
            ours.forEach(object -> grants.give(object, name));
            grantAll();
        } else if (exists()) {
            grant(words);
        }
    }

    /** Whether it owns a table that the words may mean. */
    public boolean ownsTableAmong(Words words) {
        return named(words, false).stream()
                .anyMatch(object ->
                        object.kind().equals("TABLE") && object.owner().equals(name));
    }

    /** For {@code drop}. Removes the role unless an object or another subscription needs it, and says what it did. */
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
            // Another database depends on it if this one was used as a template.
            if (!failure.hasState(DatabaseException.INSUFFICIENT_PRIVILEGE, "2BP01", "55P03")) {
                throw failure;
            }
            return Optional.of("could not drop role " + name + ": " + failure.explanation()
                    + ". As an administrator, run: " + removal);
        }
    }

    /** Returns what was lent, and gives us what the statement made, but for the objects that have code. */
    private void settle(TemporaryGrants grants) {
        String us = target.queryString("SELECT current_user");
        CodeObjects objects = CodeObjects.ofRole(target, oidOn(target, name).orElseThrow());
        Set<ObjectAddress> staying =
                objects.needingOwner().stream().map(OwnedObject::address).collect(toSet());
        grants.endOwnership(object -> staying.contains(object.address())
                && grants.lenderOf(object.address()).orElseThrow().equals(us));
        for (OwnedObject object : objects.movable()) {
            if (!staying.contains(object.address())) {
                grants.give(object, us);
                target.execute(ownersPrivileges(object));
            }
        }
    }

    private String ownersPrivileges(OwnedObject object) {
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

    private void grant(Words words) {
        Set<List<String>> wanted = Set.copyOf(privileges(source, words, "", onSource.untrustedOwners()));
        String script = privileges(
                        target,
                        words,
                        IS_CARRIED + " AND pg_has_role(o.owner, 'USAGE') AND NOT",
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
            PgConnection connection, Words words, String condition, Collection<Long> roles) {
        return connection.query(
                PRIVILEGES.replace("@CONDITION@", condition),
                row -> List.of(row.text(1), row.text(2), row.text(3)),
                words.all(),
                words.names(),
                roles);
    }

    private List<OwnedObject> named(Words words, boolean withDescendants) {
        return target.query(
                NAMED,
                OwnedObject::read,
                words.all(),
                words.names(),
                words.schemas(),
                withDescendants,
                words.all(),
                words.names(),
                words.schemas());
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
