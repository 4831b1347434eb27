package org.pgtandem.internal.source.ddl;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.StandardOpenOption;
import org.jspecify.annotations.Nullable;

/**
 * Reassembles the query string that a client sent. The string can be a whole dump, so the trigger logs a long one in
 * parts. The parts are collected outside the heap, in an unlinked temporary file.
 */
final class ClientQuery {
    /**
     * A view of UTF-8 bytes with one character for each byte. The {@link org.pgtandem.internal.pg.parser.Lexer} finds
     * the same tokens in it as in the decoded text, because it treats every non-ASCII character as a letter.
     */
    private record Undecoded(ByteBuffer bytes) implements CharSequence {
        @Override
        public int length() {
            return bytes.limit();
        }

        @Override
        public char charAt(int index) {
            return (char) Byte.toUnsignedInt(bytes.get(index));
        }

        @Override
        public CharSequence subSequence(int start, int end) {
            return new Undecoded(bytes.slice(start, end - start));
        }

        @Override
        public String toString() {
            byte[] copy = new byte[length()];
            bytes.get(0, copy);
            return new String(copy, StandardCharsets.ISO_8859_1);
        }
    }

    private @Nullable FileChannel file;

    /** Decodes a subsequence of the result of {@link #finish} as UTF-8. */
    static String decode(CharSequence part) {
        return new String(part.toString().getBytes(StandardCharsets.ISO_8859_1), StandardCharsets.UTF_8);
    }

    /** Appends a part of the string. The last part goes to {@link #finish} instead. */
    void append(byte[] part) {
        try {
            if (file == null) {
                file = FileChannel.open(
                        Files.createTempFile("pgtandem", ".sql"),
                        StandardOpenOption.READ,
                        StandardOpenOption.WRITE,
                        StandardOpenOption.DELETE_ON_CLOSE);
            }
            for (ByteBuffer rest = ByteBuffer.wrap(part); rest.hasRemaining(); ) {
                file.write(rest);
            }
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    /**
     * Returns the whole string, still to be {@linkplain #decode decoded}, and resets this object for the next string.
     */
    CharSequence finish(byte[] lastPart) {
        if (file == null) {
            return new Undecoded(ByteBuffer.wrap(lastPart));
        }
        try (FileChannel whole = file) {
            append(lastPart);
            return new Undecoded(whole.map(FileChannel.MapMode.READ_ONLY, 0, whole.size()));
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        } finally {
            file = null;
        }
    }
}
