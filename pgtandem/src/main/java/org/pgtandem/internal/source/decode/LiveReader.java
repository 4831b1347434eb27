package org.pgtandem.internal.source.decode;

import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.sql.SQLException;
import java.time.Instant;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.socket.ChannelSocket;
import org.pgtandem.internal.util.Deadline;
import org.postgresql.copy.CopyDual;

/**
 * Reads the slot continuously through the replication protocol.
 *
 * <p>The source sends each message separately. If the reader keeps the socket empty, each message becomes a packet, and
 * the source spends more time sending than decoding. So while there is a backlog we pause between reads, and let data
 * accumulate.
 *
 * <p>A source that is shutting down ends its ordinary sessions at once, but waits until the replication connection has
 * confirmed all WAL, and does not announce the shutdown. So while we are behind we test an ordinary connection each
 * second, and disconnect if that connection is lost.
 */
final class LiveReader {
    /**
     * The offset of a pgoutput message in its packet. It follows the packet's kind, two LSNs and the time of sending.
     */
    static final int MESSAGE_OFFSET = 25;

    private static final long BACKLOG_MICROS = 100_000;
    private static final int LONG_TRANSACTION_MESSAGES = 2000;

    /**
     * How many messages must arrive without a pause before old commits count as a backlog. Asynchronous commits are
     * sent late and in bursts, so their age alone proves nothing.
     */
    private static final int UNBROKEN_MESSAGES = 2000;

    private static final long BREAK_NANOS = 5_000_000;
    static final long BACKLOG_READ_PAUSE_MILLIS = 25;
    private static final long TICK_MILLIS = 250;
    private static final long MAX_STATUS_INTERVAL_MILLIS = 5000;
    private static final long SHUTDOWN_CHECK_MILLIS = 1000;

    /**
     * For how many ticks without a message a transaction that was begun early may keep the target's transaction open.
     */
    private static final int EARLY_TIMEOUT_TICKS = 8;

    private final ChannelSocket socket;
    private final CopyDual copy;
    private final Decoder decoder;
    private final ChangeQueue queue;
    private final Supplier<PgConnection> sqlConnection;
    private final long reportMillis;
    private Lsn replyRequestedAt = Lsn.ZERO;
    private Deadline nextShutdownCheck = Deadline.afterMillis(SHUTDOWN_CHECK_MILLIS);
    private boolean backlog;
    private int messagesInTransaction;
    private long messagesSinceBreak;
    private int quietTicks;
    private Lsn reported = Lsn.ZERO;
    private long reportedAt;

    LiveReader(
            PgConnection replication,
            CopyDual copy,
            Supplier<PgConnection> sqlConnection,
            Decoder decoder,
            ChangeQueue queue) {
        this.socket = replication.socket();
        this.sqlConnection = sqlConnection;
        this.reportMillis =
                Math.min(MAX_STATUS_INTERVAL_MILLIS, replication.silenceLimit().toMillis() / 6);
        this.copy = copy;
        this.decoder = decoder;
        this.queue = queue;
    }

    /** Reads and decodes messages until the thread is interrupted or an exception is thrown. */
    void read() throws SQLException, IOException {
        sendStatus();
        queue.setHeartbeat(() -> {
            sendStatusIfDue();
            checkSourceShutdown();
        });
        while (!Thread.currentThread().isInterrupted()) {
            byte[] packet = copy.readFromCopy(false);
            if (packet == null) {
                if (queue.isBoundaryWanted() || quietTicks >= EARLY_TIMEOUT_TICKS) {
                    decoder.withdraw();
                }
                queue.deliver(false);
                if (!awaitInput()) {
                    quietTicks++;
                    continue;
                }
                packet = copy.readFromCopy(true);
            }
            if (packet == null) {
                throw new EOFException();
            }
            receive(packet);
        }
    }

    private boolean awaitInput() throws IOException {
        long began = System.nanoTime();
        boolean arrived = socket.awaitInput(TICK_MILLIS);
        if (!arrived || (!backlog && System.nanoTime() - began > BREAK_NANOS)) {
            messagesSinceBreak = 0;
        }
        return arrived;
    }

