package org.pgtandem.cli.demo;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.time.Duration;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * The demo's workload: a few customer threads that each commit one shop visit after another.
 *
 * <p>The threads end when {@code running} is cleared, and never during a visit, so the database is idle after
 * {@link #stop}. A thread that fails stores its error, and the scenes' thread gets it from its next call of
 * {@link #commits}. During a cutover, a failure on the old primary is expected, and the thread retries until it is
 * given the new primary.
 */
final class Load implements AutoCloseable {
    private static final int CUSTOMERS = 3;
    // The pause leaves a small machine enough CPU time for the two servers and the run.
    private static final Duration BETWEEN_VISITS = Duration.ofMillis(2);
    private static final Duration BETWEEN_ATTEMPTS = Duration.ofMillis(50);

    private final ExecutorService customers = Executors.newFixedThreadPool(CUSTOMERS);
    private final AtomicLong commits = new AtomicLong();
    private volatile Shop shop;
    private volatile @Nullable Shop oldPrimary;
    private volatile boolean running = true;
    private volatile @Nullable SQLException failure;

    Load(Shop shop) {
        this.shop = shop;
    }

    void start() {
        for (int customer = 0; customer < CUSTOMERS; customer++) {
            customers.execute(this::keepVisiting);
        }
    }

    void expectCutover() {
        oldPrimary = shop;
    }

    void moveTo(Shop next) {
        shop = next;
    }

    /** Waits for the given time, and returns how many transactions the customers committed meanwhile. */
    long letRun(Duration time) throws SQLException, InterruptedException {
        long before = commits();
        Thread.sleep(time.toMillis());
        return commits() - before;
    }

    long commits() throws SQLException {
        SQLException failed = failure;
        if (failed != null) {
            throw failed;
        }
        return commits.get();
    }

    void stop() throws SQLException, InterruptedException {
        close();
        if (!customers.awaitTermination(1, TimeUnit.MINUTES)) {
            throw new SQLException("a customer's transaction on the source has not ended within a minute");
        }
    }

    private void keepVisiting() {
        while (running) {
            Shop visited = shop;
            try {
                keepVisiting(visited);
            } catch (SQLException e) {
                if (!visited.equals(oldPrimary)) {
                    failure = e;
                    return;
                }
                LockSupport.parkNanos(BETWEEN_ATTEMPTS.toNanos());
            }
        }
    }

    private void keepVisiting(Shop visited) throws SQLException {
        try (Connection connection = visited.connect();
                PreparedStatement visit = connection.prepareStatement("CALL visit()")) {
            while (running) {
                visit.execute();
                commits.incrementAndGet();
                LockSupport.parkNanos(BETWEEN_VISITS.toNanos());
            }
        }
    }

    @Override
    public void close() {
        running = false;
        customers.shutdown();
    }
}
