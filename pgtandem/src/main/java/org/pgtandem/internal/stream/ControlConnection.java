package org.pgtandem.internal.stream;

import java.sql.SQLException;
import java.util.function.Consumer;
import java.util.function.Function;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.runtime.Supervisor;
import org.pgtandem.internal.source.PhysicalStandbys;
import org.pgtandem.internal.source.store.StoredStream;
import org.pgtandem.internal.source.store.StreamStore;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * The connection that holds a stream's leader lock, and on which the stream's state is read and written. If the
 * connection is lost, the work is retried on a new one, so all work must be idempotent. Only the stream's thread uses
 * it.
 */
final class ControlConnection {
    private final Supervisor supervisor;
    private final Endpoint endpoint;
    private final StoredStream stream;
    private PgConnection source;
    private Runnable onLoss = () -> {};

    /**
     * Wraps the stream's first connection.
     *
     * @param source a connection that holds the leader lock already
     */
    ControlConnection(Supervisor supervisor, Endpoint endpoint, PgConnection source, StoredStream stream) {
        this.supervisor = supervisor;
        this.endpoint = endpoint;
        this.source = source;
        this.stream = stream;
    }

    StoredStream stream() {
        return stream;
    }

    /** Returns an endpoint that connects only to the server on which this process holds the leader lock. */
    Endpoint endpoint() {
        return query(this::endpointOf);
    }

    /** Like {@link #endpoint()}, for work that is already running on the control connection. */
    Endpoint endpointOf(PgConnection connection) {
        return endpoint.pinnedTo(connection);
    }

    /** Sets the action to run when the connection is lost, before reconnecting. It replaces the previous action. */
    void onLoss(Runnable action) {
        onLoss = action;
    }

    /**
     * Checks that the connection, and so the leader lock, is still held, and reconnects if not. Throws if another
     * process has taken the stream over.
     */
    void requireLeadership() {
        run(PgConnection::requireAlive);
    }

    void run(Consumer<PgConnection> work) {
        query(connection -> {
            work.accept(connection);
            return true;
        });
    }

    /**
     * Runs work that changes the stream's state, and waits until the physical standbys have the change. The plugin must
     * not get ahead of the state that a failover would leave.
     */
    void runAndAwaitStandbys(Consumer<PgConnection> work) {
        run(connection -> {
            work.accept(connection);
            if (!stream.temporary()) {
                new PhysicalStandbys(connection).awaitFlushedWal();
            }
        });
    }

    <T> T query(Function<PgConnection, T> work) {
        if (stream.temporary()) {
            // Do not retry: another process may remove a temporary stream as soon as its lock is free.
            return work.apply(connection());
        }
        return supervisor.retry(() -> work.apply(connection()), () -> {
            source.close();
            onLoss.run();
        });
    }

    private PgConnection connection() {
        if (source.isClosed()) {
            source = supervisor.scope().open(endpoint, "pgtandem stream");
            // During a failover, the host name or address can lead to a standby.
            if (source.queryBoolean("SELECT pg_is_in_recovery()")) {
                throw new DatabaseException(Side.SOURCE, new SQLException("it is a standby now", "08001"));
            }
            stream.requireSource(source);
            StreamStore store = new StreamStore(source);
            supervisor.awaitLeadershipQuietly(store.leaderLock(stream.name()), () -> requireNotTakenOver(store));
        }
        return source;
    }

    private void requireNotTakenOver(StreamStore store) {
        String name = stream.name();
        if (store.find(name)
                .filter(current -> current.id().equals(stream.id()) && current.startCount() == stream.startCount())
                .isEmpty()) {
            throw PgtandemException.blocked(Problem.of(
                    "stream " + Sql.literal(name)
                            + " was dropped, or run by another process, while we had no connection",
                    null,
                    "Start it again to resume from what was last flushed."));
        }
    }
}
