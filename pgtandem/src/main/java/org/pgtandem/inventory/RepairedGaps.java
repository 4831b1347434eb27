package org.pgtandem.inventory;

import static java.util.stream.Collectors.toSet;

import java.util.List;
import java.util.Set;
import org.pgtandem.connect.Both;
import org.pgtandem.connect.Database;
import org.pgtandem.state.DifferenceStore;
import org.pgtandem.state.StoredSubscription;

/** Lets {@code wait} go on, with no second {@code verify}, once the run or the user has closed a recorded {@link Gap}. */
public final class RepairedGaps {
    private RepairedGaps() {}

    /** Takes an inventory only if such a difference is open. It records none, since the sides are not at one point of the stream. */
    public static void clear(Both<Database> sides, StoredSubscription subscription) {
        DifferenceStore store = new DifferenceStore(sides.target(), subscription.id());
        List<String> open = store.open().stream()
                .filter(entry -> entry.kind() == DifferenceStore.Kind.MISSING)
                .map(DifferenceStore.Entry::name)
                .toList();
        if (!open.isEmpty()) {
            Set<String> remaining = Inventory.take(sides, subscription).gaps().stream()
                    .map(Gap::identity)
                    .collect(toSet());
            store.clear(
                    DifferenceStore.Kind.MISSING,
                    open.stream().filter(name -> !remaining.contains(name)).toList());
        }
    }
}
