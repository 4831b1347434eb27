package org.pgtandem.internal.check;

import java.util.Optional;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.source.SlotContinuity;
import org.pgtandem.internal.target.store.RequestStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.model.Problem;

/**
 * Checks, for {@code check} and {@code status}, that a subscription can resume from the position stored on its target.
 */
public final class ContinuityCheck {
    private ContinuityCheck() {}

    /**
     * Returns any problem that shows without reading from the slot. A gap does not count while {@code resync --all}
     * is replacing the slot.
     */
    public static Optional<Problem> problem(PgConnection source, PgConnection target, StoredSubscription subscription) {
        SubscriptionState stored = subscription.state(target);
        return SlotContinuity.gap(source, subscription, stored.parked()::receivedPosition)
                .or(() -> SlotContinuity.walEndsBefore(
                        source,
                        subscription,
                        stored.position().read().lastCommit().before()))
                .filter(unused -> !stored.requests().has(RequestStore.Kind.ALL)
                        && new SubscriptionStore(target).isStillRunning(subscription))
                .or(() -> SlotContinuity.synchronousStandbyProblem(source));
    }
}
