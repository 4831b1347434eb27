package org.pgtandem.internal.pg;

import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The sessions on one server whose connections we have closed, but whose backends may still be running. Behind a proxy
 * that has lost the connection, such a backend would keep its locks and its snapshot for ever. So the next connection
 * to the server terminates those that remain.
 *
 * <p>Any thread may add and terminate sessions. A session is forgotten only after the attempt to terminate it, and
 * terminating it twice is harmless.
 */
final class OrphanedBackends {
    private static final Logger LOG = LoggerFactory.getLogger(OrphanedBackends.class);

    private final Set<String> sessions = ConcurrentHashMap.newKeySet();

    /** @param session a condition on {@code pg_stat_activity} that no other session can ever meet */
    void add(String session) {
        sessions.add(session);
    }

    void terminateAll(PgConnection connection) {
        List<String> known = List.copyOf(sessions);
        if (known.isEmpty()) {
            return;
        }
        try {
            // The function behind pg_stat_activity has the columns that we need, and is much cheaper to plan.
            connection.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_get_activity(NULL) WHERE "
                    + String.join(" OR ", known));
        } catch (DatabaseException failure) {
            if (!failure.hasState(DatabaseException.INSUFFICIENT_PRIVILEGE)) {
                throw failure;
            }
            LOG.debug("could not end our earlier sessions on the {}", connection.side(), failure);
        }
        known.forEach(sessions::remove);
    }
}
