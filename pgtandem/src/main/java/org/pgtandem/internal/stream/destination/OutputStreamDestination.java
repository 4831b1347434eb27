package org.pgtandem.internal.stream.destination;

import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import org.pgtandem.output.OutputPlugin;
import org.pgtandem.output.UnreadBytes;

/** Writes to standard output, or to a stream that the caller supplies. It stores no position. */
final class OutputStreamDestination extends Destination {
    private final OutputStream stream;
    private boolean written;
    private long sent;

    OutputStreamDestination(OutputPlugin plugin, OutputStream stream) {
        super(plugin);
        this.stream = stream;
    }

    @Override
    void write(byte[] bytes, int offset, int length) throws IOException {
        written = true;
        stream.write(bytes, offset, length);
        sent += length;
    }

    @Override
    public long bytesSent() {
        return sent;
    }

    @Override
    public long bytesRead() throws IOException {
        return stream instanceof UnreadBytes pending ? sent - pending.unreadBytes() : sent;
    }

    @Override
    public void flush(String position) throws IOException {
        drain(position);
        if (written) {
            written = false;
            stream.flush();
            // A PrintStream swallows its errors, so check for one. Otherwise the slot would advance past output that
            // was lost.
            if (stream instanceof PrintStream printing && printing.checkError()) {
                throw new IOException("the output stream has failed or been closed");
            }
        }
    }
}
