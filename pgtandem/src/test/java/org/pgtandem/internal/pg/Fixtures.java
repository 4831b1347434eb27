package org.pgtandem.internal.pg;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import org.pgtandem.sandbox.Server;

/** Small steps that the connection tests share. */
public final class Fixtures {
    private Fixtures() {}

    /** Parses against a home of the test's own. The variables come as name, value, name, value. */
    public static Endpoint endpoint(Path home, String text, String... variables) {
        Map<String, String> environment = new HashMap<>(Map.of(
                "HOME", home.toString(), "PGSYSCONFDIR", home.resolve("etc").toString()));
        for (int index = 0; index < variables.length; index += 2) {
            environment.put(variables[index], variables[index + 1]);
        }
        return Endpoint.parse(Side.SOURCE, text, environment);
    }

    public static Path writePrivate(Path file, String text) throws IOException {
        Files.createDirectories(file.getParent());
        return chmod(Files.writeString(file, text), "rw-------");
    }

    public static Path chmod(Path file, String permissions) throws IOException {
        return Files.setPosixFilePermissions(file, PosixFilePermissions.fromString(permissions));
    }

    static String query(Endpoint endpoint, String sql) throws SQLException {
        try (Connection connection = endpoint.open(new Properties()).connection()) {
            return query(connection, sql);
        }
    }

    static String query(Connection connection, String sql) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            if (!statement.execute(sql)) {
                return "";
            }
            ResultSet row = statement.getResultSet();
            row.next();
            return row.getString(1);
        }
    }

    /** Runs pg_dump with no connection arguments, and no variables but the endpoint's. */
    static String dump(Server server, Endpoint endpoint) throws IOException, InterruptedException {
        ProcessBuilder builder = new ProcessBuilder(
                server.postgres().bin().resolve("pg_dump").toString(), "--schema-only", "--no-password");
        builder.environment().clear();
        builder.environment().putAll(endpoint.libpqEnvironment());
        return run(builder, endpoint.libpqInput());
    }

    static String run(ProcessBuilder builder) throws IOException, InterruptedException {
        return run(builder, new byte[0]);
    }

    private static String run(ProcessBuilder builder, byte[] input) throws IOException, InterruptedException {
        Process process = builder.redirectErrorStream(true).start();
        process.getOutputStream().write(input);
        process.getOutputStream().close();
        String output = new String(process.getInputStream().readAllBytes(), UTF_8);
        assertThat(process.waitFor()).as("%s: %s", builder.command(), output).isZero();
        return output;
    }
}
