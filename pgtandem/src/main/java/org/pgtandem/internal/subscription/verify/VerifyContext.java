package org.pgtandem.internal.subscription.verify;

import org.pgtandem.internal.fence.Fence;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.model.VerifyOptions;

/**
 * What the parts of one verify share.
 *
 * @param control a connection to the target, for the calling thread's requests and looks at the run
 * @param readerName the application name of the sessions that take locks or hold snapshots, and so must give way
 * @param forCutover whether this is a {@link CutoverComparison}
 */
record VerifyContext(
        CommandContext context,
        StoredSubscription subscription,
        VerifyOptions options,
        PgConnection control,
        String readerName,
        boolean forCutover) {
    String id() {
        return subscription.id();
    }

    SubscriptionSettings settings() {
        return subscription.settings();
    }

    SubscriptionState state() {
        return subscription.state(control);
    }

    /** Refuses a repair once a cutover has begun. That ends the subscription before its claim, hence the order. */
    void requireNoCutover() {
        new Fence(control).requireNoCutoverOf(id());
        new SubscriptionStore(control).require(context.name()).requireActive();
    }

    /** A new connection to each side, which waits for no lock for long. */
    BothSides<PgConnection> connect(Scope scope) {
        return new BothSides<>(connect(scope, context.source()), connect(scope, context.target()));
    }

    private PgConnection connect(Scope scope, Endpoint endpoint) {
        PgConnection connection = scope.open(endpoint, readerName);
        // Our own jobs keep the server busy. And a scan should not go on, under its lock, for a verify that was killed.
        connection.execute(
                "SET lock_timeout = '1s'; SET max_parallel_workers_per_gather = 0;"
                        + (connection.major() < 14
                                ? ""
                                : "DO $$ BEGIN SET client_connection_check_interval = '250ms'; EXCEPTION WHEN invalid_parameter_value THEN END $$"));
        return connection;
    }
}
