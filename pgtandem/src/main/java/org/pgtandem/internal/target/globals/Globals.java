package org.pgtandem.internal.target.globals;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.target.store.SharedSource;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.model.Problem;

/**
 * Copies the globals to the target: roles, and the settings and privileges of the database and the server. Changes that
 * would affect the target's {@link OtherUsers} are only reported. None of the statements fires an event trigger.
 * Neither connection may be in a transaction.
 */
public final class Globals {
    /**
     * The result of a dry run.
     *
     * @param changes a line for each value on the target that would change, with the old and the new value
     * @param problems what would not be copied, and other warnings
     */
    public record DryRunResult(List<String> changes, List<Problem> problems) {}

    private final PgConnection source;
    private final PgConnection target;
    private final SubscriptionSettings settings;
    private final Set<String> ignoredSettings;
    private final SharedSource sharedOnSource;
    private final Set<String> createdRoles = new HashSet<>();
    private final RoleMirror roles;
    private final DatabaseMirror database;
    private final ServerMirror server;

    /**
     * Prepares to copy the globals.
     *
     * @param ignoredSettings settings of the whole database or server that are neither copied nor reset. A role's
     *     setting of the same name is still copied, so that a read-only role stays read-only
     */
    public Globals(
            PgConnection source,
            PgConnection target,
            SubscriptionSettings settings,
            Set<String> ignoredSettings,
            SharedSource sharedOnSource) {
        this.source = source;
        this.target = target;
        this.settings = settings;
        this.sharedOnSource = sharedOnSource;
        this.ignoredSettings = ignoredSettings.stream()
                .map(name -> name.toLowerCase(Locale.ROOT))
                .collect(Collectors.toSet());
        this.roles = new RoleMirror(source, target, settings, createdRoles);
        this.database = new DatabaseMirror(source, target, settings);
        this.server = new ServerMirror(source, target, settings);
    }

    /** Makes the changes in one transaction, and returns what could not be copied. */
    public List<Problem> synchronize() {
        List<Problem> problems = new ArrayList<>();
        try {
            target.inTransaction(() -> problems.addAll(applyChanges()));
        } catch (RuntimeException failure) {
            roles.forgetWrites();
            throw failure;
        }
        return problems;
    }

    /** Makes the changes of {@link #synchronize}, reads their effect from the catalogs, and rolls them back. */
    public DryRunResult dryRun() {
        List<String> changes = new ArrayList<>();
        List<Problem> problems = new ArrayList<>();
        try {
            target.runAndRollBack(() -> {
                target.execute("SET LOCAL lock_timeout = '500ms'");
                GlobalsListing before = listing();
                applyChanges().stream().map(Globals::wordedForDryRun).forEach(problems::add);
                changes.addAll(before.changesTo(listing()));
            });
        } finally {
            roles.forgetWrites();
        }
        return new DryRunResult(changes, problems);
    }

    /** Returns whether anyone other than the replicated application uses the target's database. */
    public boolean targetHasOtherUsers() {
        return otherUsers().isDatabaseShared();
    }

    /**
     * Returns what the target shares with other users, which a reverse subscription must know about its source. Call
     * after {@link #synchronize}.
     */
    public SharedSource sharedOnTarget() {
        return otherUsers().asSource();
    }

    private OtherUsers otherUsers() {
        return new OtherUsers(source, target, settings, createdRoles, sharedOnSource);
    }

    private List<Problem> applyChanges() {
        OtherUsers others = otherUsers();
        List<Problem> problems = new ArrayList<>(roles.synchronize(database.namedRoles(), others));
        problems.addAll(database.synchronize(ignoredSettings, others));
        problems.addAll(server.synchronize(ignoredSettings, others));
        return problems;
    }

    private GlobalsListing listing() {
        GlobalsListing listing = new GlobalsListing();
        roles.list(listing);
        database.list(listing);
        server.list(listing);
        return listing;
    }

    private static Problem wordedForDryRun(Problem problem) {
        return Problem.of(
                problem.message().replaceFirst("^could not ", "would not "),
                problem.detail().orElse(null),
                problem.hint().orElse(null));
    }
}
