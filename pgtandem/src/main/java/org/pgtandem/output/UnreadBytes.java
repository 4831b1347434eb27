package org.pgtandem.output;

import java.io.IOException;

/**
 * For a stream's {@link java.io.OutputStream} whose bytes can still be lost after its flush, as those in a pipe are when the
 * reader ends. The source keeps each change until its bytes no longer count here.
 */
public interface UnreadBytes {
    /** How many of the last bytes written have not been taken yet. Called often, on the thread that writes. */
    long unreadBytes() throws IOException;
}
