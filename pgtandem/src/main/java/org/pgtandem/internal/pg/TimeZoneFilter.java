package org.pgtandem.internal.pg;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.FilterOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;

/**
 * Removes the parameter {@code TimeZone} from the driver's startup message. The driver always sends the JVM's time
 * zone, and a session that began with a time zone has no way to read the server's default.
 */
public final class TimeZoneFilter extends FilterOutputStream {
    /** The size of the message's length and protocol version fields. */
    private static final int HEADER_BYTES = 8;

    private static final int PROTOCOL_MAJOR = 3;

    private boolean started;

    public TimeZoneFilter(OutputStream output) {
        super(output);
    }

    /**
     * Rewrites the startup message, and passes all else on. The driver writes that message in one call, possibly after
     * a request for encryption.
     */
    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
        ByteBuffer message = ByteBuffer.wrap(bytes, offset, length);
        if (started || length <= HEADER_BYTES || message.getInt() != length || message.getShort() != PROTOCOL_MAJOR) {
            out.write(bytes, offset, length);
            return;
        }
        started = true;
        byte[] parameters = new String(bytes, offset + HEADER_BYTES, length - HEADER_BYTES, ISO_8859_1)
                .replaceFirst("^((?:[^\0]+\0[^\0]*\0)*?)TimeZone\0[^\0]*\0", "$1")
                .getBytes(ISO_8859_1);
        out.write(ByteBuffer.allocate(HEADER_BYTES + parameters.length)
                .putInt(HEADER_BYTES + parameters.length)
                .put(bytes, offset + Integer.BYTES, Integer.BYTES)
                .put(parameters)
                .array());
    }
}
