package org.pgtandem.internal.target.ddl;

import static java.util.stream.Collectors.toSet;

import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.SecurityDefiner;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.ExpressionSettings;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.source.ddl.DdlSessionContext;
import org.pgtandem.internal.source.ddl.RoleNames;
import org.pgtandem.internal.target.schema.CodeOwner;
import org.pgtandem.internal.target.schema.SchemaObjects;
import org.pgtandem.internal.target.schema.SchemaRoles;
import org.pgtandem.internal.target.schema.StepExecution;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.util.Lists;

/** Runs a command's SQL on the target as the role that ran it on the source, and under that session's settings. */
final class RunAsRole {
    /**
     * Lists the objects that some roles own in this database. The bootstrap superuser has no entries in pg_shdepend,
     * but the server refuses DROP OWNED for that role anyway.
     */
    private static final String OWNED = """
            SELECT pg_describe_object(classid, objid, 0) FROM pg_shdepend JOIN pg_roles r ON r.oid = refobjid
            WHERE rolname = ANY (?::name[]) AND deptype = 'o' AND dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
                AND classid NOT IN ('pg_default_acl'::regclass, 'pg_user_mapping'::regclass)
                AND NOT (classid = 'pg_proc'::regclass AND objid IN (SELECT oid FROM pg_proc WHERE pronamespace = pg_my_temp_schema()))
            """;

    private final PgConnection target;
    private final Supplier<PgConnection> source;
    private final StoredSubscription subscription;
    private final SubscriptionSettings settings;
    private final DdlCommand command;
    private final DdlSessionContext sessionContext;
    private boolean asOurRole;

    RunAsRole(PgConnection target, Supplier<PgConnection> source, StoredSubscription subscription, DdlCommand command) {
        this.subscription = subscription;
        this.target = target;
        this.source = source;
        this.settings = subscription.settings();
        this.command = command;
        this.sessionContext = command.sessionContext();
    }

    /**
     * Creates the missing roles that the script names or runs as. CREATE ROLE fires no event trigger, so a role is
     * created when a statement first needs it.
     */
    void createRolesFor(SqlText script) {
        Set<String> named = new HashSet<>(RoleNames.in(script));
        if (!settings.noOwner()) {
            named.add(sessionContext.role());
        }
        SchemaRoles.createNamed(source, target, subscription, named);
    }

    /**
     * Runs a DROP OWNED only to revoke privileges. What the roles still own on the target is either its own, or has got
     * another owner on the source by REASSIGN OWNED, which fires no event trigger. If the source no longer shows which, a
     * temporary role holds those objects while the statement runs.
     */
    void revokeOwned() {
        SqlText statement = command.requireText();
        createRolesFor(statement);
        Set<String> roles = new HashSet<>(RoleNames.in(statement));
        if (statement.contains("current_user")
                || statement.contains("current_role")
                || statement.contains("session_user")) {
            roles.addAll(List.of(role(), sessionContext.sessionRole()));
        }
        syncOwners(object -> roles.contains(object.owner()));
        List<String> owners = roles.stream()
                .filter(role -> !target.queryStrings(OWNED, List.of(role)).isEmpty())
                .toList();
        owners.forEach(owner -> lendObjectsOf(owner, "pgtandem_holding_" + owners.indexOf(owner)));
        run(statement, true);
        owners.forEach(owner ->
                target.execute("REASSIGN OWNED BY pgtandem_holding_%1$d TO %2$s; DROP ROLE pgtandem_holding_%1$d"
                        .formatted(owners.indexOf(owner), Sql.identifier(owner))));
    }

    private void lendObjectsOf(String owner, String holder) {
        if (!target.tryInSavepoint(
                "CREATE ROLE " + holder + "; REASSIGN OWNED BY " + Sql.identifier(owner) + " TO " + holder,
                DatabaseException.INSUFFICIENT_PRIVILEGE)) {
            throw command.blocked(
                    "could not replay DROP OWNED, which would drop what the source has kept",
                    "On the target the role still owns " + Lists.abbreviate(target.queryStrings(OWNED, List.of(owner)))
                            + ".",
                    "Give these another owner with REASSIGN OWNED; it is then retried. Or revoke the role's privileges by hand");
        }
    }

