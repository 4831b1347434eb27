package org.pgtandem.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.pgtandem.sandbox.Postgres;
import org.pgtandem.sandbox.Server;

/** The commands from the outside, between two real servers. Each test has a database of its own on both. */
class CommandsTest {
    private static final AtomicInteger DATABASES = new AtomicInteger();
    private static final Duration TIMEOUT = Duration.ofMinutes(1);
    private static Server source;
    private static Server target;

    private final String database = "test" + DATABASES.incrementAndGet();

    @TempDir
    Path folder;

    @BeforeAll
    static void startServers() {
        source = Server.start(Postgres.closestTo("13"), Map.of());
        target = Server.start(Postgres.closestTo("18"), Map.of());
    }

    @AfterAll
    static void removeServers() {
        source.close();
        target.close();
    }

    @BeforeEach
    void createDatabases() throws SQLException {
        for (Server server : new Server[] {source, target}) {
            try (Connection connection = Queries.connect(server, "postgres")) {
                connection.createStatement().execute("CREATE DATABASE " + database);
            }
        }
        sql(source, "CREATE TABLE items (id int PRIMARY KEY); INSERT INTO items VALUES (1), (2)");
    }

    @Test
    void aConflictIsShownAndThenSkippedOrWon() throws Exception {
        try (CliProcess run = start("run")) {
            start("wait").exits(0);
            sql(target, "INSERT INTO items VALUES (3), (4)");
            sql(source, "INSERT INTO items VALUES (3), (5)");
            sql(source, "INSERT INTO items VALUES (4)");
            start("wait").exits(1);
            assertThat(start("skip").exits(0).stdout())
                    .contains("INSERT of (id)=(3)", "target row: (id)=(3)", "with 2 INSERT public.items");
            run.terminate().exits(0);
        }
        assertThat(start("run", "--on-conflict", "sometimes").exits(2).stderr()).contains("source-wins");
        assertThat(start("run", "--once", "--on-conflict", "source-wins")
                        .exits(0)
                        .stderr())
                .contains("skipped the transaction", "overwrote (id)=(4)");
        assertThat(sql(target, "SELECT max(id) FROM items")).isEqualTo("4");
        assertThat(status(0).get("needs_verify").get(0).asText()).isEqualTo("public.items");
    }

    @Test
    void cutoverLiftsTheFenceOnASignalAndRunsTheHookWhenItSucceeds() throws Exception {
        try (CliProcess run = start("run")) {
            start("wait").exits(0);
            assertThat(start("cutover").exits(2).stderr()).contains("--yes");
            sql(source, "BEGIN; INSERT INTO items VALUES (3); PREPARE TRANSACTION 'open'");
            assertThat(start("cutover", "--fence", "rows").exits(2).stderr()).contains("database or selection");
            start("cutover", "--dry-run", "--fence", "selection").exits(0);
            assertThat(start("cutover", "--dry-run", "--fence", "database")
                            .exits(0)
                            .stdout())
                    .contains("expected pause", "'open'");
            try (CliProcess stopped = start("cutover", "--yes", "--max-downtime", "5m")) {
                await().atMost(TIMEOUT)
                        .ignoreExceptions()
                        .until(() -> sql(source, "SHOW default_transaction_read_only")
                                .equals("on"));
                assertThat(stopped.terminate().exits(1).stderr()).contains("the source takes writes as before");
            }
            sql(source, "COMMIT PREPARED 'open'");
            assertThat(start("cutover", "--abort").exits(0).stdout()).isEqualTo("No cutover to abort.\n");
            assertThat(start("cutover", "--yes", "--on-ready", "exit 3")
                            .exits(1)
                            .stderr())
                    .contains("exited with 3");
            CliProcess finished = start("cutover", "--yes", "--on-ready", "echo \"it's\" re'ad'y")
                    .exits(0);
            assertThat(finished.stderr()).contains("it's ready");
            assertThat(finished.stdout()).startsWith("The primary is now");
            assertThat(sql(target, "SELECT count(*) FROM items")).isEqualTo("3");
            assertThat(status(0).get("state").asText()).isEqualTo("cut-over");
            assertThat(start("drop", "--yes", "--unfence").exits(0).stdout()).contains("source: lifted the fence");
            run.exits(0);
        }
    }

    @Test
    void verifyPrintsTheKeysThatDifferAndRepairsThem() throws Exception {
        sql(
                source,
                "CREATE TABLE words (word text PRIMARY KEY); INSERT INTO words VALUES ('a'), ('b'), (E'two\\nlines')");
        try (CliProcess run = start("run")) {
            start("wait").exits(0);
            sql(target, "DELETE FROM words WHERE word > 'b'");
            assertThat(start("verify").exits(1).stdout())
                    .contains("public.words: different", "  missing  (word)=(two\\x0alines)\n", "NOT EQUAL");
            assertThat(start("verify", "items", "typo").exits(2).stderr()).contains("typo");
            JsonNode report = new ObjectMapper()
                    .readTree(start("verify", "--repair", "--json", "words")
                            .exits(0)
                            .stdout());
            assertThat(report.get("equal").asBoolean()).isTrue();
            assertThat(report.at("/comparisons/0/outcome").asText()).isEqualTo("repaired");
            assertThat(report.at("/comparisons/0/differences/0/key").asText()).isEqualTo("(word)=(two\nlines)");
            assertThat(start("verify").exits(0).stdout()).contains("Equal: 2 tables with 5 rows, the schema");
        }
    }

