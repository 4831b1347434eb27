package org.pgtandem.internal.subscription.cutover;

import java.util.Optional;
import org.pgtandem.internal.fence.Fence;
import org.pgtandem.internal.fence.FenceClaim;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.target.store.CutoverStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.target.store.SubscriptionState;

/**
 * A subscription that is being cut over, with a connection to each of its databases. Only one thread at a time may use
 * an instance.
 */
record CutoverSides(
        CommandContext context,
        StoredSubscription subscription,
        Scope scope,
        PgConnection source,
        PgConnection target) {
    static final String APPLICATION_NAME = "pgtandem cutover";

    /** Returns a copy with new connections, which close with the given scope. */
    CutoverSides withNewConnections(Scope other) {
        return new CutoverSides(
                context,
                subscription,
                other,
                other.open(context.source(), applicationNameOf(id())),
                other.open(context.target(), applicationNameOf(id())));
    }

    /**
     * Returns the application_name of one subscription's cutover sessions. An abort uses it to terminate those sessions
     * and no other cutover's.
     */
    static String applicationNameOf(String id) {
        return APPLICATION_NAME + " " + id;
    }

    String id() {
        return subscription.id();
    }

    SubscriptionSettings settings() {
        return subscription.settings();
    }

    /**
     * Returns whether this cutover moves the whole database, or is the failback of a cutover that did. Otherwise the
     * source stays the primary for what is not selected. Call this after the claims are made and before the decision.
     */
    boolean movesWholeDatabase() {
        return new Fence(target)
                .claims().stream()
                        .filter(undone ->
                                undone.fencesSource() && undone.reverseId().equals(Optional.of(id())))
                        .findFirst()
                        .or(() -> new Fence(source).claimOf(id()))
                        .filter(FenceClaim::isForDatabase)
                        .isPresent();
    }

    SubscriptionState state() {
        return subscription.state(target);
    }

    CutoverStore cutoverStore() {
        return new CutoverStore(target, context.name());
    }
}
