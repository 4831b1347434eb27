package org.pgtandem.decode;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;
import org.pgtandem.catalog.Lsn;

/** The envelope in which the replication protocol wraps pgoutput's messages. */
final class Packets {
    /** Where a message's body begins: after the packet's kind, two positions, a time and the message's type. */
    static final int BODY = 26;

    private static final int SEND_TIME = 17;
    private static final Instant EPOCH = Instant.parse("2000-01-01T00:00:00Z");

    private Packets() {}

    static boolean isKeepalive(byte[] packet) {
        return packet[0] == 'k';
    }

    static Lsn keepalivePosition(byte[] packet) {
        return new Lsn(ByteBuffer.wrap(packet).getLong(1));
    }

    static Instant keepaliveTime(byte[] packet) {
        return time(ByteBuffer.wrap(packet).getLong(9));
    }

    static boolean keepaliveWantsReply(byte[] packet) {
        return packet[17] != 0;
    }

    static byte type(byte[] packet) {
        return packet[BODY - 1];
    }

    /** For a Begin: how long after its commit the source sent it, by the source's own clock. */
    static long microsSinceCommit(byte[] packet) {
        ByteBuffer buffer = ByteBuffer.wrap(packet);
        return buffer.getLong(SEND_TIME) - buffer.getLong(BODY + Long.BYTES);
    }

    static Instant time(long micros) {
        return EPOCH.plusMillis(micros / 1000);
    }

    static byte[] status(Lsn confirmed) {
        long micros = Duration.between(EPOCH, Instant.now()).toMillis() * 1000;
        long position = confirmed.value();
        return ByteBuffer.allocate(34)
                .put((byte) 'r')
                .putLong(position)
                .putLong(position)
                .putLong(position)
                .putLong(micros)
                .put((byte) 0)
                .array();
    }
}
