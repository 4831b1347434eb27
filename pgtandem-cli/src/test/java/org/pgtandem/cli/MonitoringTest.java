package org.pgtandem.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.pgtandem.cli.monitor.Monitor;
import org.pgtandem.model.Status;
import org.pgtandem.model.TableStatus;
import org.pgtandem.sandbox.Postgres;
import org.pgtandem.sandbox.Server;

/** {@code --http} from the outside, with a real server and a real browser. */
class MonitoringTest {
    private static final AtomicInteger DATABASES = new AtomicInteger();
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final String MARKUP = "\"<img src=x>&lt;é\"";
    private static Server server;
    private static Browser browser;

    private final String source = "source" + DATABASES.incrementAndGet();
    private final String target = "target" + DATABASES.get();

    @TempDir
    Path folder;

    @BeforeAll
    static void start(@TempDir Path profile) throws Exception {
        server = Server.start(Postgres.closestTo("18"), Map.of());
        browser = new Browser(profile);
    }

    @AfterAll
    static void stop() {
        server.close();
        if (browser != null) {
            browser.close();
        }
    }

    @BeforeEach
    void createDatabases() throws SQLException {
        sql("postgres", "CREATE DATABASE " + source);
        sql("postgres", "CREATE DATABASE " + target);
        sql(source, "CREATE TABLE " + MARKUP + " (id int PRIMARY KEY); INSERT INTO " + MARKUP + " VALUES (1), (2)");
    }

    @Test
    void aRunIsShownAsItCopiesFollowsBlocksAndLosesItsServers() throws Exception {
        try (CliProcess run = start("run", "--http", "0", "--log-format", "json")) {
            MonitorClient site = MonitorClient.of(run);
            browser.open(site.url());
            showsTheCopy(site);
            showsChangesAndDdl(site);
            showsAConflict(site);
            withdrawsWhatItCannotRead(site);

            run.terminate().exits(0);
            browser.awaitText("#notices", "pgtandem does not answer");
            assertThat(browser.text(".charts strong").lines()).containsOnly("–");
            assertThat(run.stderr()).doesNotContain("hunter2");
            assertThat(LogFormatTest.entries(run)).anySatisfy(entry -> {
                assertThat(entry.get("level").asText()).isEqualTo("ERROR");
                assertThat(entry.path("target_row").asText()).contains("(3");
                assertThat(entry.path("hint").asText()).contains("pgtandem skip");
            });
        }
    }

    private void showsTheCopy(MonitorClient site) throws Exception {
        Map<String, Double> metrics = site.awaitMetric("pgtandem_ready", 1);
        assertThat(metrics)
                .containsEntry("pgtandem_copied_rows_total", 2.0)
                .containsEntry("pgtandem_tables{state=\"ready\"}", 1.0)
                .containsEntry("pgtandem_state{state=\"streaming\"}", 1.0)
                .containsEntry("pgtandem_state{state=\"blocked\"}", 0.0)
                .containsKeys(seriesInAlertRules());
        assertThat(site.get("/ready").code()).isEqualTo(200);
        assertThat(withoutChangingFields(site.get("/status").body()))
                .isEqualTo(
                        withoutChangingFields(start("status", "--json").exits(0).stdout()));
        browser.awaitText("#state, #ready, #tables", "streaming", "1 of 1", "public." + MARKUP, "100%");
        browser.awaitText("#retained_wal_bytes strong", "B");
        assertThat(browser.count("#retained_wal_bytes .line, #changes_per_second .line"))
                .isPositive();
    }

    private void showsChangesAndDdl(MonitorClient site) throws Exception {
        sql(source, "INSERT INTO " + MARKUP + " VALUES (10), (11); DELETE FROM " + MARKUP + " WHERE id = 1");
        sql(source, "COMMENT ON TABLE " + MARKUP + " IS 'from postgres://app:hunter2@old/shop'");
        sql(source, "ALTER TABLE " + MARKUP + " ADD note text DEFAULT '</code><script>x</script>'");
        browser.awaitText("#ddl li:first-child", "ALTER TABLE " + MARKUP, "'</code><script>x</script>'");
        assertThat(browser.text("#ddl li:last-child")).contains("COMMENT ON TABLE", "IS '...'");
        assertThat(site.metrics()).containsEntry("pgtandem_changes_total", 3.0);
    }

