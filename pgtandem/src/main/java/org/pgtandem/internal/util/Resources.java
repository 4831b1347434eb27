package org.pgtandem.internal.util;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;

/** Reads the SQL scripts that are packaged with the library. */
public final class Resources {
    private Resources() {}

    public static String read(Class<?> relativeTo, String name) {
        try (InputStream text = requireNonNull(relativeTo.getResourceAsStream(name))) {
            return new String(text.readAllBytes(), StandardCharsets.UTF_8);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
