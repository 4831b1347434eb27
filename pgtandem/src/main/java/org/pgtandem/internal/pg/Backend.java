package org.pgtandem.internal.pg;

/**
 * The server process behind one connection.
 *
 * @param condition an SQL condition that finds the process in {@code pg_stat_activity}
 * @param safeToTerminate whether the process is safe to terminate: the condition can never match another process, and no
 *     pooler will hand this one to another client
 */
record Backend(long pid, String condition, boolean safeToTerminate) {
    /** Identifies the backend by the process id from the login alone, until {@link #of} has run. */
    static Backend ofPid(long pid) {
        return new Backend(pid, "pid = " + pid, false);
    }

    /**
     * Identifies the backend by its process id and by start times, because process ids are reused, and after a failover
     * the same address leads to another server.
     */
    static Backend of(PgConnection connection) {
        return connection
                .queryUnprepared(
                        "SELECT pg_backend_pid(), now()::text, pg_postmaster_start_time()::text",
                        row -> new Backend(
                                row.number(1),
                                "(pid = " + row.number(1) + " AND backend_start <= " + Sql.literal(row.text(2))
                                        + " AND pg_postmaster_start_time() = " + Sql.literal(row.text(3)) + ")",
                                row.number(1) == connection.driver().getBackendPID()))
                .get(0);
    }
}
