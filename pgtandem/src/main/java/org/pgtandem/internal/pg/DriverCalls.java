package org.pgtandem.internal.pg;

import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.socket.ChannelSocket;

/**
 * Serializes one connection's calls to the driver with its {@link Heartbeat}, and measures the round-trip time.
 *
 * <p>Two threads call the driver: the thread that is using the connection, and the heartbeat thread. Each holds a fair
 * lock during a call, so a beat that is due runs before the next call. Any thread may read {@link #isBusy} and
 * {@link #roundTripNanos}, and may stop the heartbeat; none of those takes the lock.
 */
final class DriverCalls {
    private final Side side;
    private final Connection connection;
    private final ChannelSocket socket;
    private final ReentrantLock lock = new ReentrantLock(true);
    private final AtomicReference<@Nullable Heartbeat> heartbeat = new AtomicReference<>();
    private volatile @Nullable SQLException heartbeatFailure;
    private volatile boolean busy;
    private volatile long roundTripNanos = Long.MAX_VALUE;

    DriverCalls(Side side, Connection connection, ChannelSocket socket) {
        this.side = side;
        this.connection = connection;
        this.socket = socket;
    }

    /** Makes a call that the server works on, and that must therefore be cancelled if the connection is closed. */
    <T> T run(PgConnection.Call<T> call) {
        busy = true;
        try {
            return runLocked(call);
        } finally {
            busy = false;
        }
    }

    /** Like {@link #run}, and records the duration. The call must take at least one round trip. */
    <T> T runTimed(PgConnection.Call<T> call) {
        long began = System.nanoTime();
        T result = run(call);
        roundTripNanos = Math.min(roundTripNanos, System.nanoTime() - began);
        return result;
    }

    /** Makes a call that leaves the server nothing to cancel. */
    <T> T runLocked(PgConnection.Call<T> call) {
        lock.lock();
        try {
            return call.run();
        } catch (SQLException failure) {
            // The driver reports only once why a connection was lost, and the heartbeat may have received that error.
            throw new DatabaseException(side, Objects.requireNonNullElse(heartbeatFailure, failure));
        } finally {
            lock.unlock();
        }
    }

    boolean isBusy() {
        return busy;
    }

    /** Returns the duration of the quickest {@link #runTimed} call so far. */
    long roundTripNanos() {
        return roundTripNanos;
    }

    /** Starts the heartbeat, unless it has been started before. */
    void startHeartbeat(Duration silenceLimit) {
        Heartbeat started = new Heartbeat(silenceLimit, this::beat);
        if (heartbeat.compareAndSet(null, started)) {
            started.start();
        }
    }

    void stopHeartbeat() {
        Optional.ofNullable(heartbeat.get()).ifPresent(Heartbeat::close);
    }

    /** Sends an empty statement, which takes no snapshot and is allowed even in a transaction that has failed. */
    private void beat() {
        runLocked(() -> {
            try (Statement statement = connection.createStatement()) {
                return statement.execute("");
            } catch (SQLException failure) {
                if (!connection.isClosed() && !socket.isClosed()) {
                    // A cancel request has hit the beat, and the connection is still usable.
                    return false;
                }
                heartbeatFailure = failure;
                throw failure;
            }
        });
    }
}
