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
 * @param control a connection to the target, on which the calling thread makes requests and reads the state of
 *     {@code run}
 * @param readerName the application_name of the sessions that take locks or hold snapshots, and are ended if they block
 *     others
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

    /**
     * Refuses a repair once a cutover has begun. The claim is checked first, because a cutover ends the subscription
     * before it gives up its claim, so one of the two checks sees it.
     */
    void requireNoCutover() {
        new Fence(control).requireNoCutoverOf(id());
        new SubscriptionStore(control).require(context.name()).requireActive();
    }

    /** Opens a new connection to each side, with a short lock_timeout. */
    BothSides<PgConnection> connect(Scope scope) {
        return new BothSides<>(connect(scope, context.source()), connect(scope, context.target()));
    }

    private PgConnection connect(Scope scope, Endpoint endpoint) {
        PgConnection connection = scope.open(endpoint, readerName);
        // Parallel query is off because our own jobs already keep the server busy. The connection check ends a scan,
        // and releases its lock, if this process is killed.
        connection.execute(
                "SET lock_timeout = '1s'; SET max_parallel_workers_per_gather = 0;"
                        + (connection.major() < 14
                                ? ""
                                : "DO $$ BEGIN SET client_connection_check_interval = '250ms'; EXCEPTION WHEN invalid_parameter_value THEN END $$"));
        return connection;
    }
}
