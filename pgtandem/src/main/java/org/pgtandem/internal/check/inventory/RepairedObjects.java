package org.pgtandem.internal.check.inventory;

import static java.util.stream.Collectors.toSet;

import java.util.List;
import java.util.Set;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.target.store.DifferenceStore;
import org.pgtandem.internal.target.store.StoredSubscription;

/**
 * Clears the recorded difference for an {@link UnreplicatedObject} once {@code run} or the user has repaired it, so
 * that {@code wait} can succeed without a second {@code verify}.
 */
public final class RepairedObjects {
    private RepairedObjects() {}

    /**
     * Clears the differences that a new inventory no longer finds. The inventory is taken only if such a difference is
     * open. No new ones are recorded, since the two sides are not read at the same position in the stream.
     */
    public static void clear(BothSides<PgConnection> sides, StoredSubscription subscription) {
        DifferenceStore store = subscription.state(sides.target()).differences();
        List<String> open = store.unresolved().stream()
                .filter(entry -> entry.kind() == DifferenceStore.Kind.MISSING)
                .map(DifferenceStore.Entry::name)
                .toList();
        if (!open.isEmpty()) {
            Set<String> remaining = Inventory.take(sides, subscription).unreplicated().stream()
                    .map(UnreplicatedObject::identity)
                    .collect(toSet());
            store.clear(
                    DifferenceStore.Kind.MISSING,
                    open.stream().filter(name -> !remaining.contains(name)).toList());
        }
    }
}
