package org.pgtandem.internal.source.decode;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/** One pgoutput message: its type, and where its body lies in an array. Offsets count from the body's start. */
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

    /** Returns the message whose type byte is at this offset, and which runs to the end of the array. */
    public static Message at(byte[] packet, int offset) {
        return new Message(packet[offset], packet, offset + 1, packet.length);
    }

    public static int intAt(byte[] bytes, int offset) {
        return bytes[offset] << 24
                | (bytes[offset + 1] & 0xFF) << 16
                | (bytes[offset + 2] & 0xFF) << 8
                | (bytes[offset + 3] & 0xFF);
    }

    public byte type() {
        return type;
    }

    ByteBuffer body() {
        return ByteBuffer.wrap(bytes, start, length());
    }

    /** Reads a zero-terminated UTF-8 string. */
    static String text(ByteBuffer body) {
        int first = body.position();
        int last = first;
        while (body.get(last) != 0) {
            last++;
        }
        body.position(last + 1);
        return new String(body.array(), body.arrayOffset() + first, last - first, StandardCharsets.UTF_8);
    }

    public int length() {
        return end - start;
    }

    public byte[] bytes() {
        return bytes;
    }

    public int start() {
        return start;
    }

    int intAt(int offset) {
        return intAt(bytes, start + offset);
    }

    long longAt(int offset) {
        return (long) intAt(offset) << 32 | Integer.toUnsignedLong(intAt(offset + Integer.BYTES));
    }

    /**
     * Returns this message without its first four bytes. Inside a streamed transaction, they hold the id of the
     * subtransaction.
     */
    Message withoutXid() {
        return new Message(type, bytes, start + Integer.BYTES, end);
    }
}
