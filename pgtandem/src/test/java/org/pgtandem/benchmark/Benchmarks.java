package org.pgtandem.benchmark;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Servers;

/** What the benchmarks share. They are no tests; docs/reference/performance.md says how to run them. */
final class Benchmarks {
    static final Map<String, String> SETTINGS = Map.of(
            "shared_buffers",
            "1GB",
            "max_wal_size",
            "16GB",
            "checkpoint_timeout",
            "1h",
            "autovacuum",
            "off",
            "logical_decoding_work_mem",
            "64MB");

    static final Path RESULTS = Path.of("target", "benchmark");

    private static final Duration TIMEOUT = Duration.ofMinutes(15);

    private Benchmarks() {}

    static Process start(ProcessBuilder program) {
        try {
            return program.redirectErrorStream(true)
                    .redirectOutput(ProcessBuilder.Redirect.DISCARD)
                    .start();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    static void await(Db db, String condition) {
        try (OpenConnection connection = db.connect()) {
            await(connection, condition, Duration.ofMillis(20));
        }
    }

    static void await(OpenConnection connection, String condition, Duration pause) {
        long began = System.nanoTime();
        while (!"t".equals(connection.sql(condition))) {
            if (System.nanoTime() - began > TIMEOUT.toNanos()) {
                throw new AssertionError("this never held: " + condition);
            }
            LockSupport.parkNanos(pause.toNanos());
        }
    }

    static void awaitIdleSlots(Db source) {
        await(source, "SELECT count(*) = 0 FROM pg_replication_slots WHERE active");
    }

    static ProcessBuilder pgbench(Db db, String... options) {
        List<String> command =
                new ArrayList<>(List.of(Servers.programs().resolve("pgbench").toString()));
        command.addAll(List.of(options));
        command.add(db.uri());
        return new ProcessBuilder(command);
    }

    /** The launcher of the checkout that is the working directory, with the heap that the docs promise to be enough. */
    static ProcessBuilder pgtandem(String... arguments) {
        List<String> command = new ArrayList<>(List.of("bin/pgtandem"));
        command.addAll(List.of(arguments));
        ProcessBuilder builder = new ProcessBuilder(command);
        builder.environment().put("JAVA_OPTS", "-Xmx256m");
        return builder;
    }

    static ProcessBuilder pgtandem(Db source, Db target, String... arguments) {
        ProcessBuilder builder = pgtandem(arguments);
        builder.environment()
                .putAll(Map.of(
                        "PGTANDEM_SOURCE",
                        source.uri(),
                        "PGTANDEM_TARGET",
                        target.uri(),
                        "PGTANDEM_PG_BIN",
                        Servers.programs().toString()));
        return builder;
    }

    /** Five million rows: pgbench's with foreign keys, and a wider table with four indexes. */
    static void fillForCopy(Db source) {
        run(pgbench(source, "-i", "-q", "-s", "20", "--foreign-keys"));
        source.sql("""
            CREATE TABLE visits AS
            SELECT n::bigint AS id, hashint4(n) & 65535 AS visitor, md5(n::text)::uuid AS token, 'page-' || md5((-n)::text) AS path,
                   timestamptz '2025-01-01' + n * interval '1 second' AS at, (n % 9973 / 100.0)::numeric(8, 2) AS spent
            FROM generate_series(1, 3000000) n;
            ALTER TABLE visits ADD PRIMARY KEY (id), ADD UNIQUE (token);
            CREATE INDEX ON visits (visitor);
            CREATE INDEX ON visits (at);
            """);
        source.sql("VACUUM ANALYZE");
    }

    /** Runs a program to its end, which must be a success, and returns what it printed unless that is redirected. */
    static String run(ProcessBuilder program) {
        try {
            Path errors = Files.createTempFile("pgtandem-benchmark", ".log");
            Process process = program.redirectError(errors.toFile()).start();
            String output = new String(process.getInputStream().readAllBytes(), UTF_8);
            assertThat(process.onExit().join().exitValue())
                    .as(Files.readString(errors))
                    .isZero();
            Files.delete(errors);
            return output;
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    static double seconds(Runnable work) {
        long began = System.nanoTime();
        work.run();
        return (System.nanoTime() - began) / 1e9;
    }

    static double median(List<Double> values) {
        return values.stream().sorted().toList().get(values.size() / 2);
    }
}
