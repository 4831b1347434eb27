package org.pgtandem.testing;

import java.io.Closeable;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/**
 * A TCP proxy in front of a server, which delays every packet to simulate network latency, and
 * which fails on demand. Any thread may inject a fault.
 *
 * <p>Each direction of each connection has a thread that reads and one that writes, with a bounded queue between them.
 * Closing either socket ends all four, unless the connection has been silenced: then nothing passes any more, not even
 * its end.
 */
public final class FaultProxy implements AutoCloseable {
    private static final int PACKET_BYTES = 64 << 10;
    private static final int PACKETS_IN_FLIGHT = 512;

    /** The ways in which a connection can fail. */
    public enum Fault {
        /** Both ends see it close. */
        CUT,
        /** Both ends keep a healthy TCP connection, on which nothing ever arrives again. */
        SILENT,
        /** The client sees it close, and the server never does. */
        HALF_OPEN
    }

    private record PendingFault(String text, Fault fault) {}

    /** One connection. */
    private static final class ProxiedConnection {
        final Socket client;
        final Socket server;
        volatile boolean silent;

        ProxiedConnection(Socket client, Socket server) {
            this.client = client;
            this.server = server;
        }

        void inject(Fault fault) {
            silent |= fault != Fault.CUT;
            if (fault == Fault.CUT) {
                closeAll(client, server);
            } else if (fault == Fault.HALF_OPEN) {
                closeAll(client);
            }
        }

        void end() {
            if (!silent) {
                closeAll(client, server);
            }
        }
    }

    /** Bytes in transmission. A packet without bytes marks the end of the stream. */
    private record Packet(ByteBuffer bytes, long dueAt) {}

    private final Db db;
    private final long oneWayNanos;
    private final ServerSocket listener;
    private final Set<ProxiedConnection> connections = ConcurrentHashMap.newKeySet();
    private final Queue<PendingFault> pendingFaults = new ConcurrentLinkedQueue<>();
    private final Map<Integer, AtomicLong> roundTripsByPort = new ConcurrentHashMap<>();

    private volatile boolean stalled;

    public FaultProxy(Db db) {
        this(db, Duration.ZERO);
    }

    public FaultProxy(Db db, Duration roundTrip) {
        this.db = db;
        this.oneWayNanos = roundTrip.toNanos() / 2;
        try {
            this.listener = new ServerSocket(0, 100, InetAddress.getLoopbackAddress());
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
        spawn(this::accept, listener);
    }

    public String uri() {
        return db.uri().replace(":" + db.server().port() + "/", ":" + listener.getLocalPort() + "/");
    }

    /** How often the server has begun to answer on the connection whose {@code client_port} this is. */
    public long roundTrips(int clientPort) {
        return roundTripsByPort.get(clientPort).get();
    }

    /** Injects the fault into every connection that is open now. Later ones work. */
    public void inject(Fault fault) {
        connections.forEach(connection -> connection.inject(fault));
    }

    /** Injects the fault into the connection whose {@code client_port} this is. */
    public void inject(Fault fault, int clientPort) {
        connections.stream()
                .filter(connection -> connection.server.getLocalPort() == clientPort)
                .forEach(connection -> connection.inject(fault));
    }

    /** Injects the fault once, instead of delivering the next packet that holds this ASCII text, in either direction. */
    public void injectAt(String text, Fault fault) {
        pendingFaults.add(new PendingFault(text, fault));
    }

    /** Whether a fault of {@link #injectAt} is still to come. */
    public boolean isArmed() {
        return !pendingFaults.isEmpty();
    }

    /** The texts that {@link #injectAt} is still waiting for. */
    public List<String> awaitedTexts() {
        return pendingFaults.stream().map(PendingFault::text).toList();
    }

    /** Stops delivering packets, on new connections too, until {@link #resume}. */
    public void stall() {
        stalled = true;
    }

    public void refuseNewConnections() {
        closeAll(listener);
    }

    public void resume() {
        stalled = false;
    }

    @Override
    public void close() {
        closeAll(listener);
        inject(Fault.CUT);
        resume();
    }

    private void accept() throws IOException {
        while (!listener.isClosed()) {
            Socket client = listener.accept();
            try {
                connect(
                        client,
                        new Socket(InetAddress.getLoopbackAddress(), db.server().port()));
            } catch (IOException serverIsDown) {
                client.close();
            }
        }
    }

    private void connect(Socket client, Socket server) throws IOException {
        client.setTcpNoDelay(true);
        server.setTcpNoDelay(true);
        ProxiedConnection connection = new ProxiedConnection(client, server);
        connections.removeIf(earlier -> earlier.server.isClosed());
        connections.add(connection);
        AtomicLong count = new AtomicLong();
        AtomicBoolean requestSent = new AtomicBoolean();
        roundTripsByPort.put(server.getLocalPort(), count);
        forward(connection, client, server, () -> requestSent.set(true));
        forward(connection, server, client, () -> count.addAndGet(requestSent.getAndSet(false) ? 1 : 0));
    }

    private void forward(ProxiedConnection connection, Socket from, Socket to, Runnable onDelivery) {
        BlockingQueue<Packet> inFlight = new ArrayBlockingQueue<>(PACKETS_IN_FLIGHT);
        spawn(() -> read(from, inFlight));
        spawn(
                () -> {
                    for (Packet packet = inFlight.take(); awaitDelivery(connection, packet); packet = inFlight.take()) {
                        onDelivery.run();
                        to.getOutputStream().write(packet.bytes().array());
                    }
                },
                connection::end);
    }

    /** Returns whether the packet is to be delivered. If not, neither is any after it. */
    private boolean awaitDelivery(ProxiedConnection connection, Packet packet) throws InterruptedException {
        while (packet.dueAt() - System.nanoTime() > 0) {
            LockSupport.parkNanos(packet.dueAt() - System.nanoTime());
        }
        while (stalled) {
            Thread.sleep(5);
        }
        for (PendingFault pending : List.copyOf(pendingFaults)) {
            if (!connection.silent
                    && new String(packet.bytes().array(), StandardCharsets.ISO_8859_1).contains(pending.text())
                    && pendingFaults.remove(pending)) {
                connection.inject(pending.fault());
                return false;
            }
        }
        return packet.bytes().hasRemaining() && !connection.silent;
    }

    private void read(Socket from, BlockingQueue<Packet> inFlight) throws InterruptedException {
        byte[] buffer = new byte[PACKET_BYTES];
        int length;
        do {
            try {
                length = Math.max(0, from.getInputStream().read(buffer));
            } catch (IOException closed) {
                length = 0;
            }
            Packet packet = new Packet(ByteBuffer.wrap(Arrays.copyOf(buffer, length)), System.nanoTime() + oneWayNanos);
            while (!inFlight.offer(packet, 1, TimeUnit.SECONDS)) {
                if (from.isClosed()) {
                    return;
                }
            }
        } while (length > 0);
    }

    private interface Work {
        void run() throws IOException, InterruptedException;
    }

    private static void spawn(Work work, Closeable... closedAfter) {
        Thread thread = new Thread(() -> {
            try {
                work.run();
            } catch (IOException | InterruptedException ended) {
                // A socket was closed, which is how all of this ends.
            } finally {
                closeAll(closedAfter);
            }
        });
        thread.setDaemon(true);
        thread.start();
    }

    private static void closeAll(Closeable... closeables) {
        for (Closeable closeable : closeables) {
            try {
                closeable.close();
            } catch (IOException failure) {
                throw new UncheckedIOException(failure);
            }
        }
    }
}
