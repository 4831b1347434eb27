package org.pgtandem.internal.source.decode;

import java.sql.SQLException;
import java.util.function.LongPredicate;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.postgresql.copy.CopyDual;

/**
 * A temporary copy of the slot, read through the replication protocol. Unlike the SQL decoding function, that needs no
 * temporary files for a result on the source. The slot itself stays free for another reader. The copy is dropped when
 * the connection closes.
 */
public final class SlotCopy {
    /** Receives a message and the LSN of its change. */
    public interface Reader {
        void accept(long lsn, Message message);
    }

    private final PgConnection connection;
    private final PgoutputOptions pgoutputOptions;
    private final String name;

    public SlotCopy(PgConnection replication, PgoutputOptions pgoutputOptions, String name) {
        this.connection = replication;
        this.pgoutputOptions = pgoutputOptions;
        this.name = name;
        // The timeout is disabled because we confirm nothing on a copy, and so send no status updates while the
        // consumer makes us wait.
        replication.execute("SET wal_sender_timeout = 0; SELECT pg_copy_logical_replication_slot("
                + Sql.literal(pgoutputOptions.name()) + ", " + Sql.literal(name) + ", true)");
    }

    /** Returns the earliest position from which the copy can be read. */
    public Lsn confirmed() {
        return Lsn.parse(connection.queryString(
                "SELECT confirmed_flush_lsn::text FROM pg_replication_slots WHERE slot_name = " + Sql.literal(name)));
    }

    /**
     * Passes messages to the reader until every transaction that commits before {@code end} has arrived. Call this only
     * once.
     *
     * @param wanted is called before each message with a position that the source has reached, and returns false to
     *     stop reading
     */
    public void read(Lsn start, Lsn end, boolean binary, LongPredicate wanted, Reader reader) {
        CopyDual stream = connection.call(() -> pgoutputOptions.start(connection, name, start, binary));
        connection.socket().paceReads(LiveReader.BACKLOG_READ_PAUSE_MILLIS);
        boolean betweenTransactions = true;
        while (true) {
            Message envelope = Message.at(connection.call(() -> nextPacket(stream)), 0);
            boolean keepalive = envelope.type() == 'k';
            Message message = keepalive ? envelope : Message.at(envelope.bytes(), LiveReader.MESSAGE_OFFSET);
            // A Begin message starts with its transaction's commit LSN.
            long reached = (message.type() == 'B' ? message : envelope).longAt(0);
            boolean isPastEnd = !end.isAfter(new Lsn(reached));
            if (!wanted.test(reached) || (isPastEnd && betweenTransactions && (keepalive || message.type() == 'B'))) {
                return;
            }
            if (!keepalive) {
                reader.accept(envelope.longAt(0), message);
                betweenTransactions = switch (message.type()) {
                    case 'B', 'S' -> false;
                    case 'C', 'E' -> true;
                    default -> betweenTransactions;
                };
                if (isPastEnd && betweenTransactions) {
                    return;
                }
            }
        }
    }

    private static byte[] nextPacket(CopyDual stream) throws SQLException {
        byte[] packet = stream.readFromCopy();
        if (packet == null) {
            throw new SQLException("the replication connection was closed", "08006");
        }
        return packet;
    }
}
