package org.pgtandem.internal.pg.conninfo;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** A .pgpass file. It is read at each look-up, so that a long run picks up a changed password. */
public record PasswordFile(Path path) {
    private static final int PASSWORD_FIELD = 4;

    /** A field without its escapes. Only an unescaped star is a wildcard. */
    private record Field(String text, boolean wildcard) {
        boolean matches(String value) {
            return wildcard || text.equals(value);
        }
    }

    /**
     * Returns a message that says why the file is ignored although it exists. The result is empty if the file is usable
     * or missing.
     */
    public Optional<String> whyIgnored() {
        if (!Files.exists(path)) {
            return Optional.empty();
        }
        if (!Files.isRegularFile(path) || !Files.isReadable(path)) {
            return Optional.of("the password file \"%s\" is ignored: it is not a readable plain file".formatted(path));
        }
        if (!isPrivate()) {
            return Optional.of("the password file \"%s\" is ignored: others have access to it. Run: chmod 600 %s"
                    .formatted(path, path));
        }
        try {
            lines();
            return Optional.empty();
        } catch (InvalidSettingException unreadable) {
            // libpq finds no password in such a file either, and still connects to a server that asks for none.
            return Optional.of(unreadable.inOneLine());
        }
    }

    private List<String> lines() {
        return TextFile.read(path, "password file").lines().toList();
    }

    private boolean isPrivate() {
        try {
            return PosixFilePermissions.toString(Files.getPosixFilePermissions(path))
                    .endsWith("------");
        } catch (UnsupportedOperationException e) {
            return true; // libpq makes no check on Windows either
        } catch (IOException e) {
            return false;
        }
    }

    /** Returns the password on the first line that matches. */
    Optional<String> lookUp(Host host, String database, String user) {
        if (!Files.exists(path) || whyIgnored().isPresent()) {
            return Optional.empty();
        }
        List<String> lines = lines();
        for (int index = 0; index < lines.size(); index++) {
            List<Field> fields = fields(lines.get(index));
            if (!lines.get(index).startsWith("#") && matches(fields, host, database, user)) {
                String password = fields.get(PASSWORD_FIELD).text();
                // libpq sends the bytes as they are, but the driver can send only UTF-8.
                TextFile.requireUtf8(password, "line %d of the password file \"%s\"".formatted(index + 1, path));
                return password.isEmpty() ? Optional.empty() : Optional.of(password);
            }
        }
        return Optional.empty();
    }

    private static boolean matches(List<Field> fields, Host host, String database, String user) {
        return fields.size() > PASSWORD_FIELD
                && host.passwordFileNames().stream().anyMatch(fields.get(0)::matches)
                && fields.get(1).matches(Integer.toString(host.port()))
                && fields.get(2).matches(database)
                && fields.get(3).matches(user);
    }

    private static List<Field> fields(String line) {
        List<Field> fields = new ArrayList<>();
        int position = 0;
        while (position <= line.length()) {
            int start = position;
            StringBuilder text = new StringBuilder();
            while (position < line.length() && line.charAt(position) != ':') {
                if (line.charAt(position) == '\\' && position + 1 < line.length()) {
                    position++;
                }
                text.append(line.charAt(position++));
            }
            fields.add(
                    new Field(text.toString(), line.substring(start, position).equals("*")));
            position++;
        }
        return fields;
    }
}
