package org.pgtandem.generator;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.pgtandem.testing.Db;

/** A connection that opens again after its server has gone away. For one thread. */
final class Client implements AutoCloseable {
    private final Db db;
    private final String settings;
    private @Nullable Connection connection;

    Client(Db db, String settings) {
        this.db = db;
        this.settings = settings;
    }

    /** Returns the first column of the first statement's result, if it has one. */
    List<String> run(String sql) throws SQLException {
        try (Statement statement = connection().createStatement()) {
            statement.setEscapeProcessing(false);
            List<String> values = new ArrayList<>();
            if (statement.execute(sql)) {
                for (ResultSet rows = statement.getResultSet(); rows.next(); ) {
                    values.add(rows.getString(1));
                }
            }
            return values;
        } catch (SQLException failure) {
            String state = String.valueOf(failure.getSQLState());
            if (state.startsWith("08") || state.startsWith("57P")) {
                close();
            }
            throw failure;
        }
    }

    /** Runs statements that are not expected to fail, on a new connection. */
    static List<String> runOnce(Db db, String sql) {
        try (Client client = new Client(db, "")) {
            return client.run(sql);
        } catch (SQLException failure) {
            throw new IllegalStateException(sql, failure);
        }
    }

    /** Also rolls back what is open. */
    @Override
    public void close() {
        Connection open = connection;
        connection = null;
        try {
            if (open != null) {
                open.close();
            }
        } catch (SQLException failure) {
            throw new IllegalStateException(failure);
        }
    }

    private Connection connection() throws SQLException {
        if (connection == null) {
            connection = DriverManager.getConnection(
                    "jdbc:postgresql://127.0.0.1:" + db.server().port() + "/" + db.name()
                            + "?preferQueryMode=simple&sslmode=disable&ApplicationName=script",
                    db.user(),
                    "");
            try (Statement statement = connection.createStatement()) {
                statement.execute(settings);
            }
        }
        return connection;
    }
}