    private void showsAConflict(MonitorClient site) throws Exception {
        sql(target, "INSERT INTO " + MARKUP + " VALUES (3, '<b>mine</b>')");
        sql(source, "INSERT INTO " + MARKUP + " VALUES (3)");
        browser.awaitText("#state", "blocked");
        browser.awaitText("#notices", MARKUP, "(id)=(3)", "<b>mine</b>");
        assertThat(browser.text("#notices code")).contains("pgtandem skip");
        assertThat(browser.count("main :is(img, script), #notices b")).isZero();
        assertThat(site.awaitMetric("pgtandem_state{state=\"blocked\"}", 1))
                .containsEntry("pgtandem_error", 1.0)
                .containsEntry("pgtandem_changes_total", 3.0);
        assertThat(site.get("/ready").code()).isEqualTo(503);
        for (String path : List.of("/status", "/view", "/metrics")) {
            assertThat(site.get(path).body()).doesNotContain("hunter2");
        }
    }

    private void withdrawsWhatItCannotRead(MonitorClient site) throws Exception {
        sql("postgres", "ALTER DATABASE " + source + " ALLOW_CONNECTIONS false");
        browser.awaitText("#notices", "the source does not answer");
        assertThat(browser.text("#lag_seconds strong, #retained_wal_bytes strong")
                        .lines())
                .containsOnly("–");
        assertThat(site.metrics()).doesNotContainKeys("pgtandem_lag_seconds", "pgtandem_retained_wal_bytes");

        sql("postgres", "ALTER DATABASE " + target + " ALLOW_CONNECTIONS false");
        assertThat(site.awaitMetric("pgtandem_status_up", 0)).doesNotContainKey("pgtandem_state{state=\"blocked\"}");
        MonitorClient.Response status = site.get("/status");
        assertThat(status.code()).isEqualTo(503);
        assertThat(JSON.readTree(status.body()).get("error").toString())
                .contains("target")
                .doesNotContain("hunter2");
        assertThat(site.get("/health").code()).isEqualTo(200);
        browser.awaitText("#state", "unknown");
        assertThat(browser.text("#tables")).isEmpty();
    }

    @Test
    void aTemporaryStreamIsShownAndTheFileCanAskForIt() throws Exception {
        Files.writeString(folder.resolve("pgtandem.toml"), "http = 0\nlog-format = 'json'\nname = 'a \"b\" \\'");
        try (CliProcess stream = start("stream", "--format", "jsonl", "--temporary")) {
            MonitorClient site = MonitorClient.of(stream);
            assertThat(site.awaitMetric("pgtandem_ready", 1)).containsEntry("pgtandem_copied_rows_total", 2.0);
            assertThat(site.get("/metrics").body()).contains("pgtandem_ready{name=\"a \\\"b\\\" \\\\\"} 1");
            sql(source, "INSERT INTO " + MARKUP + " VALUES (3)");
            site.awaitMetric("pgtandem_changes_total", 1);
            assertThat(LogFormatTest.entries(stream.terminate().exits(0))).isNotEmpty();
        }
    }

    @Test
    void aStreamShowsItsDdlAndASecondProcessShowsThatItIsWaiting() throws Exception {
        try (CliProcess stream = start("stream", "--format", "jsonl", "--http", "0")) {
            MonitorClient site = MonitorClient.of(stream);
            await().atMost(Duration.ofMinutes(2)).until(() -> stream.stdout().contains("snapshot"));
            try (CliProcess waitingProcess = start("stream", "--format", "jsonl", "--http", "0")) {
                sql(source, "ALTER TABLE " + MARKUP + " ADD note text");
                browser.open(site.url());
                browser.awaitText("#kind, #ddl", "stream", "ADD note text");
                assertThat(site.metrics()).containsEntry("pgtandem_standby", 0.0);
                MonitorClient.of(waitingProcess).awaitMetric("pgtandem_standby", 1);
            }
        }
    }

    @Test
    void aPortInUseIsRefusedBeforeAnythingChanges() throws Exception {
        try (ServerSocket taken = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            String address = "127.0.0.1:" + taken.getLocalPort();
            assertThat(start("run", "--http", address).exits(2).stderr())
                    .contains("could not listen on " + address, "hint: Give --http a free port");
        }
        for (String database : List.of(source, target)) {
            assertThat(sql(database, "SELECT to_regnamespace('pgtandem') IS NULL"))
                    .isEqualTo("t");
        }
    }

    @Test
    void withoutTheOptionNoneOfItIsLoaded() throws Exception {
        Map<String, String> logging = Map.of("JAVA_TOOL_OPTIONS", "-Xlog:class+load:file=classes");
        new CliProcess(
                        folder,
                        logging,
                        "run",
                        "--once",
                        "--source",
                        server.uri(source),
                        "--target",
                        server.uri("absent"))
                .exits(2);
        assertThat(Files.readString(folder.resolve("classes")))
                .contains("org.pgtandem.internal.subscription.SubscriptionRunner")
                .doesNotContain("org.pgtandem.cli.monitor", "io.micrometer", "io.prometheus", "httpserver");
    }

