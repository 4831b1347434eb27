package org.pgtandem.internal.runtime;

import java.sql.SQLException;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.function.LongConsumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.LeaderLock;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.util.Backoff;
import org.pgtandem.internal.util.Deadline;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.event.Level;

/**
 * Runs one subscription or stream in this process. The supervisor owns the job's thread and outcome, waits for the
 * leader lock, and retries failures with a back-off.
 *
 * <p>The job runs on one thread, in two phases. In the first phase it works, until {@link #close} asks it to stop. If
 * it cannot stop soon, it is cancelled: its thread is interrupted and the connections of the {@link #scope} are closed.
 * In the second phase the job cleans up and the scope is closed. This object's monitor ensures that a cancellation
 * cannot interrupt the second phase.
 *
 * <p>Any thread may call {@link #join}, {@link #close} and {@link #isStopping}. The methods for the lock and for
 * retries belong to the job's thread. Nothing here is stored: the leader lock is an advisory lock, so it passes to a
 * waiting process when this process or its connection dies.
 */
public final class Supervisor implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Supervisor.class);
    private static final Duration STOP_TIMEOUT = Duration.ofSeconds(5);
    private static final long LOCK_POLL_MILLIS = 200;
    private static final long RECONNECT_MILLIS = 500;

    /** A replication session that lasts this long is assumed to have got past the cause of earlier failures. */
    private static final Duration STABLE_SESSION = Duration.ofMillis(2 * Backoff.LONGEST_MILLIS);

    /**
     * How long a waiting process that has reconnected leaves the lock to the leader. It exceeds the pause between a
     * leader's attempts to connect.
     */
    private static final Duration LEADER_RECONNECT_GRACE = Duration.ofMillis(2 * Backoff.LONGEST_MILLIS);

    /**
     * The settings that differ between kinds of job.
     *
     * @param command the command's name, which is used for the thread
     * @param lockHeldMessage the text to log when another process has the leader lock
     * @param lockGrace how long to wait for the lock before logging that text, since the session of a process that was
     *     just killed can hold the lock for a moment
     * @param failureLevel the level at which a failure that will be retried is logged
     */
    public record Policy(String command, String lockHeldMessage, Duration lockGrace, Level failureLevel) {}

    private final Policy policy;
    private final RunCounters counters;
    private final SupervisedJob job;
    private final Scope scope = new Scope();
    private final Thread thread;
    private volatile boolean stopping;
    private volatile Optional<PgtandemException> outcome = Optional.empty();

    // Whether the first phase has a result yet, and that result. Both fields are guarded by the monitor.
    private boolean hasFirstPhaseResult;
    private Optional<PgtandemException> firstPhaseResult = Optional.empty();

    private final Backoff backoff = new Backoff();
    private String lastLogged = "";
    private @Nullable Deadline sessionStableAt;

    public Supervisor(Policy policy, RunCounters counters, SupervisedJob job) {
        this.policy = policy;
        this.counters = counters;
        this.job = job;
        this.thread = new Thread(this::work, "pgtandem-" + policy.command());
    }

    /** Returns the scope of the job's threads and connections. */
    public Scope scope() {
        return scope;
    }

    public void start() {
        thread.start();
    }

    /**
     * Runs work on a second thread. When the work returns or fails, the job is cancelled, and the work's result becomes
     * the job's outcome.
     */
    public void cancelAfter(String threadName, Runnable work) {
        scope.spawn(threadName, () -> cancel(runCatching(work)));
    }

    /**
     * Waits until the job has ended and its threads and connections are gone. Throws the job's failure, if it had one.
     */
    public void join() throws InterruptedException {
        thread.join();
        if (outcome.isPresent()) {
            throw outcome.get();
        }
    }

    /** Stops the job and waits for its end. On the job's own thread, as in a plugin's callback, it only requests the stop. */
    @Override
    public void close() {
        stopping = true;
        if (Thread.currentThread().equals(thread)) {
            return;
        }
        Deadline deadline = Deadline.after(STOP_TIMEOUT);
        while (thread.isAlive() && job.canStopGracefully() && !deadline.hasPassed()) {
            LockSupport.parkNanos(5_000_000);
        }
        cancel(Optional.empty());
        Waits.joinUninterruptibly(thread);
    }

    /** Whether {@link #close} has been called. */
    public boolean isStopping() {
        return stopping;
    }

    /**
     * Takes the leader lock, waiting for as long as another process holds it.
     *
     * @param check runs after each attempt, and throws to end the wait
     */
    public void awaitLeadership(LeaderLock lock, Runnable check) {
        Deadline grace = Deadline.after(policy.lockGrace());
        while (!tryTake(lock, check)) {
            if (grace.hasPassed()) {
                counters.setWaitingForLeaderLock(true);
                LOG.info(
                        "{} (pid {} on the {}); waiting to take over",
                        policy.lockHeldMessage(),
                        lock.holderPid().orElse(0L),
                        lock.side());
                awaitLeadershipQuietly(lock, check);
                break;
            }
            Waits.sleep(LOCK_POLL_MILLIS / 2);
        }
        counters.setWaitingForLeaderLock(false);
    }

    /**
     * Takes the leader lock, and reconnects if the connection is lost during the wait. Returns the connection that
     * holds the lock, which is {@code first} or a replacement.
     */
    public PgConnection awaitLeadership(
            PgConnection first, Supplier<PgConnection> reconnect, Function<PgConnection, LeaderLock> lockOn) {
        for (PgConnection current = first; ; ) {
            try {
                if (current.isClosed()) {
                    current = reconnect.get();
                    awaitLeaderReconnect(lockOn.apply(current));
                }
                awaitLeadership(lockOn.apply(current), () -> {});
                return current;
            } catch (DatabaseException failure) {
                requireRetryable(failure);
                LOG.debug("the waiting process will retry: {}", failure.explanation());
                current.close();
                Waits.sleep(RECONNECT_MILLIS);
            }
        }
    }

    /**
     * Takes the leader lock without reporting this process as waiting. This is for a leader that has lost its
     * connection, whose earlier session may still hold the lock.
     */
    public void awaitLeadershipQuietly(LeaderLock lock, Runnable check) {
        Waits.until(() -> tryTake(lock, check), LOCK_POLL_MILLIS);
    }

    /**
     * Returns a child scope that refuses a new connection to the lock's server unless {@code control} still holds the
     * leader lock once that connection is open. A process that was frozen does not notice at once that it has been
     * replaced. Its successor terminates its existing connections, and this check keeps it from opening new ones.
     */
    public static Scope leaderOnlyScope(Scope parent, PgConnection control, Function<PgConnection, LeaderLock> lockOn) {
        return parent.child(opened -> {
            if (opened.side() == control.side()
                    && !lockOn.apply(opened).holderPid().equals(Optional.of(control.pid()))) {
                throw new DatabaseException(
                        opened.side(), new SQLException("the connection that held the leader lock was lost", "08006"));
            }
        });
    }

    /**
     * Makes attempts until one returns true, with a growing pause between them. An attempt reports its own failure with
     * {@link #logFailure}, or throws to give up. Nested calls share one back-off.
     *
     * @param pause waits for the given milliseconds, or less if there is a reason to try sooner
     */
    public void repeatUntilSuccess(BooleanSupplier attempt, LongConsumer pause) {
        while (!attempt.getAsBoolean()) {
            if (Thread.currentThread().isInterrupted()) {
                throw new CancellationException("stopping");
            }
            backOff(pause);
        }
    }

    /** Waits for the next back-off interval. The intervals grow with each call. */
    public void backOff(LongConsumer pause) {
        pause.accept(backoff.nextMillis());
    }

    /**
     * Records that a replication session is beginning. If that session lasts long enough, its failure resets the
     * back-off and is logged like a first failure.
     */
    public void recordSessionStart() {
        sessionStableAt = Deadline.after(STABLE_SESSION);
    }

    /** Logs a failure that will be retried, unless it repeats the failure that was logged last. */
    public void logFailure(Problem problem, boolean blocking, Throwable failure) {
        if (sessionStableAt != null && sessionStableAt.hasPassed()) {
            resetFailures();
        }
        sessionStableAt = null;
        LOG.debug("the attempt failed", failure);
        if (!problem.toString().equals(lastLogged) && !Thread.currentThread().isInterrupted()) {
            lastLogged = problem.toString();
            LOG.atLevel(policy.failureLevel()).log("{} {}", blocking ? "blocked:" : "will retry:", problem);
        }
    }

    /** Makes the next pause the shortest. */
    public void retrySoon() {
        backoff.reset();
    }

    /** Resets the back-off after progress. The next failure is then logged, and followed by the shortest pause. */
    public void resetFailures() {
        backoff.reset();
        lastLogged = "";
    }

    /** Whether attempts have been failing for several seconds. */
    public boolean keepsFailing() {
        return backoff.isAtLongest();
    }

    /**
     * Runs a short piece of work inside a replication session, and repeats it after each transient database error. The
     * work has a back-off of its own, since its success does not show that the replication session is making progress.
     *
     * @param afterFailure runs before each pause
     */
    public <T> T retry(Supplier<T> work, Runnable afterFailure) {
        for (Backoff own = new Backoff(); ; Waits.sleep(own.nextMillis())) {
            try {
                return work.get();
            } catch (DatabaseException failure) {
                requireRetryable(failure);
                LOG.atLevel(own.isAtShortest() ? policy.failureLevel() : Level.DEBUG)
                        .log("will retry: {}", failure.explanation());
                afterFailure.run();
            }
        }
    }

    private void work() {
        Optional<PgtandemException> failure = endFirstPhase(runCatching(job::run));
        Optional<PgtandemException> beforeRelease = runCatching(job::beforeRelease);
        scope.close();
        Optional<PgtandemException> afterRelease = runCatching(() -> job.afterRelease(failure));
        outcome = failure.or(() -> beforeRelease).or(() -> afterRelease);
    }

    private Optional<PgtandemException> runCatching(Runnable work) {
        try {
            work.run();
            return Optional.empty();
        } catch (RuntimeException | Error failure) {
            return Optional.of(job.toException(failure));
        }
    }

    /** Cancels the job and gives the first phase this result. Does nothing if the first phase already has a result. */
    private synchronized void cancel(Optional<PgtandemException> result) {
        if (!hasFirstPhaseResult) {
            hasFirstPhaseResult = true;
            firstPhaseResult = result;
            thread.interrupt();
            scope.cancel();
        }
    }

    /**
     * Ends the first phase and returns its result. The exception of a cancelled job is ignored, because it is only an
     * effect of the cancellation.
     */
    private synchronized Optional<PgtandemException> endFirstPhase(Optional<PgtandemException> thrown) {
        Thread.interrupted();
        if (!hasFirstPhaseResult) {
            hasFirstPhaseResult = true;
            firstPhaseResult = thrown;
        }
        return firstPhaseResult;
    }

    private static boolean tryTake(LeaderLock lock, Runnable check) {
        boolean taken = lock.tryAcquire();
        check.run();
        return taken;
    }

    /**
     * Waits until another process holds the leader lock, or the leader has had time to reconnect. Whatever disconnected
     * this process has probably disconnected the leader too, and taking over would end the leader needlessly.
     */
    private static void awaitLeaderReconnect(LeaderLock lock) {
        Deadline deadline = Deadline.after(LEADER_RECONNECT_GRACE);
        Waits.until(() -> lock.holderPid().isPresent() || deadline.hasPassed(), LOCK_POLL_MILLIS);
    }

    private static void requireRetryable(DatabaseException failure) {
        if (!failure.isTransientOrDiskFull() || Thread.currentThread().isInterrupted()) {
            throw failure;
        }
    }
}
