package org.pgtandem.benchmark;

import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.sandbox.Postgres;
import org.pgtandem.testing.Db;

/** Compares a workload with one ten times as large, in the same heap, and measures what an idle run and a status cost. */
final class ScaleBenchmark {
    private static final Duration IDLE = Duration.ofSeconds(20);

    private ScaleBenchmark() {}

    static void ofRows(Postgres postgres) {
        Harness harness = new Harness(postgres);
        for (double size : List.of(0.2, 2.0)) {
            System.out.printf(
                    "first copy of %,.0f rows: %.1f s%n",
                    3e6 * size,
                    harness.with(
                            source -> {
                                Workload.BULK.fill(source);
                                Workload.BULK.write(source, size);
                            },
                            PgtandemDriver::new,
                            Harness.Trial::copy));
        }
        for (double size : List.of(0.5, 5.0)) {
            System.out.printf(
                    "backlog of %,.0f transactions: %.1f s%n",
                    2e5 * size, harness.with(Workload.OLTP::fill, PgtandemDriver::new, trial -> {
                        trial.copy();
                        return trial.drain(Workload.OLTP, size);
                    }));
        }
    }

    static void ofTables(Postgres postgres) {
        Harness harness = new Harness(postgres);
        for (int count : List.of(10, 1000, 10_000)) {
            System.out.printf(
                    "%,d tables: %s%n",
                    count,
                    harness.with(source -> createTables(source, count), PgtandemDriver::new, ScaleBenchmark::measure));
        }
    }

    private static void createTables(Db source, int count) {
        source.sql(
                "SET synchronous_commit = off; SELECT format('CREATE TABLE t%s (id int PRIMARY KEY, n int); INSERT INTO t%1$s SELECT generate_series(1, 10)', i) FROM generate_series(1, "
                        + count + ") i \\gexec");
    }

    private static String measure(Harness.Trial<PgtandemDriver> trial) {
        double copy = trial.copy();
        PgtandemDriver ours = trial.driver();
        double status = Benchmarks.median(Stream.generate(() -> Benchmarks.seconds(() -> ours.command("status")))
                .limit(5)
                .toList());
        // The compiler is still at work just after a copy.
        Waits.sleep(IDLE.toMillis() / 2);
        Duration before = ours.processorTime();
        Waits.sleep(IDLE.toMillis());
        double idle = 100.0 * ours.processorTime().minus(before).toMillis() / IDLE.toMillis();
        return "first copy %.1f s, status %.2f s, idle %.1f%% of a core".formatted(copy, status, idle);
    }
}
