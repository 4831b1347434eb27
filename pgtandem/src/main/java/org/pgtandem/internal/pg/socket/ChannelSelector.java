package org.pgtandem.internal.pg.socket;

import java.io.Closeable;
import java.io.IOException;
import java.net.SocketException;
import java.nio.channels.ClosedSelectorException;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.util.concurrent.TimeUnit;

/**
 * Waits until a channel is ready in one direction.
 *
 * <p>One thread waits at a time; any thread may close it. A wait may end early, so callers loop.
 */
final class ChannelSelector implements Closeable {
    /** A time limit in nanoseconds that never runs out, and is small enough to add to {@code System.nanoTime()}. */
    static final long FOR_EVER = Long.MAX_VALUE / 2;

    private final Selector selector;

    ChannelSelector(SocketChannel channel, int operations) throws IOException {
        selector = Selector.open();
        try {
            channel.register(selector, operations);
        } catch (IOException e) {
            selector.close();
            throw e;
        }
    }

    /** Converts a socket's time-out to nanoseconds. A time-out of 0 means no limit. */
    static long nanosOf(int timeoutMillis) {
        return timeoutMillis == 0 ? FOR_EVER : TimeUnit.MILLISECONDS.toNanos(timeoutMillis);
    }

    void await(long nanos) throws IOException {
        // A selector does not wait while the interrupt flag is set, which would make the caller's loop spin.
        boolean interrupted = Thread.interrupted();
        try {
            selector.select(key -> {}, Math.max(1, TimeUnit.NANOSECONDS.toMillis(nanos)));
        } catch (ClosedSelectorException e) {
            throw new SocketException("Socket closed");
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    @Override
    public void close() throws IOException {
        selector.close();
    }
}
