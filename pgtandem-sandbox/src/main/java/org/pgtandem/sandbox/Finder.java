package org.pgtandem.sandbox;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Looks for the PostgreSQL installations that the machine already has. */
final class Finder {
    private static final List<String> REQUIRED_PROGRAMS = List.of("postgres", "initdb", "pg_ctl", "pg_dump");
    private static final Pattern VERSION_LINE = Pattern.compile("\\(PostgreSQL\\) (" + Version.FORM + ")");

    private Finder() {}

    /** Returns every usable installation: first the cache's, then those on PATH, then those in the usual folders. */
    static List<Postgres> all(Cache cache) {
        return Stream.of(cache.binFolders(), Programs.searchPath(), usualFolders())
                .flatMap(List::stream)
                .flatMap(folder -> realFolder(folder).stream())
                .distinct()
                .flatMap(folder -> examine(folder).stream())
                .toList();
    }

    /**
     * Returns the installation in a folder, if it is usable. The version check runs as the servers' user, which rules
     * out programs that only root can reach.
     */
    static Optional<Postgres> examine(Path bin) {
        if (!REQUIRED_PROGRAMS.stream().map(bin::resolve).allMatch(Files::isExecutable)) {
            return Optional.empty();
        }
        List<String> command = List.of(bin.resolve("postgres").toString(), "--version");
        Matcher line =
                VERSION_LINE.matcher(Programs.run(Account.asServerUser(command)).output());
        return line.find() ? Optional.of(new Postgres(bin, Version.parse(line.group(1)))) : Optional.empty();
    }

    /** Returns whether the installation has a loadable module in one of the usual library folders. */
    static boolean hasLibrary(Postgres postgres, String name) {
        return Stream.of("lib", "lib/postgresql", "lib64/pgsql")
                .map(postgres.bin()::resolveSibling)
                .flatMap(folder -> Stream.of(folder.resolve(name + ".so"), folder.resolve(name + ".dylib")))
                .anyMatch(Files::exists);
    }

    private static Optional<Path> realFolder(Path folder) {
        try {
            return Optional.ofNullable(folder.resolve("postgres").toRealPath().getParent());
        } catch (IOException absent) {
            return Optional.empty();
        }
    }

    private static List<Path> usualFolders() {
        return Stream.of(
                        homes("/usr/lib/postgresql", ""), // Debian, Ubuntu
                        homes("/usr", "pgsql-"), // RHEL, Fedora
                        homes("/usr/lib", "postgresql"), // SUSE
                        homes("/usr/libexec", "postgresql"), // Alpine
                        homes("/opt/homebrew/opt", "postgresql"),
                        homes("/usr/local/opt", "postgresql"),
                        homes("/home/linuxbrew/.linuxbrew/opt", "postgresql"),
                        homes("/Applications/Postgres.app/Contents/Versions", ""),
                        homes("/usr/local", "pgsql"))
                .flatMap(List::stream)
                .flatMap(home -> Stream.of(home.resolve("bin"), home))
                .toList();
    }

    private static List<Path> homes(String parent, String prefix) {
        return Folders.entries(Path.of(parent)).stream()
                .filter(entry -> entry.getFileName().toString().startsWith(prefix))
                .toList();
    }
}
