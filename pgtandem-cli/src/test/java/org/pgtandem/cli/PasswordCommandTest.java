package org.pgtandem.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.pgtandem.sandbox.Postgres;
import org.pgtandem.sandbox.Server;

class PasswordCommandTest {
    @TempDir
    Path folder;

    @Test
    void aRunOutlivesItsTokens() throws Exception {
        try (Server server = Server.start(Postgres.closestTo("18"), Map.of())) {
            Queries.run(server, "postgres", "CREATE DATABASE copy");
            Queries.run(
                    server,
                    "postgres",
                    "CREATE ROLE ann LOGIN SUPERUSER PASSWORD 'token-1'; CREATE TABLE t (id int PRIMARY KEY)");
            server.writeFile(
                    "pg_hba.conf", "host all postgres 127.0.0.1/32 trust\nhost all ann 127.0.0.1/32 scram-sha-256\n");
            server.restart();
            Files.writeString(folder.resolve("token"), "token-1\r\n");
            Files.writeString(folder.resolve("pgtandem.toml"), "source-password-command = 'cat token'");
            Map<String, String> environment = Map.of(
                    "PGTANDEM_SOURCE", server.uri("postgres").replace("postgres@", "ann@"),
                    "PGTANDEM_TARGET", server.uri("copy").replace("postgres@", "ann@"),
                    "PGTANDEM_TARGET_PASSWORD_COMMAND", "cat token",
                    "PGTANDEM_PG_BIN", server.postgres().bin().toString());

            assertThat(new CliProcess(folder, environment, "check", "--source-password-command", "echo token-1; exit 3")
                            .exits(2)
                            .stdout())
                    .contains("could not get the password: the command exited with 3")
                    .doesNotContain("token-1");
            try (CliProcess run = new CliProcess(folder, environment, "run", "-v")) {
                new CliProcess(folder, environment, "wait").exits(0);
                Files.writeString(folder.resolve("token"), "token-2");
                Queries.run(server, "postgres", "ALTER ROLE ann PASSWORD 'token-2'");
                server.restart();
                Queries.run(server, "postgres", "INSERT INTO t VALUES (7)");
                new CliProcess(folder, environment, "wait").exits(0);
                assertThat(Queries.run(server, "copy", "TABLE t")).isEqualTo("7");
                assertThat(run.terminate().exits(0).stderr()).doesNotContain("token-");
            }
        }
    }

    @Test
    void aCommandThatNeverEndsIsStopped() {
        assertThatThrownBy(new PasswordCommand("tail -f /dev/null", Duration.ofMillis(100))::get)
                .hasMessageContaining("did not end");
        assertThatThrownBy(new PasswordCommand("yes")::get).hasMessageContaining("more than 64 kB");
    }
}
