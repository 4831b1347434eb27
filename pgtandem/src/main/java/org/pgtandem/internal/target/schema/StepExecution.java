package org.pgtandem.internal.target.schema;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.SecurityDefiner;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.ExpressionSettings;
import org.pgtandem.internal.pg.catalog.UserCode;
import org.pgtandem.internal.target.store.SchemaStep;

/**
 * Runs one schema step's script in the open transaction. The script runs as our role, unless it may make the server
 * call an untrusted role's code. Then it runs as the object's owner or, if that owner is trusted, as the role that
 * wrote the code.
 *
 * <p>To build an index, analyze a table or refresh a materialized view, the server itself switches to the owner.
 *
 * <p>A step that evaluates expressions does so under the source's settings. The exception is the search path: the
 * script was generated for an empty one, so it gets the source's only in a retry, after a function has failed without
 * it. It is also retried if an index needs more {@link MaintenanceMemory}.
 */
public final class StepExecution {
    /** The kind of a script that evaluates an expression of its own, which the table's owner may have written. */
    public static final String NEW_EXPRESSION = "NEW EXPRESSION";

    /**
     * The settings that a dumped script expects. pg_temp is put last, because with pg_dump's empty search path a
     * temporary type or table would hide a built-in one.
     */
    private static final String AS_DUMPED =
            "SET LOCAL search_path = pg_catalog, pg_temp; SET LOCAL check_function_bodies = off; SET LOCAL default_tablespace = ''; SET LOCAL default_table_access_method = heap;\n";

    /**
     * The kinds of step that check a foreign key. They only query the tables, and a trusted owner's tables have no
     * untrusted code that such a query could call.
     */
    private static final Set<String> CHECK_FOREIGN_KEYS = Set.of("FK CONSTRAINT", SchemaStep.VALIDATE);

    /**
     * The kinds of step that evaluate partition bounds and partition keys, simplify constraints and index expressions,
     * or read an aggregate's initial value.
     */
    private static final Set<String> EVALUATE = Set.of(
            NEW_EXPRESSION, "TABLE ATTACH", "INDEX ATTACH", "CHECK CONSTRAINT", "AGGREGATE", SchemaStep.NOT_NULL);

    /** The kinds of step whose expressions the server evaluates as the table's owner. */
    private static final Set<String> BUILD = Set.of("INDEX", "CONSTRAINT", "STATISTICS");

    private static final String NAMED =
            "unnest(?::name[], ?::name[], ?::bool[]) named (schema, name, scalar) JOIN pg_namespace n ON nspname = named.schema";

    /**
     * Finds who wrote the code that some names lead to. Returns no row if there is no code, the name of an untrusted
     * author if there is one, and otherwise null. Merely parsing a constant runs the checks of a domain inside an array
     * or a composite type, but not those of a plain domain.
     */
    private static final String AUTHOR = UserCode.reachedFrom("SELECT found.* FROM " + NAMED + """
                            , LATERAL (SELECT tableoid, oid FROM pg_type WHERE typname = name AND typnamespace = n.oid
                                AND NOT (scalar AND (typtype = 'e' OR typtype = 'd' AND typbasetype < 16384))
                            UNION ALL SELECT 'pg_class'::regclass, coalesce(indrelid, oid) FROM pg_class LEFT JOIN pg_index ON indexrelid = oid
                                WHERE relname = name AND relnamespace = n.oid
                            UNION ALL SELECT tableoid, oid FROM pg_proc WHERE proname = name AND pronamespace = n.oid
                            UNION ALL SELECT tableoid, oid FROM pg_operator WHERE oprname = name AND oprnamespace = n.oid) found
                            """, "false")
            + "SELECT CASE WHEN " + UserCode.isUntrusted("author")
            + " THEN pg_get_userbyid(author) END FROM code ORDER BY 1 LIMIT 1";

