package org.pgtandem.internal.pg;

import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;

/**
 * Identifies one run of one server, from its start to its stop, by the postmaster's start time. The system identifier
 * is not enough: standbys and restored copies share it, and their history may have diverged.
 */
public final class ServerInstanceId {
    private static final String QUERY =
            "SELECT (extract(epoch FROM pg_catalog.pg_postmaster_start_time()) * 1000000)::pg_catalog.int8";

    private ServerInstanceId() {}

    public static long of(PgConnection server) {
        return server.queryLong(QUERY);
    }

    static void require(Connection connection, long expected) throws SQLException {
        try (Statement statement = connection.createStatement();
                ResultSet row = statement.executeQuery(QUERY)) {
            row.next();
            if (row.getLong(1) != expected) {
                throw new SQLException("the server has restarted, or is not the one that we were reading", "08001");
            }
        }
    }
}
