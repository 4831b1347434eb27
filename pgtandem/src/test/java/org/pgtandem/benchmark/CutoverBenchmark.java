package org.pgtandem.benchmark;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Servers;

/**
 * How long an application goes without writes in a cutover, as it sees that itself: the longest time between two
 * acknowledged transactions. Its clients have both hosts, and reconnect to the one that takes writes.
 */
public final class CutoverBenchmark {
    private static final int CLIENTS = 8;
    private static final int PER_SECOND = 500;
    private static final int ROUNDS = 6;

    private static final String TRANSACTION = """
            WITH account AS (UPDATE pgbench_accounts SET abalance = abalance + 1 WHERE aid = ?),
                teller AS (UPDATE pgbench_tellers SET tbalance = tbalance + 1 WHERE tid = ?),
                branch AS (UPDATE pgbench_branches SET bbalance = bbalance + 1 WHERE bid = ?)
            INSERT INTO pgbench_history (delta, mtime) VALUES (1, now())
            """;

    private final String url;
    private final AtomicLong acknowledged = new AtomicLong();
    private final AtomicLong lastAcknowledgedAt = new AtomicLong(System.nanoTime());
    private final AtomicLong longestGap = new AtomicLong();
    private volatile boolean stopped;

    private CutoverBenchmark(Db source, Db target) {
        url = "jdbc:postgresql://127.0.0.1:" + source.server().port() + ",127.0.0.1:"
                + target.server().port() + "/postgres?user=postgres&targetServerType=primary&hostRecheckSeconds=0";
    }

    public static void main(String[] arguments) throws IOException {
        try (Server from = Servers.start("18", Benchmarks.SETTINGS);
                Server to = Servers.start("18", Benchmarks.SETTINGS)) {
            Db source = new Db(from, "postgres", "postgres");
            Db target = new Db(to, "postgres", "postgres");
            Benchmarks.run(Benchmarks.pgbench(source, "-i", "-q", "-s", "10"));
            Process run = Benchmarks.pgtandem(source, target, "run").inheritIO().start();
            try {
                Benchmarks.run(Benchmarks.pgtandem(source, target, "wait", "--timeout", "5m"));
                new CutoverBenchmark(source, target).measure(source, target);
            } finally {
                run.destroy();
                run.onExit().join();
            }
        }
    }

    private void measure(Db source, Db target) {
        List<Thread> clients = Stream.generate(() -> new Thread(this::keepWriting))
                .limit(CLIENTS)
                .toList();
        clients.forEach(Thread::start);
        List<Double> gaps = new ArrayList<>();
        for (int round = 0; round < ROUNDS; round++) {
            double seconds = Benchmarks.seconds(() -> awaitMore(5 * PER_SECOND));
            longestGap.set(0);
            String reported = Benchmarks.run(
                    round % 2 == 0
                            ? Benchmarks.pgtandem(source, target, "cutover", "--yes", "--reverse")
                            : Benchmarks.pgtandem(source, target, "cutover", "--yes", "--reverse", "--failback"));
            awaitMore(PER_SECOND);
            gaps.add(longestGap.get() / 1e9);
            System.out.printf(
                    "%.0f transactions a second, longest gap %.2f s. %s%n",
                    5 * PER_SECOND / seconds,
                    gaps.get(round),
                    reported.lines().findFirst().orElseThrow());
        }
        stopped = true;
        clients.forEach(Waits::joinUninterruptibly);
        Benchmarks.run(Benchmarks.pgtandem(source, target, "wait"));
        assertThat(target.rows()).isEqualTo(source.rows());
        assertThat(Long.parseLong(source.sql("SELECT count(*) FROM pgbench_history")))
                .isGreaterThanOrEqualTo(acknowledged.get());
        System.out.printf("median %.2f s, longest %.2f s%n", Benchmarks.median(gaps), Collections.max(gaps));
    }

    private void awaitMore(int count) {
        long wanted = acknowledged.get() + count;
        Waits.until(() -> acknowledged.get() >= wanted, 10);
    }

    private void keepWriting() {
        while (!stopped) {
            try (Connection connection = DriverManager.getConnection(url);
                    PreparedStatement statement = connection.prepareStatement(TRANSACTION)) {
                for (long due = System.nanoTime(); !stopped; due += 1_000_000_000L * CLIENTS / PER_SECOND) {
                    LockSupport.parkNanos(due - System.nanoTime());
                    write(statement);
                }
            } catch (SQLException noPrimary) {
                Waits.sleep(100);
            }
        }
    }

    private void write(PreparedStatement statement) throws SQLException {
        ThreadLocalRandom random = ThreadLocalRandom.current();
        statement.setInt(1, 1 + random.nextInt(1_000_000));
        statement.setInt(2, 1 + random.nextInt(100));
        statement.setInt(3, 1 + random.nextInt(10));
        statement.execute();
        acknowledged.incrementAndGet();
        long now = System.nanoTime();
        longestGap.accumulateAndGet(now - lastAcknowledgedAt.getAndSet(now), Math::max);
    }
}
