package org.pgtandem.internal.pg;

import java.util.List;

/** Terminates our reading sessions when another session is waiting for their locks or their snapshot. */
public final class BlockerTerminator {
    /** How often to check, so that no other session waits as long as a second. */
    public static final long INTERVAL_MILLIS = 150;

    private static final String TERMINATE_BLOCKERS = """
            SELECT min(waiter), pg_terminate_backend(a.pid)
            FROM (SELECT pid AS waiter, unnest(pg_blocking_pids(pid)) AS blocker FROM pg_locks WHERE NOT granted) waits
            JOIN (SELECT pid FROM pg_stat_activity WHERE split_part(application_name, ?, 1) = ?) a ON a.pid = blocker
            WHERE waiter NOT IN (SELECT pid FROM pg_stat_activity WHERE split_part(application_name, ?, 1) = ?) GROUP BY a.pid
            """;

    private BlockerTerminator() {}

    /**
     * Returns whether any session of the server waits for a lock. Usually none does, and this costs far less than a
     * query for who blocks whom.
     */
    public static boolean anyoneWaits(PgConnection connection) {
        return connection.queryBoolean("SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)");
    }

    /**
     * Terminates the sessions of this application name that block other sessions, and returns the process ids of
     * sessions that were waiting for them.
     */
    public static List<Long> terminateBlockers(PgConnection connection, String applicationName) {
        return connection
                .queryLongs(
                        TERMINATE_BLOCKERS,
                        ProgramStallDetector.SEPARATOR,
                        applicationName,
                        ProgramStallDetector.SEPARATOR,
                        applicationName)
                .stream()
                .distinct()
                .toList();
    }
}
