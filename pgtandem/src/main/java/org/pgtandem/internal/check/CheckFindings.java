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

/** What the checks have found so far. */
public final class CheckFindings implements CheckReport {
    private final List<Problem> obstacles = new ArrayList<>();
    private final List<Problem> warnings = new ArrayList<>();
    private final List<String> plan = new ArrayList<>();

    private boolean swapped;

    /** For checks of a way back. Statements are then told for the sides as the user has named them. */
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

    /** A warning that names things, if there are any. */
    public void warnOf(Collection<?> things, String message, @Nullable String detail, @Nullable String fix) {
        if (!things.isEmpty()) {
            warning(message + ": " + things.stream().map(String::valueOf).collect(joining(", ")), detail, fix);
        }
    }

    /** In the words that verify and cutover use. */
    void warnOfOmissions(Map<Omission, List<String>> omissions) {
        omissions.forEach((reason, names) -> {
            if (reason.outlastsCutover()) {
                warnOf(names, "left out: " + reason, null, null);
            }
        });
    }

    /** An obstacle that statements remove, if there are any. */
    public void require(Side side, String what, Collection<String> statements) {
        if (!statements.isEmpty()) {
            obstacle("our role on the " + side + " cannot " + what, null, asAdministrator(side, statements));
        }
    }

    /** A warning that statements remove, if there are any. */
    void advise(Side side, String message, @Nullable String detail, Collection<String> statements) {
        if (!statements.isEmpty()) {
            warning(message, detail, asAdministrator(side, statements));
        }
    }

    /** An obstacle if our role lacks memberships: one for those that can be granted, and one for those that must not be. */
    void require(Side side, String what, MissingMemberships lacking) {
        require(side, what, lacking.statements());
        if (!lacking.superusers().isEmpty()) {
            obstacle("our role on the " + side + " cannot " + what, lacking.whyNotGranted(), instead(side, lacking));
        }
    }

    /** The same, as warnings. */
    void advise(Side side, String message, @Nullable String detail, MissingMemberships lacking) {
        advise(side, message, detail, lacking.statements());
        if (!lacking.superusers().isEmpty()) {
            warning(message, (detail == null ? "" : detail + " ") + lacking.whyNotGranted(), instead(side, lacking));
        }
    }

    private String instead(Side side, MissingMemberships lacking) {
        return "On the " + named(side) + ", " + lacking.alternative() + "; or connect there as a superuser.";
    }

    /** What the user calls a side. */
    Side named(Side side) {
        return (side == Side.SOURCE) != swapped ? Side.SOURCE : Side.TARGET;
    }

    private String asAdministrator(Side side, Collection<String> statements) {
        return "As an administrator of the " + named(side) + ", run:\n"
                + statements.stream()
                        .distinct()
                        .map(statement -> statement + ";")
                        .collect(joining("\n"));
    }

    public void plan(String line) {
        plan.add(line);
    }

    /** A server that cannot be reached is an obstacle. */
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

    /** Runs a check. One that cannot be completed is an obstacle, and does not keep the others from running. */
    public void attempt(String action, Runnable check) {
        attemptFor(action, () -> {
            check.run();
            return true;
        });
    }

    <T> Optional<T> attemptFor(String action, Supplier<T> check) {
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
