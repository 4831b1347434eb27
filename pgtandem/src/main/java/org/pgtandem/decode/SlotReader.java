package org.pgtandem.decode;

import java.io.EOFException;
import java.io.IOException;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.pgtandem.catalog.Lsn;
import org.pgtandem.connect.ChannelSocket;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.DatabaseException;
import org.pgtandem.connect.Endpoint;
import org.pgtandem.connect.Scope;
import org.pgtandem.connect.Side;
import org.pgtandem.connect.Sql;
import org.pgtandem.connect.Waits;
import org.pgtandem.state.Context;
import org.pgtandem.state.StoredSubscription;
import org.postgresql.copy.CopyDual;

/**
 * Reads the slot on a thread of its own, so that the source decodes while the target applies.
 *
 * <p>The reading thread alone uses the connection. It hands packets to one consumer through a queue of bounded size, and
 * reports to the source on a timer even while that queue is full, or the source would hang up. It reports only what the
 * consumer has passed to {@link #confirm}. Closing the connection ends it.
 *
 * <p>The source sends each message by itself. A reader that keeps the socket empty makes each one a packet, and the
 * source then spends more time sending than decoding. So while there is a backlog we read in gulps.
 */
public final class SlotReader {
    /**
     * @param backlog whether more is on its way, so that committing now would be a waste
     * @param urgent whether the source waits for a confirmation, as it does in order to shut down
     */
    public record Delivery(List<byte[]> packets, int weight, boolean backlog, boolean urgent) {}

    private static final Delivery NOTHING = new Delivery(List.of(), 0, false, false);
    private static final int QUEUE_BYTES = 24 << 20;
    private static final int DELIVERY_BYTES = 256 << 10;
    private static final int PACKET_OVERHEAD = 24;
    private static final long BACKLOG_MICROS = 100_000;
    private static final int LONG_TRANSACTION_PACKETS = 2000;
    private static final long GULP_MILLIS = Long.getLong("gulp", 10);
    private static final long REPORT_MILLIS = 1000;

    private final Database connection;
    private final ChannelSocket socket;
    private final CopyDual copy;
    private final BlockingQueue<Delivery> deliveries = new LinkedBlockingQueue<>();
    private final Semaphore room = new Semaphore(QUEUE_BYTES);
    private volatile Lsn confirmed;

    private List<byte[]> packets = new ArrayList<>();
    private long weight;
    private boolean backlog;
    private int packetsInTransaction;
    private Lsn reported = Lsn.ZERO;
    private long reportedAt;

    /** Starts the stream. Nothing is read until {@link #run} is. */
    public SlotReader(Scope scope, Endpoint source, StoredSubscription subscription, Lsn start) {
        Endpoint.Watched watched;
        try {
            watched = source.openWatched(replicationProperties(Context.sessionPrefix(subscription.id()) + "stream"));
        } catch (SQLException failure) {
            throw new DatabaseException(Side.SOURCE, failure);
        }
        confirmed = start;
        socket = watched.socket();
        connection = scope.adopt(new Database(Side.SOURCE, watched.connection()));
        // Values stay in the database's own encoding: a conversion there and back can change or refuse them.
        connection.execute("SET client_encoding = " + Sql.literal(connection.encoding())
                + "; SET wal_sender_timeout = '60s';" + System.getProperty("xsql", ""));
        String options = connection.major() >= 14 ? "proto_version '2', streaming 'on'" : "proto_version '1'";
        String name = subscription.objectName();
        copy = connection.call(() -> connection
                .driver()
                .getCopyAPI()
                .copyDual("START_REPLICATION SLOT " + Sql.identifier(name) + " LOGICAL " + start + " (" + options
                        + ", publication_names " + Sql.literal(name) + ")"));
    }

    /** A replication connection on which to give commands, such as that which creates a slot. */
    public static Database connectForCommands(Scope scope, Endpoint source, String applicationName) {
        try {
            return scope.adopt(new Database(Side.SOURCE, source.open(replicationProperties(applicationName))));
        } catch (SQLException failure) {
            throw new DatabaseException(Side.SOURCE, failure);
        }
    }

