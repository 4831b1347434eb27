package org.pgtandem.benchmark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.benchmark.Benchmarks.await;
import static org.pgtandem.benchmark.Benchmarks.pgbench;
import static org.pgtandem.benchmark.Benchmarks.run;
import static org.pgtandem.benchmark.Benchmarks.seconds;
import static org.pgtandem.testing.Conditions.eventually;

import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.kafka.testing.Broker;
import org.pgtandem.kafka.testing.Connectors;
import org.pgtandem.kafka.testing.Worker;
import org.pgtandem.sandbox.Postgres;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Pair;

/** Measures one topic's throughput through each connector, and what each further database costs a worker and the source. */
public final class KafkaBenchmark {
    private static final Duration IDLE = Duration.ofSeconds(20);
    private static final int TRANSACTIONS = 200_000;

    private final Server source;
    private final Server target;
    private final Worker worker;

    private KafkaBenchmark(Server source, Server target, Worker worker) {
        this.source = source;
        this.target = target;
        this.worker = worker;
    }

    public static void main(String[] arguments) {
        Map<String, String> settings = new HashMap<>(Benchmarks.SETTINGS);
        settings.putAll(Map.of("max_connections", "300", "max_replication_slots", "120", "max_wal_senders", "120"));
        try (Server source = Server.start(Postgres.closestTo("18"), settings);
                Server target = Server.start(Postgres.closestTo("18"), settings);
                Worker worker = new Worker(Broker.shared(), "benchmark", Map.of()).awaitReady()) {
            KafkaBenchmark benchmark = new KafkaBenchmark(source, target, worker);
            benchmark.manyDatabases(1);
            benchmark.manyDatabases(41);
            benchmark.oneTopic();
        }
    }

    private void oneTopic() {
        Pair pair = new Pair(source, target);
        run(pgbench(pair.source, "-i", "-q", "-s", "10"));
        pair.target.sql(pair.source.dump());
        report("first snapshot of 1,000,110 rows", pair, 0, () -> {
            worker.putConnector("source", Connectors.source(List.of(pair)));
            awaitSnapshot(pair);
        });
        for (int round = 1; round <= 3; round++) {
            command("source", "stop", "STOPPED");
            Benchmarks.awaitIdleSlots(pair.source);
            run(pgbench(pair.source, "-n", "-M", "prepared", "-c", "4", "-t", "" + TRANSACTIONS / 4));
            String end = pair.source.sql("SELECT pg_current_wal_flush_lsn()");
            report("backlog of 200,000 transactions", pair, round * TRANSACTIONS, () -> {
                command("source", "resume", "RUNNING");
                awaitConfirmed(pair.source, end);
            });
        }
        assertThat(pair.target.rows()).isEqualTo(pair.source.rows());
    }

    /** The two connectors run in turn, as they would on machines of their own. */
    private void report(String work, Pair pair, int history, Runnable writing) {
        double written = seconds(writing);
        double applied = seconds(() -> {
            if (history == 0) {
                worker.putConnector("sink", Connectors.sink(List.of(pair), 1));
            } else {
                command("sink", "resume", "RUNNING");
            }
            awaitApplied(pair, history);
        });
        command("sink", "stop", "STOPPED");
        System.out.printf("%s: source connector %.1f s, sink connector %.1f s%n", work, written, applied);
    }

    /** Counting the rows would take the processor from the sink, so that waits for the last commit's time. */
    private static void awaitApplied(Pair pair, int history) {
        await(pair.target, "SELECT to_regclass('pgtandem.sinks') IS NOT NULL");
        String last = pair.source.sql("SELECT coalesce(max(mtime)::timestamptz, '-infinity') FROM pgbench_history");
        await(pair.target, "SELECT bool_or(source_time >= '" + last + "') FROM pgtandem.sinks");
        await(pair.target, "SELECT count(*) = " + history + " FROM pgbench_history");
    }

