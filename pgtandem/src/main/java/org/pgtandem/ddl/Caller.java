package org.pgtandem.ddl;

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
import org.pgtandem.catalog.ExpressionSettings;
import org.pgtandem.catalog.Lists;
import org.pgtandem.connect.AsRole;
import org.pgtandem.connect.Database;
import org.pgtandem.schema.CodeOwner;
import org.pgtandem.schema.Roles;
import org.pgtandem.schema.SchemaObjects;
import org.pgtandem.state.Settings;
import org.pgtandem.state.StoredSubscription;

/** Runs a command's SQL on the target as the role that ran it on the source, and under that session's settings. */
final class Caller {
    /** The cluster's first role has no entries in pg_shdepend, and the server refuses DROP OWNED for it. */
    private static final String OWNED = """
            SELECT pg_describe_object(classid, objid, 0) FROM pg_shdepend JOIN pg_roles r ON r.oid = refobjid
            WHERE rolname = ANY (?::name[]) AND deptype = 'o' AND dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
                AND classid NOT IN ('pg_default_acl'::regclass, 'pg_user_mapping'::regclass)
                AND NOT (classid = 'pg_proc'::regclass AND objid IN (SELECT oid FROM pg_proc WHERE pronamespace = pg_my_temp_schema()))
            """;

    private final Database target;
    private final Supplier<Database> source;
    private final StoredSubscription subscription;
    private final Settings settings;
    private final Command command;
    private final Circumstances circumstances;

    Caller(Database target, Supplier<Database> source, StoredSubscription subscription, Command command) {
        this.subscription = subscription;
        this.target = target;
        this.source = source;
        this.settings = subscription.settings();
        this.command = command;
        this.circumstances = command.circumstances();
    }

    /** Roles fire no trigger, so they are made when a statement first names them. */
    void createRolesFor(SqlText script) {
        Set<String> named = new HashSet<>(RoleNames.in(script));
        if (!settings.noOwner()) {
            named.add(circumstances.role());
        }
        Roles.createNamed(source, target, subscription, named);
    }

    /**
     * Runs a DROP OWNED for the privileges that it revokes, once the roles own nothing here. What they still own has
     * survived on the source, so REASSIGN OWNED, which fires no trigger, must have given it away first.
     */
    void revokeOwned() {
        SqlText statement = command.requireText();
        createRolesFor(statement);
        Set<String> roles = new HashSet<>(RoleNames.in(statement));
        if (statement.contains("current_user")
                || statement.contains("current_role")
                || statement.contains("session_user")) {
            roles.addAll(List.of(role(), circumstances.sessionRole()));
        }
        followOwners(object -> roles.contains(object.owner()));
        List<String> owned = target.texts(OWNED, roles);
        if (!owned.isEmpty()) {
            throw command.blocked(
                    "could not replay DROP OWNED, which would drop what the source has kept",
                    "On the target the role still owns " + Lists.some(owned) + ".",
                    "Give these away with REASSIGN OWNED; it is then retried. Or revoke the role's privileges by hand");
        }
        run(statement, true);
    }

    /** Gives those of the target's objects the owners that the source has for them now. Returns whether any differed.
     * Under --no-owner it is the {@link CodeOwner}'s privileges that follow. */
    boolean followOwners(Predicate<SchemaObjects.Found> which) {
        if (settings.noOwner()) {
            CodeOwner codeOwner = new CodeOwner(source.get(), target);
            if (codeOwner.exists()) {
                codeOwner.grantAll();
            }
            return codeOwner.exists();
        }
        Map<String, String> owners = SchemaObjects.outline(target).stream()
                .filter(which)
                .collect(Collectors.toMap(
                        SchemaObjects.Found::identity, SchemaObjects.Found::owner, (first, second) -> first));
        List<SchemaObjects.Found> reassigned = SchemaObjects.outline(source.get()).stream()
                .filter(object ->
                        !owners.getOrDefault(object.identity(), object.owner()).equals(object.owner()))
                .toList();
        Roles.createNamed(
                source,
                target,
                subscription,
                reassigned.stream().map(SchemaObjects.Found::owner).collect(toSet()));
        SchemaObjects.giveOwners(target, reassigned);
        return !reassigned.isEmpty();
    }

    /** @param recoverable whether the transaction must stay usable if it fails */
    void run(SqlText script, boolean recoverable) {
        // The triggers log only the session's standard settings. For the others, the database's values have to do.
        Map<String, String> all =
                new LinkedHashMap<>(ExpressionSettings.withoutPath(target).values());
        all.putAll(circumstances.settings());
        Dialect.keepAcceptedSettings(all, target.major());
        Consumer<String> asRole =
                role -> new AsRole(target, role).execute(script.text(), all, circumstances.searchPath());
        Runnable statement = settings.noOwner() ? () -> ownerless().run(script, asRole) : () -> asRole.accept(role());
        Runnable work = () -> new MoneyLiterals(target, source, command).guard(statement);
        if (recoverable) {
            target.inSavepoint(work);
        } else {
            work.run();
        }
    }

    /** Call for a command of which nothing is replayed. */
    void passOver() {
        if (settings.noOwner()) {
            command.text().ifPresent(statement -> ownerless().follow(statement));
        }
    }

    private OwnerlessReplay ownerless() {
        return new OwnerlessReplay(new CodeOwner(source.get(), target), role(), command);
    }

    /** We stand in where we own everything, and for a superuser whom we cannot become. */
    private String role() {
        return settings.noOwner()
                ? target.text("SELECT current_user")
                : AsRole.actorFor(target, circumstances.role()).orElseThrow();
    }
}
