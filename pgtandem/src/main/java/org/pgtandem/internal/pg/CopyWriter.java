package org.pgtandem.internal.pg;

import org.postgresql.copy.CopyIn;

/** Sends rows to one COPY FROM STDIN in large packets. */
public final class CopyWriter {
    private static final int BUFFER_BYTES = 64 * 1024;

    private final PgConnection connection;
    private final CopyIn copy;
    private final byte[] buffer = new byte[BUFFER_BYTES];
    private int used;

    public CopyWriter(PgConnection connection, String statement) {
        this.connection = connection;
        this.copy = connection.call(() -> connection.driver().getCopyAPI().copyIn(statement));
    }

    public void write(int oneByte) {
        if (used == buffer.length) {
            flush();
        }
        buffer[used++] = (byte) oneByte;
    }

    public void write(byte[] bytes, int offset, int length) {
        int written = 0;
        while (written < length) {
            if (used == buffer.length) {
                flush();
            }
            int part = Math.min(length - written, buffer.length - used);
            System.arraycopy(bytes, offset + written, buffer, used, part);
            used += part;
            written += part;
        }
    }

    /** Ends the COPY, and returns the number of rows that the server stored. */
    public long finish() {
        flush();
        return connection.call(copy::endCopy);
    }

    private void flush() {
        used = connection.call(() -> {
            copy.writeToCopy(buffer, 0, used);
            return 0;
        });
    }
}
