package org.pgtandem.cutover;

import static org.pgtandem.model.CutoverOptions.Fence.DATABASE;
import static org.pgtandem.model.CutoverOptions.Fence.SELECTION;

import java.util.Optional;
import org.pgtandem.fence.Fence;
import org.pgtandem.fence.Holder;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.state.SubscriptionStore;

/**
 * What a cutover closes on each side. The source's is the user's choice. The target is closed whole for the pause only
 * if nobody else uses it.
 */
record FenceScopes(CutoverOptions.Fence source, CutoverOptions.Fence target) {
    static FenceScopes of(Sides sides, CutoverOptions options) {
        // A failback closes no more of either database than the cutover did that it undoes.
        Optional<Holder> undone = new Fence(sides.target())
                .holders().stream()
                        .filter(holder ->
                                holder.closesSource() && holder.wayBack().equals(Optional.of(sides.id())))
                        .findFirst();
        return new FenceScopes(
                options.fence()
                        .or(() -> undone.map(
                                holder -> mayHaveBeenJoined(sides, options, holder) ? SELECTION : holder.peerScope()))
                        .orElseGet(() -> hasRowFilters(sides) ? SELECTION : DATABASE),
                undone.map(Holder::scope)
                        .orElseGet(() -> new Belongings(sides).hasTargetOtherUsers() ? SELECTION : DATABASE));
    }

    /**
     * Whether the new primary may have gained other users since the cutover found it empty. Where one selection has
     * gone, others follow.
     */
    private static boolean mayHaveBeenJoined(Sides sides, CutoverOptions options, Holder undone) {
        return (options.failback() && !undone.isForDatabase())
                || new SubscriptionStore(sides.source())
                        .hasOtherThan(sides.context().name());
    }

    private static boolean hasRowFilters(Sides sides) {
        return sides.tables().all().stream().anyMatch(table -> table.layout().filtersRows());
    }
}
