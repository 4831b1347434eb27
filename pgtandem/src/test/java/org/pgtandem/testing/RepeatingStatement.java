package org.pgtandem.testing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.testing.Conditions.eventually;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.pgtandem.internal.util.Waits;

/** Runs a statement over and over on a thread of its own, and remembers each distinct result and error. */
public final class RepeatingStatement implements AutoCloseable {
    private final Set<String> outcomes = ConcurrentHashMap.newKeySet();
    private final AtomicLong successes = new AtomicLong();
    private final Thread thread;
    private volatile boolean closed;

    public RepeatingStatement(Db db, String sql) {
        thread = new Thread(() -> {
            while (!closed) {
                try (OpenConnection connection = db.connect()) {
                    while (!closed) {
                        outcomes.add(String.valueOf(connection.sql(sql)));
                        successes.incrementAndGet();
                        connection.sql("SELECT pg_sleep(0.007)");
                    }
                } catch (IllegalStateException failure) {
                    outcomes.add("failed: " + failure.getMessage());
                    // A statement that keeps failing, as on a fenced source, would otherwise take a whole core.
                    Waits.sleep(7);
                }
            }
        });
        thread.start();
    }

    /** Returns when the statement has succeeded so many more times. */
    public void awaitMore(int count) {
        long wanted = successes.get() + count;
        eventually(() -> assertThat(successes.get())
                .as("successes; outcomes %s", outcomes)
                .isGreaterThanOrEqualTo(wanted));
    }

    public long successes() {
        return successes.get();
    }

    public Set<String> outcomes() {
        return Set.copyOf(outcomes);
    }

    @Override
    public void close() {
        closed = true;
        Waits.joinUninterruptibly(thread);
    }
}
