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
     * Returns the folder for new servers' files. The tests prefer an in-memory file system. If that is missing or too
     * small, as in a container, the temporary folder is used.
     */
    static Path forServers() {
        return Optional.ofNullable(System.getProperty(PREFERRED))
                .map(File::new)
                .filter(folder -> folder.canWrite() && folder.getUsableSpace() >= ENOUGH_FREE_BYTES)
                .map(File::toPath)
                .orElseGet(() -> Path.of(System.getProperty("java.io.tmpdir")));
    }

    /** Returns a folder's entries sorted by name, or none if the folder is missing or unreadable. */
    static List<Path> entries(Path folder) {
        try (Stream<Path> entries = Files.list(folder)) {
            return entries.sorted().toList();
        } catch (IOException unreadable) {
            return List.of();
        }
    }

    /** Deletes a folder and its contents, without following links. A missing folder is not an error. */
    static void delete(Path path) throws IOException {
        if (Files.isDirectory(path, LinkOption.NOFOLLOW_LINKS)) {
            for (Path entry : entries(path)) {
                delete(entry);
            }
        }
        Files.deleteIfExists(path);
    }
}