    /** Selects the named relations and types, and their schemas. An index is replaced by its table. */
    private static final String OBJECTS = OwnedObject.SELECT + ", (SELECT DISTINCT found.* FROM " + NAMED + """
            , LATERAL (SELECT n.tableoid, n.oid UNION ALL SELECT tableoid, oid FROM pg_type WHERE typname = name AND typnamespace = n.oid
                UNION ALL SELECT 'pg_class'::regclass, coalesce(indrelid, oid) FROM pg_class LEFT JOIN pg_index ON indexrelid = oid
                    WHERE relname = name AND relnamespace = n.oid) found) wanted (catalog, oid)
            WHERE (o.catalog, o.oid) = (wanted.catalog, wanted.oid) ORDER BY 2
            """;

    /**
     * Generates the statements that revoke a new table's privileges from all but its owner. The table got the default
     * privileges of the role that created it, which the source's table may have lost since.
     */
    private static final String REVOCATIONS = """
            SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', oid::regclass, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
            FROM pg_class, aclexplode(relacl) WHERE oid = ?::oid AND grantee <> relowner
            """;

    /** An untrusted role that runs a script, and the objects that it must own for that. */
    private record Actor(String role, List<OwnedObject> subjects) {}

    private final PgConnection target;
    private final String kind;
    private final String text;
    private final StepScript script;
    private final String[] ownSettings;

    StepExecution(PgConnection target, SchemaStep step, String script) {
        this(target, step.kind(), script);
    }

    /**
     * @param kind the kind of step that the script is to be run as, in pg_dump's words
     * @param ownSettings the settings that keep our session's values, in place of the source database's
     */
    public StepExecution(PgConnection target, String kind, String script, String... ownSettings) {
        this.ownSettings = ownSettings;
        this.target = target;
        this.kind = kind;
        this.text = script;
        this.script = StepScript.of(script);
    }

    /** Runs a script with qualified names as a role that has the privileges for it. */
    public static void runAs(PgConnection target, String role, String script) {
        ExpressionSettings settings = ExpressionSettings.forRole(target, role).forConstantsIn(script);
        new SecurityDefiner(target, role).execute(AS_DUMPED + settings.wrap(script), Map.of());
    }

    /** Runs a script with qualified names that is known to evaluate nothing. */
    public static void runWithoutCode(PgConnection target, String script) {
        target.execute(AS_DUMPED + script);
    }

    public void run() {
        if (!evaluatesAll() && !BUILD.contains(kind)) {
            run(false, role -> ExpressionSettings.NONE);
            return;
        }
        try {
            MaintenanceMemory.runWithEnough(
                    target, () -> run(evaluatesAll(), role -> ExpressionSettings.withoutPath(target)));
        } catch (DatabaseException failure) {
            if (!failure.mayLackSearchPath()) {
                throw failure;
            }
            MaintenanceMemory.runWithEnough(target, () -> run(true, this::settingsWithPath));
        }
    }

    /**
     * Returns the settings under which the script may run as our role, or nothing if it must run as another.
     *
     * @param withPath whether it has failed without the source's search path
     */
    Optional<ExpressionSettings> settingsIfRunAsOurRole(boolean withPath) {
        if (chooseActor(withPath || evaluatesAll()).isPresent()) {
            return Optional.empty();
        }
        return Optional.of(
                forScript(withPath ? settingsWithPath(Optional.empty()) : ExpressionSettings.withoutPath(target)));
    }

    /**
     * Chooses the role, and runs the script.
     *
     * @param all as for {@link #chooseActor}
     * @param settings returns the settings, given the untrusted role that the script runs as, if there is one
     */
    private void run(boolean all, Function<Optional<String>, ExpressionSettings> settings) {
        Optional<Actor> actor = chooseActor(all);
        ExpressionSettings expressionSettings = forScript(settings.apply(actor.map(Actor::role)));
        actor.ifPresentOrElse(
                chosen -> runAs(chosen.role(), chosen.subjects(), expressionSettings),
                () -> target.execute(AS_DUMPED + expressionSettings.wrap(text)));
    }

