package org.pgtandem.internal.source.decode;

import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.Side;

/**
 * Notices that the source keeps failing at one position of the slot, so that the next reader can do without streaming.
 *
 * <p>A transaction that was open when the source crashed has no abort record. PostgreSQL 17.10 can stream it later, with
 * a table's newer definition, and then fails or ends the session at the same position each time. Without streaming, it
 * decodes only committed transactions.
 *
 * <p>The readers of one {@code run} share an instance under its monitor. It need not survive a restart.
 */
public final class DecodingFailures {
    /** One or two lost connections are more likely the network's fault, and streaming spares the source's disk. */
    private static final int LIMIT = 3;

    private Lsn position = Lsn.ZERO;
    private int count;

    /** Records a failure of a reader that had confirmed this position. */
    synchronized void record(Lsn confirmed, DatabaseException failure) {
        if (failure.side() == Side.SOURCE && failure.mayBeServerFault()) {
            count = confirmed.equals(position) ? count + 1 : 1;
            position = confirmed;
        }
    }

    synchronized boolean repeatAt(Lsn start) {
        return count >= LIMIT && start.equals(position);
    }
}
