package org.pgtandem.verify;

import org.pgtandem.connect.Both;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Endpoint;
import org.pgtandem.connect.Scope;
import org.pgtandem.fence.Fence;
import org.pgtandem.model.VerifyOptions;
import org.pgtandem.state.Context;
import org.pgtandem.state.RequestStore;
import org.pgtandem.state.Settings;
import org.pgtandem.state.StoredSubscription;
import org.pgtandem.state.SubscriptionStore;

/**
 * What the parts of one verify share.
 *
 * @param control a connection to the target, for the calling thread's requests and looks at the run
 * @param readerName the application name of the sessions that take locks or hold snapshots, and so must give way
 * @param forCutover whether this is a {@link CutoverComparison}
 */
record Job(
        Context context,
        StoredSubscription subscription,
        VerifyOptions options,
        Database control,
        String readerName,
        boolean forCutover) {
    String id() {
        return subscription.id();
    }

    Settings settings() {
        return subscription.settings();
    }

    RequestStore requests() {
        return new RequestStore(control, id());
    }

    /** Refuses a repair once a cutover has begun. That ends the subscription before its claim, hence the order. */
    void requireNoCutover() {
        new Fence(control).requireNoCutoverOf(id());
        new SubscriptionStore(control).require(context.name()).requireActive();
    }

    /** A new connection to each side, which waits for no lock for long. */
    Both<Database> connect(Scope scope) {
        return new Both<>(connect(scope, context.source()), connect(scope, context.target()));
    }

    private Database connect(Scope scope, Endpoint endpoint) {
        Database database = scope.open(endpoint, readerName);
        // Our own jobs keep the server busy. And a scan should not go on, under its lock, for a verify that was killed.
        database.execute(
                "SET lock_timeout = '1s'; SET max_parallel_workers_per_gather = 0;"
                        + (database.major() < 14
                                ? ""
                                : "DO $$ BEGIN SET client_connection_check_interval = '250ms'; EXCEPTION WHEN invalid_parameter_value THEN END $$"));
        return database;
    }
}
