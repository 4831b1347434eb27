package org.pgtandem.cli.monitor;

import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;
import org.pgtandem.Replication;
import org.pgtandem.model.Activity;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.pgtandem.model.Status;

/**
 * Reads the status periodically, so that the load on the databases does not depend on the number of HTTP clients.
 *
 * <p>One thread calls {@link #run}, and publishes each result through a volatile field that any thread may read. A
 * status stops being current as soon as a later read fails, and expires if that read hangs.
 */
final class Sampler {
    private static final long STARTING_PAUSE = TimeUnit.MILLISECONDS.toNanos(500);
    private static final long SHORTEST_PAUSE = TimeUnit.SECONDS.toNanos(2);
    private static final long LONGEST_PAUSE = TimeUnit.SECONDS.toNanos(10);
    private static final long READ_TIMEOUT = TimeUnit.SECONDS.toNanos(10);

    /**
     * The pause between reads, as a multiple of the time that a read takes, since reads are costly with thousands of
     * tables. The faster of the last two reads counts, so that one slow read has no effect.
     */
    private static final int PAUSE_FACTOR = 9;

    private static final Problem OVERDUE = Problem.of(
            "a database is slow to report the status, or does not answer", null, "Run `pgtandem status` to see which.");

    /** @param failure the failure of a later read, if there was one */
    private record Sample(@Nullable Status status, long readAt, long expiresAt, Optional<Problem> failure) {}

    private final LongSupplier nanoTime;
    private final CountDownLatch watching = new CountDownLatch(1);
    private volatile Optional<Replication> replication = Optional.empty();
    private volatile Sample last = new Sample(null, 0, 0, Optional.empty());
    private long previousCost;

    Sampler(LongSupplier nanoTime) {
        this.nanoTime = nanoTime;
    }

    void watch(Replication watched) {
        replication = Optional.of(watched);
        watching.countDown();
    }

    Optional<Activity> activity() {
        return replication.map(Replication::activity);
    }

    Reading reading() {
        Sample sample = last;
        if (sample.status() == null) {
            return new Reading(Optional.empty(), sample.failure(), Optional.empty());
        }
        long now = nanoTime.getAsLong();
        Optional<Problem> failure =
                sample.failure().or(() -> now - sample.expiresAt() > 0 ? Optional.of(OVERDUE) : Optional.empty());
        return new Reading(
                failure.isEmpty() ? Optional.of(sample.status()) : Optional.empty(),
                failure,
                Optional.of(Duration.ofNanos(now - sample.readAt())));
    }

    /** Reads the status repeatedly until the thread is interrupted. */
    void run() {
        try {
            watching.await();
            while (true) {
                TimeUnit.NANOSECONDS.sleep(sample());
            }
        } catch (InterruptedException closed) {
            Thread.currentThread().interrupt();
        }
    }

    /** Reads the status once, and returns the nanoseconds to wait before the next read. */
    long sample() {
        long began = nanoTime.getAsLong();
        try {
            Status status = replication.orElseThrow().status();
            long now = nanoTime.getAsLong();
            long pause = pauseAfter(now - began);
            last = new Sample(status, now, now + pause + READ_TIMEOUT, Optional.empty());
            return pause;
        } catch (PgtandemException failure) {
            // A refusal before the first status means that the run has not created the subscription or stream yet.
            boolean starting = last.status() == null && failure.kind() == PgtandemException.Kind.REFUSED;
            recordFailure(starting ? Optional.empty() : Optional.of(failure.problem()));
            return starting ? STARTING_PAUSE : SHORTEST_PAUSE;
        } catch (RuntimeException unexpected) {
            recordFailure(Optional.of(Problem.of(
                    "could not read the status: unexpected "
                            + unexpected.getClass().getName(),
                    null,
                    "Run `pgtandem status -v` for a stack trace.")));
            return SHORTEST_PAUSE;
        }
    }

    private long pauseAfter(long cost) {
        long pause = PAUSE_FACTOR * Math.min(cost, previousCost);
        previousCost = cost;
        return Math.max(SHORTEST_PAUSE, Math.min(LONGEST_PAUSE, pause));
    }

    private void recordFailure(Optional<Problem> failure) {
        Sample sample = last;
        last = new Sample(sample.status(), sample.readAt(), sample.expiresAt(), failure);
    }
}