    @Test
    void tablesAreAddedResyncedAndRemoved() throws Exception {
        try (CliProcess run = start("run", "--table", "items")) {
            start("wait").exits(0);
            sql(source, "CREATE TABLE late AS SELECT 1 AS n");
            assertThat(start("add", "--wait", "late").exits(0).stdout()).isEqualTo("Adding public.late\n");
            sql(target, "UPDATE late SET n = 2");
            assertThat(start("resync", "late", "typo").exits(2).stderr()).contains("typo");
            start("resync", "--wait", "late").exits(0);
            assertThat(start("resync", "--sequences", "--wait").exits(0).stdout())
                    .contains("Resyncing the sequences");
            assertThat(start("resync", "--all", "--wait").exits(0).stdout()).contains("Resyncing public.late");
            assertThat(start("skip").exits(2).stderr()).contains("no conflict or DDL is blocking");
            assertThat(sql(target, "TABLE late")).isEqualTo("1");
            start("pause").exits(0);
            start("remove", "late").exits(0);
            assertThat(status(0).get("state").asText()).isEqualTo("paused");
            start("resume").exits(0);
            start("wait").exits(0);
            assertThat(status(0).get("tables")).hasSize(1);
            run.terminate().exits(0);
        }
    }

    @Test
    void runReplicatesUntilSigtermAndDropCleansUp() throws Exception {
        try (CliProcess run = start("run")) {
            start("wait").exits(0);
            sql(source, "INSERT INTO items VALUES (3)");
            start("wait", "--timeout", "1m").exits(0);
            assertThat(sql(target, "SELECT count(*) FROM items")).isEqualTo("3");
            JsonNode status = status(0);
            assertThat(status.get("state").asText()).isEqualTo("streaming");
            assertThat(status.at("/tables/0/name").asText()).isEqualTo("public.items");
            assertThat(status.at("/tables/0/state").asText()).isEqualTo("ready");

            run.terminate().exits(0);
            assertThat(run.stdout()).isEmpty();
            assertThat(run.stderr()).containsPattern("\\dZ INFO ").doesNotContain("\033", "DEBUG");
        }
        assertThat(start("status").exits(0).stdout()).contains("stopped");
        sql(source, "INSERT INTO items VALUES (4)");
        start("wait", "--timeout", "1s").exits(1);

        assertThat(start("drop", "--yes").exits(0).stdout()).contains("slot");
        assertThat(start("drop", "--yes").exits(0).stdout()).isEqualTo("Nothing to drop.\n");
        start("status").exits(2);
    }

    @Test
    void checkAndAFirstRunRefuseAnObstacle() throws Exception {
        sql(source, "CREATE TABLE notes (body text)");
        assertThat(start("check").exits(0).stdout()).contains("No obstacles");
        assertThat(start("check", "--keyless", "refuse").exits(2).stdout()).contains("obstacle: ", "notes");
        assertThat(start("run", "--keyless", "refuse").exits(2).stderr()).contains("notes");
    }

    @Test
    void aBlockedSubscriptionExitsWithOne() throws Exception {
        start("--name", "other", "run", "--once").exits(0);
        sql(target, "INSERT INTO items VALUES (3)");
        sql(source, "INSERT INTO items VALUES (3)");
        start("run", "--once", "--name", "other").exits(1);

        try (CliProcess run = start("run", "--name", "other")) {
            start("wait", "--name", "other").exits(1);
            JsonNode status = new ObjectMapper()
                    .readTree(start("status", "--json", "--name", "other")
                            .exits(1)
                            .stdout());
            assertThat(status.get("state").asText()).isEqualTo("blocked");
            assertThat(status.at("/error/table").asText()).isEqualTo("public.items");
            run.terminate().exits(0);
        }
    }

    @Test
    void runOnceThatIsStoppedEarlyExitsWithOne() throws Exception {
        // No slot can be created while this transaction is open.
        try (Connection open = Queries.connect(source, database)) {
            open.setAutoCommit(false);
            open.createStatement().execute("SELECT pg_current_xact_id()");
            try (CliProcess run = start("run", "--once")) {
                await().atMost(TIMEOUT)
                        .until(() -> !sql(
                                        source,
                                        "SELECT count(*) FROM pg_replication_slots WHERE database = current_database()")
                                .equals("0"));
                assertThat(run.terminate().exits(1).stderr()).contains("stopped before it had caught up");
            }
        }
    }

    @Test
    void watchRepeatsAndNeedsNoSource() throws Exception {
        start("run", "--once").exits(0);
        try (CliProcess watch =
                new CliProcess(folder, Map.of(), "status", "--watch", "--json", "--target", target.uri(database))) {
            await().atMost(TIMEOUT).until(() -> watch.stdout().lines().count() > 2);
            assertThat(new ObjectMapper()
                            .readTree(watch.stdout())
                            .get("lag_bytes")
                            .isNull())
                    .isTrue();
        }
    }

    private JsonNode status(int exitCode) throws Exception {
        return new ObjectMapper()
                .readTree(start("status", "--json").exits(exitCode).stdout());
    }

    private CliProcess start(String... arguments) throws IOException {
        Map<String, String> environment = Map.of(
                "PGTANDEM_SOURCE", source.uri(database),
                "PGTANDEM_TARGET", target.uri(database),
                "PGTANDEM_PG_BIN", target.postgres().bin().toString());
        return new CliProcess(folder, environment, arguments);
    }

    private String sql(Server server, String text) throws SQLException {
        return Queries.run(server, database, text);
    }
}
