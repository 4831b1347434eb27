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
 * Carries roles, and the settings and privileges of the database and the server, as far as that leaves the target's
 * {@link OtherUsers} alone. None of its statements fires an event trigger. Neither connection may be in a transaction.
 */
public final class Globals {
    /**
     * @param changes a line for each value on the target that would change, with the old one and the new one
     * @param problems what would not be carried, or may surprise
     */
    public record Rehearsal(List<String> changes, List<Problem> problems) {}

    private final PgConnection source;
    private final PgConnection target;
    private final SubscriptionSettings settings;
    private final Set<String> ignoredSettings;
    private final SharedSource onSource;
    private final Set<String> createdRoles = new HashSet<>();
    private final RoleMirror roles;
    private final DatabaseMirror database;
    private final ServerMirror server;

    /**
     * @param ignoredSettings those of the database or the server as a whole to neither copy nor reset. A role's setting of
     *     the same name is carried, so that a read-only role stays so
     */
    public Globals(
            PgConnection source,
            PgConnection target,
            SubscriptionSettings settings,
            Set<String> ignoredSettings,
            SharedSource onSource) {
        this.source = source;
        this.target = target;
        this.settings = settings;
        this.onSource = onSource;
        this.ignoredSettings = ignoredSettings.stream()
                .map(name -> name.toLowerCase(Locale.ROOT))
                .collect(Collectors.toSet());
        this.roles = new RoleMirror(source, target, settings, createdRoles);
        this.database = new DatabaseMirror(source, target, settings);
        this.server = new ServerMirror(source, target, settings);
    }

    /** Makes the changes in one transaction. Returns what it could not carry. */
    public List<Problem> synchronize() {
        List<Problem> problems = new ArrayList<>();
        try {
            target.inTransaction(() -> problems.addAll(carry()));
        } catch (RuntimeException failure) {
            roles.forgetWrites();
            throw failure;
        }
        return problems;
    }

    /** Makes the same changes, reads what they have done to the catalogs, and rolls them back. */
    public Rehearsal rehearse() {
        List<String> changes = new ArrayList<>();
        List<Problem> problems = new ArrayList<>();
        try {
            target.runAndRollBack(() -> {
                target.execute("SET LOCAL lock_timeout = '500ms'");
                GlobalsListing before = listing();
                carry().stream().map(Globals::foretold).forEach(problems::add);
                changes.addAll(before.changesTo(listing()));
            });
        } finally {
            roles.forgetWrites();
        }
        return new Rehearsal(changes, problems);
    }

    /** Whether the target's database serves anyone but the application that is moving. */
    public boolean hasTargetOtherUsers() {
        return otherUsers().isDatabaseShared();
    }

    /** What a way back must know of the target. Call after {@link #synchronize}. */
    public SharedSource sharedOnTarget() {
        return otherUsers().asSource();
    }

    private OtherUsers otherUsers() {
        return new OtherUsers(source, target, settings, createdRoles, onSource);
    }

    private List<Problem> carry() {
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

    private static Problem foretold(Problem problem) {
        return Problem.of(
                problem.message().replaceFirst("^could not ", "would not "),
                problem.detail().orElse(null),
                problem.hint().orElse(null));
    }
}
