package org.pgtandem.cli.config;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.OptionalInt;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.pgtandem.model.PgtandemException;

/** The lines of a configuration file, which must be UTF-8. */
record ConfigText(String name, List<String> lines) {
    private static final int MAX_BYTES = 2 << 20;
    private static final String BYTE_ORDER_MARK = "\uFEFF";
    private static final String UNDECODABLE = "\uFFFD";
    private static final Pattern BOOLEAN_LINE = Pattern.compile("(?i)(\\s*[\\w-]+\\s*=\\s*)(true|false)\\s*(#.*)?");

    static ConfigText read(Path file) {
        // If the user gave a connection string instead of a file name, keep it out of error messages.
        String name = file.toString().matches("(?s).*(=|:/).*") ? "the configuration file" : file.toString();
        try (InputStream input = Files.newInputStream(file)) {
            byte[] bytes = input.readNBytes(MAX_BYTES + 1);
            if (bytes.length > MAX_BYTES) {
                throw PgtandemException.refused(
                        name + " is larger than 2 MB",
                        null,
                        "Check --config and PGTANDEM_CONFIG. Patterns can take the place of long lists of tables.");
            }
            String content = new String(bytes, UTF_8).replaceFirst("^" + BYTE_ORDER_MARK, "");
            ConfigText text = new ConfigText(name, content.lines().toList());
            text.requireDecoded();
            return text;
        } catch (IOException e) {
            throw PgtandemException.refused(
                    "could not read " + name + ": " + reason(e), null, "Check --config and PGTANDEM_CONFIG.");
        }
    }

    private static String reason(IOException failure) {
        if (failure instanceof NoSuchFileException) {
            return "no such file";
        }
        return failure instanceof AccessDeniedException ? "permission denied" : "not a readable file";
    }

    /** Refuses text that is not UTF-8. Invalid bytes are allowed in lines that hold only a comment. */
    private void requireDecoded() {
        for (int index = 0; index < lines.size(); index++) {
            String line = lines.get(index);
            if (line.contains("\0")) {
                throw PgtandemException.refused(
                        name + " is not UTF-8 text",
                        "It has zero bytes, as UTF-16 and binary files do.",
                        "Save the file as UTF-8.");
            }
            if (line.contains(UNDECODABLE) && !line.strip().startsWith("#")) {
                throw PgtandemException.refused(location(index + 1) + " is not UTF-8", null, "Save the file as UTF-8.");
            }
        }
    }

    /** Returns the text with its booleans in lower case, as TOML requires. */
    String toml() {
        return String.join("\n", lines.stream().map(ConfigText::lowerBoolean).toList()) + "\n";
    }

    private static String lowerBoolean(String line) {
        Matcher parts = BOOLEAN_LINE.matcher(line);
        return parts.matches() ? parts.group(1) + parts.group(2).toLowerCase(Locale.ROOT) : line;
    }

    /**
     * Returns the location of a key, for error messages. The TOML parser keeps no positions, so this searches for the
     * line where the key begins an entry or a section.
     */
    String locationOf(String key) {
        return locationOf(key, 0);
    }

    /** Returns the location of a key, searching from the heading of a table's filter section. */
    String locationInSection(String key, String table) {
        Pattern heading = Pattern.compile("\\s*\\[.*\\.\\s*[\"']?" + Pattern.quote(table) + "[\"']?\\s*]");
        return locationOf(key, firstLine(heading, 0).orElse(0));
    }

    private String locationOf(String key, int from) {
        Pattern start = Pattern.compile("[\\s\\[]*+[\"']?" + Pattern.quote(key) + "[\"']?\\s*[=.\\]]");
        OptionalInt index = firstLine(start, from);
        return index.isPresent() ? location(index.getAsInt() + 1) : name;
    }

    private OptionalInt firstLine(Pattern start, int from) {
        return IntStream.range(from, lines.size())
                .filter(index -> start.matcher(lines.get(index)).lookingAt())
                .findFirst();
    }

    String location(int line) {
        return "line " + Math.max(1, Math.min(line, lines.size())) + " of " + name;
    }
}
