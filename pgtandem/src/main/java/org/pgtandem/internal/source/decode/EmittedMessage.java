package org.pgtandem.internal.source.decode;

import java.nio.ByteBuffer;
import org.pgtandem.internal.pg.Lsn;

/**
 * A logical message that {@code pg_logical_emit_message} wrote.
 *
 * @param lsn the LSN at which its WAL record ends
 */
public record EmittedMessage(boolean transactional, Lsn lsn, String prefix, ByteBuffer content) {
    static EmittedMessage read(Message message) {
        ByteBuffer body = message.body();
        boolean transactional = (body.get() & 1) != 0;
        Lsn lsn = new Lsn(body.getLong());
        String prefix = Message.text(body);
        body.getInt();
        return new EmittedMessage(transactional, lsn, prefix, body.slice());
    }
}