    private void manyDatabases(int count) {
        List<Pair> pairs = new ArrayList<>();
        for (int number = 0; number < count; number++) {
            Pair pair = new Pair(source, target);
            pair.source.sql(
                    "SELECT format('CREATE TABLE t%s (id serial PRIMARY KEY); INSERT INTO t%1$s DEFAULT VALUES', i) FROM generate_series(1, 10) i \\gexec");
            pairs.add(pair);
        }
        worker.putConnector("many" + count, Connectors.source(pairs));
        pairs.forEach(KafkaBenchmark::awaitSnapshot);
        Db other = Db.create(source, "");
        run(pgbench(other, "-i", "-q", "-s", "1"));
        Waits.sleep(IDLE.toMillis());

        Duration workerBefore = processorTime(worker.handle());
        Duration sourceBefore = sessionsTime(other);
        Waits.sleep(IDLE.toMillis());
        System.out.printf(
                "%d databases, idle: worker %.1f%% of a core, source %.1f%%, heap %d MB, %d threads, %s connections%n",
                count,
                100.0 * processorTime(worker.handle()).minus(workerBefore).toMillis() / IDLE.toMillis(),
                100.0 * sessionsTime(other).minus(sourceBefore).toMillis() / IDLE.toMillis(),
                liveHeapMegabytes(),
                jcmd("Thread.print")
                        .lines()
                        .filter(line -> line.startsWith("\""))
                        .count(),
                other.sql("SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE 'pgtandem%'"));
        reportOthersWal(other, pairs);

        assertThat(worker.request("DELETE", "/connectors/many" + count, null).status())
                .isEqualTo(204);
        Benchmarks.awaitIdleSlots(other);
        pairs.forEach(Pair::close);
        other.drop();
    }

    /** Each slot reads all of its server's WAL, also that of other databases. */
    private void reportOthersWal(Db other, List<Pair> pairs) {
        Duration before = sessionsTime(other);
        String start = other.sql("SELECT pg_current_wal_flush_lsn()");
        run(pgbench(other, "-n", "-M", "prepared", "-R", "500", "-T", "20"));
        String end = other.sql("SELECT pg_current_wal_flush_lsn()");
        pairs.forEach(pair -> awaitConfirmed(pair.source, end));
        System.out.printf(
                "  beside 500 transactions a second in another database (%s of WAL in 20 s): source %.1f%% of a core%n",
                other.sql("SELECT pg_size_pretty('" + end + "'::pg_lsn - '" + start + "')"),
                100.0 * sessionsTime(other).minus(before).toMillis() / IDLE.toMillis());
    }

    private static void awaitSnapshot(Pair pair) {
        await(pair.source, "SELECT to_regclass('pgtandem.stream_tables') IS NOT NULL");
        await(pair.source, "SELECT bool_or(standing = 'CURRENT') FROM pgtandem.stream_tables");
        awaitConfirmed(pair.source, pair.source.sql("SELECT max(since) FROM pgtandem.stream_tables"));
    }

    private static void awaitConfirmed(Db source, String position) {
        await(
                source,
                "SELECT bool_and(confirmed_flush_lsn >= '" + position
                        + "') FROM pg_replication_slots WHERE database = current_database() AND NOT temporary");
    }

    private void command(String connector, String verb, String state) {
        worker.request("PUT", "/connectors/" + connector + "/" + verb, null);
        eventually(
                () -> assertThat(worker.status(connector).at("/connector/state").asText())
                        .isEqualTo(state));
    }

    private long liveHeapMegabytes() {
        return Pattern.compile("(?m)^Total +\\d+ +(\\d+)")
                .matcher(jcmd("GC.class_histogram"))
                .results()
                .mapToLong(total -> Long.parseLong(total.group(1)) >> 20)
                .findFirst()
                .orElseThrow();
    }

    private String jcmd(String command) {
        return run(new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "jcmd").toString(),
                "" + worker.handle().pid(),
                command));
    }

    /** The processor time of our sessions on a server, walsenders included. */
    private static Duration sessionsTime(Db db) {
        return db.sql("SELECT pid FROM pg_stat_activity WHERE application_name LIKE 'pgtandem%'")
                .lines()
                .flatMap(pid -> ProcessHandle.of(Long.parseLong(pid)).stream())
                .map(KafkaBenchmark::processorTime)
                .reduce(Duration.ZERO, Duration::plus);
    }

    private static Duration processorTime(ProcessHandle process) {
        return process.info().totalCpuDuration().orElseThrow();
    }
}