    /**
     * Gives the matching objects on the target the owners that they now have on the source, and returns whether any
     * differed. Under --no-owner, updates the {@link CodeOwner}'s privileges instead, and returns whether that role
     * exists.
     */
    boolean syncOwners(Predicate<SchemaObjects.ListedObject> which) {
        if (settings.noOwner()) {
            CodeOwner codeOwner = new CodeOwner(source.get(), target);
            if (codeOwner.exists()) {
                codeOwner.grantAll();
            }
            return codeOwner.exists();
        }
        Map<String, String> owners = SchemaObjects.list(target).stream()
                .filter(which)
                .collect(Collectors.toMap(
                        SchemaObjects.ListedObject::identity,
                        SchemaObjects.ListedObject::owner,
                        (first, second) -> first));
        List<SchemaObjects.ListedObject> reassigned = SchemaObjects.list(source.get()).stream()
                .filter(object ->
                        !owners.getOrDefault(object.identity(), object.owner()).equals(object.owner()))
                .toList();
        SchemaRoles.createNamed(
                source,
                target,
                subscription,
                reassigned.stream().map(SchemaObjects.ListedObject::owner).collect(toSet()));
        SchemaObjects.setOwners(target, reassigned);
        return !reassigned.isEmpty();
    }

    /** Gives the command's role the memberships and the privileges on the database that it lacks. Returns whether any. */
    boolean syncRights() {
        return !settings.noOwner() && new RoleRights(source.get(), target).grantMissing(sessionContext.role());
    }

    /**
     * Makes the next runs use our role, if that gives the command's role nothing. It does not if the role was a superuser on
     * the source, if the command only drops, or if the server switches to the object's owner. Returns whether that is a
     * change. A statement that depends on who runs it keeps its role.
     */
    boolean switchToOurRole(SqlText script) {
        boolean possible = !asOurRole
                && (sessionContext.superuser() || command.tag().matches("DROP (?!OWNED).*|REFRESH .*"))
                && !command.is("ALTER DEFAULT PRIVILEGES")
                && Stream.of("current_user", "current_role", "user")
                        .noneMatch(word -> script.contains("for", word) || script.contains("to", word));
        asOurRole |= possible;
        return possible;
    }

    /**
     * Runs the script.
     *
     * @param recoverable whether the transaction must stay usable if the script fails
     */
    void run(SqlText script, boolean recoverable) {
        // The triggers record only a fixed list of the session's settings. The others take the database's values.
        Map<String, String> all =
                new LinkedHashMap<>(ExpressionSettings.withoutPath(target).values());
        all.putAll(sessionContext.settings());
        Dialect.removeUnsupportedSettings(all, target.major());
        Consumer<String> asRole =
                role -> new SecurityDefiner(target, role).execute(script.text(), all, sessionContext.searchPath());
        Runnable statement = settings.noOwner() ? () -> ownerless().run(script, asRole) : () -> asRole.accept(role());
        if (recoverable) {
            target.inSavepoint(statement);
        } else {
            statement.run();
        }
    }

    /**
     * Runs the differ's statements, which need no role and no setting of the source's session. Only under --no-owner does an
     * ordinary role's change run as another role than ours, so that the code owner gets the objects that have code.
     */
    void runDefinitions(String script, Runnable work) {
        if (!settings.noOwner()) {
            work.run();
            return;
        }
        String ourRole = role();
        ownerless().run(SqlText.of(script), role -> {
            if (role.equals(ourRole)) {
                work.run();
            } else {
                StepExecution.runAs(target, role, script);
            }
        });
    }

    /**
     * Lets the code owner adopt the command's objects, under --no-owner. Call for a command of which nothing is
     * replayed.
     */
    void adoptWithoutReplay() {
        if (settings.noOwner()) {
            command.text().ifPresent(statement -> ownerless().adoptNamedObjects(statement));
        }
    }

    private OwnerlessReplay ownerless() {
        return new OwnerlessReplay(new CodeOwner(source.get(), target), role(), command);
    }

    /**
     * Returns the role to run as. That is our own role under --no-owner, and in place of a superuser that we cannot
     * become.
     */
    private String role() {
        return settings.noOwner() || asOurRole
                ? target.queryString("SELECT current_user")
                : SecurityDefiner.effectiveRole(target, sessionContext.role()).orElseThrow();
    }
}
