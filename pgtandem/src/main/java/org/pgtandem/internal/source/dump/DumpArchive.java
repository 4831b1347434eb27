package org.pgtandem.internal.source.dump;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * Reads the table of contents of pg_dump's custom format. Unlike the plain format, it says exactly where each object's
 * statements end, which catalog row they describe, and what they depend on.
 */
final class DumpArchive {
    private static final int OLDEST_MINOR = 14;
    private static final int NEWEST_MINOR = 16;
    private static final int SECTION_AFTER_ROWS = 4;

    private final ByteBuffer bytes;
    private final int minor;
    private final int integerSize;
    private final int offsetSize;

    DumpArchive(byte[] archive) {
        bytes = ByteBuffer.wrap(archive);
        boolean marked = archive.length > 10 && new String(archive, 0, 5, StandardCharsets.US_ASCII).equals("PGDMP");
        if (!marked || archive[5] != 1 || archive[6] < OLDEST_MINOR || archive[6] > NEWEST_MINOR) {
            throw PgtandemException.blocked(Problem.of(
                    "cannot read this pg_dump's archive format",
                    null,
                    "Name the folder of a pg_dump of version 13 to 18 with --pg-bin."));
        }
        minor = archive[6];
        integerSize = archive[8];
        offsetSize = archive[9];
        bytes.position(11);
    }

    List<DumpEntry> entries() {
        skipHeader();
        List<DumpEntry> entries = new ArrayList<>();
        for (int remaining = integer(); remaining > 0; remaining--) {
            entries.add(entry());
        }
        return entries;
    }

    private void skipHeader() {
        int compression = minor >= 15 ? 1 : 1 + integerSize;
        int creationTime = 7 * (1 + integerSize);
        skip(compression + creationTime);
        text(); // the database
        text(); // the server's version
        text(); // pg_dump's version
    }

    private DumpEntry entry() {
        int id = integer();
        integer(); // whether it has rows
        ObjectAddress address = new ObjectAddress(Long.parseLong(text()), Long.parseLong(text()));
        String name = text();
        String kind = text().intern();
        boolean afterRows = integer() == SECTION_AFTER_ROWS;
        String definition = ColumnStamps.without(kind, text());
        String dropStatement = text();
        text(); // the COPY statement
        String schema = text();
        String tablespace = text();
        String accessMethod = text();
        boolean partitioned = minor >= 16 && integer() == 'p';
        String owner = text();
        text(); // WITH OIDS
        List<Integer> dependencies = new ArrayList<>();
        for (String dependency = text(); !dependency.isEmpty(); dependency = text()) {
            dependencies.add(Integer.valueOf(dependency));
        }
        skip(1 + offsetSize); // where its rows are
        return new DumpEntry(
                id,
                address,
                kind,
                name,
                afterRows,
                definition,
                dropStatement,
                schema,
                tablespace,
                accessMethod,
                partitioned,
                owner,
                dependencies);
    }

    /** Reads an integer, which is stored as a sign byte and then the magnitude in little-endian order. */
    private int integer() {
        boolean negative = bytes.get() != 0;
        int magnitude = 0;
        for (int place = 0; place < integerSize; place++) {
            magnitude |= Byte.toUnsignedInt(bytes.get()) << (8 * place);
        }
        return negative ? -magnitude : magnitude;
    }

    private String text() {
        byte[] text = new byte[Math.max(0, integer())];
        bytes.get(text);
        return new String(text, StandardCharsets.UTF_8);
    }

    private void skip(int count) {
        bytes.position(bytes.position() + count);
    }
}
