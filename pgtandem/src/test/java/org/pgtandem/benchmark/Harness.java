package org.pgtandem.benchmark;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.pgtandem.sandbox.Postgres;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.OpenConnection;

/** Sets up servers and times tools on them. Each timing has two fresh servers, and counts only if their databases end equal. */
final class Harness {
    private static final int LATENCY_SAMPLES = 1000;

    private final Postgres postgres;
    private final Map<String, String> settings = new HashMap<>(Benchmarks.SETTINGS);

    Harness(Postgres postgres) {
        this.postgres = postgres;
        settings.putAll(Map.of(
                "fsync",
                "on",
                "maintenance_work_mem",
                "256MB",
                "wal_retrieve_retry_interval",
                "50ms",
                "max_locks_per_transaction",
                "512"));
        if (Tool.PGLOGICAL.isInstalledFor(postgres)) {
            settings.put("shared_preload_libraries", "pglogical");
        }
    }

    /** Returns seconds. */
    double time(Tool tool, Workload workload) {
        return with(workload::fill, tool::between, trial -> {
            double copy = trial.copy();
            return switch (workload) {
                case COPY -> copy;
                case LATENCY -> trial.latency();
                default -> trial.drain(workload, 1);
            };
        });
    }

    <C extends ToolDriver, T> T with(Consumer<Db> fill, BiFunction<Db, Db, C> tool, Function<Trial<C>, T> measure) {
        try (Server from = Server.start(postgres, settings);
                Server to = Server.start(postgres, settings)) {
            if (settings.containsKey("shared_preload_libraries")) {
                from.allowOutputPlugin("pglogical_output");
            }
            Db source = Db.create(from, "");
            Db target = Db.create(to, "");
            fill.accept(source);
            C driver = tool.apply(source, target);
            T result;
            try {
                driver.prepare();
                result = measure.apply(new Trial<>(source, target, driver));
            } finally {
                driver.close();
            }
            assertThat(publicRows(target)).isNotEmpty().isEqualTo(publicRows(source));
            return result;
        }
    }

    private static List<String> publicRows(Db db) {
        return db.rows().stream().filter(line -> line.startsWith("public.")).toList();
    }

    /** One tool between two databases. Each method returns seconds. */
    record Trial<C extends ToolDriver>(Db source, Db target, C driver) {
        double copy() {
            checkpoint();
            return Benchmarks.seconds(driver::copy);
        }

        /** From the tool's start until the backlog's last row is readable. */
        double drain(Workload workload, double size) {
            driver.stop();
            workload.write(source, size);
            String flag = source.sql("INSERT INTO flags SELECT count(*) FROM flags RETURNING id");
            checkpoint();
            return Benchmarks.seconds(() -> {
                driver.resume();
                Benchmarks.await(target, "SELECT true FROM flags WHERE id = " + flag);
            });
        }

        double latency() {
            Process load = Benchmarks.start(
                    Benchmarks.pgbench(source, "--no-vacuum", "--client=2", "--rate=500", "--time=600"));
            try (OpenConnection writer = source.connect();
                    OpenConnection reader = target.connect()) {
                Benchmarks.await(target, "SELECT count(*) > 5000 FROM pgbench_history");
                List<Double> delays = IntStream.range(0, LATENCY_SAMPLES)
                        .mapToObj(flag -> Benchmarks.seconds(() -> replicateFlag(writer, reader, flag)))
                        .sorted()
                        .toList();
                load.destroy();
                Benchmarks.await(
                        source, "SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name = 'pgbench'");
                replicateFlag(writer, reader, LATENCY_SAMPLES);
                return delays.get(LATENCY_SAMPLES * 99 / 100);
            } finally {
                load.destroy();
            }
        }

        private static void replicateFlag(OpenConnection writer, OpenConnection reader, int flag) {
            writer.sql("INSERT INTO flags VALUES (" + flag + ")");
            Benchmarks.await(reader, "SELECT true FROM flags WHERE id = " + flag, Duration.ofNanos(300_000));
        }

        private void checkpoint() {
            source.sql("CHECKPOINT");
            target.sql("CHECKPOINT");
        }
    }
}
