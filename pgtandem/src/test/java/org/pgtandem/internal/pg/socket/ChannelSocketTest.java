package org.pgtandem.internal.pg.socket;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.sun.management.UnixOperatingSystemMXBean;
import java.io.EOFException;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(value = 30, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class ChannelSocketTest {
    private static final long LONGER_THAN_THE_TEST = 600_000;

    private ServerSocket listener;
    private ChannelSocket socket;
    private Socket peer;

    @BeforeEach
    void connect() throws IOException {
        listener = new ServerSocket(0, 5, InetAddress.getLoopbackAddress());
        socket = ChannelSocket.connectedTo(listener.getLocalSocketAddress(), 5000);
        peer = listener.accept();
    }

    @AfterEach
    void disconnect() throws IOException {
        socket.close();
        peer.close();
        listener.close();
    }

    @Test
    void transfersMoreThanItsBuffersHoldInBothDirections() throws Exception {
        byte[] data = new byte[20_000_000];
        new Random(1).nextBytes(data);
        Future<Long> echo = inBackground(() -> peer.getInputStream().transferTo(peer.getOutputStream()));
        Future<byte[]> received = inBackground(() -> socket.getInputStream().readNBytes(data.length));

        socket.getOutputStream().write(data);
        socket.shutdownOutput();

        assertThat(Arrays.mismatch(received.get(), data)).isEqualTo(-1);
        assertThat(echo.get()).isEqualTo(data.length);
    }

    @Test
    void aReadTimesOutAndTheSocketStaysUsable() throws IOException {
        socket.setSoTimeout(20);
        assertThatThrownBy(() -> socket.getInputStream().read()).isInstanceOf(SocketTimeoutException.class);

        socket.setSoTimeout(0);
        peer.getOutputStream().write(200);
        assertThat(socket.getInputStream().read()).isEqualTo(200);
    }

    @Test
    void awaitInputTellsSilenceFromBytesAndFromTheEnd() throws IOException {
        assertThat(socket.awaitInput(0)).isFalse();
        assertThat(socket.awaitInput(10)).isFalse();

        peer.getOutputStream().write(new byte[] {1, 2, 3});
        peer.close();
        assertThat(socket.getInputStream().available()).isZero();
        assertThat(socket.awaitInput(Long.MAX_VALUE)).isTrue();
        assertThat(socket.getInputStream().available()).isEqualTo(3);
        assertThat(socket.getInputStream().readAllBytes()).containsExactly(1, 2, 3);
        assertThatThrownBy(() -> socket.awaitInput(LONGER_THAN_THE_TEST)).isInstanceOf(EOFException.class);
    }

    @Test
    void aReadOutlastsSilenceWhileThePeerIsAtWork() throws Exception {
        AtomicInteger probes = new AtomicInteger();
        // Only every third probe finds the peer at work. Two failed probes in a row must not end the read.
        socket.detectStalls(Duration.ofMillis(15), () -> probes.incrementAndGet() % 3 == 0);
        Future<Integer> read = inBackground(() -> socket.getInputStream().read());
        await().until(() -> probes.get() > 10);

        peer.getOutputStream().write(7);
        assertThat(read.get()).isEqualTo(7);
    }

    @Test
    void aWriteThatNobodyTakesIsGivenUp() {
        socket.detectStalls(Duration.ofMillis(15), () -> false);

        assertThatThrownBy(() -> socket.getOutputStream().write(new byte[50_000_000]))
                .isInstanceOf(StallDetector.StalledException.class);
        assertThat(socket.isClosed()).isTrue();
    }

    @Test
    void closeUnblocksAReaderAndAWriter() throws Exception {
        Future<Integer> reader = onceBlocked(() -> socket.getInputStream().read());
        Future<Void> writer = onceBlocked(() -> {
            socket.getOutputStream().write(new byte[50_000_000]);
            return null;
        });

        socket.close();

        assertThatThrownBy(reader::get).hasCauseInstanceOf(IOException.class);
        assertThatThrownBy(writer::get).hasCauseInstanceOf(IOException.class);
    }

    @Test
    void anInterruptEndsAWaitButLeavesTheSocketWorking() throws IOException {
        Thread.currentThread().interrupt();
        assertThatThrownBy(() -> socket.awaitInput(LONGER_THAN_THE_TEST)).isInstanceOf(InterruptedIOException.class);

        peer.getOutputStream().write(7);
        assertThat(socket.getInputStream().read()).isEqualTo(7);
        assertThat(Thread.interrupted()).isTrue();
    }

    @Test
    void pacingDelaysOnlyARefillThatFollowsASmallOne() throws Exception {
        socket.paceReads(LONGER_THAN_THE_TEST);
        peer.getOutputStream().write(1);
        assertThat(socket.getInputStream().read()).isEqualTo(1);

        peer.getOutputStream().write(2);
        Future<Integer> paced = onceBlocked(() -> socket.getInputStream().read());
        socket.close();
        assertThatThrownBy(paced::get).hasCauseInstanceOf(IOException.class);
    }

    @Test
    void closingReleasesEveryDescriptor() throws IOException {
        UnixOperatingSystemMXBean system = (UnixOperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
        long before = system.getOpenFileDescriptorCount();
        for (int round = 0; round < 100; round++) {
            ChannelSocket.connectedTo(listener.getLocalSocketAddress(), 5000).close();
            listener.accept().close();
        }
        assertThat(system.getOpenFileDescriptorCount()).isLessThan(before + 50);
    }

    private static <T> Future<T> inBackground(Callable<T> work) {
        FutureTask<T> task = new FutureTask<>(work);
        new Thread(task).start();
        return task;
    }

    /** A thread in a selector counts as runnable, so its stack is what shows that it waits. */
    private static <T> Future<T> onceBlocked(Callable<T> work) {
        FutureTask<T> task = new FutureTask<>(work);
        Thread thread = new Thread(task);
        thread.start();
        await().until(() -> Arrays.stream(thread.getStackTrace())
                .anyMatch(frame -> List.of("select", "parkNanos").contains(frame.getMethodName())));
        return task;
    }
}
