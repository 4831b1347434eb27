package org.pgtandem.benchmark;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.benchmark.Benchmarks.median;
import static org.pgtandem.benchmark.Benchmarks.pgbench;
import static org.pgtandem.benchmark.Benchmarks.run;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
import org.pgtandem.sandbox.Postgres;
import org.pgtandem.sandbox.Server;
import org.pgtandem.sandbox.ServerModule;
import org.pgtandem.testing.Db;

/** Times each reader of changes on one backlog, from its start until it has written every change to a file. */
public final class StreamBenchmark {
    private static final String TABLE = "\"table\":\"pgbench_";
    private static final int ROUNDS = 3;
    private static final int CLIENTS = 4;
    private static final int TRANSACTIONS = 200_000;
    private static final int EVENTS = 4 * TRANSACTIONS;

    private final Db source;
    private String end;

    /** Makes a slot of a given name before the backlog, and the program that reads it afterwards. */
    private record ChangeReader(String title, Consumer<String> prepare, Function<String, ProcessBuilder> program) {}

    private StreamBenchmark(Db source) {
        this.source = source;
    }

    public static void main(String[] arguments) throws IOException {
        try (Server server = Server.start(Postgres.with(ServerModule.WAL2JSON), Benchmarks.SETTINGS)) {
            server.allowOutputPlugin("wal2json");
            new StreamBenchmark(Db.create(server, "")).compare();
        }
    }

    private void compare() throws IOException {
        run(pgbench(source, "-i", "-s", "10"));
        source.sql(
                "CREATE PUBLICATION debezium FOR TABLE pgbench_accounts, pgbench_branches, pgbench_tellers, pgbench_history");
        List<ChangeReader> readers = List.of(
                wal2json("1"),
                wal2json("2"),
                debezium(),
                ours("jsonl"),
                ours("wal2json", "-o", "format-version=1"),
                ours("wal2json", "-o", "format-version=2"),
                ours("debezium", "-o", "schemas.enable=false"));
        for (int turn = 0; turn < ROUNDS * readers.size(); turn++) {
            readers.get(turn % readers.size()).prepare().accept("turn" + turn);
        }
        run(pgbench(source, "-n", "-M", "prepared", "-c", "" + CLIENTS, "-t", "" + TRANSACTIONS / CLIENTS));
        end = source.sql("SELECT pg_current_wal_insert_lsn(); CHECKPOINT");
        Map<String, List<Double>> times = new LinkedHashMap<>();
        for (int turn = 0; turn < ROUNDS * readers.size(); turn++) {
            ChangeReader reader = readers.get(turn % readers.size());
            times.computeIfAbsent(reader.title(), unused -> new ArrayList<>())
                    .add(time(reader.program().apply("turn" + turn)));
        }
        times.forEach((title, seconds) -> System.out.printf(
                "%-50s %5.1f s (%.1f to %.1f) %,9.0f events/s%n",
                title, median(seconds), Collections.min(seconds), Collections.max(seconds), EVENTS / median(seconds)));
    }

    /** Every format names the table once in each event, and jsonl also in the four tables' definitions. */
    private static double time(ProcessBuilder program) throws IOException {
        Path output = Files.createTempFile("pgtandem-benchmark", ".json");
        double seconds = Benchmarks.seconds(() -> run(program.redirectOutput(output.toFile())));
        try (Stream<String> lines = Files.lines(output, ISO_8859_1)) {
            assertThat(lines.mapToLong(StreamBenchmark::countEvents).sum())
                    .as("events from %s", program.command())
                    .isBetween((long) EVENTS, EVENTS + 4L);
        }
        Files.delete(output);
        return seconds;
    }

    private static long countEvents(String line) {
        long count = 0;
        for (int index = line.indexOf(TABLE); index >= 0; index = line.indexOf(TABLE, index + 1)) {
            count++;
        }
        return count;
    }

    private ChangeReader wal2json(String version) {
        return new ChangeReader(
                "pg_recvlogical, wal2json version " + version,
                slot -> createSlot(slot, "wal2json"),
                slot -> new ProcessBuilder(
                        source.server()
                                .postgres()
                                .bin()
                                .resolve("pg_recvlogical")
                                .toString(),
                        "--dbname",
                        source.uri(),
                        "--slot",
                        slot,
                        "--start",
                        "--no-loop",
                        "--endpos",
                        end,
                        "--fsync-interval",
                        "0",
                        "--option",
                        "format-version=" + version,
                        "--file",
                        "-"));
    }

    private ChangeReader debezium() {
        return new ChangeReader(
                "Debezium's embedded engine",
                slot -> createSlot(slot, "pgoutput"),
                slot -> new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "-Xmx256m",
                        "-cp",
                        System.getProperty("java.class.path"),
                        DebeziumReader.class.getName(),
                        "" + source.server().port(),
                        source.name(),
                        slot,
                        "" + EVENTS));
    }

    private ChangeReader ours(String format, String... options) {
        Function<String, ProcessBuilder> program = name -> {
            ProcessBuilder builder = Benchmarks.pgtandem(
                    "stream", "--source", source.uri(), "--name", name, "--no-snapshot", "--once", "--format", format);
            builder.command().addAll(List.of(options));
            return builder;
        };
        return new ChangeReader(
                "pgtandem " + format + " " + String.join(" ", options), name -> run(program.apply(name)), program);
    }

    private void createSlot(String name, String plugin) {
        source.sql("SELECT pg_create_logical_replication_slot('" + name + "', '" + plugin + "')");
    }
}
