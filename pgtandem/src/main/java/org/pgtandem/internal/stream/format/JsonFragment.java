package org.pgtandem.internal.stream.format;

import com.fasterxml.jackson.core.JsonGenerator;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;

/** A piece of JSON that is already encoded in UTF-8. */
final class JsonFragment {
    final byte[] utf8;

    private JsonFragment(String json) {
        this.utf8 = json.getBytes(StandardCharsets.UTF_8);
    }

    /**
     * Encodes a piece of JSON.
     *
     * @param json text in which each user-supplied name or value has been escaped with {@link #quoted}
     */
    static JsonFragment fragment(String json) {
        return new JsonFragment(json);
    }

    static String quoted(String text) {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (JsonGenerator json = Json.generator(bytes)) {
            json.writeString(text);
        } catch (IOException impossible) {
            throw new UncheckedIOException(impossible);
        }
        return bytes.toString(StandardCharsets.UTF_8);
    }
}
