package org.pgtandem.internal.check;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import org.pgtandem.internal.util.ByteCounts;

/** Checks the folder for temporary files, where a large transaction is stored until it commits. */
final class TemporaryFolderCheck {
    private static final int PROBE_BYTES = 1 << 20;
    private static final long LOW_SPACE_BYTES = 100L << 20;
    private static final String DETAIL = "A large transaction is stored there until it commits.";
    private static final String FIX =
            "Make room there, or name another folder, as in JAVA_OPTS=-Djava.io.tmpdir=/var/tmp.";

    private TemporaryFolderCheck() {}

    static void check(CheckFindings findings) {
        check(findings, Path.of(System.getProperty("java.io.tmpdir")));
    }

    static void check(CheckFindings findings, Path folder) {
        String name = "the folder for temporary files, " + folder + " (java.io.tmpdir),";
        try {
            // Only writing shows a quota or a read-only mount.
            Files.write(
                    Files.createTempFile(folder, "pgtandem", ".probe"),
                    new byte[PROBE_BYTES],
                    StandardOpenOption.DELETE_ON_CLOSE);
        } catch (IOException failure) {
            findings.obstacle(name + " cannot be written to", DETAIL + " The system reported: " + failure, FIX);
            return;
        }
        long free = folder.toFile().getUsableSpace();
        // The write above has succeeded, so zero means that the free space is unknown.
        if (free > 0 && free < LOW_SPACE_BYTES) {
            findings.warning(name + " has only " + ByteCounts.format(free) + " free", DETAIL, FIX);
        }
    }
}
