package org.pgtandem.internal.subscription.cutover;

import static org.pgtandem.model.CutoverOptions.Fence.DATABASE;
import static org.pgtandem.model.CutoverOptions.Fence.SELECTION;

import java.util.Optional;
import org.pgtandem.internal.fence.Fence;
import org.pgtandem.internal.fence.FenceClaim;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.model.CutoverOptions;

/**
 * Whether a cutover fences the whole database or only the selection, on each side. The user chooses for the source. The
 * whole target is fenced during the pause only if nobody else uses it.
 */
record FenceScopes(CutoverOptions.Fence source, CutoverOptions.Fence target) {
    static FenceScopes of(CutoverSides sides, CutoverOptions options) {
        // A failback fences no more of either database than the cutover that it undoes.
        Optional<FenceClaim> undone = new Fence(sides.target())
                .claims().stream()
                        .filter(claim ->
                                claim.fencesSource() && claim.reverseId().equals(Optional.of(sides.id())))
                        .findFirst();
        return new FenceScopes(
                options.fence()
                        .or(() -> undone.map(claim ->
                                mayHaveGainedOtherUsers(sides, options, claim) ? SELECTION : claim.peerScope()))
                        .orElseGet(() -> hasRowFilters(sides) ? SELECTION : DATABASE),
                undone.map(FenceClaim::scope)
                        .orElseGet(() -> new GlobalsTransfer(sides).hasTargetOtherUsers() ? SELECTION : DATABASE));
    }

    /**
     * Returns whether the new primary may have gained other users since the cutover found none. If one selection was
     * moved there, others are likely to have followed.
     */
    private static boolean mayHaveGainedOtherUsers(CutoverSides sides, CutoverOptions options, FenceClaim undone) {
        return (options.failback() && !undone.isForDatabase())
                || new SubscriptionStore(sides.source())
                        .hasOtherThan(sides.context().name());
    }

    private static boolean hasRowFilters(CutoverSides sides) {
        return sides.state().tables().all().stream()
                .anyMatch(table -> table.mapping().filtersRows());
    }
}
