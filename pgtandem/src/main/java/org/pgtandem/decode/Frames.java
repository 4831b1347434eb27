package org.pgtandem.decode;

import java.nio.ByteBuffer;

/** Reads messages that were put aside: each is a type byte, a transaction id, a length and a body. */
public final class Frames {
    static final int HEADER_BYTES = 9;

    /** Takes one message and its transaction's id. */
    public interface Reader {
        void read(int xid, Message message);
    }

    private Frames() {}

    /** Reads a block of whole frames. The messages point into it. */
    public static void read(byte[] block, Reader reader) {
        ByteBuffer frames = ByteBuffer.wrap(block);
        while (frames.hasRemaining()) {
            byte type = frames.get();
            int xid = frames.getInt();
            int length = frames.getInt();
            int start = frames.position();
            frames.position(start + length);
            reader.read(xid, new Message(type, block, start, start + length));
        }
    }
}
