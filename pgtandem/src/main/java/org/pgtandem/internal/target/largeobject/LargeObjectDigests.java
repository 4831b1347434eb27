package org.pgtandem.internal.target.largeobject;

import java.util.Collection;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.target.globals.ObjectAcl;

/**
 * Reads the digests of one database's large objects, in OID order. The server computes them. This class only reads and
 * begins no transaction, so it sees the caller's snapshot if one is open.
 *
 * <p>The content's hash is a sum over pieces of 2 kB, each hashed with its page number and without its trailing zeros.
 * So the hash is the same whether the pieces come from pg_largeobject, where holes cost nothing, or from lo_get, which
 * any reader may call. The server never holds more than a part of an object in memory.
 */
public final class LargeObjectDigests implements Iterable<LargeObjectDigest> {
    /**
     * How many objects are handled at a time. Changing an object takes a lock, and the server's lock table is small.
     */
    static final int BATCH_SIZE = 500;

    /**
     * The size of object {@code m.oid}. The result of lo_close is added to the size, which makes the server close the
     * descriptor after measuring.
     */
    static final String SIZE = """
            (SELECT size + lo_close(descriptor) FROM (
                SELECT descriptor, lo_lseek64(descriptor, 0, 2) AS size FROM (SELECT lo_open(m.oid, 262144) AS descriptor OFFSET 0) opened OFFSET 0) measured)
            """;

    /**
     * The hash of an object's pieces. The added leading byte keeps btrim from trimming a piece's start, since
     * PostgreSQL 13 has no rtrim for bytea.
     */
    private static final String HASH = """
            (SELECT coalesce(sum(('x' || left(encode(sha256(int8send(place) || trimmed), 'hex'), 16))::bit(64)::int8), 0)
             FROM (SELECT place, btrim('\\x01'::bytea || data, '\\x00') AS trimmed FROM (%s) pieces (place, data) OFFSET 0) hashed
             WHERE length(trimmed) > 1)
            """;

    private static final String STORED_PIECES = "SELECT pageno::int8, data FROM pg_largeobject WHERE loid = m.oid";

    private static final String READ_PIECES = """
            SELECT (start + within) / 2048, substr(part, within + 1, 2048)
            FROM (SELECT start, lo_get(m.oid, start, 262144) AS part FROM generate_series(0, %s - 1, 262144) start OFFSET 0) parts,
                 generate_series(0, CASE WHEN btrim(part, '\\x00') = '' THEN -1 ELSE length(part) - 1 END, 2048) within
            """.formatted(SIZE);

    private static final String DESCRIPTION = """
            SELECT oid, readable, CASE WHEN readable AND oid = ANY (?::oid[]) THEN %s || ':' || %s ELSE '' END,
                   coalesce((SELECT description FROM pg_description WHERE objoid = m.oid AND classoid = 'pg_largeobject'::regclass), ''), %s
            FROM (SELECT oid, lomowner, acl, current_setting('is_superuser')::bool OR current_setting('lo_compat_privileges')::bool OR EXISTS (
                        SELECT FROM aclexplode(acl) WHERE privilege_type = 'SELECT' AND CASE grantee WHEN 0 THEN true ELSE pg_has_role(grantee, 'USAGE') END) AS readable
                  FROM pg_largeobject_metadata, coalesce(lomacl, acldefault('L', lomowner)) AS whole (acl) WHERE oid = ANY (?::oid[]) OFFSET 0) m
            ORDER BY oid
            """;

    private final PgConnection connection;
    private final boolean canReadPages;
    private final String query;

    public LargeObjectDigests(PgConnection connection) {
        this.connection = connection;
        this.canReadPages = connection.queryBoolean(
                "SELECT has_table_privilege('pg_largeobject', 'SELECT') AND current_setting('block_size') = '8192'");
        this.query = DESCRIPTION.formatted(
                SIZE, HASH.formatted(canReadPages ? STORED_PIECES : READ_PIECES), ObjectAcl.columns("lomowner", "acl"));
    }

    /**
     * Iterates over all objects, reading a few hundred at a time. An object that our role may not read is included, and
     * marked as not readable.
     */
    @Override
    public Iterator<LargeObjectDigest> iterator() {
        return Stream.iterate(oidsAfter(0), oids -> !oids.isEmpty(), oids -> oidsAfter(oids.get(oids.size() - 1)))
                .flatMap(oids -> read(oids, oids).values().stream())
                .iterator();
    }

    /** Whether our role may read pg_largeobject, and its pages have the usual size. */
    boolean canReadPages() {
        return canReadPages;
    }

    List<Long> oidsAfter(long oid) {
        return connection.queryLongs(
                "SELECT oid FROM pg_largeobject_metadata WHERE oid > ?::oid ORDER BY oid LIMIT " + BATCH_SIZE, oid);
    }

    /**
     * Returns the digests of those objects that exist, in OID order. Content is read only for the objects in
     * {@code hashed}.
     */
    Map<Long, LargeObjectDigest> read(Collection<Long> oids, Collection<Long> hashed) {
        Map<Long, LargeObjectDigest> found = new LinkedHashMap<>();
        connection
                .query(query, LargeObjectDigests::digestOf, hashed, oids)
                .forEach(digest -> found.put(digest.oid(), digest));
        return found;
    }

    private static LargeObjectDigest digestOf(Row row) {
        return new LargeObjectDigest(row.number(1), row.flag(2), row.text(3), ObjectAcl.read(row, 5), row.text(4));
    }
}
