package org.pgtandem.internal.pg.conninfo;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;

/** Reads the small files that people keep settings and keys in, however their editor saved them. */
public final class TextFile {
    private static final int LARGEST_BYTES = 8 << 20;

    private TextFile() {}

    /** The role, such as "service file", names the file in errors. */
    public static String read(Path file, String role) {
        return decode(bytes(file, role));
    }

    public static byte[] bytes(Path file, String role) {
        try (InputStream input = Files.newInputStream(file)) {
            byte[] bytes = input.readNBytes(LARGEST_BYTES + 1);
            if (bytes.length > LARGEST_BYTES) {
                throw new InvalidSettingException(
                        "the %s \"%s\" is larger than 8 MB".formatted(role, file), "Correct the path.");
            }
            return bytes;
        } catch (NoSuchFileException e) {
            throw new InvalidSettingException(
                    "the %s \"%s\" does not exist".formatted(role, file), "Create it or correct the path.");
        } catch (IOException e) {
            String reason = e instanceof AccessDeniedException ? "permission denied" : e.getMessage();
            throw new InvalidSettingException(
                    "could not read the %s \"%s\": %s".formatted(role, file, reason),
                    "Make it a file that this user can read.");
        }
    }

    public static String decode(byte[] bytes) {
        String raw = new String(bytes, ISO_8859_1);
        if (raw.startsWith("\377\376") || raw.startsWith("\376\377")) {
            return new String(bytes, UTF_16);
        }
        try {
            return withoutByteOrderMark(
                    UTF_8.newDecoder().decode(ByteBuffer.wrap(bytes)).toString());
        } catch (CharacterCodingException e) {
            return raw;
        }
    }

    static String withoutByteOrderMark(String text) {
        return text.startsWith("\uFEFF") ? text.substring(1) : text;
    }
}
