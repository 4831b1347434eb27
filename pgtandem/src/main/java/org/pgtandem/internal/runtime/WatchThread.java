package org.pgtandem.internal.runtime;

import java.util.function.Consumer;
import org.pgtandem.internal.pg.BlockerTerminator;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.util.Waits;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A thread that repeats a check of one server until its scope closes. The thread has a connection of its own, and
 * reconnects after a database error with only a debug log line, because the command's other connections already report
 * an unreachable server.
 */
public final class WatchThread {
    private static final Logger LOG = LoggerFactory.getLogger(WatchThread.class);
    private static final String APPLICATION_NAME = "pgtandem watch";
    private static final long RECONNECT_PAUSE_MILLIS = 2 * BlockerTerminator.INTERVAL_MILLIS;

    private WatchThread() {}

    /**
     * Starts the thread.
     *
     * @param check runs the check once, and pauses before the next run
     */
    public static void start(Scope scope, String threadName, Endpoint endpoint, Consumer<PgConnection> check) {
        scope.spawn(threadName, () -> repeat(scope, endpoint, check));
    }

    private static void repeat(Scope scope, Endpoint endpoint, Consumer<PgConnection> check) {
        while (!Thread.currentThread().isInterrupted()) {
            try (PgConnection connection = scope.open(endpoint, APPLICATION_NAME)) {
                while (!connection.isClosed()) {
                    check.accept(connection);
                }
            } catch (DatabaseException failure) {
                LOG.debug("could not watch the {}", endpoint.side(), failure);
                Waits.sleep(RECONNECT_PAUSE_MILLIS);
            }
        }
    }
}
