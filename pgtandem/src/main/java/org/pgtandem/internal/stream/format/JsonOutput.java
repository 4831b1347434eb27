package org.pgtandem.internal.stream.format;

import static org.pgtandem.internal.stream.format.JsonFragment.fragment;

import com.fasterxml.jackson.core.JsonGenerator;
import java.io.IOException;
import java.io.OutputStream;

/**
 * Writes JSON mostly by copying precomputed fragments. For a row, a generator's bookkeeping would cost several times as
 * much as the copying. The generator still writes rare events, and every string that needs escapes.
 */
final class JsonOutput {
    private static final JsonFragment NULL = fragment("null");
    private static final JsonFragment TRUE = fragment("true");
    private static final JsonFragment FALSE = fragment("false");

    private final OutputStream output;
    private final JsonGenerator generator;
    private final byte[] buffer = new byte[8 << 10];
    private int size;
    private boolean generating;

    JsonOutput(OutputStream output) throws IOException {
        this.output = output;
        this.generator = Json.generator(output);
    }

    /** Returns the generator, which may be used until the next call of any other method. */
    JsonGenerator generator() throws IOException {
        drain();
        generating = true;
        return generator;
    }

    void add(JsonFragment fragment) throws IOException {
        add(fragment.utf8);
    }

    void add(char punctuation) throws IOException {
        if (generating || size == buffer.length) {
            flush();
        }
        buffer[size++] = (byte) punctuation;
    }

    void addNull() throws IOException {
        add(NULL);
    }

    /** @param text the server's {@code t} or {@code f} */
    void addBoolean(byte[] text) throws IOException {
        add(text[0] == 't' ? TRUE : FALSE);
    }

    /** Writes a number with the server's own digits. NaN and the infinities, which JSON lacks, become strings. */
    void addNumber(byte[] text) throws IOException {
        if (text[text.length - 1] <= '9') {
            add(text);
        } else {
            addText(text);
        }
    }

    /** @param count not negative */
    void addCount(long count) throws IOException {
        if (count >= 10) {
            addCount(count / 10);
        }
        add((char) ('0' + count % 10));
    }

    void addText(byte[] utf8) throws IOException {
        for (byte each : utf8) {
            if ((each >= 0 && each < ' ') || each == '"' || each == '\\') {
                Json.writeText(generator(), utf8);
                return;
            }
        }
        add('"');
        add(utf8);
        add('"');
    }

    /** Writes all buffered bytes to the stream. */
    void flush() throws IOException {
        if (generating) {
            generating = false;
            generator.flush();
        }
        drain();
    }

    private void add(byte[] bytes) throws IOException {
        if (generating || bytes.length > buffer.length - size) {
            flush();
            if (bytes.length > buffer.length) {
                output.write(bytes);
                return;
            }
        }
        System.arraycopy(bytes, 0, buffer, size, bytes.length);
        size += bytes.length;
    }

    private void drain() throws IOException {
        if (size > 0) {
            output.write(buffer, 0, size);
            size = 0;
        }
    }
}
