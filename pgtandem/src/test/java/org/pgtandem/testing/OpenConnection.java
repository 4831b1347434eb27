package org.pgtandem.testing;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;

/** A connection that stays open, for a transaction that spans other steps. */
public final class OpenConnection implements AutoCloseable {
    private final Connection connection;

    OpenConnection(Db db) {
        try {
            connection = DriverManager.getConnection(
                    "jdbc:postgresql://127.0.0.1:" + db.server().port() + "/" + db.name()
                            + "?preferQueryMode=simple&socketTimeout=" + Db.TIME_LIMIT.toSeconds(),
                    db.user(),
                    "");
        } catch (SQLException failure) {
            throw new IllegalStateException(failure);
        }
    }

    /** Returns the first value of the first statement's result, if it has one. */
    public String sql(String statements) {
        try (Statement statement = connection.createStatement()) {
            return statement.execute(statements) && statement.getResultSet().next()
                    ? statement.getResultSet().getString(1)
                    : "";
        } catch (SQLException failure) {
            InvalidSql.throwIfReportedBy(String.valueOf(failure.getMessage()));
            throw new IllegalStateException(failure);
        }
    }

    @Override
    public void close() {
        try {
            connection.close();
        } catch (SQLException failure) {
            throw new IllegalStateException(failure);
        }
    }
}
