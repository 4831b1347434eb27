package org.pgtandem.internal.source.decode;

import java.sql.SQLException;
import java.util.function.LongPredicate;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.postgresql.copy.CopyDual;

/**
 * A temporary copy of the slot, read through the replication protocol. That takes no temporary files on the source, and
 * leaves the slot itself to another reader. The copy goes with the connection.
 */
public final class SlotCopy {
    /** Takes a message, and where its change was logged. */
    public interface Reader {
        void accept(long place, Message message);
    }

    private final PgConnection connection;
    private final PgoutputOptions pgoutputOptions;
    private final String name;

    public SlotCopy(PgConnection replication, PgoutputOptions pgoutputOptions, String name) {
        this.connection = replication;
        this.pgoutputOptions = pgoutputOptions;
        this.name = name;
        // Nothing is confirmed here, so there is nothing to report while the consumer makes us wait.
        replication.execute("SET wal_sender_timeout = 0; SELECT pg_copy_logical_replication_slot("
                + Sql.literal(pgoutputOptions.name()) + ", " + Sql.literal(name) + ", true)");
    }

    /** The earliest position from which it can be read. */
    public Lsn confirmed() {
        return Lsn.parse(connection.queryString(
                "SELECT confirmed_flush_lsn::text FROM pg_replication_slots WHERE slot_name = " + Sql.literal(name)));
    }

    /**
     * Passes on messages until all that commits before the end has come. It can be called once.
     *
     * @param wanted asked before each message, with a position that the source has reached; false ends the reading
     */
    public void read(Lsn start, Lsn end, boolean binary, LongPredicate wanted, Reader reader) {
        CopyDual stream = connection.call(() -> pgoutputOptions.start(connection, name, start, binary));
        connection.socket().paceReads(LiveReader.GULP_MILLIS);
        boolean between = true;
        while (true) {
            Message envelope = Message.at(connection.call(() -> nextPacket(stream)), 0);
            boolean keepalive = envelope.type() == 'k';
            Message message = keepalive ? envelope : Message.at(envelope.bytes(), LiveReader.MESSAGE_PLACE);
            // A Begin opens with where its transaction commits.
            long reached = (message.type() == 'B' ? message : envelope).longAt(0);
            boolean isPastEnd = !end.isAfter(new Lsn(reached));
            if (!wanted.test(reached) || (isPastEnd && between && (keepalive || message.type() == 'B'))) {
                return;
            }
            if (!keepalive) {
                reader.accept(envelope.longAt(0), message);
                between = switch (message.type()) {
                    case 'B', 'S' -> false;
                    case 'C', 'E' -> true;
                    default -> between;
                };
                if (isPastEnd && between) {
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
