package org.pgtandem.internal.pg.socket;

import java.io.Closeable;
import java.io.IOException;
import java.io.OutputStream;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.SocketChannel;
import java.util.Objects;

/**
 * The writing half of a {@link ChannelSocket}. Unbuffered.
 *
 * <p>A writer holds the monitor, also while it waits for a slow peer. Closing never takes the monitor.
 */
final class ChannelOutput extends OutputStream {
    /**
     * Writes are split at this size, because the JDK copies each one whole into native memory and keeps that memory for
     * the thread.
     */
    private static final int LARGEST_WRITE_BYTES = 128 * 1024;

    private final SocketChannel channel;
    private final Closeable socket;
    private final ChannelSelector writable;
    private volatile StallDetector stallDetector = StallDetector.disabled();

    ChannelOutput(SocketChannel channel, Closeable socket) throws IOException {
        this.socket = socket;
        this.channel = channel;
        this.writable = new ChannelSelector(channel, SelectionKey.OP_WRITE);
    }

    @Override
    public void write(int value) throws IOException {
        write(new byte[] {(byte) value}, 0, 1);
    }

    @Override
    public synchronized void write(byte[] source, int offset, int length) throws IOException {
        Objects.checkFromIndexSize(offset, length, source.length);
        try {
            writeFully(source, offset, length);
        } catch (IOException e) {
            // Close here, because the driver never closes the socket when its last flush fails, and the selectors would
            // leak.
            socket.close();
            throw e;
        }
    }

    private void writeFully(byte[] source, int offset, int length) throws IOException {
        int written = 0;
        while (written < length) {
            if (!channel.isOpen()) {
                throw new SocketException("Socket closed");
            }
            int size = Math.min(length - written, LARGEST_WRITE_BYTES);
            int count = channel.write(ByteBuffer.wrap(source, offset + written, size));
            if (count == 0) {
                stallDetector.await(writable, ChannelSelector.FOR_EVER);
            } else {
                stallDetector.noteProgress();
            }
            written += count;
        }
    }

    @Override
    public void close() throws IOException {
        socket.close();
    }

    void setStallDetector(StallDetector stallDetector) {
        this.stallDetector = stallDetector;
    }

    void release() throws IOException {
        writable.close();
    }
}
