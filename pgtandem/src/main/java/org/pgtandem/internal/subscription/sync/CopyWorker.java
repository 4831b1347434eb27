package org.pgtandem.internal.subscription.sync;

import java.util.List;
import java.util.Objects;
import java.util.concurrent.CancellationException;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.write.TableOwnerSandbox;
import org.pgtandem.internal.target.write.WriteConnections;

/**
 * A source connection and a target connection that do one job at a time. Only the thread that has taken the worker from
 * the pool uses it, except that any thread may call {@link #disconnect}.
 */
final class CopyWorker {
    private final Scope scope;
    private final CommandContext context;
    private final StoredSubscription subscription;
    private final String id;
    private final Throttle throttle;
    private volatile @Nullable PgConnection source;
    private volatile @Nullable PgConnection target;

    CopyWorker(Scope scope, CommandContext context, StoredSubscription subscription, Throttle throttle) {
        this.throttle = throttle;
        this.scope = scope;
        this.context = context;
        this.subscription = subscription;
        this.id = subscription.id();
    }

    StoredSubscription subscription() {
        return subscription;
    }

    /** Returns the throttle, which all workers share. */
    Throttle throttle() {
        return throttle;
    }

    PgConnection source() {
        PgConnection open = source;
        if (open == null) {
            requireNotCancelled();
            open = scope.open(context.source(), CommandContext.snapshotSessionName(id));
            source = open;
        }
        return open;
    }

    PgConnection target() {
        PgConnection open = target;
        if (open == null) {
            requireNotCancelled();
            open = scope.open(context.target(), CommandContext.applicationNamePrefix(id) + "load");
            target = open;
            // Asynchronous commits are safe here. Before anyone relies on them, the applier or the auditor makes a
            // durable commit, which comes later in the WAL.
            WriteConnections.prepare(open, id).configure("SET synchronous_commit = off");
        }
        return open;
    }

    /** Returns the subscription's state, accessed through this worker's target connection. */
    SubscriptionState state() {
        return subscription.state(target());
    }

    /** Runs a transaction on the target that commits only if no later attempt has taken these tables over. */
    void inTargetTransaction(List<StoredTable> tables, Runnable work) {
        PgConnection connection = target();
        connection.execute("BEGIN;" + SuspendedConstraints.unlessReplica(SuspendedConstraints.DEFER));
        work.run();
        tables.forEach(state().tables()::requireAttempt);
        connection.execute(SuspendedConstraints.GUARD + ";" + TableOwnerSandbox.SET_TRIGGER_SEARCH_PATH + "; COMMIT");
    }

    /** Closes the connections, which makes any job in progress fail. They stay closed until {@link #reset}. */
    void disconnect() {
        Stream.of(source, target).filter(Objects::nonNull).forEach(PgConnection::close);
    }

    /**
     * Closes the connections, abandoning their transactions, so that the next use opens new ones. Only the thread that
     * has taken the worker may call this.
     */
    void reset() {
        disconnect();
        source = null;
        target = null;
    }

    static void requireNotCancelled() {
        if (Thread.currentThread().isInterrupted()) {
            throw new CancellationException("stopping");
        }
    }
}
