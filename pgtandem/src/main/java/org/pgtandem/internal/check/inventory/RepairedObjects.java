package org.pgtandem.internal.check.inventory;

import static java.util.stream.Collectors.toSet;

import java.util.List;
import java.util.Set;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.target.store.DifferenceStore;
import org.pgtandem.internal.target.store.StoredSubscription;

/** Lets {@code wait} go on, with no second {@code verify}, once the run or the user has closed a recorded {@link UnreplicatedObject}. */
public final class RepairedObjects {
    private RepairedObjects() {}

    /** Takes an inventory only if such a difference is open. It records none, since the sides are not at one point of the stream. */
    public static void clear(BothSides<PgConnection> sides, StoredSubscription subscription) {
        DifferenceStore store = subscription.state(sides.target()).differences();
        List<String> open = store.open().stream()
                .filter(entry -> entry.kind() == DifferenceStore.Kind.MISSING)
                .map(DifferenceStore.Entry::name)
                .toList();
        if (!open.isEmpty()) {
            Set<String> remaining = Inventory.take(sides, subscription).gaps().stream()
                    .map(UnreplicatedObject::identity)
                    .collect(toSet());
            store.clear(
                    DifferenceStore.Kind.MISSING,
                    open.stream().filter(name -> !remaining.contains(name)).toList());
        }
    }
}
