package org.pgtandem.internal.stream;

import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.pg.storage.CommentTable;
import org.pgtandem.internal.source.TableLayout;
import org.pgtandem.internal.source.store.StoredStream;
import org.pgtandem.internal.source.store.StreamFormat;
import org.pgtandem.internal.source.store.StreamStore;
import org.pgtandem.internal.util.Lists;

/**
 * Stores what a stream knows about its tables. The plugin's position and our state cannot be committed together, so the
 * state is a history by position. Each entry is written before its position can be flushed, and a start deletes the
 * entries after the position from which it resumes.
 */
final class TableHistory {
    private static final String LATEST = """
            SELECT DISTINCT ON (table_oid) table_oid, since, standing, membership, file, column_versions, schema_name,
                table_name, columns, types, generated, key, lineage, numbers, always_identity, copied_rows
            FROM pgtandem.stream_tables WHERE stream = ? ORDER BY table_oid, since DESC
            """;

    /**
     * Matches the entries after the resume position, and those that are obsolete at the slot's restart_lsn. A crash of
     * the source can move a slot back, but never before its restart_lsn.
     */
    private static final String OBSOLETE = """
            since > ?::pg_lsn OR (table_oid, since) IN (
                SELECT table_oid, since FROM (
                    SELECT table_oid, since, standing, row_number() OVER (PARTITION BY table_oid ORDER BY since DESC) AS age
                    FROM pgtandem.stream_tables
                    WHERE stream = ? AND since <= (SELECT restart_lsn FROM pg_replication_slots WHERE slot_name = ?)) settled
                WHERE age > 1 OR standing = 'DROPPED')
            """;

    private static final String ROW =
            "(?, ?::oid, ?::pg_lsn, ?, ?::oid, ?::oid, ?, ?, ?, ?, ?, ?, ?, ?, ?::int8[], ?, ?)";
    private static final int BATCH_SIZE = 500;

    private final ControlConnection control;
    private final Map<Long, StreamTable> tables = new HashMap<>();

    TableHistory(ControlConnection control, Lsn position) {
        this.control = control;
        StoredStream stream = control.stream();
        control.query(source -> {
                    new StreamStore(source)
                            .deleteTables(stream.id(), OBSOLETE, position.toString(), stream.id(), stream.objectName());
                    return read(source, stream.id());
                })
                .forEach(table -> tables.put(table.oid(), table));
    }

    static List<StreamTable> read(PgConnection source, String id) {
        return source.query(
                LATEST,
                row -> new StreamTable(
                        row.number(1),
                        Lsn.parse(row.text(2)),
                        StreamTable.State.valueOf(row.text(3)),
                        row.number(4),
                        new Table.Storage(row.number(5), row.text(6)),
                        new TableLayout(
                                new TableName(row.text(7), row.text(8)),
                                row.textArray(9),
                                row.textArray(10),
                                row.textArray(11),
                                row.textArray(12),
                                "",
                                row.text(13)),
                        row.numberArray(14),
                        row.textArray(15),
                        row.number(16)),
                id);
    }

    static void write(PgConnection source, String id, Collection<StreamTable> entries) {
        source.inTransaction(() -> CommentTable.byPart(entries, StreamTable::oid).stream()
                .flatMap(part -> Lists.split(part, BATCH_SIZE).stream())
                .forEach(batch -> writePart(source, id, batch)));
    }

    private static void writePart(PgConnection source, String id, List<StreamTable> entries) {
        CommentTable part = StreamFormat.TABLES.partFor(entries.get(0).oid());
        // If there are two entries for one table, the later one wins.
        Collection<StreamTable> latest = entries.stream()
                .collect(Collectors.toMap(StreamTable::oid, entry -> entry, (earlier, later) -> later))
                .values();
        part.delete(
                source,
                "stream = ? AND EXISTS (SELECT FROM unnest(?::oid[], ?::pg_lsn[]) new (oid, lsn) WHERE oid = table_oid AND since >= lsn)",
                id,
                latest.stream().map(StreamTable::oid).toList(),
                latest.stream().map(StreamTable::since).toList());
        part.insert(
                source,
                "VALUES " + String.join(", ", Collections.nCopies(latest.size(), ROW)),
                latest.stream().flatMap(table -> values(id, table)).toArray());
    }

    private static Stream<Object> values(String id, StreamTable table) {
        TableLayout layout = table.layout();
        return Stream.of(
                id,
                table.oid(),
                table.since().toString(),
                table.state().name(),
                table.membership(),
                table.storage().file(),
                table.storage().columnVersions(),
                layout.name().schema(),
                layout.name().name(),
                layout.columns(),
                layout.types(),
                layout.generated(),
                layout.key(),
                layout.lineage(),
                table.attnums(),
                table.alwaysIdentity(),
                table.copiedRows());
    }

    Optional<StreamTable> find(long oid) {
        return Optional.ofNullable(tables.get(oid));
    }

    boolean awaitsFirstSnapshot(long oid) {
        StreamTable table = tables.get(oid);
        return table != null && table.awaitsFirstSnapshot();
    }

    boolean needsSnapshot(long oid) {
        StreamTable table = tables.get(oid);
        return table != null && table.needsSnapshot();
    }

    List<StreamTable> all() {
        return tables.values().stream()
                .filter(table -> table.state() != StreamTable.State.DROPPED)
                .toList();
    }

    /** Returns the tables that need a snapshot, sorted by name. */
    List<StreamTable> needingSnapshot() {
        return tables.values().stream()
                .filter(StreamTable::needsSnapshot)
                .sorted(Comparator.comparing(table -> table.layout().name().toString()))
                .toList();
    }

    void save(Collection<StreamTable> entries) {
        if (!entries.isEmpty()) {
            control.runAndAwaitStandbys(source -> write(source, control.stream().id(), entries));
            entries.forEach(table -> tables.put(table.oid(), table));
        }
    }
}
