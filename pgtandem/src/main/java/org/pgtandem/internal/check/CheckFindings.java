package org.pgtandem.internal.check;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.check.inventory.Omission;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.model.CheckReport;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * Collects the results of checks: obstacles, which prevent the command, warnings, and the plan of what it would change.
 */
public final class CheckFindings implements CheckReport {
    private final List<Problem> obstacles = new ArrayList<>();
    private final List<Problem> warnings = new ArrayList<>();
    private final List<String> plan = new ArrayList<>();

    private boolean swapped;

    /**
     * Returns empty findings for the checks of a reverse subscription. Its source is the user's target, so the hints
     * swap the sides back and name them as the user does.
     */
    static CheckFindings swapped() {
        CheckFindings findings = new CheckFindings();
        findings.swapped = true;
        return findings;
    }

    public void obstacle(String message, @Nullable String detail, String fix) {
        obstacles.add(Problem.of(message, detail, fix));
    }

    public void obstacle(Problem problem) {
        obstacles.add(problem);
    }

    public void warning(String message, @Nullable String detail, @Nullable String fix) {
        warnings.add(Problem.of(message, detail, fix));
    }

    /** Adds a warning that lists the given things, unless there are none. */
    public void warnOf(Collection<?> items, String message, @Nullable String detail, @Nullable String fix) {
        if (!items.isEmpty()) {
            warning(message + ": " + items.stream().map(String::valueOf).collect(joining(", ")), detail, fix);
        }
    }

    /**
     * Warns of what is left out and will still be missing after a cutover, in the words that verify and cutover use.
     */
    void warnOfOmissions(Map<Omission, List<String>> omissions) {
        omissions.forEach((reason, names) -> {
            if (reason.remainsAfterCutover()) {
                warnOf(names, "left out: " + reason, null, null);
            }
        });
    }

    /** Adds an obstacle that asks an administrator to run the statements, unless there are none. */
    public void requireStatements(Side side, String what, Collection<String> statements) {
        if (!statements.isEmpty()) {
            obstacle("our role on the " + side + " cannot " + what, null, administratorHint(side, statements));
        }
    }

    /** Adds a warning that asks an administrator to run the statements, unless there are none. */
    void adviseStatements(Side side, String message, @Nullable String detail, Collection<String> statements) {
        if (!statements.isEmpty()) {
            warning(message, detail, administratorHint(side, statements));
        }
    }

    /**
     * Adds up to two obstacles for the role memberships that our role lacks: one for the roles that can be granted, and
     * one for those that would make it a superuser.
     */
    void requireStatements(Side side, String what, MissingMemberships lacking) {
        requireStatements(side, what, lacking.statements());
        if (!lacking.superusers().isEmpty()) {
            obstacle(
                    "our role on the " + side + " cannot " + what,
                    lacking.whyNotGranted(),
                    alternativeHint(side, lacking));
        }
    }

    /**
     * Adds up to two warnings for the role memberships that our role lacks: one for the roles that can be granted, and
     * one for those that would make it a superuser.
     */
    void adviseStatements(Side side, String message, @Nullable String detail, MissingMemberships lacking) {
        adviseStatements(side, message, detail, lacking.statements());
        if (!lacking.superusers().isEmpty()) {
            warning(
                    message,
                    (detail == null ? "" : detail + " ") + lacking.whyNotGranted(),
                    alternativeHint(side, lacking));
        }
    }

    private String alternativeHint(Side side, MissingMemberships lacking) {
        return "On the " + userSide(side) + ", " + lacking.alternative() + "; or connect there as a superuser.";
    }

    /** Returns the side as the user names it, which for a reverse subscription is the opposite one. */
    Side userSide(Side side) {
        return (side == Side.SOURCE) != swapped ? Side.SOURCE : Side.TARGET;
    }

    private String administratorHint(Side side, Collection<String> statements) {
        return "As an administrator of the " + userSide(side) + ", run:\n"
                + statements.stream()
                        .distinct()
                        .map(statement -> statement + ";")
                        .collect(joining("\n"));
    }

    public void plan(String line) {
        plan.add(line);
    }

    /** Opens a connection for checks. If the server cannot be reached, adds an obstacle and returns empty. */
    Optional<PgConnection> connect(Scope scope, Endpoint endpoint) {
        try {
            PgConnection connection = scope.open(endpoint, "pgtandem check");
            connection.execute("SET lock_timeout = '500ms'");
            return Optional.of(connection);
        } catch (DatabaseException failure) {
            obstacle(Failures.unreachable(endpoint, failure));
            return Optional.empty();
        }
    }

    /** Runs a check. If it fails, the failure becomes an obstacle, so that the other checks still run. */
    public void tryCheck(String action, Runnable check) {
        tryGet(action, () -> {
            check.run();
            return true;
        });
    }

    <T> Optional<T> tryGet(String action, Supplier<T> check) {
        try {
            return Optional.of(check.get());
        } catch (DatabaseException | PgtandemException failure) {
            obstacles.add(Failures.describe(action, failure));
            return Optional.empty();
        }
    }

    @Override
    public List<Problem> obstacles() {
        return List.copyOf(obstacles);
    }

    @Override
    public List<Problem> warnings() {
        return List.copyOf(warnings);
    }

    @Override
    public List<String> plan() {
        return List.copyOf(plan);
    }
}
