package org.pgtandem.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.pgtandem.sandbox.Pooler;
import org.pgtandem.sandbox.Postgres;
import org.pgtandem.sandbox.Server;

/** Runs the script of docs/guides/pgbouncer.md against a real PgBouncer, whose clients never reconnect or retry. */
class PgBouncerCutoverTest {
    private static final Duration TIMEOUT = Duration.ofMinutes(1);
    private static final String PAUSE = "./pooler pause";

    @TempDir
    Path folder;

    private Map<String, String> environment = Map.of();

    @Test
    void clientsWaitThroughAbortsACutoverAndAFailback() throws Exception {
        try (Server source = Server.start(Postgres.closestTo("13"), Map.of());
                Server target = Server.start(Postgres.closestTo("18"), Map.of())) {
            Queries.run(source, "postgres", "CREATE TABLE sale (id serial PRIMARY KEY)");
            Path address = source.writeFile("shop.ini", "shop = " + addressOf(source) + "\n");
            String manual = Files.readString(Path.of("../docs/guides/pgbouncer.md"));
            int start = manual.indexOf("#!/bin/sh");
            String script = manual.substring(start, manual.indexOf("```", start));
            assertThat(Files.writeString(folder.resolve("pooler"), script)
                            .toFile()
                            .setExecutable(true))
                    .isTrue();
            try (Pooler pooler = Pooler.startWithDatabases(source, address)) {
                environment = Map.of(
                        "PGTANDEM_SOURCE", source.uri("postgres"),
                        "PGTANDEM_TARGET", target.uri("postgres"),
                        "PGTANDEM_PG_BIN", target.postgres().bin().toString(),
                        "PATH", target.postgres().bin() + ":" + System.getenv("PATH"),
                        "POOLER_FILE", address.toString(),
                        "POOLER_CONSOLE", pooler.uri("pgbouncer"));
                Clients clients = new Clients(pooler);
                try (CliProcess run = new CliProcess(folder, environment, "run");
                        clients) {
                    new CliProcess(folder, environment, "wait").exits(0);
                    abortInEachWay(source, target, clients);
                    moveAndMoveBack(source, target, clients);
                }
                assertThat(clients.errors).isEmpty();
                assertThat(Queries.run(source, "postgres", "SELECT count(*) FROM sale"))
                        .isEqualTo(String.valueOf(clients.commits.get()));
            }
        }
    }

    private void abortInEachWay(Server source, Server target, Clients clients) throws Exception {
        // The prepared transaction keeps the cutover waiting with the fence up.
        Queries.run(source, "postgres", "BEGIN; SELECT pg_current_xact_id(); PREPARE TRANSACTION 'open'");
        assertThat(cutover(PAUSE, target, "--max-downtime", "3s").exits(1).stderr())
                .contains("longer than --max-downtime");
        Queries.run(source, "postgres", "COMMIT PREPARED 'open'");
        assertThat(hooksRun()).isEqualTo("before abort");
        clients.awaitMore();

        try (CliProcess hanging = cutover(PAUSE + "; sleep 600 & echo $! > pid.new; mv pid.new pid; wait", target)) {
            await().atMost(TIMEOUT).until(() -> Files.exists(folder.resolve("pid")));
            assertThat(hanging.terminate().exits(1).stderr()).contains("was stopped");
        }
        long sleeper = Long.parseLong(Files.readString(folder.resolve("pid")).strip());
        assertThat(ProcessHandle.of(sleeper).flatMap(process -> process.info().command()))
                .isEmpty();
        assertThat(hooksRun()).isEqualTo("before abort");
        clients.awaitMore();

        cutover(PAUSE + "; kill -9 $PPID", target).exits(137);
        cutover(PAUSE, target, "--abort").exits(0);
        assertThat(hooksRun()).isEqualTo("before abort");
        clients.awaitMore();
    }

    private void moveAndMoveBack(Server source, Server target, Clients clients) throws Exception {
        cutover(PAUSE + "; kill -9 $PPID", target, "--reverse").exits(137);
        cutover(PAUSE, target, "--reverse").exits(0);
        assertThat(hooksRun()).isEqualTo("before before ready");
        clients.awaitMore();
        assertThat(clients.lastPort.get()).isEqualTo(target.port());

        assertThat(cutover(PAUSE, target, "--reverse").exits(0).stdout()).contains("already. Nothing was changed.");
        assertThat(hooksRun()).isEmpty();

        cutover(PAUSE, source, "--failback").exits(0);
        assertThat(hooksRun()).isEqualTo("before ready");
        clients.awaitMore();
        assertThat(clients.lastPort.get()).isEqualTo(source.port());
    }

    private CliProcess cutover(String beforeFence, Server to, String... more) throws IOException {
        List<String> words = new ArrayList<>(List.of(
                "cutover",
                "--yes",
                "--before-fence",
                "echo before >> hooks; " + beforeFence,
                "--on-abort",
                "echo abort >> hooks; ./pooler resume",
                "--on-ready",
                "echo ready >> hooks; ./pooler switch '" + addressOf(to) + "'"));
        words.addAll(List.of(more));
        return new CliProcess(folder, environment, words.toArray(String[]::new));
    }

    /** Since the last call. */
    private String hooksRun() throws IOException {
        Path file = folder.resolve("hooks");
        String hooks = String.join(" ", Files.readAllLines(file));
        Files.writeString(file, "");
        return hooks;
    }

    private static String addressOf(Server server) {
        return "host=127.0.0.1 port=" + server.port() + " dbname=postgres user=postgres";
    }

    /** Each keeps one connection, and stops at its first error. */
    private static final class Clients implements AutoCloseable {
        final AtomicLong commits = new AtomicLong();
        final AtomicLong lastPort = new AtomicLong();
        final Queue<SQLException> errors = new ConcurrentLinkedQueue<>();
        private final List<Thread> threads;
        private volatile boolean closed;

        Clients(Pooler pooler) {
            String url = "jdbc:" + pooler.uri("shop").replace("postgres@", "")
                    + "?user=postgres&preferQueryMode=simple&socketTimeout=120";
            threads =
                    Stream.generate(() -> new Thread(() -> write(url))).limit(4).toList();
            threads.forEach(Thread::start);
        }

        void awaitMore() {
            long wanted = commits.get() + 20;
            await().atMost(TIMEOUT).until(() -> commits.get() >= wanted || !errors.isEmpty());
            assertThat(errors).isEmpty();
        }

        private void write(String url) {
            try (Connection connection = DriverManager.getConnection(url)) {
                connection.setAutoCommit(false);
                while (!closed) {
                    try (ResultSet row = connection
                            .createStatement()
                            .executeQuery(
                                    "INSERT INTO sale DEFAULT VALUES RETURNING inet_server_port(), pg_sleep(0.01)")) {
                        row.next();
                        lastPort.set(row.getLong(1));
                    }
                    connection.commit();
                    commits.incrementAndGet();
                }
            } catch (SQLException failure) {
                errors.add(failure);
            }
        }

        @Override
        public void close() {
            closed = true;
            await().atMost(Duration.ofMinutes(3)).until(() -> threads.stream().noneMatch(Thread::isAlive));
        }
    }
}
