package org.pgtandem.cutover;

import java.util.Optional;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Scope;
import org.pgtandem.fence.Fence;
import org.pgtandem.fence.Holder;
import org.pgtandem.state.Context;
import org.pgtandem.state.CutoverStore;
import org.pgtandem.state.Settings;
import org.pgtandem.state.StoredSubscription;
import org.pgtandem.state.TableStore;

/** A subscription that is being cut over, and a connection to each of its databases. For one thread at a time. */
record Sides(Context context, StoredSubscription subscription, Scope scope, Database source, Database target) {
    static final String SESSION = "pgtandem cutover";

    /** New connections, which end with the scope. */
    Sides again(Scope other) {
        return new Sides(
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

    Settings settings() {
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
                        .filter(Holder::isForDatabase)
                        .isPresent();
    }

    TableStore tables() {
        return new TableStore(target, id());
    }

    CutoverStore record() {
        return new CutoverStore(target, context.name());
    }
}
