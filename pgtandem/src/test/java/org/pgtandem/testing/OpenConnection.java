package org.pgtandem.testing;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.StringJoiner;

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

    /** Returns a query's rows as psql prints them unaligned. */
    List<String> rows(String query) {
        try (Statement statement = connection.createStatement();
                ResultSet results = statement.executeQuery(query)) {
            List<String> rows = new ArrayList<>();
            while (results.next()) {
                StringJoiner row = new StringJoiner("|");
                for (int column = 1; column <= results.getMetaData().getColumnCount(); column++) {
                    row.add(Objects.toString(results.getString(column), ""));
                }
                rows.add(row.toString());
            }
            return rows;
        } catch (SQLException failure) {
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
