package org.pgtandem.internal.pg;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;
import static org.pgtandem.internal.pg.Fixtures.chmod;
import static org.pgtandem.internal.pg.Fixtures.dump;
import static org.pgtandem.internal.pg.Fixtures.endpoint;
import static org.pgtandem.internal.pg.Fixtures.query;
import static org.pgtandem.internal.pg.Fixtures.writePrivate;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.pgtandem.Replication;
import org.pgtandem.Subscription;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.RunOptions;
import org.pgtandem.sandbox.Postgres;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Pair;
import org.postgresql.PGConnection;

@Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class EndpointTlsTest {
    private static final String USES_TLS = "select ssl from pg_stat_ssl where pid = pg_backend_pid()";
    private static Server server;
    private static CertificateAuthority authority;
    private static CertificateAuthority otherAuthority;

    @TempDir
    Path home;

    @BeforeAll
    static void start(@TempDir Path directory) throws Exception {
        authority = new CertificateAuthority(directory.resolve("authority"));
        otherAuthority = new CertificateAuthority(directory.resolve("stranger"));
        authority.issue("server", "db.test", "rsa:2048");
        authority.issue("rsa", "holder", "rsa:2048");
        authority.issue("ec", "holder", "ec -pkeyopt ec_paramgen_curve:prime256v1");
        server = Server.start(Postgres.closestTo("18"), Map.of("password_encryption", "scram-sha-256"));
        for (String name : List.of("server.crt", "server.key", "root.crt")) {
            server.writeFile(name, Files.readString(authority.file(name)));
        }
        Endpoint admin = endpoint(directory, server.uri("postgres"));
        query(admin, "create role holder login superuser; create role ann login password 'pw'; create table marker ()");
        query(admin, "alter system set ssl = on");
        query(admin, "alter system set ssl_ca_file = 'root.crt'");
        server.writeFile("pg_hba.conf", """
                local all postgres trust
                host all postgres 127.0.0.1/32 trust
                hostssl all holder 127.0.0.1/32 cert
                hostssl all ann,token 127.0.0.1/32 scram-sha-256
                """);
        server.restart();
    }

    @AfterAll
    static void stop() {
        server.close();
    }

    private Endpoint with(String settings, String... variables) {
        String base = "host=db.test hostaddr=127.0.0.1 port=%d user=postgres dbname=postgres ".formatted(server.port());
        return endpoint(home, base + settings, variables);
    }

    private void trust(CertificateAuthority trusted) throws IOException {
        writePrivate(home.resolve(".postgresql/root.crt"), Files.readString(trusted.file("root.crt")));
    }

    private void assertFails(String settings, String message) {
        assertThatThrownBy(() -> with(settings).open(new Properties()))
                .isInstanceOf(SQLException.class)
                .hasMessageContaining(message);
    }

    @ParameterizedTest
    @CsvSource({
        "sslmode=disable, f",
        "sslmode=allow, f",
        "sslmode=allow user=ann password=pw, t",
        "sslmode=prefer, t",
        "sslmode=require, t",
        "sslmode=require user=ann password=pw channel_binding=require, t"
    })
    void modesThatNeedNoRootFile(String settings, String usesTls) throws SQLException {
        assertThat(query(with(settings), USES_TLS)).isEqualTo(usesTls);
    }

    @Test
    void verifyFullChecksTheNameAndVerifyCaDoesNot() throws Exception {
        trust(authority);

        assertThat(query(with("sslmode=verify-full"), USES_TLS)).isEqualTo("t");
        assertThat(dump(server, with("sslmode=verify-full"))).contains("marker");
        assertThat(query(with("sslmode=verify-ca host=other.test"), USES_TLS)).isEqualTo("t");
        assertFails("sslmode=verify-full host=other.test", "other.test could not be verified");
    }

    @Test
    void aRootFileIsAppliedUnderEveryMode() throws Exception {
        trust(otherAuthority);

        for (String mode : List.of("require", "verify-ca", "verify-full")) {
            assertFails("sslmode=" + mode, "certification path");
        }
        assertThat(query(with("sslmode=prefer"), USES_TLS)).isEqualTo("f");
        assertFails("sslmode=prefer user=ann password=pw", "certification path");
    }

    @Test
    void systemRootsAreTheJdksUnlessAFileIsNamed() throws SQLException {
        assertFails("sslrootcert=system", "certification path");
        assertThat(query(
                        with(
                                "sslrootcert=system",
                                "SSL_CERT_FILE",
                                authority.file("root.crt").toString()),
                        USES_TLS))
                .isEqualTo("t");
    }

    @Test
    void aRevokedCertificateIsRejected() throws Exception {
        trust(authority);
        assertThat(query(with("sslmode=verify-ca sslcrl=" + authority.revocationList()), USES_TLS))
                .isEqualTo("t");

        authority.revoke("server");
        assertFails("sslmode=verify-ca sslcrl=" + authority.revocationList(), "revoked");
        Files.copy(authority.revocationList(), home.resolve("0123abcd.r0"));
        assertFails("sslmode=verify-ca sslcrldir=" + home, "revoked");
    }

    @Test
    void theProtocolVersionCanBeCapped() throws SQLException {
        assertThat(query(with("ssl_max_protocol_version=TLSv1.2"), USES_TLS.replace("select ssl", "select version")))
                .isEqualTo("TLSv1.2");
    }

    @Test
    void negotiatesDirectly() throws SQLException {
        assumeTrue(server.postgres().major() >= 17);
        assertThat(query(with("sslmode=require sslnegotiation=direct"), USES_TLS))
                .isEqualTo("t");
    }

    @Test
    void channelBindingIsNotSatisfiedByTrust() {
        assertFails("sslmode=require channel_binding=require", "inding");
    }

    @ParameterizedTest
    @CsvSource({
        "rsa, pkey, BEGIN PRIVATE KEY",
        "rsa, pkey -traditional, BEGIN RSA PRIVATE KEY",
        "rsa, pkcs8 -topk8 -nocrypt -outform DER, ''",
        "rsa, pkcs8 -topk8 -v2 aes-256-cbc -passout pass:phrase, BEGIN ENCRYPTED PRIVATE KEY",
        "rsa, pkey -traditional -aes256 -passout pass:phrase, DEK-Info: AES-256",
        "ec, pkey, BEGIN PRIVATE KEY",
        "ec, pkey -traditional, BEGIN EC PRIVATE KEY",
        "ec, pkey -traditional -des3 -passout pass:phrase, DEK-Info: DES-EDE3"
    })
    void logsInWithEachFormOfKey(String name, String conversion, String mark) throws Exception {
        Path key = writePrivate(home.resolve("client.key"), "");
        authority.openssl("%s -in %s.key -out %s".formatted(conversion, name, key));
        assertThat(Files.readString(key, ISO_8859_1)).contains(mark);
        Endpoint endpoint = with("user=holder sslmode=require sslpassword=phrase sslcert=%s sslkey=%s"
                .formatted(authority.file(name + ".crt"), key));

        assertThat(query(endpoint, "select current_user")).isEqualTo("holder");
        assertThat(dump(server, endpoint)).contains("marker");
    }

    @ParameterizedTest
    @CsvSource({"sslcert, ec.crt, sslkey, ec.key", "sslkey, ec.key, sslcert, ec.crt"})
    void aFileInUtf16IsNamedWithTheCause(String option, String name, String otherOption, String other)
            throws Exception {
        Path wide = writePrivate(home.resolve("wide"), "");
        Files.writeString(wide, Files.readString(authority.file(name)), StandardCharsets.UTF_16);
        String files = " %s=%s %s=%s".formatted(option, wide, otherOption, authority.file(other));

        assertThatThrownBy(() -> query(with("user=holder sslmode=require" + files), "select 1"))
                .hasMessageContainingAll(wide.toString(), "UTF-16", "Save it as UTF-8");
    }

    @Test
    void findsTheDefaultCertificateEvenAsWindowsSavesIt() throws Exception {
        for (String suffix : List.of(".crt", ".key")) {
            String text = Files.readString(authority.file("ec" + suffix));
            writePrivate(home.resolve(".postgresql/postgresql" + suffix), "\uFEFF" + text.replace("\n", "\r\n"));
        }

        assertThat(query(with("user=holder"), "select current_user")).isEqualTo("holder");
        assertThat(dump(server, with("user=holder"))).contains("marker");
        assertFails("user=holder sslmode=require sslcertmode=disable", "certificate");
    }

    @Test
    void anUnusableKeyIsRefusedBeforeConnecting() throws Exception {
        Path key = writePrivate(home.resolve("client.key"), "");
        authority.openssl("pkcs8 -topk8 -v2 aes-256-cbc -passout pass:phrase -in rsa.key -out " + key);
        String settings = "sslcert=%s sslkey=".formatted(authority.file("rsa.crt"));

        assertThatThrownBy(() -> with(settings + key)).hasMessageContaining("is encrypted");
        assertThatThrownBy(() -> with(settings + key + " sslpassword=secret"))
                .hasMessageContaining("could not decrypt")
                .hasMessageNotContaining("secret");
        assertThatThrownBy(() -> with(settings + authority.file("ec.key"))).hasMessageContaining("RSA private key");
        chmod(key, "rw-r--r--");
        assertThatThrownBy(() -> with(settings + key + " sslpassword=phrase")).hasMessageContaining("chmod 600");
    }

    @Test
    void theServersTimeZoneIsReadThroughTls() {
        Db db = Db.create(server, "");
        db.sql("ALTER DATABASE " + db.name() + " SET timezone = 'Pacific/Apia'");
        try (PgConnection first = PgConnection.open(
                        Endpoint.parse(Side.SOURCE, db.uri() + "?sslmode=require", Map.of()), "test");
                PgConnection second = first.openWithServersTimeZone("test")) {
            assertThat(second.queryString("SELECT reset_val FROM pg_settings WHERE name = 'TimeZone'"))
                    .isEqualTo("Pacific/Apia");
        }
    }

    @Test
    void replicatesAndCutsOverWithVerifiedNamesAndClientCertificates() throws Exception {
        Path key = writePrivate(home.resolve("client.key"), Files.readString(authority.file("ec.key")));
        String login =
                "host=db.test hostaddr=127.0.0.1 port=%d user=holder sslmode=verify-full sslrootcert=%s sslcert=%s sslkey=%s dbname="
                        .formatted(server.port(), authority.file("root.crt"), authority.file("ec.crt"), key);
        try (Pair pair = new Pair(server, server)) {
            pair.source.sql("CREATE TABLE t (id serial PRIMARY KEY, body text); INSERT INTO t (body) VALUES ('first')");
            Subscription subscription = Subscription.between(login + pair.source.name(), login + pair.target.name())
                    .withPgBin(server.postgres().bin());
            try (Replication unused = subscription.start(RunOptions.defaults())) {
                subscription.await(Duration.ofSeconds(90));
                pair.source.sql(
                        "INSERT INTO t (body) SELECT repeat(md5(n::text), 20) FROM generate_series(1, 20000) n");
                subscription.await(Duration.ofSeconds(90));
                assertThat(
                                pair.source.sql(
                                        "SELECT bool_and(ssl AND client_dn = '/CN=holder') FROM pg_stat_ssl JOIN pg_stat_replication USING (pid)"))
                        .isEqualTo("t");
                subscription.cutover(CutoverOptions.defaults());
            }
            assertThat(pair.target.rows()).isEqualTo(pair.source.rows());
        }
    }

    @Test
    void aSuppliedPasswordIsReusedUntilItIsRejected() throws Exception {
        query(with(""), "create role token login superuser password 'first'");
        AtomicReference<String> token = new AtomicReference<>("first");
        AtomicInteger requests = new AtomicInteger();
        Endpoint endpoint = with("user=token password=stale sslmode=require").withPassword(() -> {
            requests.incrementAndGet();
            return Objects.requireNonNull(token.get(), "secret");
        });
        query(endpoint, "select 1");
        query(endpoint, "alter role token password 'second'");
        assertThat(requests).hasValue(1);

        token.set("second");
        query(endpoint, "alter role token password 'third'");
        assertThat(requests).hasValue(2);
        token.set("third");
        assertThat(dump(server, endpoint)).contains("marker");

        query(endpoint, "alter role token password 'fourth'");
        assertThatThrownBy(() -> query(endpoint, "select 1")).hasMessageContaining("authentication failed");
        token.set(null);
        assertThatThrownBy(() -> PgConnection.open(endpoint, "test"))
                .hasMessageContaining("could not get the password")
                .hasMessageNotContaining("secret")
                .matches(Failures::isTransient);
    }

    @Test
    void aWatchedSocketLiesBeneathTls() throws Exception {
        trust(authority);
        Endpoint.Opened watched = with("sslmode=verify-full").open(new Properties());
        try (Connection connection = watched.connection()) {
            assertThat(query(connection, USES_TLS)).isEqualTo("t");
            assertThat(query(connection, "select repeat('x', 3000000)")).hasSize(3_000_000);
            query(connection, "listen news");
            assertThat(watched.socket().awaitInput(0)).isFalse();

            query(with(""), "notify news");
            assertThat(watched.socket().awaitInput(60_000)).isTrue();
            assertThat(connection.unwrap(PGConnection.class).getNotifications(60_000))
                    .hasSize(1);
        }
        assertThat(watched.socket().isClosed()).isTrue();
    }
}
