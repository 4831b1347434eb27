package org.pgtandem.output;

import java.io.IOException;

/**
 * An interface for an {@link java.io.OutputStream} whose bytes can still be lost after a flush, as those in a pipe are
 * when its reader exits. The source retains each change until its bytes are no longer reported as unread.
 */
public interface UnreadBytes {
    /**
     * Returns how many of the most recently written bytes have not been read yet. It is called often, on the thread
     * that writes.
     */
    long unreadBytes() throws IOException;
}