    /**
     * Returns who must run the script, unless our role may.
     *
     * @param all whether to look for code in every object that the script names, and not only in the types of its
     *     constants
     */
    private Optional<Actor> chooseActor(boolean all) {
        List<StepScript.Name> evaluated =
                script.names().stream().filter(name -> all || name.cast()).toList();
        List<Optional<String>> author = evaluated.isEmpty()
                ? List.of()
                : target.query(
                        AUTHOR,
                        row -> Optional.ofNullable(row.textOrNull(1)),
                        schemasOf(evaluated),
                        namesOf(evaluated),
                        evaluated.stream().map(name -> !all && name.scalar()).toList());
        if (author.isEmpty() && !kind.equals(NEW_EXPRESSION)) {
            return Optional.empty();
        }
        List<OwnedObject> subjects = subjects();
        return Stream.concat(script.owner().stream(), subjects.stream().map(OwnedObject::owner))
                .filter(owner -> target.queryBoolean("SELECT " + UserCode.isUntrusted("?::name"), owner))
                .findFirst()
                .or(() -> author.stream()
                        .flatMap(Optional::stream)
                        .findFirst()
                        .filter(unused -> !CHECK_FOREIGN_KEYS.contains(kind)))
                .map(role -> new Actor(role, subjects));
    }

    private ExpressionSettings settingsWithPath(Optional<String> untrustedRole) {
        return untrustedRole.isPresent()
                ? ExpressionSettings.forUntrustedRole(target)
                : ExpressionSettings.forOurRole(target);
    }

    private ExpressionSettings forScript(ExpressionSettings settings) {
        return settings.without(ownSettings).forConstantsIn(text);
    }

    private boolean evaluatesAll() {
        return EVALUATE.contains(kind)
                || CHECK_FOREIGN_KEYS.contains(kind)
                || (kind.endsWith("TABLE") && (text.contains("PARTITION ") || text.contains("GENERATED ALWAYS AS (")));
    }

    /**
     * Runs the script as a role, which temporarily gets the privileges and ownership that it needs. Even the object's
     * owner may lack those, since another role may have created the object on the source.
     */
    private void runAs(String role, List<OwnedObject> subjects, ExpressionSettings settings) {
        String lockTimeout = target.queryString("SHOW lock_timeout");
        List<StepScript.Name> names = script.names();
        List<OwnedObject> named = find(names);
        TemporaryGrants grants = new TemporaryGrants(target, role);
        grants.grantPrivilege("USAGE", ofKinds(named, "SCHEMA", "TYPE"));
        if (kind.equals("FK CONSTRAINT")) {
            grants.grantPrivilege("REFERENCES", ofKinds(named, "TABLE"));
        } else if (!kind.equals(SchemaStep.VALIDATE)) {
            grants.grantPrivilege("CREATE", ofKinds(find(names.subList(0, 1)), "SCHEMA"));
        }
        grants.grantOwnership(subjects);
        new SecurityDefiner(target, role).execute(AS_DUMPED + settings.wrap(script.definition()), Map.of());
        // Running another role's code has reset the session's settings.
        target.execute("SET LOCAL lock_timeout = " + Sql.literal(lockTimeout));
        grants.revokePrivileges();
        grants.restoreOwners(object -> false);
        if (script.owner().isPresent()) {
            ofKinds(subjects(), "TABLE").stream()
                    .filter(table -> !subjects.contains(table))
                    .flatMap(table ->
                            target.queryStrings(REVOCATIONS, table.address().oid()).stream())
                    .forEach(target::execute);
            target.execute(script.ownership());
        }
    }

    private List<OwnedObject> subjects() {
        return ofKinds(find(script.subjects()), "TABLE", "TYPE");
    }

    private List<OwnedObject> find(List<StepScript.Name> names) {
        return target.query(
                OBJECTS,
                OwnedObject::read,
                schemasOf(names),
                namesOf(names),
                names.stream().map(StepScript.Name::scalar).toList());
    }

    private static List<OwnedObject> ofKinds(List<OwnedObject> objects, String... kinds) {
        return objects.stream()
                .filter(object -> List.of(kinds).contains(object.kind()))
                .toList();
    }

    private static List<String> schemasOf(List<StepScript.Name> names) {
        return names.stream().map(StepScript.Name::schema).toList();
    }

    private static List<String> namesOf(List<StepScript.Name> names) {
        return names.stream().map(StepScript.Name::name).toList();
    }
}
