package org.pgtandem.internal.source.decode;

import java.io.IOException;
import java.io.OutputStream;
import java.util.Arrays;

/**
 * A buffer that serializes pgoutput messages for storage. Each frame is a type byte, a transaction id, a length and a
 * body.
 */
public final class Frames {
    private static final int HEADER_BYTES = 9;
    private static final int MAX_RETAINED_BYTES = 1 << 20;

    /** Receives one message and its transaction's id. */
    public interface Reader {
        void read(int xid, Message message);
    }

    private byte[] bytes = new byte[256];
    private int size;

    /**
     * Reads a block of whole frames. Each message is copied, so that a reference to one small message does not keep the
     * whole block in memory.
     */
    public static void read(byte[] block, Reader reader) {
        int offset = 0;
        while (offset < block.length) {
            int start = offset + HEADER_BYTES;
            int end = start + Message.intAt(block, start - Integer.BYTES);
            reader.read(
                    Message.intAt(block, offset + 1),
                    new Message(block[offset], Arrays.copyOfRange(block, start, end), 0, end - start));
            offset = end;
        }
    }

    public void add(int xid, Message message) {
        int needed = size + HEADER_BYTES + message.length();
        if (needed > bytes.length) {
            bytes = Arrays.copyOf(bytes, Math.max(needed, 2 * bytes.length));
        }
        bytes[size++] = message.type();
        putInt(xid);
        putInt(message.length());
        System.arraycopy(message.bytes(), message.start(), bytes, size, message.length());
        size = needed;
    }

    public int size() {
        return size;
    }

    public byte[] toBlock() {
        return Arrays.copyOf(bytes, size);
    }

    /** Writes the frames to the output, and empties the buffer. */
    void drainTo(OutputStream output) throws IOException {
        // The writes are kept small, because the JDK copies each one to a native buffer of the same size, and caches
        // that buffer.
        for (int written = 0; written < size; written += MAX_RETAINED_BYTES) {
            output.write(bytes, written, Math.min(MAX_RETAINED_BYTES, size - written));
        }
        size = 0;
        if (bytes.length > MAX_RETAINED_BYTES) {
            bytes = new byte[MAX_RETAINED_BYTES];
        }
    }

    private void putInt(int value) {
        for (int shift = 24; shift >= 0; shift -= 8) {
            bytes[size++] = (byte) (value >> shift);
        }
    }
}
