package org.pgtandem.internal.pg.socket;

import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.SocketException;
import java.net.SocketImpl;
import java.net.SocketOption;
import java.net.SocketTimeoutException;
import java.net.StandardProtocolFamily;
import java.net.StandardSocketOptions;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.SelectionKey;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.Set;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.TimeZoneFilter;

/**
 * A connected TCP or Unix-domain socket on which a thread can wait for input without calling the driver.
 *
 * <p>One thread reads, awaits input and sets the pacing, and another may write meanwhile: each direction has its own
 * selector. Any thread may call {@link #close}, which makes a blocked reader or writer throw an {@link IOException}. As
 * on a plain socket, an interrupt disturbs neither reads nor writes.
 *
 * <p>The socket closes when a write fails, when the peer is silent past the limit, and when either stream is closed.
 */
@SuppressWarnings("UnsynchronizedOverridesSynchronized") // none of the state that Socket guards is used
public final class ChannelSocket extends Socket {
    private final SocketChannel channel;
    private final SocketAddress peer;
    private final ChannelInput input;
    private final ChannelOutput output;
    private volatile boolean omitsTimeZone;
    private volatile boolean inputShutdown;
    private volatile boolean outputShutdown;

    private ChannelSocket(SocketChannel channel, SocketAddress peer) throws IOException {
        super((SocketImpl) null);
        this.channel = channel;
        this.peer = peer;
        this.input = new ChannelInput(channel, this);
        try {
            this.output = new ChannelOutput(channel, this);
        } catch (IOException e) {
            input.release();
            throw e;
        }
    }

    /** Connects within the time given, where 0 means no limit. */
    public static ChannelSocket connectedTo(SocketAddress peer, int timeoutMillis) throws IOException {
        SocketChannel channel = peer instanceof UnixDomainSocketAddress
                ? SocketChannel.open(StandardProtocolFamily.UNIX)
                : SocketChannel.open();
        try {
            channel.configureBlocking(false);
            if (!channel.connect(peer)) {
                finishConnecting(channel, timeoutMillis);
            }
            return new ChannelSocket(channel, peer);
        } catch (IOException | RuntimeException e) {
            channel.close();
            throw e;
        }
    }

    private static void finishConnecting(SocketChannel channel, int timeoutMillis) throws IOException {
        long deadline = System.nanoTime() + ChannelSelector.nanosOf(timeoutMillis);
        try (ChannelSelector connectable = new ChannelSelector(channel, SelectionKey.OP_CONNECT)) {
            while (!channel.finishConnect()) {
                long left = deadline - System.nanoTime();
                if (left <= 0) {
                    throw new SocketTimeoutException("Connect timed out");
                }
                connectable.await(left);
            }
        }
    }

    /**
     * Waits for bytes from the peer. This cannot see the bytes that TLS or the driver has already read from the socket,
     * so drain those first.
     *
     * @param millis how long to wait; 0 checks without waiting
     * @return true once bytes are buffered; false when the time is up
     * @throws EOFException if the peer has closed and nothing is left to read
     * @throws InterruptedIOException if the thread is interrupted; its flag stays set
     */
    public boolean awaitInput(long millis) throws IOException {
        return input.await(millis);
    }

    /**
     * Turns on stall detection. A write, an {@link #awaitInput} or a read without a time-out then fails when its
     * {@link StallDetector} gives up.
     */
    public void detectStalls(Duration limit, BooleanSupplier peerIsWorking) {
        input.setStallDetector(new StallDetector(limit, peerIsWorking));
        output.setStallDetector(new StallDetector(limit, peerIsWorking));
    }

    /**
     * Makes the reader sleep after each read of under 32 KB, so that the sender's small messages coalesce. The sleep
     * may outlast a shorter time-out. The default of 0 turns pacing off.
     */
    public void paceReads(long millis) {
        input.paceReads(millis);
    }

    @Override
    public InputStream getInputStream() {
        return input;
    }

    @Override
    public OutputStream getOutputStream() {
        return omitsTimeZone ? new TimeZoneFilter(output) : output;
    }

    /** Passes the output through a {@link TimeZoneFilter}. Call this before the driver gets the socket. */
    public void omitTimeZone() {
        omitsTimeZone = true;
    }

    @Override
    public void close() throws IOException {
        try {
            channel.close();
        } finally {
            // Drop the detectors to avoid a leak. They refer to the connection, and the driver holds this socket until
            // the connection is unreachable.
            input.setStallDetector(StallDetector.disabled());
            output.setStallDetector(StallDetector.disabled());
            input.release();
            output.release();
        }
    }

