package org.pgtandem.sandbox;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** Chooses, lists and deletes folders. */
final class Folders {
    private static final String PREFERRED = "pgtandem.sandbox.preferredFolder";
    private static final long ENOUGH_FREE_BYTES = 8L << 30;

    private Folders() {}

    /**
     * Where a new server's files go. The tests prefer a file system in memory, which may be missing or, as in a container,
     * too small. The temporary folder serves then.
     */
    static Path forServers() {
        return Optional.ofNullable(System.getProperty(PREFERRED))
                .map(File::new)
                .filter(folder -> folder.canWrite() && folder.getUsableSpace() >= ENOUGH_FREE_BYTES)
                .map(File::toPath)
                .orElseGet(() -> Path.of(System.getProperty("java.io.tmpdir")));
    }

    /** The entries by name; none if the folder is missing or closed to us. */
    static List<Path> entries(Path folder) {
        try (Stream<Path> entries = Files.list(folder)) {
            return entries.sorted().toList();
        } catch (IOException unreadable) {
            return List.of();
        }
    }

    /** Deletes a folder and all in it, following no link. A missing one is no error. */
    static void delete(Path path) throws IOException {
        if (Files.isDirectory(path, LinkOption.NOFOLLOW_LINKS)) {
            for (Path entry : entries(path)) {
                delete(entry);
            }
        }
        Files.deleteIfExists(path);
    }
}
