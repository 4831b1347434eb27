package org.pgtandem.internal.pg;

import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;

/**
 * Tells one server, from its start to its stop, from every other. Its standbys and its restored copies share its system
 * identifier, and may not share its history.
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
