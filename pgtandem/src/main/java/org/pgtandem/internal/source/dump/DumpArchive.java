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
    private static final int SECTION_POST_DATA = 4;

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
        for (int remaining = readInt(); remaining > 0; remaining--) {
            entries.add(entry());
        }
        return entries;
    }

    private void skipHeader() {
        int compression = minor >= 15 ? 1 : 1 + integerSize;
        int creationTime = 7 * (1 + integerSize);
        skip(compression + creationTime);
        readString(); // the database
        readString(); // the server's version
        readString(); // pg_dump's version
    }

    private DumpEntry entry() {
        int id = readInt();
        readInt(); // whether it has rows
        ObjectAddress address = new ObjectAddress(Long.parseLong(readString()), Long.parseLong(readString()));
        String name = readString();
        String kind = readString().intern();
        boolean postData = readInt() == SECTION_POST_DATA;
        String definition = ColumnStamps.without(kind, readString());
        String dropStatement = readString();
        readString(); // the COPY statement
        String schema = readString();
        String tablespace = readString();
        String accessMethod = readString();
        boolean partitioned = minor >= 16 && readInt() == 'p';
        String owner = readString();
        readString(); // WITH OIDS
        List<Integer> dependencies = new ArrayList<>();
        for (String dependency = readString(); !dependency.isEmpty(); dependency = readString()) {
            dependencies.add(Integer.valueOf(dependency));
        }
        skip(1 + offsetSize); // where its rows are
        return new DumpEntry(
                id,
                address,
                kind,
                name,
                postData,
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
    private int readInt() {
        boolean negative = bytes.get() != 0;
        int magnitude = 0;
        for (int index = 0; index < integerSize; index++) {
            magnitude |= Byte.toUnsignedInt(bytes.get()) << (8 * index);
        }
        return negative ? -magnitude : magnitude;
    }

    private String readString() {
        byte[] text = new byte[Math.max(0, readInt())];
        bytes.get(text);
        return new String(text, StandardCharsets.UTF_8);
    }

    private void skip(int count) {
        bytes.position(bytes.position() + count);
    }
}
