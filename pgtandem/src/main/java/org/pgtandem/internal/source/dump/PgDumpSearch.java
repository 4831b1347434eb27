package org.pgtandem.internal.source.dump;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Finds the pg_dump programs on this machine, of whatever version. */
final class PgDumpSearch {
    private static final String PROGRAM = "pg_dump";
    private static final Pattern VERSION = Pattern.compile("\\d\\d(\\.\\d+)*");

    /** The folders in which packages install pg_dump. The number stands for any version. */
    private static final List<String> INSTALL_FOLDERS = List.of(
            "/usr/lib/postgresql/18/bin",
            "/usr/lib/postgresql18/bin",
            "/usr/pgsql-18/bin",
            "/usr/libexec/postgresql18",
            "/opt/homebrew/opt/postgresql@18/bin",
            "/usr/local/opt/postgresql@18/bin",
            "/Applications/Postgres.app/Contents/Versions/18/bin",
            "/Library/PostgreSQL/18/bin",
            "/usr/local/pgsql/bin",
            "/opt/homebrew/opt/libpq/bin",
            "/usr/local/opt/libpq/bin");

    private PgDumpSearch() {}

    /**
     * Returns the programs on the search path, then their other versions, then those in the usual install folders. Each
     * file is listed once.
     */
    static List<Path> installed(String searchPath) {
        List<Path> onPath = Stream.of(searchPath.split(File.pathSeparator, -1))
                .filter(folder -> !folder.isEmpty())
                .map(folder -> Path.of(folder, PROGRAM))
                .filter(Files::isExecutable)
                .toList();
        Stream<Path> otherVersions = onPath.stream()
                .map(PgDumpSearch::resolved)
                .flatMap(known -> allVersions(known).filter(other -> haveSameOwner(known, other)));
        Stream<Path> packaged = INSTALL_FOLDERS.stream().flatMap(folder -> allVersions(Path.of(folder, PROGRAM)));
        Map<Path, Path> byFile = new LinkedHashMap<>();
        Stream.concat(onPath.stream(), Stream.concat(otherVersions, packaged))
                .filter(Files::isExecutable)
                .forEach(program -> byFile.putIfAbsent(resolved(program), program));
        return List.copyOf(byFile.values());
    }

    /**
     * Returns the program's path for every installed version, highest first. The versions are the siblings of the
     * innermost folder that has a version number in its name.
     */
    private static Stream<Path> allVersions(Path program) {
        for (Path folder = program.getParent(); folder != null; folder = folder.getParent()) {
            Path parent = folder.getParent();
            String name = String.valueOf(folder.getFileName());
            if (parent != null && VERSION.matcher(name).find()) {
                Path rest = folder.relativize(program);
                String pattern = Stream.of(VERSION.split(name, -1))
                        .map(Pattern::quote)
                        .collect(Collectors.joining(VERSION.pattern()));
                return children(parent).stream()
                        .filter(other -> String.valueOf(other.getFileName()).matches(pattern))
                        .map(other -> other.resolve(rest));
            }
        }
        return Stream.of(program);
    }

    private static List<Path> children(Path folder) {
        try (Stream<Path> children = Files.list(folder)) {
            return children.sorted(Comparator.reverseOrder()).toList();
        } catch (IOException | UncheckedIOException absentOrClosed) {
            return List.of();
        }
    }

    /**
     * Returns whether another version's path, from where it diverges, has the same owner as the program on the search
     * path. pg_dump is given the source's password, so a program that the user has not named must come from the same
     * installer.
     */
    private static boolean haveSameOwner(Path known, Path other) {
        try {
            for (Path part = other; part != null && !known.startsWith(part); part = part.getParent()) {
                if (!Files.getOwner(part, LinkOption.NOFOLLOW_LINKS).equals(Files.getOwner(known))) {
                    return false;
                }
            }
            return true;
        } catch (IOException absent) {
            return false;
        }
    }

    private static Path resolved(Path program) {
        try {
            return program.toRealPath();
        } catch (IOException gone) {
            return program;
        }
    }
}
