package org.pgtandem.internal.subscription;

import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.target.largeobject.LargeObjectMirror;
import org.pgtandem.internal.target.store.RequestStore;
import org.pgtandem.internal.target.store.SchemaStep;
import org.pgtandem.internal.target.store.StepStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Processes a request to copy everything again. This happens as a replication session starts, before any of its threads
 * run.
 */
final class FullResync {
    private static final Logger LOG = LoggerFactory.getLogger(FullResync.class);

    private static final String POPULATED_VIEWS =
            "SELECT oid FROM pg_class WHERE relkind = 'm' AND relispopulated ORDER BY oid";

    private FullResync() {}

    /**
     * Requeues all tables and removes the request, in one transaction.
     *
     * @param hasGap whether the slot is unusable, so that a {@link SlotRecreation} must follow
     */
    static void processRequest(
            PgConnection source, PgConnection target, StoredSubscription subscription, boolean hasGap) {
        String id = subscription.id();
        SubscriptionState state = new SubscriptionState(target, id);
        target.inTransaction(() -> state.requests().runIfRequested(RequestStore.Kind.ALL, () -> {
            state.lifecycle().fullResyncRequested();
            state.problems().clearAll();
            if (hasGap) {
                new SubscriptionStore(target).markCreating(id);
            } else {
                planLargeObjectsAndViews(source, target, subscription);
            }
        }));
        LOG.info("request to resync everything{}", hasGap ? ", with a new slot" : "");
    }

    /**
     * Stores the schema steps that update large objects and materialized views, which copying the tables does not
     * cover. Call this inside a transaction.
     */
    static void planLargeObjectsAndViews(PgConnection source, PgConnection target, StoredSubscription subscription) {
        SubscriptionState state = subscription.state(target);
        StepStore steps = state.steps();
        if (LargeObjectMirror.isEnabled(subscription.settings()) && !steps.has(SchemaStep.LARGE_OBJECTS)) {
            steps.append(SchemaStep.Stage.LAST, SchemaStep.LARGE_OBJECTS, "large objects", "", List.of());
        }
        Map<Long, Long> targetOids = state.relations().targetOids();
        source.queryLongs(POPULATED_VIEWS).stream()
                .map(targetOids::get)
                .filter(Objects::nonNull)
                .flatMap(oid -> target
                        .queryStrings(
                                "SELECT oid::regclass::text FROM pg_class WHERE oid = ?::oid AND relkind = 'm'", oid)
                        .stream())
                .forEach(view -> steps.append(SchemaStep.Stage.LAST, SchemaStep.REFRESH, view, view, List.of()));
    }
}
