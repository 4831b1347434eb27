package org.pgtandem.decode;

import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;

/** One pgoutput message: its type, and where its body lies in an array, after any transaction id. */
public final class Message {
    private final byte type;
    private final byte[] bytes;
    private final int start;
    private final int end;

    public Message(byte type, byte[] bytes, int start, int end) {
        this.type = type;
        this.bytes = bytes;
        this.start = start;
        this.end = end;
    }

    public byte type() {
        return type;
    }

    public int length() {
        return end - start;
    }

    byte[] bytes() {
        return bytes;
    }

    /** Positions in the buffer are places in {@link #bytes}. */
    ByteBuffer body() {
        return ByteBuffer.wrap(bytes, start, end - start);
    }

    /** Writes the message with the transaction that it belongs to, as {@link Frames} reads it. */
    public void writeFrame(int xid, OutputStream output) {
        try {
            output.write(ByteBuffer.allocate(Frames.HEADER_BYTES)
                    .put(type)
                    .putInt(xid)
                    .putInt(length())
                    .array());
            output.write(bytes, start, length());
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
