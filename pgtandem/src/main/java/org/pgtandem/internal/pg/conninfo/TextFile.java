package org.pgtandem.internal.pg.conninfo;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;

/**
 * Reads small files of settings, certificates and private keys, as UTF-8.
 *
 * <p>libpq and OpenSSL read these files as bytes, so a byte that is not UTF-8 does no harm in a comment or in a line
 * that is not needed. Such a byte therefore fails only a caller that uses its line, through {@link #requireUtf8}.
 */
public final class TextFile {
    private static final int LARGEST_BYTES = 8 << 20;

    /** What the decoder puts in place of a byte that is not UTF-8. */
    private static final String REPLACEMENT_CHARACTER = "\uFFFD";

    private TextFile() {}

    /**
     * Returns a file's text.
     *
     * @param description what errors call the file, such as "service file"
     */
    public static String read(Path file, String description) {
        String text = new String(bytes(file, description), UTF_8);
        if (text.contains("\0")) {
            throw new InvalidSettingException(
                    "the %s \"%s\" is not UTF-8 text: it has zero bytes, as UTF-16 and binary files do"
                            .formatted(description, file),
                    "Save it as UTF-8, or correct the path.");
        }
        return withoutByteOrderMark(text);
    }

    /**
     * Fails if a part of the text that {@link #read} returned had a byte that is not UTF-8.
     *
     * @param location names the line in the error, which never quotes it
     */
    static void requireUtf8(String part, String location) {
        if (part.contains(REPLACEMENT_CHARACTER)) {
            throw new InvalidSettingException(location + " is not UTF-8", "Save the file as UTF-8.");
        }
    }

    public static byte[] bytes(Path file, String description) {
        try (InputStream input = Files.newInputStream(file)) {
            byte[] bytes = input.readNBytes(LARGEST_BYTES + 1);
            if (bytes.length > LARGEST_BYTES) {
                throw new InvalidSettingException(
                        "the %s \"%s\" is larger than 8 MB".formatted(description, file), "Correct the path.");
            }
            return bytes;
        } catch (NoSuchFileException e) {
            throw new InvalidSettingException(
                    "the %s \"%s\" does not exist".formatted(description, file), "Create it or correct the path.");
        } catch (IOException e) {
            String reason = e instanceof AccessDeniedException ? "permission denied" : e.getMessage();
            throw new InvalidSettingException(
                    "could not read the %s \"%s\": %s".formatted(description, file, reason),
                    "Make it a file that this user can read.");
        }
    }

    static String withoutByteOrderMark(String text) {
        return text.startsWith("\uFEFF") ? text.substring(1) : text;
    }
}
