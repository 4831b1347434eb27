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
import java.util.Set;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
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
public final class Link implements AutoCloseable {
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

    private record Trap(String text, Fault fault) {}

    /** One connection. */
    private static final class Line {
        final Socket client;
        final Socket server;
        volatile boolean silent;

        Line(Socket client, Socket server) {
            this.client = client;
            this.server = server;
        }

        void suffer(Fault fault) {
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
    private final Set<Line> lines = ConcurrentHashMap.newKeySet();
    private final Set<Trap> traps = ConcurrentHashMap.newKeySet();
    private final Map<Integer, AtomicLong> turns = new ConcurrentHashMap<>();

    private volatile boolean stalled;

    public Link(Db db) {
        this(db, Duration.ZERO);
    }

    public Link(Db db, Duration roundTrip) {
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
        return turns.get(clientPort).get();
    }

    /** Injects the fault into every connection that is open now. Later ones work. */
    public void inject(Fault fault) {
        lines.forEach(line -> line.suffer(fault));
    }

    /** Injects the fault into the connection whose {@code client_port} this is. */
    public void inject(Fault fault, int clientPort) {
        lines.stream().filter(line -> line.server.getLocalPort() == clientPort).forEach(line -> line.suffer(fault));
    }

    /** Injects the fault once, instead of delivering the next packet that holds this ASCII text, in either direction. */
    public void injectAt(String text, Fault fault) {
        traps.add(new Trap(text, fault));
    }

    /** Whether a fault of {@link #injectAt} is still to come. */
    public boolean isArmed() {
        return !traps.isEmpty();
    }

    /** The texts that {@link #injectAt} is still waiting for. */
    public List<String> awaitedTexts() {
        return traps.stream().map(Trap::text).toList();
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
                join(
                        client,
                        new Socket(InetAddress.getLoopbackAddress(), db.server().port()));
            } catch (IOException serverIsDown) {
                client.close();
            }
        }
    }

    private void join(Socket client, Socket server) throws IOException {
        client.setTcpNoDelay(true);
        server.setTcpNoDelay(true);
        Line line = new Line(client, server);
        lines.removeIf(earlier -> earlier.server.isClosed());
        lines.add(line);
        AtomicLong count = new AtomicLong();
        AtomicBoolean asked = new AtomicBoolean();
        turns.put(server.getLocalPort(), count);
        carry(line, client, server, () -> asked.set(true));
        carry(line, server, client, () -> count.addAndGet(asked.getAndSet(false) ? 1 : 0));
    }

    private void carry(Line line, Socket from, Socket to, Runnable onDelivery) {
        BlockingQueue<Packet> inFlight = new ArrayBlockingQueue<>(PACKETS_IN_FLIGHT);
        spawn(() -> read(from, inFlight));
        spawn(
                () -> {
                    for (Packet packet = inFlight.take(); awaitTurn(line, packet); packet = inFlight.take()) {
                        onDelivery.run();
                        to.getOutputStream().write(packet.bytes().array());
                    }
                },
                line::end);
    }

    /** Returns whether the packet is to be delivered. If not, neither is any after it. */
    private boolean awaitTurn(Line line, Packet packet) throws InterruptedException {
        while (packet.dueAt() - System.nanoTime() > 0) {
            LockSupport.parkNanos(packet.dueAt() - System.nanoTime());
        }
        while (stalled) {
            Thread.sleep(5);
        }
        for (Trap trap : List.copyOf(traps)) {
            if (!line.silent
                    && new String(packet.bytes().array(), StandardCharsets.ISO_8859_1).contains(trap.text())
                    && traps.remove(trap)) {
                line.suffer(trap.fault());
                return false;
            }
        }
        return packet.bytes().hasRemaining() && !line.silent;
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
