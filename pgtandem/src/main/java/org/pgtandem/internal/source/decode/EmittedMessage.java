package org.pgtandem.internal.source.decode;

import java.nio.ByteBuffer;
import org.pgtandem.internal.pg.Lsn;

/**
 * A logical message that {@code pg_logical_emit_message} wrote.
 *
 * @param place the LSN at which its WAL record ends
 */
public record EmittedMessage(boolean transactional, Lsn place, String prefix, ByteBuffer content) {
    static EmittedMessage read(Message message) {
        ByteBuffer body = message.body();
        boolean transactional = (body.get() & 1) != 0;
        Lsn place = new Lsn(body.getLong());
        String prefix = Message.text(body);
        body.getInt();
        return new EmittedMessage(transactional, place, prefix, body.slice());
    }
}
