package org.pgtandem.internal.source.store;

import java.util.Map;
import java.util.Optional;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.storage.CommentTable;
import org.pgtandem.internal.pg.storage.StoredFormat;
import org.pgtandem.internal.pg.storage.StoredSecret;

/**
 * Defines what a source stores for its streams, which have no target to hold their state, and migrates from the tables
 * of format version 1.
 */
public final class StreamFormat {
    static final CommentTable STREAMS = CommentTable.of("streams", """
            id text, name text, phase text, includes text[], excludes text[], keyless text, max_retained_wal bigint, ddl text,
            snapshot boolean, temporary boolean, publication_version text, starts bigint, snapshot_begun boolean, had_namesake boolean""");

    /** The streams' tables. The rows are stored in several parts, split by {@code table_oid}. */
    public static final CommentTable TABLES = CommentTable.inParts("stream_tables", """
            stream text, table_oid oid, since pg_lsn, standing text, membership oid, file oid, column_versions text,
            schema_name text, table_name text, columns text[], types text[], generated text[], key text[], lineage text,
            numbers int8[], always_identity text[], copied_rows bigint""");

    public static final CommentTable MASKS = CommentTable.of(
            "stream_masks",
            "stream text, pattern text, column_name text, method text, replacement text, names text[], tables oid[], columns text[]");

    public static final StoredFormat FORMAT = StoredFormat.ofCommentTables("stream_format", STREAMS, TABLES, MASKS)
            .migratedBy(StreamFormat::runningStream, StreamFormat::toVersion2);

    private StreamFormat() {}

    /**
     * Returns the secret that holds the key for a stream's hash masks. Only a stream with a hash mask has such a key.
     */
    public static StoredSecret hashKey(String id) {
        return new StoredSecret("hash_key_" + id);
    }

    /**
     * Returns the secret that holds the error which ended a stream, as an array of message, detail and hint. It is a
     * secret because a plugin's error may quote rows.
     */
    static StoredSecret error(String id) {
        return new StoredSecret("error_" + id);
    }

    private static Optional<String> runningStream(PgConnection source) {
        return source.queryStrings("SELECT name FROM pgtandem.streams").stream()
                .filter(name -> !new StreamStore(source).leaderLock(name).tryAcquireForTransaction())
                .map(name -> "stream " + Sql.literal(name))
                .findFirst();
    }

    private static void toVersion2(PgConnection source) {
        source.execute("""
                ALTER TABLE pgtandem.streams RENAME TO old_streams; ALTER TABLE pgtandem.stream_tables RENAME TO old_tables;
                ALTER TABLE pgtandem.stream_masks RENAME TO old_masks;
                """ + STREAMS.createScript() + TABLES.createScript() + MASKS.createScript());
        STREAMS.insert(source, """
                SELECT id, name, phase, includes, excludes, keyless, max_retained_wal, ddl, snapshot, temporary,
                    publication_version, starts, snapshot_begun, had_namesake
                FROM pgtandem.old_streams""");
        MASKS.insert(source, "TABLE pgtandem.old_masks");
        CommentTable.byPart(source.queryLongs("SELECT DISTINCT table_oid FROM pgtandem.old_tables"), oid -> oid)
                .forEach(oids -> TABLES.partFor(oids.get(0))
                        .insert(source, "SELECT * FROM pgtandem.old_tables WHERE table_oid = ANY (?::oid[])", oids));
        source.query(
                        "SELECT id, hash_key FROM pgtandem.old_streams WHERE id IN (SELECT stream FROM pgtandem.old_masks WHERE method = 'HASH')",
                        row -> Map.entry(hashKey(row.text(1)), row.text(2)))
                .forEach(key -> key.getKey().write(source, key.getValue()));
        source.query(
                        "SELECT id, ARRAY[error, error_detail, error_hint]::text FROM pgtandem.old_streams WHERE error IS NOT NULL",
                        row -> Map.entry(error(row.text(1)), row.text(2)))
                .forEach(error -> error.getKey().write(source, error.getValue()));
        source.execute("DROP TABLE pgtandem.old_masks, pgtandem.old_tables, pgtandem.old_streams");
    }
}
