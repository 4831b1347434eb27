package org.pgtandem.internal.target.largeobject;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import org.pgtandem.internal.pg.PgConnection;

/** Copies the content of large objects a few megabytes at a time: many small objects at once, or a big one in parts. */
final class LargeObjectCopier {
    private static final int PART_BYTES = 1 << 18;
    private static final int BYTES_AT_ONCE = 4 << 20;

    private static final String ALL_STARTS = "generate_series(0, size - 1, %d)".formatted(PART_BYTES);
    /**
     * Selects the offsets of the parts that have stored pages, and always of the last part. The last part may be a
     * hole, because truncating to the start of a page leaves an empty page there, and none before it.
     */
    private static final String STORED_STARTS = """
            (SELECT pageno::int8 * 2048 / %1$d * %1$d FROM pg_largeobject WHERE loid = sized.oid AND pageno::int8 * 2048 < size
             UNION SELECT (size - 1) / %1$d * %1$d WHERE size > 0)
            """.formatted(PART_BYTES);

    private static final String PARTS = """
            SELECT oid, start, least(size - start, %1$d), size - start <= %1$d
            FROM (SELECT oid, %2$s AS size FROM unnest(?::oid[]) m (oid) OFFSET 0) sized, LATERAL %3$s starts (start) ORDER BY 1, 2
            """;

    private record Part(long oid, long start, long length, boolean last) {}

    private final PgConnection source;
    private final PgConnection target;
    private final String partsQuery;

    LargeObjectCopier(PgConnection source, PgConnection target, boolean canReadPages) {
        this.source = source;
        this.target = target;
        this.partsQuery =
                PARTS.formatted(PART_BYTES, LargeObjectDigests.SIZE, canReadPages ? STORED_STARTS : ALL_STARTS);
    }

    /** Copies the content of objects that are empty on the target. Call with a snapshot open on the source. */
    void copyContents(Collection<Long> oids) {
        List<Part> waiting = new ArrayList<>();
        long bytes = 0;
        for (Part part : source.query(
                partsQuery, row -> new Part(row.number(1), row.number(2), row.number(3), row.flag(4)), oids)) {
            waiting.add(part);
            bytes += part.length();
            if (bytes >= BYTES_AT_ONCE) {
                copyParts(waiting);
                waiting.clear();
                bytes = 0;
            }
        }
        copyParts(waiting);
    }

    /**
     * Copies some parts. A part that is all zeros stays a hole, unless it is the last part, which gives the object its
     * size.
     */
    private void copyParts(List<Part> parts) {
        List<Long> oids = parts.stream().map(Part::oid).toList();
        List<Long> starts = parts.stream().map(Part::start).toList();
        List<byte[]> contents = source.query(
                """
                SELECT CASE WHEN last OR btrim(data, '\\x00') <> '' THEN data ELSE '' END FROM (
                    SELECT lo_get(oid, start, ?) AS data, last FROM unnest(?::oid[], ?::int8[], ?::bool[]) part (oid, start, last) OFFSET 0) parts
                """,
                row -> row.bytes(1),
                PART_BYTES,
                oids,
                starts,
                parts.stream().map(Part::last).toList());
        target.queryLong(
                "SELECT count(lo_put(oid, start, data)) FROM unnest(?::oid[], ?::int8[], ?::bytea[]) part (oid, start, data) WHERE data <> ''",
                oids,
                starts,
                contents.toArray(byte[][]::new));
    }
}
