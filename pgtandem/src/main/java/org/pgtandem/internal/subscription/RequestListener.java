package org.pgtandem.internal.subscription;

import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.target.store.ProblemReporter;
import org.pgtandem.internal.target.store.RequestStore;
import org.pgtandem.internal.target.store.StoredSubscription;

/**
 * Listens on the control connection for the requests that other commands store, and wakes the threads that serve them.
 * Only the replication session's own thread uses this class.
 */
final class RequestListener {
    private final CommandContext context;
    private final PgConnection control;
    private final RequestStore requests;
    private final ProblemReporter reporter;
    private final SessionSignals signals;

    RequestListener(
            CommandContext context,
            PgConnection control,
            StoredSubscription subscription,
            ProblemReporter reporter,
            SessionSignals signals) {
        this.context = context;
        this.control = control;
        this.requests = subscription.state(control).requests();
        this.reporter = reporter;
        this.signals = signals;
    }

    /** Notifies the reporter of the pending requests, so that any later error counts as an answer to them. */
    void reportPendingRequests() {
        requests.pending().forEach(request -> reporter.setLastRequest(request.number()));
    }

    void forwardSnapshotRequests() {
        if (!requests.numbersOf(RequestStore.Kind.SNAPSHOTS).isEmpty()) {
            signals.snapshotsRequested();
        }
    }

    /** Waits for a notification. Returns false if a request needs a new replication session. */
    boolean listen(int millis) {
        if (requests.awaitNotification(millis)) {
            SessionPreparation.requireNotPaused(context, control);
            if (requests.has(RequestStore.Kind.ALL)) {
                return false;
            }
            reportPendingRequests();
            signals.requestArrived();
            forwardSnapshotRequests();
        }
        return true;
    }
}
