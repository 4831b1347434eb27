package org.pgtandem.cutover;

import org.pgtandem.connect.Database;
import org.pgtandem.connect.Scope;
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

    TableStore tables() {
        return new TableStore(target, id());
    }

    CutoverStore record() {
        return new CutoverStore(target, context.name());
    }
}
