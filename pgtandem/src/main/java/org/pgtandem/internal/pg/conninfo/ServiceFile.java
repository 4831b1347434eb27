package org.pgtandem.internal.pg.conninfo;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;

/** Finds a service's settings in the user's pg_service.conf, or else in the system's. */
final class ServiceFile {
    /**
     * The usual system configuration directories: Debian's, Red Hat's two, and that of a build from source. libpq has
     * one of them compiled in.
     */
    private static final List<String> SYSTEM_DIRECTORIES =
            List.of("/etc/postgresql-common", "/etc/sysconfig/pgsql", "/etc", "/usr/local/pgsql/etc");

    private ServiceFile() {}

    static Map<ConnectionKeyword, String> lookUp(String service, Environment environment) {
        List<Path> files = candidates(environment);
        for (Path file : files) {
            Optional<Map<ConnectionKeyword, String>> values = section(file, service);
            if (values.isPresent()) {
                return values.get();
            }
        }
        String searched = files.stream().map(Path::toString).collect(Collectors.joining(" or "));
        throw new InvalidSettingException(
                "the service \"%s\" is not defined".formatted(service),
                files.isEmpty()
                        ? "Define it in ~/.pg_service.conf, or set PGSERVICEFILE to the file that does."
                        : "Add a section [%s] to %s.".formatted(service, searched));
    }

    private static List<Path> candidates(Environment environment) {
        List<Path> files = new ArrayList<>();
        environment
                .get("PGSERVICEFILE")
                .map(Path::of)
                .or(() -> Optional.of(environment.inHome(".pg_service.conf")).filter(Files::exists))
                .ifPresent(files::add);
        environment.get("PGSYSCONFDIR").map(List::of).orElse(SYSTEM_DIRECTORIES).stream()
                .map(directory -> Path.of(directory, "pg_service.conf"))
                .filter(Files::exists)
                .findFirst()
                .ifPresent(files::add);
        return files;
    }

    private static Optional<Map<ConnectionKeyword, String>> section(Path file, String service) {
        List<String> lines =
                TextFile.read(file, "service file").lines().map(String::strip).toList();
        for (int index = 0; index < lines.size(); index++) {
            if (lines.get(index).startsWith("[" + service + "]")) {
                return Optional.of(settingsFrom(index + 1, lines, file));
            }
        }
        return Optional.empty();
    }

    private static Map<ConnectionKeyword, String> settingsFrom(int start, List<String> lines, Path file) {
        Map<ConnectionKeyword, String> values = new EnumMap<>(ConnectionKeyword.class);
        for (int index = start; index < lines.size() && !lines.get(index).startsWith("["); index++) {
            String line = lines.get(index);
            if (!line.isEmpty() && !line.startsWith("#")) {
                readSetting(line, "line %d of the service file \"%s\"".formatted(index + 1, file), values);
            }
        }
        return values;
    }

    private static void readSetting(String line, String location, Map<ConnectionKeyword, String> values) {
        TextFile.requireUtf8(line, location);
        if (line.startsWith("ldap")) {
            throw new InvalidSettingException(
                    location + " asks for an LDAP look-up", "Write the settings in the file itself.");
        }
        String[] pair = line.split("=", 2);
        ConnectionKeyword keyword = ConnectionKeyword.named(pair[0].strip())
                .filter(known -> pair.length == 2)
                .orElseThrow(() -> new InvalidSettingException(
                        location + " does not set a known option",
                        "Write one option on each line, in lower case, such as host=db.example.com."));
        if (keyword == ConnectionKeyword.SERVICE) {
            throw new InvalidSettingException(
                    location + " names another service", "Services can't be nested. Copy its settings.");
        }
        // libpq keeps the space in "key= value", so a password may begin with one. It rejects "key = value", which is
        // read here without the spaces.
        boolean spaced = !pair[0].equals(pair[0].strip());
        values.putIfAbsent(keyword, spaced || keyword != ConnectionKeyword.PASSWORD ? pair[1].strip() : pair[1]);
    }
}
