package org.pgtandem.internal.subscription.cutover;

import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.pgtandem.internal.fence.Fence;
import org.pgtandem.internal.fence.FenceClaim;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.target.store.CutoverStore;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * Finds out how far earlier commands got with the requested cutover. A command names the side that is to become the
 * primary: the given target, or with --failback the given source. So repeating a command never reverses the direction
 * of replication.
 */
final class CutoverHistory {
    /** A cutover with nothing left to do. */
    record Finished(Endpoint primary, boolean hasReverseSubscription, List<Problem> warnings) {}

    /** A cutover whose deciding commit on the source has been made, but whose remaining steps are unfinished. */
    record Decision(Optional<String> reverseId) {}

    private final CutoverSides sides;
    private final CutoverOptions options;
    private final boolean reversed;

    /**
     * Prepares to read the history of the given subscription.
     *
     * @param reversed whether the current subscription runs from the given target to the given source
     */
    CutoverHistory(CutoverSides sides, CutoverOptions options, boolean reversed) {
        this.sides = sides;
        this.options = options;
        this.reversed = reversed;
    }

    /**
     * Returns the requested cutover if it is finished already. Throws if no cutover can be made in the requested
     * direction now.
     */
    Optional<Finished> finished() {
        if (reversed == options.failback()) {
            return storedEntry()
                    .filter(CutoverStore.Entry::finished)
                    .map(entry -> finished(sides.context().target(), sides.target(), entry));
        }
        // The current subscription replicates away from the side that is to become the primary.
        if (storedEntry().filter(CutoverStore.Entry::finished).isPresent()) {
            throw PgtandemException.refused(
                    "cannot " + (reversed ? "cut over" : "fail back") + ", since nothing replicates to "
                            + sides.context().source(),
                    "The " + commandName() + " was made without --reverse, so that database lacks what "
                            + sides.context().target() + " has taken since.",
                    "Run `pgtandem drop --yes`, and replicate from the primary to an empty database.");
        }
        if (storedEntry().isPresent() || claims().findAny().isPresent()) {
            throw PgtandemException.refused(
                    "a " + commandName() + " is unfinished",
                    null,
                    "Finish it with `pgtandem cutover --yes" + (reversed ? " --failback" : "")
                            + "`, or undo it with `pgtandem cutover --abort`.");
        }
        CutoverStore.Entry last = new CutoverStore(
                        sides.source(), sides.context().name())
                .findFrom(sides::target)
                .orElseThrow(() -> PgtandemException.refused(
                        "cannot fail back, since subscription "
                                + Sql.literal(sides.context().name()) + " has not been cut over",
                        sides.context().source() + " is the primary.",
                        "To make the target the primary, leave out --failback."));
        return Optional.of(finished(sides.context().source(), sides.source(), last));
    }

    /**
     * Returns the decision that an earlier command made, if any. Throws if the subscription can no longer be cut over.
     * Call this only if the cutover is not {@link #finished}.
     */
    Optional<Decision> decision() {
        Optional<CutoverStore.Entry> recorded = storedEntry();
        if (recorded.isPresent() && isFencedByLaterCutover(sides.target())) {
            throw PgtandemException.refused(
                    "the cutover cannot be finished, since a later cutover has fenced the target",
                    sides.context().target() + " is no longer the primary.",
                    "`pgtandem drop --yes` removes what is left of this one.");
        }
        Optional<Decision> decision = recorded.map(entry -> new Decision(entry.reverseId()))
                .or(() -> claims().filter(FenceClaim::isDecided)
                        .findFirst()
                        .map(claim -> new Decision(claim.reverseId())));
        if (decision.isEmpty()) {
            sides.subscription().requireActive();
        }
        return decision;
    }

    /** Returns whether an interrupted command got as far as --before-fence, so that writes may be paused. */
    boolean hasPauseBegun() {
        return claims().anyMatch(claim -> claim.stage() != FenceClaim.Stage.PREPARING);
    }

    private Finished finished(Endpoint endpoint, PgConnection primary, CutoverStore.Entry entry) {
        List<Problem> warnings = List.of();
        if (isFencedByLaterCutover(primary)) {
            warnings = List.of(
                    Problem.of("the cutover of another subscription has fenced " + endpoint + " since", null, null));
        } else if (options.reverse() && entry.reverseId().isEmpty()) {
            warnings = List.of(
                    Problem.of("--reverse has no effect, since the cutover was finished without it", null, null));
        }
        return new Finished(endpoint, entry.reverseId().isPresent(), warnings);
    }

    private String commandName() {
        return reversed ? "failback" : "cutover";
    }

    private Optional<CutoverStore.Entry> storedEntry() {
        return sides.cutoverStore().find().filter(entry -> entry.subscription().equals(sides.id()));
    }

    private Stream<FenceClaim> claims() {
        return Stream.of(sides.source(), sides.target()).flatMap(side -> new Fence(side).claimOf(sides.id()).stream());
    }

    private boolean isFencedByLaterCutover(PgConnection connection) {
        // Ignore the fence of a selection that was cut over under another subscription name.
        return new Fence(connection)
                .claims().stream()
                        .anyMatch(claim -> claim.fencesSource()
                                && (claim.isForDatabase()
                                        || claim.name().equals(sides.context().name())));
    }
}
