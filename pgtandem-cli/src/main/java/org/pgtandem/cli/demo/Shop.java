package org.pgtandem.cli.demo;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.pgtandem.sandbox.Server;

/** The demo's database on one server. */
record Shop(Server server) {
    static final String DATABASE = "shop";

    /** Creates the empty database. */
    static Shop createOn(Server server) throws SQLException {
        try (Connection connection = connect(server, "postgres");
                Statement statement = connection.createStatement()) {
            statement.execute("CREATE DATABASE " + DATABASE);
        }
        return new Shop(server);
    }

    /** Returns the text of an SQL resource in this package. */
    static String script(String name) {
        try (InputStream script = Objects.requireNonNull(Shop.class.getResourceAsStream(name))) {
            return new String(script.readAllBytes(), UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static Connection connect(Server server, String database) throws SQLException {
        return DriverManager.getConnection(
                "jdbc:postgresql://127.0.0.1:" + server.port() + "/" + database + "?user=postgres");
    }

    Connection connect() throws SQLException {
        return connect(server, DATABASE);
    }

    String uri() {
        return server.uri(DATABASE);
    }

    void execute(String sql) throws SQLException {
        try (Connection connection = connect();
                Statement statement = connection.createStatement()) {
            statement.execute(sql);
        }
    }

    List<List<String>> queryRows(String query) throws SQLException {
        try (Connection connection = connect();
                Statement statement = connection.createStatement();
                ResultSet result = statement.executeQuery(query)) {
            List<List<String>> rows = new ArrayList<>();
            while (result.next()) {
                List<String> row = new ArrayList<>();
                for (int column = 1; column <= result.getMetaData().getColumnCount(); column++) {
                    row.add(result.getString(column));
                }
                rows.add(row);
            }
            return rows;
        }
    }

    long queryLong(String query) throws SQLException {
        return Long.parseLong(queryRows(query).get(0).get(0));
    }

    long countOrders() throws SQLException {
        return queryLong("SELECT count(*) FROM orders");
    }
}
