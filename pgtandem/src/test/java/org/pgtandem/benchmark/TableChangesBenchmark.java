package org.pgtandem.benchmark;

import static org.pgtandem.benchmark.Benchmarks.median;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.AddOptions;
import org.pgtandem.model.RunOptions;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;

/**
 * Measures what adding and removing a table in a loop costs the other tables.
 */
public final class TableChangesBenchmark {
    private static final int ROUNDS = 5;
    private static final int SECONDS = 8;

    private TableChangesBenchmark() {}

    public static void main(String[] arguments) throws IOException {
        Map<String, String> settings = Map.of(
                "fsync",
                "on",
                "shared_buffers",
                "512MB",
                "max_wal_size",
                "8GB",
                "autovacuum",
                "off",
                "logical_decoding_work_mem",
                "64MB");
        try (Server source = Servers.start("18", settings);
                Server target = Servers.start("18", settings);
                Pair pair = new Pair(source, target)) {
            Waits.call(pgbench(pair, "-i", "-s", "10")::waitFor);
            pair.source.sql(
                    "CREATE TABLE extra (id int PRIMARY KEY, v text); INSERT INTO extra SELECT i, md5(i::text) FROM generate_series(1, 1000) i");
            pair.start(RunOptions.builder().exclude("extra"));
            pair.await();
            for (String rate : arguments) {
                Process load = pgbench(pair, "-n", "-M", "prepared", "-c", "4", "-T", "3600", "-R", rate);
                try {
                    compare(pair, rate);
                } finally {
                    load.destroy();
                }
            }
        }
    }

    private static void compare(Pair pair, String offered) {
        measure(pair, true);
        List<Double> alone = new ArrayList<>();
        List<Double> beside = new ArrayList<>();
        for (int round = 0; round < ROUNDS; round++) {
            alone.add(measure(pair, false));
            beside.add(measure(pair, true));
        }
        System.out.printf(
                "offered %s/s: median %.0f/s alone, %.0f/s beside the loop, %+.1f%%%n",
                offered, median(alone), median(beside), 100 * (median(beside) / median(alone) - 1));
    }

    /** Source transactions applied per second. Each leaves one row of history. */
    private static double measure(Pair pair, boolean loop) {
        try (OpenConnection reader = pair.target.connect()) {
            pair.await();
            String count = "SELECT count(*) FROM pgbench_history";
            long before = Long.parseLong(reader.sql(count));
            long began = System.nanoTime();
            int cycles = 0;
            while (System.nanoTime() - began < SECONDS * 1_000_000_000L) {
                if (loop) {
                    pair.subscription()
                            .add(List.of("extra"), AddOptions.defaults().replacing(true));
                    pair.await();
                    pair.subscription().remove(List.of("extra"));
                    pair.await();
                    cycles++;
                } else {
                    Waits.sleep(100);
                }
            }
            double rate = (Long.parseLong(reader.sql(count)) - before) * 1e9 / (System.nanoTime() - began);
            System.out.printf("  %.0f/s with %d cycles%n", rate, cycles);
            return rate;
        }
    }

    private static Process pgbench(Pair pair, String... options) throws IOException {
        return Benchmarks.pgbench(pair.source, options)
                .redirectErrorStream(true)
                .redirectOutput(ProcessBuilder.Redirect.DISCARD)
                .start();
    }
}
