package org.pgtandem.internal.pg;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.pgtandem.internal.pg.Fixtures.dump;
import static org.pgtandem.internal.pg.Fixtures.endpoint;
import static org.pgtandem.internal.pg.Fixtures.query;
import static org.pgtandem.internal.pg.Fixtures.writePrivate;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import jdk.net.ExtendedSocketOptions;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.pgtandem.sandbox.Postgres;
import org.pgtandem.sandbox.Server;

@Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class EndpointServerTest {
    private static final String DATABASE = "a=b /é";
    private static Server server;

    @TempDir
    Path home;

    @BeforeAll
    static void start(@TempDir Path home) throws SQLException {
        server = Server.start(Postgres.closestTo("18"), Map.of("password_encryption", "scram-sha-256"));
        Endpoint admin = endpoint(home, server.uri("postgres"));
        query(admin, "create role ann login superuser password 'p:w é'");
        query(admin, "create database \"" + DATABASE + "\"");
        query(endpoint(home, server.uri(DATABASE)), "create table marker ()");
        // A default socket directory too, where the port in the socket's name makes it this server's.
        query(admin, "alter system set unix_socket_directories = '" + server.directory() + "', '/tmp'");
        server.writeFile("pg_hba.conf", """
                host all postgres 127.0.0.1/32 trust
                host all all 127.0.0.1/32 scram-sha-256
                local all postgres trust
                local all all scram-sha-256
                """);
        server.restart();
    }

    @AfterAll
    static void stop() {
        server.stop(); // cleanly, so that it removes its socket from /tmp
        server.close();
    }

    private Endpoint ann(String settings) {
        return endpoint(
                home, "host=127.0.0.1 port=%d user=ann dbname='%s' %s".formatted(server.port(), DATABASE, settings));
    }

    private Endpoint annWithPassword(String settings) {
        return ann("password='p:w é' " + settings);
    }

    private static void assertReachedByDriverAndDump(Endpoint endpoint) throws Exception {
        assertThat(query(endpoint, "select current_user || ' in ' || current_database()"))
                .isEqualTo("ann in " + DATABASE);
        assertThat(dump(server, endpoint)).contains("CREATE TABLE public.marker");
    }

    @Test
    void logsInByScram() throws Exception {
        assertReachedByDriverAndDump(annWithPassword("require_auth=scram-sha-256"));
        assertReachedByDriverAndDump(endpoint(
                home,
                "jdbc:postgresql://127.0.0.1:%d/a%%3Db+%%2Fé?user=ann&password=p:w+%%C3%%A9".formatted(server.port())));
    }

    @Test
    void aWrongPasswordIsNotShown() {
        assertThatThrownBy(() -> ann("password=secret").open(new Properties()))
                .hasFieldOrPropertyWithValue("SQLState", "28P01")
                .hasMessageNotContaining("secret");
    }

    @Test
    void aPasswordFileIsPickedUpOnceItExists() throws Exception {
        Endpoint endpoint = ann("");
        assertThatThrownBy(() -> endpoint.open(new Properties())).hasMessageContainingAll("none was given", ".pgpass");

        writePrivate(home.resolve(".pgpass"), "\uFEFF127.0.0.1:*:*:ann:p\\:w é\r\n");
        assertReachedByDriverAndDump(endpoint);
    }

    @Test
    void theDriverReadsNoPasswordFileOfItsOwn() throws IOException {
        Path file = writePrivate(home.resolve("drivers"), "*:*:*:ann:p\\:w é\n");
        System.setProperty("org.postgresql.pgpassfile", file.toString());
        try {
            assertThatThrownBy(() -> ann("").open(new Properties())).hasMessageContaining("none was given");
        } finally {
            System.clearProperty("org.postgresql.pgpassfile");
        }
    }

    @Test
    void followsAService() throws Exception {
        writePrivate(
                home.resolve(".pg_service.conf"),
                "[shop]\nhost=127.0.0.1\nport=%d\nuser=ann\npassword=p:w é\ndbname=%s\n"
                        .formatted(server.port(), DATABASE));

        assertReachedByDriverAndDump(endpoint(home, "service=shop"));
    }

    @Test
    void usesAUnixSocketWhateverTheSslMode() throws Exception {
        for (String host : List.of(server.directory().toString(), "''")) {
            Endpoint endpoint = annWithPassword("sslmode=verify-full host=" + host);

            assertThat(query(endpoint, "select inet_client_addr()")).isNull();
            assertReachedByDriverAndDump(endpoint);
        }
    }

    @Test
    void demandsOnTheLoginAreEnforced() {
        assertThatThrownBy(() -> ann("user=postgres require_auth=scram-sha-256").open(new Properties()))
                .hasMessageContaining("uthentication");
        assertThatThrownBy(() -> annWithPassword("require_auth=!scram-sha-256").open(new Properties()))
                .hasMessageContaining("uthentication");
        assertThatThrownBy(() -> annWithPassword("channel_binding=require").open(new Properties()))
                .hasMessageContaining("inding");
        assertThatThrownBy(() -> annWithPassword("sslmode=require").open(new Properties()))
                .hasMessageContaining("SSL");
    }

    @Test
    void ourPropertiesWinAndTheUsersOptionsStay() throws SQLException {
        Properties ours = new Properties();
        ours.setProperty("ApplicationName", "ours");
        ours.setProperty("options", "-c lock_timeout=2s");
        Endpoint endpoint = annWithPassword("application_name=theirs options='-c work_mem=7MB -c lock_timeout=1s'");

        try (Connection connection = endpoint.open(ours).connection()) {
            assertThat(query(connection, "show application_name")).isEqualTo("ours");
            assertThat(query(connection, "show work_mem")).isEqualTo("7MB");
            assertThat(query(connection, "show lock_timeout")).isEqualTo("2s");
            assertThat(connection.getNetworkTimeout()).isZero();
        }
    }

    @Test
    void skipsHostsThatAreDownOrSilent() throws Exception {
        try (ServerSocket silent = new ServerSocket(0, 5, InetAddress.getLoopbackAddress())) {
            String hosts = "connect_timeout=2 sslmode=disable host=%s,127.0.0.1".formatted(home);
            String ports = " port=1," + silent.getLocalPort();

            assertThatThrownBy(() -> annWithPassword(hosts + ports).open(new Properties()))
                    .hasMessageContainingAll(".s.PGSQL.1", silent.getLocalPort() + ": Read timed out")
                    .hasFieldOrPropertyWithValue("SQLState", "08001");
            assertReachedByDriverAndDump(annWithPassword(hosts + ",127.0.0.1" + ports + "," + server.port()));
        }
    }

    @Test
    void picksTheKindOfServerAskedFor() throws SQLException {
        try (Server standby = Server.start(server.postgres(), Map.of())) {
            standby.writeFile("standby.signal", "");
            standby.restart();
            String both = "user=postgres host=127.0.0.1,127.0.0.1 port=%d,%d target_session_attrs=%s";
            for (String kind : List.of("standby", "read-only", "prefer-standby")) {
                Endpoint endpoint = endpoint(home, both.formatted(server.port(), standby.port(), kind));
                assertThat(query(endpoint, "select pg_is_in_recovery()")).isEqualTo("t");
            }
            for (String kind : List.of("primary", "read-write")) {
                Endpoint endpoint = endpoint(home, both.formatted(standby.port(), server.port(), kind));
                assertThat(query(endpoint, "select pg_is_in_recovery()")).isEqualTo("f");
            }
        }
        assertThat(query(annWithPassword("target_session_attrs=prefer-standby"), "select 1"))
                .isEqualTo("1");
        assertThatThrownBy(() -> annWithPassword("target_session_attrs=standby").open(new Properties()))
                .hasMessageContaining("is a read-write primary");
    }

    @Test
    void watchesAReplicationConnectionOverTcpAndUnixSockets() throws Exception {
        Properties replication = new Properties();
        replication.putAll(
                Map.of("replication", "database", "assumeMinServerVersion", "13", "preferQueryMode", "simple"));
        for (String host : List.of("127.0.0.1", server.directory().toString())) {
            Endpoint.Opened watched =
                    annWithPassword("target_session_attrs=primary host=" + host).open(replication);
            Connection connection = watched.connection();
            assertThat(query(connection, "IDENTIFY_SYSTEM")).containsOnlyDigits();
            assertThat(watched.socket().awaitInput(0)).isFalse();

            String process = query(connection, "select pg_backend_pid()");
            query(annWithPassword(""), "select pg_terminate_backend(%s)".formatted(process));
            assertThat(watched.socket().awaitInput(60_000)).isTrue();
            assertThat(watched.socket().getInputStream().readAllBytes())
                    .asString()
                    .contains("57P01");

            // On some transports, sending Terminate to a dead server fails. The socket must close anyway.
            var unused = catchThrowable(connection::close);
            assertThat(watched.socket().isClosed()).isTrue();
        }
    }

    @Test
    void keepsTcpConnectionsAlive() throws Exception {
        Endpoint.Opened watched = annWithPassword("keepalives_idle=77").open(new Properties());
        try {
            assertThat(watched.socket().getKeepAlive()).isTrue();
            assertThat(watched.socket().getOption(ExtendedSocketOptions.TCP_KEEPIDLE))
                    .isEqualTo(77);
        } finally {
            watched.connection().close();
        }
    }

    @Test
    void anotherThreadCanCancelOverAUnixSocket() throws SQLException {
        try (Connection connection = annWithPassword("host=" + server.directory())
                        .open(new Properties())
                        .connection();
                Statement statement = connection.createStatement()) {
            statement.setQueryTimeout(1);

            assertThatThrownBy(() -> statement.execute("select pg_sleep(60)"))
                    .hasFieldOrPropertyWithValue("SQLState", "57014");
        }
    }
}