    @Override
    public void shutdownInput() throws IOException {
        channel.shutdownInput();
        inputShutdown = true;
    }

    @Override
    public void shutdownOutput() throws IOException {
        channel.shutdownOutput();
        outputShutdown = true;
    }

    @Override
    public boolean isInputShutdown() {
        return inputShutdown;
    }

    @Override
    public boolean isOutputShutdown() {
        return outputShutdown;
    }

    @Override
    public boolean isClosed() {
        return !channel.isOpen();
    }

    @Override
    public boolean isConnected() {
        return true;
    }

    @Override
    public boolean isBound() {
        return true;
    }

    @Override
    public void connect(SocketAddress address, int timeoutMillis) throws SocketException {
        throw new SocketException("Already connected");
    }

    @Override
    public SocketAddress getRemoteSocketAddress() {
        return peer;
    }

    @Override
    public @Nullable InetAddress getInetAddress() {
        return peer instanceof InetSocketAddress address ? address.getAddress() : null;
    }

    @Override
    public int getPort() {
        return peer instanceof InetSocketAddress address ? address.getPort() : 0;
    }

    @Override
    public InetAddress getLocalAddress() {
        return peer instanceof InetSocketAddress
                ? channel.socket().getLocalAddress()
                : InetAddress.getLoopbackAddress();
    }

    @Override
    public int getLocalPort() {
        return peer instanceof InetSocketAddress ? channel.socket().getLocalPort() : 0;
    }

    @Override
    public int getSoTimeout() {
        return input.timeoutMillis();
    }

    @Override
    public void setSoTimeout(int millis) {
        if (millis < 0) {
            throw new IllegalArgumentException("the time-out must not be negative, but is " + millis);
        }
        input.timeoutMillis(millis);
    }

    @Override
    public boolean getTcpNoDelay() throws SocketException {
        return option(StandardSocketOptions.TCP_NODELAY, true);
    }

    @Override
    public void setTcpNoDelay(boolean on) throws SocketException {
        setOption(StandardSocketOptions.TCP_NODELAY, on);
    }

    @Override
    public boolean getKeepAlive() throws SocketException {
        return option(StandardSocketOptions.SO_KEEPALIVE, false);
    }

    @Override
    public void setKeepAlive(boolean on) throws SocketException {
        setOption(StandardSocketOptions.SO_KEEPALIVE, on);
    }

    @Override
    public int getSendBufferSize() throws SocketException {
        return option(StandardSocketOptions.SO_SNDBUF, 0);
    }

    @Override
    public void setSendBufferSize(int bytes) throws SocketException {
        setOption(StandardSocketOptions.SO_SNDBUF, bytes);
    }

    @Override
    public int getReceiveBufferSize() throws SocketException {
        return option(StandardSocketOptions.SO_RCVBUF, 0);
    }

    @Override
    public void setReceiveBufferSize(int bytes) throws SocketException {
        setOption(StandardSocketOptions.SO_RCVBUF, bytes);
    }

    /** Lingering is undefined on a non-blocking channel, so it is always off. */
    @Override
    public int getSoLinger() {
        return -1;
    }

    @Override
    public Set<SocketOption<?>> supportedOptions() {
        return channel.supportedOptions();
    }

    @Override
    public <T> T getOption(SocketOption<T> option) throws IOException {
        return channel.getOption(option);
    }

    /** Ignores an option that the channel lacks, because the driver sets TCP's options on a Unix socket too. */
    @Override
    public <T> Socket setOption(SocketOption<T> option, T value) throws SocketException {
        try {
            if (supportedOptions().contains(option)) {
                channel.setOption(option, value);
            }
            return this;
        } catch (IOException e) {
            throw socketException(e);
        }
    }

    private <T> T option(SocketOption<T> option, T whenUnsupported) throws SocketException {
        try {
            return supportedOptions().contains(option) ? channel.getOption(option) : whenUnsupported;
        } catch (IOException e) {
            throw socketException(e);
        }
    }

    private SocketException socketException(IOException cause) {
        SocketException exception = new SocketException(isClosed() ? "Socket closed" : cause.getMessage());
        exception.initCause(cause);
        return exception;
    }

    @Override
    public String toString() {
        return "ChannelSocket[" + peer + "]";
    }
}
