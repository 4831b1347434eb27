package org.pgtandem.internal.subscription.cutover;

import static org.pgtandem.model.CutoverOptions.Fence.DATABASE;
import static org.pgtandem.model.CutoverOptions.Fence.SELECTION;

import java.util.Optional;
import org.pgtandem.internal.fence.Fence;
import org.pgtandem.internal.fence.FenceClaim;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.model.CutoverOptions;

/**
 * What a cutover closes on each side. The source's is the user's choice. The target is closed whole for the pause only
 * if nobody else uses it.
 */
record FenceScopes(CutoverOptions.Fence source, CutoverOptions.Fence target) {
    static FenceScopes of(CutoverSides sides, CutoverOptions options) {
        // A failback closes no more of either database than the cutover did that it undoes.
        Optional<FenceClaim> undone = new Fence(sides.target())
                .holders().stream()
                        .filter(claim -> claim.closesSource() && claim.wayBack().equals(Optional.of(sides.id())))
                        .findFirst();
        return new FenceScopes(
                options.fence()
                        .or(() -> undone.map(
                                claim -> mayHaveBeenJoined(sides, options, claim) ? SELECTION : claim.peerScope()))
                        .orElseGet(() -> hasRowFilters(sides) ? SELECTION : DATABASE),
                undone.map(FenceClaim::scope)
                        .orElseGet(() -> new GlobalsTransfer(sides).hasTargetOtherUsers() ? SELECTION : DATABASE));
    }

    /**
     * Whether the new primary may have gained other users since the cutover found it empty. Where one selection has
     * gone, others follow.
     */
    private static boolean mayHaveBeenJoined(CutoverSides sides, CutoverOptions options, FenceClaim undone) {
        return (options.failback() && !undone.isForDatabase())
                || new SubscriptionStore(sides.source())
                        .hasOtherThan(sides.context().name());
    }

    private static boolean hasRowFilters(CutoverSides sides) {
        return sides.state().tables().all().stream()
                .anyMatch(table -> table.mapping().filtersRows());
    }
}
