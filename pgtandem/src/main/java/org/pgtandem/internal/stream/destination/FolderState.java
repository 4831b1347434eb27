package org.pgtandem.internal.stream.destination;

import java.io.IOException;
import java.io.StringReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import org.pgtandem.model.PgtandemException;

/**
 * The stored record of what a folder's files contain. Every file before {@code number} is finished.
 *
 * @param position the stream position that the files reach; empty before the first flush
 * @param number the number of the file that is being written
 * @param length how many bytes of that file the position covers
 */
record FolderState(String extension, String position, long number, long length) {
    static final FolderState EMPTY = new FolderState("", "", 1, 0);
    private static final String FORMAT = "1";

    static FolderState read(Path file) throws IOException {
        Properties fields = new Properties();
        try {
            fields.load(new StringReader(Files.readString(file)));
            if (FORMAT.equals(fields.getProperty("format"))) {
                return new FolderState(
                        fields.getProperty("extension", ""), fields.getProperty("position", ""),
                        Long.parseLong(fields.getProperty("number")), Long.parseLong(fields.getProperty("length")));
            }
        } catch (IllegalArgumentException damaged) {
            throw unreadable(file);
        }
        throw unreadable(file);
    }

    String text() {
        return "format=" + FORMAT + "\nextension=" + extension + "\nposition=" + position + "\nnumber=" + number
                + "\nlength=" + length + "\n";
    }

    private static PgtandemException unreadable(Path file) {
        return PgtandemException.refused(
                file + " is damaged, or was written by a later release",
                "This release knows format " + FORMAT + ".",
                "Use the release that wrote it, or start a new stream in an empty folder.");
    }
}
