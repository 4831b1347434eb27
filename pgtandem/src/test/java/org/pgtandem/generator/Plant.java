package org.pgtandem.generator;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import javax.tools.ToolProvider;

/** Faults that the generator must be able to find. Each is a change to one line of the library, compiled separately. */
enum Plant {
    /** The oldest transaction that was open at a copy's snapshot counts as copied. */
    HAND_OFF("pg/catalog/Snapshot", "return fullXid < xmin ||", "return fullXid <= xmin ||"),

    /** Commits are confirmed to the source while a crash of the target can still lose them. */
    EARLY_CONFIRMATION(
            "subscription/apply/Checkpointer",
            "if (checkpoint.durable()) {\n            queue.confirm(",
            "if (true) {\n            queue.confirm("),

    /** A large value that an update left alone is taken for null. */
    LOST_TOAST_MARKER(
            "source/decode/Tuple",
            "case NULL, UNCHANGED -> 1;",
            "case NULL, UNCHANGED -> { bytes[position] = NULL; yield 1; }"),

    /** Sequences are advanced only by the periodic poll, after the rows have committed. */
    LATE_SEQUENCES("subscription/apply/Committer", "advanceSequences(tables, checkpoint.position());", "");

    private final String file;
    private final String originalCode;
    private final String faultyCode;

    Plant(String file, String originalCode, String faultyCode) {
        this.file = file;
        this.originalCode = originalCode;
        this.faultyCode = faultyCode;
    }

    /** Returns the folder, which then holds the faulty classes. */
    Path compileInto(Path folder) throws IOException {
        Path module = Files.isDirectory(Path.of("pgtandem")) ? Path.of("pgtandem") : Path.of("");
        Path original = module.resolve("src/main/java/org/pgtandem/internal/" + file + ".java");
        String text = Files.readString(original);
        if (!text.contains(originalCode) || text.indexOf(originalCode) != text.lastIndexOf(originalCode)) {
            throw new IllegalStateException(
                    "cannot plant " + this + ": " + original + " must have this exactly once: " + originalCode);
        }
        Path source = Files.writeString(
                Files.createDirectories(folder).resolve(original.getFileName()),
                text.replace(originalCode, faultyCode));
        ByteArrayOutputStream errors = new ByteArrayOutputStream();
        if (ToolProvider.getSystemJavaCompiler()
                        .run(
                                null,
                                null,
                                errors,
                                "-proc:none",
                                "-cp",
                                System.getProperty("java.class.path"),
                                "-d",
                                folder.toString(),
                                source.toString())
                != 0) {
            throw new IllegalStateException("cannot plant " + this + ": " + errors.toString(Charset.defaultCharset()));
        }
        return folder;
    }
}
