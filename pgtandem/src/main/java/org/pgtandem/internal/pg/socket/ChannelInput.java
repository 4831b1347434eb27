package org.pgtandem.internal.pg.socket;

import java.io.Closeable;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.SocketChannel;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * The reading half of a {@link ChannelSocket}. It buffers input, waits for more, and paces the reads.
 *
 * <p>The monitor guards the buffer and is held while waiting, so {@code available} and {@code close} never take it.
 */
final class ChannelInput extends InputStream {
    private static final int BUFFER_BYTES = 256 * 1024;
    private static final int SMALL_REFILL_BYTES = 32 * 1024;

    private final SocketChannel channel;
    private final Closeable socket;
    private final ChannelSelector readable;
    // The buffer starts small: most connections never get much at once, and only garbage collection frees a direct
    // buffer.
    private ByteBuffer buffer = ByteBuffer.allocateDirect(SMALL_REFILL_BYTES).limit(0);
    private volatile StallDetector stallDetector = StallDetector.disabled();
    private volatile int buffered;
    private volatile int timeoutMillis;
    private volatile long paceNanos;
    private volatile @Nullable Thread pausedReader;
    private boolean lastRefillWasSmall;

    ChannelInput(SocketChannel channel, Closeable socket) throws IOException {
        this.socket = socket;
        this.channel = channel;
        this.readable = new ChannelSelector(channel, SelectionKey.OP_READ);
    }

    @Override
    public synchronized int read() throws IOException {
        if (!fill()) {
            return -1;
        }
        int value = buffer.get() & 0xff;
        buffered = buffer.remaining();
        return value;
    }

    @Override
    public synchronized int read(byte[] destination, int offset, int length) throws IOException {
        Objects.checkFromIndexSize(offset, length, destination.length);
        if (length == 0) {
            return 0;
        }
        if (!fill()) {
            return -1;
        }
        int count = Math.min(length, buffer.remaining());
        buffer.get(destination, offset, count);
        buffered = buffer.remaining();
        return count;
    }

    @Override
    public int available() {
        return buffered;
    }

    synchronized boolean await(long millis) throws IOException {
        long deadline = System.nanoTime() + Math.min(TimeUnit.MILLISECONDS.toNanos(millis), ChannelSelector.FOR_EVER);
        while (!buffer.hasRemaining()) {
            int count = refill();
            if (count < 0) {
                throw new EOFException("the server closed the connection");
            }
            if (count == 0 && !awaitBeforeDeadline(deadline)) {
                return false;
            }
        }
        return true;
    }

    private boolean awaitBeforeDeadline(long deadline) throws IOException {
        if (Thread.currentThread().isInterrupted()) {
            throw new InterruptedIOException("interrupted while waiting for the server");
        }
        long left = deadline - System.nanoTime();
        if (left <= 0) {
            return false;
        }
        awaitWithStallDetection(left);
        return true;
    }

    private void awaitWithStallDetection(long maxNanos) throws IOException {
        try {
            stallDetector.await(readable, maxNanos);
        } catch (StallDetector.StalledException silence) {
            socket.close();
            throw silence;
        }
    }

    /** Waits until the buffer has data, and returns false at the end of the stream. */
    private boolean fill() throws IOException {
        if (buffer.hasRemaining()) {
            return true;
        }
        long deadline = System.nanoTime() + ChannelSelector.nanosOf(timeoutMillis);
        int count;
        while ((count = refill()) == 0) {
            long left = deadline - System.nanoTime();
            if (left <= 0) {
                throw new SocketTimeoutException("Read timed out");
            }
            if (timeoutMillis == 0) {
                awaitWithStallDetection(left);
            } else {
                readable.await(left);
            }
        }
        return count > 0;
    }

    /** Reads once into the empty buffer, without waiting for the peer. */
    private int refill() throws IOException {
        pace();
        if (!channel.isOpen()) {
            throw new SocketException("Socket closed");
        }
        if (buffer.limit() == buffer.capacity() && buffer.capacity() < BUFFER_BYTES) {
            buffer = ByteBuffer.allocateDirect(BUFFER_BYTES);
        }
        try {
            int count = channel.read(buffer.clear());
            // An empty read does not count as small, so that the first message after an idle period is not delayed.
            lastRefillWasSmall = count > 0 && count < SMALL_REFILL_BYTES;
            if (count > 0) {
                stallDetector.noteProgress();
            }
            return count;
        } finally {
            buffered = buffer.flip().remaining();
        }
    }

    /**
     * Pauses after a small read, if pacing is on. A reader that keeps the socket empty makes the sender put each small
     * message in a packet of its own.
     */
    private void pace() {
        if (paceNanos > 0 && lastRefillWasSmall) {
            pausedReader = Thread.currentThread();
            if (channel.isOpen()) {
                LockSupport.parkNanos(paceNanos);
            }
            pausedReader = null;
        }
    }

    void paceReads(long millis) {
        paceNanos = TimeUnit.MILLISECONDS.toNanos(millis);
    }

    void setStallDetector(StallDetector stallDetector) {
        this.stallDetector = stallDetector;
    }

    int timeoutMillis() {
        return timeoutMillis;
    }

    void timeoutMillis(int millis) {
        timeoutMillis = millis;
    }

    @Override
    public void close() throws IOException {
        socket.close();
    }

    /**
     * Wakes a pausing reader and closes the selector. Call this after closing the channel, so that a reader about to
     * pause either sees the closed channel or is woken.
     */
    void release() throws IOException {
        LockSupport.unpark(pausedReader);
        readable.close();
    }
}
