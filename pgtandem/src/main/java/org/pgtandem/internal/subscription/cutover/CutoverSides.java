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

/** A subscription that is being cut over, and a connection to each of its databases. For one thread at a time. */
record CutoverSides(
        CommandContext context,
        StoredSubscription subscription,
        Scope scope,
        PgConnection source,
        PgConnection target) {
    static final String SESSION = "pgtandem cutover";

    /** New connections, which end with the scope. */
    CutoverSides again(Scope other) {
        return new CutoverSides(
                context,
                subscription,
                other,
                other.open(context.source(), sessionOf(id())),
                other.open(context.target(), sessionOf(id())));
    }

    /** The name of one cutover's sessions, by which an abort ends them and spares those of other cutovers. */
    static String sessionOf(String id) {
        return SESSION + " " + id;
    }

    String id() {
        return subscription.id();
    }

    SubscriptionSettings settings() {
        return subscription.settings();
    }

    /**
     * Whether this cutover moves all of the source's work, or undoes one that did. Otherwise the source stays the primary of
     * what is not selected. Call between the claims and the decision.
     */
    boolean leavesSource() {
        return new Fence(target)
                .holders().stream()
                        .filter(undone ->
                                undone.closesSource() && undone.wayBack().equals(Optional.of(id())))
                        .findFirst()
                        .or(() -> new Fence(source).holder(id()))
                        .filter(FenceClaim::isForDatabase)
                        .isPresent();
    }

    SubscriptionState state() {
        return subscription.state(target);
    }

    CutoverStore record() {
        return new CutoverStore(target, context.name());
    }
}