    private void receive(byte[] packet) {
        Message envelope = Message.at(packet, 0);
        if (envelope.type() == 'k') {
            receiveKeepalive(envelope);
            return;
        }
        quietTicks = 0;
        Message message = Message.at(packet, MESSAGE_OFFSET);
        detectBacklog(envelope, message);
        decoder.accept(envelope.longAt(0), message);
        if (message.type() == 'E' && queue.isBoundaryWanted()) {
            decoder.withdraw();
        } else if (!backlog && message.type() == 'C') {
            queue.deliver(false);
        }
    }

    /**
     * Returns whether a keepalive asks for a reply, as the source does in order to shut down. The body is an LSN, the
     * time, and that flag.
     */
    static boolean wantsReply(Message keepalive) {
        return keepalive.bytes()[keepalive.start() + 16] != 0;
    }

    private void receiveKeepalive(Message keepalive) {
        boolean wantsReply = wantsReply(keepalive);
        if (wantsReply) {
            replyRequestedAt = new Lsn(keepalive.longAt(0));
            decoder.withdraw();
        }
        decoder.advance(new Lsn(keepalive.longAt(0)), Decoder.time(keepalive.longAt(8)));
        if (wantsReply) {
            queue.deliver(true);
            sendStatus();
        }
    }

    private void detectBacklog(Message envelope, Message message) {
        messagesSinceBreak++;
        switch (message.type()) {
            case 'B' -> {
                messagesInTransaction = 0;
                // The lag is the time of sending minus the time of the commit, both by the source's clock.
                backlog = messagesSinceBreak > UNBROKEN_MESSAGES
                        && envelope.longAt(16) - message.longAt(8) > BACKLOG_MICROS;
            }
            case 'S' -> backlog = true;
            case 'c' -> backlog = false;
            default -> backlog |= ++messagesInTransaction > LONG_TRANSACTION_MESSAGES;
        }
        socket.paceReads(backlog ? BACKLOG_READ_PAUSE_MILLIS : 0);
        queue.setBacklog(backlog);
    }

    private void checkSourceShutdown() {
        if (!nextShutdownCheck.hasPassed()) {
            return;
        }
        try {
            if (queue.getAndClearWasFull()
                    || (backlog && quietTicks == 0)
                    || replyRequestedAt.isAfter(queue.confirmed())) {
                sqlConnection.get().requireAlive();
            }
        } catch (DatabaseException failure) {
            // A source that merely has no free connection is not shutting down.
            if (failure.isConnectionLost()) {
                throw failure;
            }
        }
        nextShutdownCheck = Deadline.afterMillis(SHUTDOWN_CHECK_MILLIS);
    }

    private void sendStatusIfDue() {
        long silentMillis = (System.nanoTime() - reportedAt) / 1_000_000;
        if (silentMillis >= (queue.confirmed().equals(reported) ? reportMillis : TICK_MILLIS)) {
            sendStatus();
        }
    }

    private void sendStatus() {
        reported = queue.confirmed();
        reportedAt = System.nanoTime();
        // An idle source sends nothing unless we ask for a reply, and would look like a lost connection.
        sendStatus(copy, reported, quietTicks > 0);
    }

    /** Sends a standby status update that confirms a position. A position of zero confirms nothing. */
    static void sendStatus(CopyDual copy, Lsn confirmed, boolean wantsReply) {
        long position = confirmed.value();
        byte[] status = ByteBuffer.allocate(34)
                .put((byte) 'r')
                .putLong(position)
                .putLong(position)
                .putLong(position)
                .putLong(Decoder.micros(Instant.now()))
                .put((byte) (wantsReply ? 1 : 0))
                .array();
        try {
            copy.writeToCopy(status, 0, status.length);
            copy.flushCopy();
        } catch (SQLException failure) {
            throw new DatabaseException(Side.SOURCE, failure);
        }
    }
}
