package org.pgtandem.internal.source.decode;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Arrays;
import java.util.Base64;
import java.util.HexFormat;
import java.util.Optional;
import java.util.function.Supplier;
import org.pgtandem.internal.source.ddl.DdlCapture;

/**
 * Converts the logical messages in which our triggers record DDL into inserts into the DDL log table. Version 13 sends
 * real inserts into that table, so the code after the decoder handles only one form. The triggers'
 * {@code by-message.sql} defines the format.
 */
final class DdlMessages {
    private static final byte[] PREFIX = "pgtandem\0".getBytes(StandardCharsets.US_ASCII);

    /** A byte of flags and an LSN come before the prefix. */
    private static final int PREFIX_OFFSET = 1 + Long.BYTES;

    private static final int CONTENT_OFFSET = PREFIX_OFFSET + PREFIX.length + Integer.BYTES;
    private static final int SIGNATURE_BYTES = 32;
    private static final int NONCE_BYTES = 16;
    private static final int HEADER_BYTES = SIGNATURE_BYTES + Integer.BYTES + NONCE_BYTES;

    /**
     * The Relation message that precedes each converted insert. It has OID 0, which no real table has, and lists no
     * columns.
     */
    static final Message LOG_TABLE = message(
            RelationMessage.TYPE,
            ("\0\0\0\0" + DdlCapture.LOG_TABLE.schema() + "\0" + DdlCapture.LOG_TABLE.name() + "\0d\0\0")
                    .getBytes(StandardCharsets.US_ASCII));

    /**
     * One DDL record, as an insert into the log table.
     *
     * @param subtransaction the subtransaction whose rollback undoes the entry
     */
    record Entry(int subtransaction, Message insert) {}

    private final Supplier<Optional<String>> keyReader;
    private Optional<byte[]> key = Optional.empty();

    /**
     * Creates a converter that reads the key when it first needs it.
     *
     * @param keyReader reads the source's current signing key
     */
    DdlMessages(Supplier<Optional<String>> keyReader) {
        this.keyReader = keyReader;
    }

    /** Whether a logical message has our prefix, whoever emitted it. Our empty markers have it too. */
    static boolean hasPrefix(Message message) {
        int start = message.start() + PREFIX_OFFSET;
        return message.length() >= CONTENT_OFFSET
                && Arrays.equals(message.bytes(), start, start + PREFIX.length, PREFIX, 0, PREFIX.length);
    }

    /**
     * Verifies and decrypts a message. Returns empty unless our triggers emitted the message in the given transaction.
     */
    Optional<Entry> verifyAndDecrypt(Message message, int xid) {
        byte[] content;
        try {
            ByteBuffer decoded = Base64.getDecoder()
                    .decode(ByteBuffer.wrap(
                            message.bytes(), message.start() + CONTENT_OFFSET, message.length() - CONTENT_OFFSET));
            content = Arrays.copyOf(decoded.array(), decoded.limit());
        } catch (IllegalArgumentException notOurs) {
            return Optional.empty();
        }
        if (content.length < HEADER_BYTES) {
            return Optional.empty();
        }
        if (!isSigned(content, xid)) {
            // The key may have been replaced since we read it.
            key = keyReader.get().map(HexFormat.of()::parseHex);
        }
        return key.filter(unused -> isSigned(content, xid))
                .map(secret -> new Entry(Message.intAt(content, SIGNATURE_BYTES), insert(decrypt(content, secret))));
    }

    private boolean isSigned(byte[] content, int xid) {
        if (key.isEmpty()) {
            return false;
        }
        MessageDigest sha256 = digest("SHA-256");
        sha256.update(bytesOf(xid));
        sha256.update(content, SIGNATURE_BYTES, content.length - SIGNATURE_BYTES);
        byte[] inner = sha256.digest();
        sha256.update(key.get());
        return MessageDigest.isEqual(sha256.digest(inner), Arrays.copyOf(content, SIGNATURE_BYTES));
    }

    private static byte[] decrypt(byte[] content, byte[] secret) {
        byte[] text = Arrays.copyOfRange(content, HEADER_BYTES, content.length);
        MessageDigest sha512 = digest("SHA-512");
        for (int block = 0, done = 0; done < text.length; block++) {
            sha512.update(secret);
            sha512.update(content, HEADER_BYTES - NONCE_BYTES, NONCE_BYTES);
            for (byte mask : sha512.digest(bytesOf(block))) {
                if (done < text.length) {
                    text[done++] ^= mask;
                }
            }
        }
        return text;
    }

    /**
     * Builds an Insert message with the log table's columns in binary form: a null id, the records, and the query if
     * there is one.
     */
    private static Message insert(byte[] text) {
        int recordsLength = 0;
        while (recordsLength < text.length && text[recordsLength] != 0) {
            recordsLength++;
        }
        ByteBuffer body = ByteBuffer.allocate(text.length + 18);
        body.putInt(0).put((byte) 'N').putShort((short) 3).put((byte) 'n');
        body.put((byte) 'b').putInt(recordsLength).put(text, 0, recordsLength);
        if (recordsLength == text.length) {
            body.put((byte) 'n');
        } else {
            int queryLength = text.length - recordsLength - 1;
            body.put((byte) 'b').putInt(queryLength).put(text, recordsLength + 1, queryLength);
        }
        return new Message((byte) 'I', body.array(), 0, body.position());
    }

    private static Message message(byte type, byte[] body) {
        return new Message(type, body, 0, body.length);
    }

    private static byte[] bytesOf(int number) {
        return ByteBuffer.allocate(Integer.BYTES).putInt(number).array();
    }

    private static MessageDigest digest(String algorithm) {
        try {
            return MessageDigest.getInstance(algorithm);
        } catch (NoSuchAlgorithmException missing) {
            throw new IllegalStateException("every Java platform has " + algorithm, missing);
        }
    }
}
