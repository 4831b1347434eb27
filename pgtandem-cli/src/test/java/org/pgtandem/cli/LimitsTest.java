package org.pgtandem.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.pgtandem.sandbox.Postgres;
import org.pgtandem.sandbox.Server;

/** Input at and past the stated limits. In a heap of 60 MB, a row may take nearly 10 MB. */
class LimitsTest {
    private static final AtomicInteger DATABASES = new AtomicInteger();
    private static Server server;

    private final String source = "source" + DATABASES.incrementAndGet();
    private final String target = "target" + DATABASES.get();

    @TempDir
    Path folder;

    @BeforeAll
    static void startServer() {
        server = Server.start(Postgres.closestTo("18"), Map.of());
    }

    @AfterAll
    static void removeServer() {
        server.close();
    }

    @BeforeEach
    void createDatabases() throws SQLException {
        Queries.run(server, "postgres", "CREATE DATABASE " + source);
        Queries.run(server, "postgres", "CREATE DATABASE " + target);
        Queries.run(server, source, "CREATE TABLE files (id int PRIMARY KEY, body text)");
    }

    @Test
    void aRowPastTheLimitIsNamedAndArrivesOnceTheHeapIsRaised() throws Exception {
        insert(1, 9);
        start(60, "run", "--once").exits(0);
        insert(2, 9);
        Queries.run(server, source, "UPDATE files SET body = body || 'x' WHERE id = 1");
        start(60, "run", "--once").exits(0);

        insert(3, 12);
        assertThat(start(60, "run", "--once").exits(1).stderr()).contains("is too large for the heap", "-Xmx91m");
        start(91, "run", "--once").exits(0);
        assertThat(Queries.run(server, target, "SELECT sum(length(body)) FROM files"))
                .isEqualTo(String.valueOf((30 << 20) + 1));
    }

    @Test
    void aRowPastTheLimitInACopyOrASnapshotIsNamedEvenIfItIsLargerThanTheHeap() throws Exception {
        insert(1, 12);
        assertThat(start(60, "run", "--once").exits(1).stderr()).contains("a row of table public.files", "-Xmx91m");
        assertThat(start(60, "stream", "--format", "jsonl", "--once", "--name", "log")
                        .exits(1)
                        .stderr())
                .contains("a row of table public.files");

        Queries.run(server, source, "TRUNCATE files");
        insert(1, 70);
        for (String command : List.of("run --once", "stream --format jsonl --once --name log")) {
            assertThat(start(60, command.split(" ")).exits(1).stderr())
                    .contains("six times the largest row", "JAVA_OPTS")
                    .doesNotContain("OutOfMemoryError");
        }
    }

    @Test
    void tooManyTablesAreRefusedBeforeAnythingIsMade() throws Exception {
        Queries.run(
                server,
                source,
                "DO $$ BEGIN FOR n IN 1..1100 LOOP EXECUTE format('CREATE TABLE t%s (id int)', n); END LOOP; END $$");

        assertThat(start(24, "run").exits(2).stderr()).contains("1101 tables are too many for the heap", "-Xmx33m");
        assertThat(Queries.run(server, source, "SELECT count(*) FROM pg_publication"))
                .isEqualTo("0");
    }

    @Test
    void aFileThatIsNoSettingsFileIsRefusedUnread() throws Exception {
        Files.write(folder.resolve("large.crt"), new byte[9 << 20]);
        assertThat(start(24, "check", "--config", "/dev/zero").exits(2).stderr())
                .contains("larger than 2 MB");
        assertThat(start(60, "check", "--source", server.uri(source) + "?sslmode=verify-ca&sslrootcert=large.crt")
                        .exits(2)
                        .stderr())
                .contains("larger than 8 MB");
    }

    private void insert(int id, int megabytes) throws SQLException {
        Queries.run(server, source, "INSERT INTO files VALUES (%d, repeat('x', %d))".formatted(id, megabytes << 20));
    }

    private CliProcess start(int heapMegabytes, String... arguments) throws IOException {
        return new CliProcess(
                folder,
                Map.of(
                        "PGTANDEM_SOURCE", server.uri(source),
                        "PGTANDEM_TARGET", server.uri(target),
                        "PGTANDEM_PG_BIN", server.postgres().bin().toString(),
                        "JDK_JAVA_OPTIONS", "-XX:+UseSerialGC -Xmx" + heapMegabytes + "m"),
                arguments);
    }
}
