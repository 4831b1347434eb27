package org.pgtandem.internal.source.store;

import org.pgtandem.internal.target.store.StoredSubscription;

/**
 * A stream's row on the source.
 *
 * @param subscription all that it has in common with a subscription
 * @param starts how often it has been started, which tells a process that another has run it meanwhile
 * @param snapshotBegun whether any existing row may have been delivered
 * @param hadNamesake whether a subscription of the same name has been dropped while it existed
 */
public record StoredStream(
        StoredSubscription subscription,
        boolean snapshot,
        boolean temporary,

        long starts,
        boolean snapshotBegun,
        boolean hadNamesake) {
    public String id() {
        return subscription.id();
    }

    public boolean isRunning() {
        return subscription.phase() == StoredSubscription.Phase.RUNNING;
    }
}
