package org.pgtandem.internal.source.store;

import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.pgtandem.internal.pg.LeaderLock;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.pg.storage.CommentTable;
import org.pgtandem.internal.pg.storage.OwnSchema;
import org.pgtandem.internal.source.DdlMode;
import org.pgtandem.internal.source.SourceOptions;
import org.pgtandem.internal.util.RandomIds;
import org.pgtandem.model.Problem;
import org.pgtandem.model.RunOptions;

/** Reads and writes streams' rows on the source. */
public final class StreamStore {
    private final PgConnection source;

    public StreamStore(PgConnection source) {
        this.source = source;
    }

    /**
     * Returns a stream's leader lock. It cannot collide with a subscription's, since a subscription's name has no
     * control character.
     */
    public LeaderLock leaderLock(String name) {
        return new LeaderLock(source, "stream\n" + name);
    }

    public Optional<StoredStream> find(String name) {
        return where("name = ?", name).stream().findFirst();
    }

    public List<StoredStream> temporaryStreams() {
        return where("temporary = ?", true);
    }

    /**
     * Stores a new stream in phase {@code CREATING}.
     *
     * @param inSameTransaction is called with the stream's id, in the transaction that creates the stream
     */
    public StoredStream create(
            String name,
            SourceOptions settings,
            boolean snapshot,
            boolean temporary,
            Consumer<String> inSameTransaction) {
        String id = RandomIds.next();
        source.inTransaction(() -> {
            StreamFormat.FORMAT.createIfMissing(source);
            StreamFormat.STREAMS.insert(
                    source,
                    "VALUES (?, ?, 'CREATING', ?, ?, ?, ?, ?, ?, ?, '', 0, false, false)",
                    id,
                    name,
                    settings.selection().includes(),
                    settings.selection().excludes(),
                    settings.keyless().name(),
                    settings.maxRetainedWal(),
                    settings.ddl().name(),
                    snapshot,
                    temporary);
            inSameTransaction.accept(id);
        });
        return find(name).orElseThrow();
    }

    /** Increments the stream's start count, stores the settings that a start may change, and clears the last error. */
    public void recordStart(String id, SourceOptions settings) {
        source.inTransaction(() -> {
            StreamFormat.STREAMS.update(
                    source,
                    "starts + 1 AS starts, ? AS keyless, ? AS max_retained_wal, ? AS ddl",
                    "id = ?",
                    settings.keyless().name(),
                    settings.maxRetainedWal(),
                    settings.ddl().name(),
                    id);
            StreamFormat.error(id).drop(source);
        });
    }

    public void markRunning(String id, String publicationVersion) {
        StreamFormat.STREAMS.update(
                source, "'RUNNING' AS phase, ? AS publication_version", "id = ?", publicationVersion, id);
    }

    public void markSnapshotBegun(String id) {
        StreamFormat.STREAMS.update(source, "true AS snapshot_begun", "id = ? AND NOT snapshot_begun", id);
    }

    public void markDropping(String id) {
        StreamFormat.STREAMS.update(source, "'DROPPING' AS phase", "id = ?", id);
    }

    /**
     * Records that a subscription with the same name as a stream is being dropped, so that repeating the drop command
     * does not drop the stream.
     */
    public void markSameNameSubscriptionDropped(String name) {
        if (source.queryBoolean(
                        "SELECT true FROM pg_class WHERE relname = 'stream_format' AND relnamespace = to_regnamespace('pgtandem') AND pg_has_role(relowner, 'USAGE')")
                && StreamFormat.FORMAT.exists(source)) {
            StreamFormat.STREAMS.update(source, "true AS had_namesake", "name = ?", name);
        }
    }

    /**
     * Stores the error that ended a stream. Does nothing if the stream has been started again since the start that
     * failed.
     */
    public void saveError(String name, long start, Problem problem) {
        find(name)
                .ifPresent(stream -> source.inTransaction(() -> {
                    // This update changes no value, but its lock holds off a new start until the error is stored.
                    if (StreamFormat.STREAMS.update(source, "starts", "id = ? AND starts = ?", stream.id(), start)
                            == 1) {
                        StreamFormat.error(stream.id())
                                .write(
                                        source,
                                        source.queryString(
                                                "SELECT ARRAY[?, ?, ?]::text[]::text",
                                                problem.message(),
                                                problem.detail().orElse(null),
                                                problem.hint().orElse(null)));
                    }
                }));
    }

    /** Removes the entries of a stream's tables that meet a condition, which may read {@code pgtandem.stream_tables}. */
    public void deleteTables(String id, String condition, Object... parameters) {
        record Entry(long oid, String key) {}
        String key = "table_oid || ' ' || since";
        source.atomically(() -> {
            List<Entry> entries = source.query(
                    "SELECT table_oid, " + key + " FROM pgtandem.stream_tables WHERE stream = " + Sql.literal(id)
                            + " AND (" + condition + ")",
                    row -> new Entry(row.number(1), row.text(2)),
                    parameters);
            for (List<Entry> some : CommentTable.byPart(entries, Entry::oid)) {
                StreamFormat.TABLES
                        .partFor(some.get(0).oid())
                        .delete(
                                source,
                                "stream = ? AND " + key + " = ANY (?)",
                                id,
                                some.stream().map(Entry::key).toList());
            }
        });
    }

    /** Removes a stream. If it was the last stream, also drops the objects that store streams. */
    public void delete(String id) {
        source.inTransaction(() -> {
            OwnSchema.lock(source);
            StreamFormat.hashKey(id).drop(source);
            StreamFormat.error(id).drop(source);
            if (!StreamFormat.FORMAT.exists(source)) {
                return;
            }
            StreamFormat.STREAMS.delete(source, "id = ?", id);
            if (source.queryBoolean("SELECT true FROM pgtandem.streams LIMIT 1")) {
                StreamFormat.MASKS.delete(source, "stream = ?", id);
                deleteTables(id, "true");
            } else {
                StreamFormat.FORMAT.drop(source);
            }
        });
    }

    public List<StoredStream> all() {
        return where("?", true);
    }

    private List<StoredStream> where(String condition, Object value) {
        if (!StreamFormat.FORMAT.exists(source)) {
            return List.of();
        }
        DatabaseIdentity identity = DatabaseIdentity.of(source);
        return source.query("""
                SELECT id, name, phase, includes, excludes, keyless, max_retained_wal, ddl, publication_version, snapshot,
                    temporary, starts, snapshot_begun, had_namesake
                FROM pgtandem.streams WHERE
                """ + condition, row -> read(row, identity), value);
    }

    /** The error that ended the stream's last start. */
    public Optional<Problem> error(String id) {
        return StreamFormat.error(id)
                .read(source)
                .flatMap(array -> source.queryFirst(
                        "SELECT error[1], error[2], error[3] FROM CAST(? AS text[]) error",
                        row -> Problem.of(row.text(1), row.textOrNull(2), row.textOrNull(3)),
                        array));
    }

    private static StoredStream read(Row row, DatabaseIdentity identity) {
        SourceOptions options = new SourceOptions(
                new Selection(row.textArray(4), row.textArray(5)),
                RunOptions.Keyless.valueOf(row.text(6)),
                row.number(7),
                DdlMode.valueOf(row.text(8)));
        return new StoredStream(
                row.text(1),
                row.text(2),
                StoredStream.Phase.valueOf(row.text(3)),
                identity,
                options,
                row.text(9),
                row.flag(10),
                row.flag(11),
                row.number(12),
                row.flag(13),
                row.flag(14));
    }
}
