package org.pgtandem.internal.pg;

/**
 * The server's side of one connection.
 *
 * @param condition finds it in {@code pg_stat_activity}
 * @param oursAlone whether that is all that the condition can ever find, and no pooler will hand it to another client
 */
record Backend(long pid, String condition, boolean oursAlone) {
    /** As far as the login tells. */
    static Backend announced(long pid) {
        return new Backend(pid, "pid = " + pid, false);
    }

    /** Process ids are used again, and after a failover the same address is another server. */
    static Backend of(PgConnection connection) {
        return connection
                .queryOnce(
                        "SELECT pg_backend_pid(), now()::text, pg_postmaster_start_time()::text",
                        row -> new Backend(
                                row.number(1),
                                "(pid = " + row.number(1) + " AND backend_start <= " + Sql.literal(row.text(2))
                                        + " AND pg_postmaster_start_time() = " + Sql.literal(row.text(3)) + ")",
                                row.number(1) == connection.driver().getBackendPID()))
                .get(0);
    }
}
