package org.pgtandem.internal.stream.destination;

import java.io.IOException;
import java.io.OutputStream;

/**
 * The stream that a plugin writes to. Its {@code flush} and {@code close} do nothing, so a plugin may wrap it in any
 * stream or writer.
 */
final class OutputBuffer extends OutputStream {
    /** Receives the buffered bytes. */
    interface Sink {
        void write(byte[] bytes, int offset, int length) throws IOException;
    }

    private final Sink sink;
    private final byte[] bytes = new byte[64 << 10];
    private int size;

    OutputBuffer(Sink sink) {
        this.sink = sink;
    }

    @Override
    public void write(int oneByte) throws IOException {
        if (size == bytes.length) {
            drain();
        }
        bytes[size++] = (byte) oneByte;
    }

    @Override
    public void write(byte[] source, int offset, int length) throws IOException {
        for (int done = 0; done < length; ) {
            if (size == bytes.length) {
                drain();
            }
            int part = Math.min(length - done, bytes.length - size);
            System.arraycopy(source, offset + done, bytes, size, part);
            size += part;
            done += part;
        }
    }

    int size() {
        return size;
    }

    void drain() throws IOException {
        int length = size;
        size = 0;
        if (length > 0) {
            sink.write(bytes, 0, length);
        }
    }
}
