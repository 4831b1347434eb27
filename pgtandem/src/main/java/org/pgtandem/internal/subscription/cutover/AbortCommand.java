package org.pgtandem.internal.subscription.cutover;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.fence.Fence;
import org.pgtandem.internal.fence.FenceClaim;
import org.pgtandem.internal.fence.FenceRemoval;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * The {@code cutover --abort} command. It works from the claims in the fences rather than from the subscription's
 * state, so that it can reopen a source whose target is unreachable.
 */
public final class AbortCommand {
    private static final String APPLICATION_NAME = "pgtandem abort";

    private final CommandContext context;
    private final CutoverOptions options;
    private final Scope scope;
    private final List<String> outputLines = new ArrayList<>();
    private final List<PgConnection> connections = new ArrayList<>();
    private @Nullable Problem unreachable;

    public AbortCommand(CommandContext context, CutoverOptions options, Scope scope) {
        this.context = context;
        this.options = options;
        this.scope = scope;
    }

    /** Aborts the cutover, and returns a line for each thing that was undone. */
    public List<String> run() {
        // Either database may be the cutover's source, because a failback runs from the given target.
        Map<PgConnection, Set<String>> lifted = new HashMap<>();
        connect(context.source())
                .ifPresent(source ->
                        lifted.put(source, releaseSourceClaims(source, claim -> claim.mayHavePeer(context.target()))));
        connect(context.target())
                .ifPresent(target ->
                        lifted.put(target, releaseSourceClaims(target, claim -> claim.mayHavePeer(context.source()))));
        if (unreachable != null) {
            // Only the target records whether --before-fence has started, so assume that it has.
            if (options.onAbort().isPresent()
                    && lifted.values().stream().anyMatch(subscriptions -> !subscriptions.isEmpty())) {
                runOnAbort();
            }
            throw new PgtandemException(
                    PgtandemException.Kind.FAILED,
                    Problem.of(
                            (outputLines.isEmpty() ? "" : String.join("; ", outputLines) + "; but ")
                                    + unreachable.message(),
                            unreachable.detail().orElse(null),
                            "Run `pgtandem cutover --abort` again when it is back."),
                    null);
        }
        // With both databases connected, a selection's claim can be matched by database identity, whatever address it
        // was made under.
        lifted.forEach((connection, subscriptions) ->
                subscriptions.addAll(releaseSourceClaims(connection, ownClaimFilter(connection))));
        if (Stream.concat(
                        abandonedClaims(connections.get(0), connections.get(1)),
                        abandonedClaims(connections.get(1), connections.get(0)))
                .anyMatch(claim -> claim.stage() == FenceClaim.Stage.RAISED)) {
            runOnAbort();
        }
        cleanUp(connections.get(0), connections.get(1), requireNonNull(lifted.get(connections.get(0))));
        cleanUp(connections.get(1), connections.get(0), requireNonNull(lifted.get(connections.get(1))));
        if (outputLines.isEmpty()) {
            connections.forEach(this::requireNoneDecided);
            connections.forEach(FenceRemoval::removeFence);
        }
        return outputLines;
    }

    private Optional<PgConnection> connect(Endpoint endpoint) {
        try {
            PgConnection connection = scope.open(endpoint, APPLICATION_NAME);
            connections.add(connection);
            return Optional.of(connection);
        } catch (DatabaseException failure) {
            unreachable = Failures.unreachable(endpoint, failure);
            return Optional.empty();
        }
    }

    /** Releases the matching undecided claims on a source's fence, and returns the IDs of their subscriptions. */
    private Set<String> releaseSourceClaims(PgConnection connection, Predicate<FenceClaim> ours) {
        Set<String> lifted = new HashSet<>();
        for (FenceClaim claim : new Fence(connection).claimsNamed(context.name())) {
            if (claim.side() == Side.SOURCE && !claim.isDecided() && ours.test(claim)) {
                endCutoverSessions(connection, claim.subscription());
                if (new CutoverRollback(context.name(), claim.subscription(), connection).openSource()) {
                    lifted.add(claim.subscription());
                    outputLines.add(connection.side() + ": "
                            + (new Fence(connection).isDatabaseFenced()
                                    ? "gave up this cutover; another keeps the fence up"
                                    : "takes the application's writes"));
                }
            }
        }
        return lifted;
    }

    /**
     * Returns a test for the claims that belong to this pair of databases. The subscription name is not enough, because
     * tenants that move to different targets may share a name. Both databases must be connected.
     */
    private Predicate<FenceClaim> ownClaimFilter(PgConnection connection) {
        String peer = DatabaseIdentity.of(connections.get(1 - connections.indexOf(connection)))
                .key();
        return claim -> claim.isForDatabase() || claim.peer().equals(peer);
    }

    private void runOnAbort() {
        try {
            new Hooks(options, true).onAbort();
        } catch (PgtandemException failure) {
            throw new PgtandemException(
                    failure.kind(),
                    Problem.of(
                            "the fence is lifted, but " + failure.problem().message(),
                            failure.problem().detail().orElse(null),
                            unreachable == null ? "Run the same command again." : "Run that command yourself."),
                    failure);
        }
        outputLines.add(
                options.onAbort().isPresent()
                        ? "ran --on-abort"
                        : "no --on-abort was given: if --before-fence has paused something, resume it yourself");
    }

    /** Returns the claims on the target whose counterparts on the source have been released. */
    private Stream<FenceClaim> abandonedClaims(PgConnection source, PgConnection target) {
        String peer = DatabaseIdentity.of(source).key();
        return new Fence(target)
                .claimsNamed(context.name()).stream()
                        .filter(claim ->
                                claim.side() == Side.TARGET && claim.peer().equals(peer))
                        .filter(claim ->
                                new Fence(source).claimOf(claim.subscription()).isEmpty());
    }

    private void cleanUp(PgConnection source, PgConnection target, Set<String> lifted) {
        Set<String> abandoned = new HashSet<>(lifted);
        abandonedClaims(source, target).map(FenceClaim::subscription).forEach(abandoned::add);
        for (String id : abandoned) {
            endCutoverSessions(target, id);
            new CutoverRollback(context.name(), id, source).cleanUp(target);
            outputLines.add("removed all that the cutover had made; the subscription continues as before");
        }
    }

    /**
     * Terminates the sessions of the subscription's cutover command, which may be frozen while holding locks. A command
     * that is still alive finds its connections closed, and rolls back too.
     */
    private static void endCutoverSessions(PgConnection connection, String id) {
        connection.queryStrings(
                "SELECT pg_terminate_backend(pid)::text FROM pg_stat_activity WHERE application_name = ? AND datname = current_database() AND usename = current_user",
                CutoverSides.applicationNameOf(id));
    }

    private void requireNoneDecided(PgConnection connection) {
        if (new Fence(connection)
                .claimsNamed(context.name()).stream()
                        .anyMatch(ownClaimFilter(connection).and(FenceClaim::isDecided))) {
            throw PgtandemException.refused(
                    "the cutover is decided, and cannot be aborted",
                    "The new primary may have taken writes.",
                    "If it is unfinished, run it again without --abort. With a reverse subscription, `pgtandem cutover --failback` then goes back. `pgtandem drop --yes --unfence` opens the old primary as it is.");
        }
    }
}
