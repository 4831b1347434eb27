package org.pgtandem.sandbox;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ServerTest {
    @ParameterizedTest
    @ValueSource(strings = {"13", "18"})
    void servesThroughRestartsAndLeavesNothing(String version) throws Exception {
        Server server = Server.start(Postgres.closestTo(version), Map.of("cluster_name", "it's a \\ test"));
        try (server) {
            assertThat(ask(server, "SHOW server_version"))
                    .startsWith(server.postgres().major() + ".");
            assertThat(ask(server, "SHOW wal_level")).isEqualTo("logical");
            assertThat(ask(server, "SHOW cluster_name")).isEqualTo("it's a \\ test");
            assertThat(server.directory().resolve(".s.PGSQL." + server.port())).exists();

            Path note = server.writeFile("note", "hello");
            assertThat(Files.getPosixFilePermissions(note)).isEqualTo(PosixFilePermissions.fromString("rw-------"));
            server.restart();
            assertThat(server.log()).doesNotContain("automatic recovery");
            server.crash();
            assertThat(server.log()).contains("automatic recovery");
            assertThat(ask(server, "SELECT pg_read_file('note')")).isEqualTo("hello");
        }
        assertThat(server.directory()).doesNotExist();
        assertThat(Ports.isFree(server.port())).isTrue();
    }

    @Test
    void reportsTheLogOfAServerThatDoesNotStart() {
        assertThatThrownBy(() -> Server.start(Postgres.closestTo("18"), Map.of("wal_level", "plenty")))
                .isInstanceOf(SandboxException.class)
                .hasMessageContaining("plenty");
    }

    @Test
    void aKeptServerRunsUntilItsRemovalCommand() throws Exception {
        Server server = Server.start(Postgres.closestTo("18"), Map.of());
        server.keep();
        server.close();
        try {
            assertThat(ask(server, "SELECT 1")).isEqualTo("1");
        } finally {
            Programs.run(List.of("/bin/sh", "-c", server.removalCommand()));
        }
        assertThat(server.directory()).doesNotExist();
    }

    @Test
    void aSignalInMidStartLeavesNothing(@TempDir Path temporary) throws IOException {
        Postgres.closestTo("18");
        Files.setPosixFilePermissions(temporary, PosixFilePermissions.fromString("rwxr-xr-x"));
        Process child = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "-Djava.io.tmpdir=" + temporary,
                        "-cp",
                        System.getProperty("java.class.path"),
                        Starter.class.getName())
                .start();
        await().atMost(Duration.ofMinutes(1))
                .until(() -> !Folders.entries(temporary).isEmpty());

        child.toHandle().destroy();

        await().atMost(Duration.ofMinutes(1)).until(() -> !child.isAlive());
        assertThat(temporary).isEmptyDirectory();
        assertThat(ProcessHandle.allProcesses().flatMap(process -> process.info().commandLine().stream()))
                .noneMatch(line -> line.contains(temporary.toString()));
    }

    static final class Starter {
        public static void main(String[] arguments) throws IOException {
            Server.start(Postgres.closestTo("18"), Map.of());
            System.in.read();
        }
    }

    private static String ask(Server server, String query) throws SQLException {
        String url = "jdbc:postgresql://127.0.0.1:" + server.port() + "/postgres?user=postgres";
        try (Connection connection = DriverManager.getConnection(url);
                ResultSet row = connection.createStatement().executeQuery(query)) {
            row.next();
            return row.getString(1);
        }
    }
}