    @Test
    void tenThousandTablesArePagedAndFiltered() throws Exception {
        TableStatus[] tables = IntStream.range(0, 10_000)
                .mapToObj(number -> Samples.table(
                        "public.t%04d".formatted(number),
                        number < 9970 ? TableStatus.State.READY : TableStatus.State.COPYING,
                        number,
                        0.5,
                        8192))
                .toArray(TableStatus[]::new);
        try (Monitor monitor = monitor()) {
            monitor.watch(new SampleRun(() -> Samples.status(Status.State.COPYING, tables)));
            MonitorClient site = new MonitorClient(monitor.url());
            browser.open(site.url());
            browser.awaitText(
                    "#ready, #range, #tables tr:first-child", "9,970 of 10,000", "1 to 25 of 10,000", "t9970", "50%");
            assertThat(browser.count("#tables tr")).isEqualTo(25);
            browser.click("#next");
            browser.awaitText("#range, #tables", "26 to 50", "t9999", "t0000");
            browser.click("#states [value=copying]");
            browser.awaitText("#range", "1 to 25 of 30");
            browser.type("#filter", "T998");
            browser.awaitText("#range, #tables", "1 to 10 of 10", "t9989");
            browser.type("#filter", "%&");
            browser.awaitText("#range", "No tables");

            assertThat(site.metrics()).hasSizeLessThan(50).containsEntry("pgtandem_tables{state=\"copying\"}", 30.0);
            assertThat(site.get("/view").body()).hasSizeLessThan(100_000);
            assertThat(JSON.readTree(site.get("/status").body()).get("tables")).hasSize(10_000);
        }
    }

    @Test
    void itOnlyReadsAndOnlyUnderItsOwnName() throws Exception {
        try (Monitor monitor = monitor()) {
            MonitorClient site = new MonitorClient(monitor.url());
            for (String host : List.of("localhost", "LOCALHOST:1", "127.0.0.1:80", "[::1]:8")) {
                assertThat(site.send("GET", "/health", host).code()).as(host).isEqualTo(200);
            }
            for (String host : List.of("example.test", "localhost.example.test:80", "127.0.0.1.example.test")) {
                assertThat(site.send("GET", "/status", host).code()).as(host).isEqualTo(403);
            }
            for (String method : List.of("POST", "PUT", "DELETE", "OPTIONS")) {
                assertThat(site.send(method, "/", "localhost").code())
                        .as(method)
                        .isEqualTo(405);
            }
            MonitorClient.Response head = site.send("HEAD", "/", "localhost");
            assertThat(head.head()).contains("200", "text/html", "default-src 'none'");
            assertThat(head.body()).isEmpty();
            assertThat(site.get("/../version.txt").code()).isEqualTo(404);
            assertThat(site.get("/view?page=last").code()).isEqualTo(400);
            assertThat(site.get("/ready").body()).startsWith("not ready: starting");
        }
    }

    private static Monitor monitor() {
        return Monitor.open(InetSocketAddress.createUnresolved("127.0.0.1", 0), "Subscription", "default");
    }

    private static String[] seriesInAlertRules() throws IOException {
        String[] series = Pattern.compile("pgtandem_\\w+(\\{[^}]*})?")
                .matcher(Files.readString(Path.of("..", "packaging", "alerts.yml")))
                .results()
                .map(MatchResult::group)
                .toArray(String[]::new);
        assertThat(series).contains("pgtandem_lag_seconds", "pgtandem_retained_wal_bytes");
        return series;
    }

    private static JsonNode withoutChangingFields(String status) throws IOException {
        ObjectNode fields = (ObjectNode) JSON.readTree(status);
        for (String field : List.of("position", "lag_bytes", "lag_seconds", "retained_wal_bytes")) {
            assertThat(fields.remove(field).isNull()).isFalse();
        }
        return fields;
    }

    private CliProcess start(String... arguments) throws IOException {
        Map<String, String> environment = Map.of(
                "PGTANDEM_SOURCE", withPassword(source),
                "PGTANDEM_TARGET", withPassword(target),
                "PGTANDEM_PG_BIN", server.postgres().bin().toString());
        return new CliProcess(folder, environment, arguments);
    }

    private static String withPassword(String database) {
        return "postgresql://postgres:hunter2@127.0.0.1:" + server.port() + "/" + database;
    }

    private static String sql(String database, String text) throws SQLException {
        return Queries.run(server, database, text);
    }
}
