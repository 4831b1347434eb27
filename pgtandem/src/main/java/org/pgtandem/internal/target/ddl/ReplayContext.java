package org.pgtandem.internal.target.ddl;

import java.util.function.Supplier;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.target.store.OtherSubscriptions;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionState;

/**
 * What each way of replaying one command needs.
 *
 * @param source called only when what the trigger has recorded is not enough
 */
record ReplayContext(
        PgConnection target,
        Supplier<PgConnection> source,
        StoredSubscription subscription,
        Dialect dialect,
        DdlCommand command,
        DdlScope scope) {
    SubscriptionState state() {
        return subscription.state(target);
    }

    RunAsRole runAsRole() {
        return new RunAsRole(target, source, subscription, command);
    }

    TargetOnlyObjects targetOnlyObjects() {
        return new TargetOnlyObjects(target, source, command);
    }

    OtherSubscriptions otherSubscriptions() {
        return new OtherSubscriptions(target, subscription);
    }
}