    private static Properties replicationProperties(String applicationName) {
        Properties properties = Database.driverProperties(applicationName);
        properties.setProperty("replication", "database");
        properties.setProperty("preferQueryMode", "simple");
        properties.setProperty("allowEncodingChanges", "true");
        return properties;
    }

    /** The reading thread's work. It ends only by an exception. */
    public void run() {
        try {
            while (!connection.isClosed()) {
                readOnce();
            }
        } catch (SQLException failure) {
            throw new DatabaseException(Side.SOURCE, failure);
        } catch (IOException failure) {
            throw new DatabaseException(
                    Side.SOURCE, new SQLException("the replication connection was closed", "08006", failure));
        }
    }

    /** The next packets, or none if the time passes or {@link #wakeConsumer} is called. */
    public Delivery take(long millis) {
        Delivery delivery = Waits.<@Nullable Delivery>on(() -> deliveries.poll(millis, TimeUnit.MILLISECONDS));
        if (delivery == null) {
            return NOTHING;
        }
        room.release(delivery.weight());
        return delivery;
    }

    public void wakeConsumer() {
        deliveries.add(NOTHING);
    }

    /** Lets the source discard everything before a position. */
    public void confirm(Lsn position) {
        confirmed = position;
    }

    private void readOnce() throws SQLException, IOException {
        byte[] packet = copy.readFromCopy(false);
        if (packet == null) {
            deliver(false);
            if (!socket.awaitInput(REPORT_MILLIS / 4)) {
                return;
            }
            packet = copy.readFromCopy(true);
        }
        if (packet == null) {
            throw new EOFException();
        }
        receive(packet);
    }

    private void receive(byte[] packet) throws SQLException {
        packets.add(packet);
        weight += packet.length + PACKET_OVERHEAD;
        if (Packets.isKeepalive(packet)) {
            if (Packets.keepaliveWantsReply(packet)) {
                deliver(true);
                report();
            }
            return;
        }
        pace(packet);
        if (weight >= DELIVERY_BYTES || (!backlog && Packets.type(packet) == 'C')) {
            deliver(false);
        }
    }

    private void pace(byte[] packet) {
        boolean before = backlog;
        switch (Packets.type(packet)) {
            case 'B' -> {
                packetsInTransaction = 0;
                backlog = Packets.microsSinceCommit(packet) > BACKLOG_MICROS;
            }
            case 'S' -> backlog = true;
            case 'c' -> backlog = false;
            default -> backlog |= ++packetsInTransaction > LONG_TRANSACTION_PACKETS;
        }
        if (backlog != before) {
            socket.paceReads(backlog ? GULP_MILLIS : 0);
        }
    }

    private void deliver(boolean urgent) throws SQLException {
        reportIfDue();
        if (packets.isEmpty()) {
            return;
        }
        Delivery delivery = new Delivery(packets, (int) Math.min(weight, QUEUE_BYTES), backlog, urgent);
        while (!Waits.on(() -> room.tryAcquire(delivery.weight(), REPORT_MILLIS, TimeUnit.MILLISECONDS))) {
            report();
        }
        deliveries.add(delivery);
        packets = new ArrayList<>();
        weight = 0;
    }

    private void reportIfDue() throws SQLException {
        long silentMillis = (System.nanoTime() - reportedAt) / 1_000_000;
        if (silentMillis >= (confirmed.equals(reported) ? 10 * REPORT_MILLIS : REPORT_MILLIS / 4)
                || reported.equals(Lsn.ZERO)) {
            report();
        }
    }

    private void report() throws SQLException {
        reported = confirmed;
        reportedAt = System.nanoTime();
        byte[] status = Packets.status(reported);
        copy.writeToCopy(status, 0, status.length);
        copy.flushCopy();
    }
}
