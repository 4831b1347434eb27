package org.pgtandem.stream;

import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.pgtandem.catalog.Filter;
import org.pgtandem.catalog.Layout;
import org.pgtandem.catalog.Lists;
import org.pgtandem.catalog.Lsn;
import org.pgtandem.catalog.Table;
import org.pgtandem.catalog.TableName;
import org.pgtandem.connect.Database;
import org.pgtandem.state.CatalogTable;
import org.pgtandem.state.StoredStream;
import org.pgtandem.state.StreamFormat;
import org.pgtandem.state.StreamStore;

/**
 * A stream's tables. The plugin's position and our state cannot be stored together, so the state is a history: each entry
 * is written before its position can be flushed, and a start forgets those after the position that it goes on from.
 */
final class TableBook {
    private static final String LATEST = """
            SELECT DISTINCT ON (table_oid) table_oid, since, standing, membership, file, column_versions, schema_name,
                table_name, columns, types, generated, key, lineage, numbers, always_identity, copied_rows
            FROM pgtandem.stream_tables WHERE stream = ? ORDER BY table_oid, since DESC
            """;

    /** A slot can fall back in a crash of the source, but never behind its restart point. */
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
    private static final int ROWS_AT_ONCE = 500;

    private final Control control;
    private final Map<Long, Followed> tables = new HashMap<>();

    TableBook(Control control, Lsn position) {
        this.control = control;
        StoredStream stream = control.stream();
        control.ask(source -> {
                    new StreamStore(source)
                            .deleteTables(
                                    stream.id(),
                                    OBSOLETE,
                                    position.toString(),
                                    stream.id(),
                                    stream.subscription().objectName());
                    return read(source, stream.id());
                })
                .forEach(table -> tables.put(table.oid(), table));
    }

    static List<Followed> read(Database source, String id) {
        return source.query(
                LATEST,
                row -> new Followed(
                        row.number(1),
                        Lsn.parse(row.text(2)),
                        Followed.Standing.valueOf(row.text(3)),
                        row.number(4),
                        new Table.Storage(row.number(5), row.text(6)),
                        new Layout(
                                new TableName(row.text(7), row.text(8)),
                                row.texts(9),
                                row.texts(10),
                                row.texts(11),
                                row.texts(12),
                                "",
                                row.text(13),
                                Filter.NONE),
                        row.numbers(14),
                        row.texts(15),
                        row.number(16)),
                id);
    }

    static void write(Database source, String id, Collection<Followed> entries) {
        source.inTransaction(() -> CatalogTable.byPart(entries, Followed::oid).stream()
                .flatMap(part -> Lists.split(part, ROWS_AT_ONCE).stream())
                .forEach(some -> writePart(source, id, some)));
    }

    private static void writePart(Database source, String id, List<Followed> entries) {
        CatalogTable part = StreamFormat.TABLES.partFor(entries.get(0).oid());
        // Of two entries for one table, the later one replaces the other.
        Collection<Followed> latest = entries.stream()
                .collect(Collectors.toMap(Followed::oid, entry -> entry, (earlier, later) -> later))
                .values();
        part.delete(
                source,
                "stream = ? AND EXISTS (SELECT FROM unnest(?::oid[], ?::pg_lsn[]) new (oid, lsn) WHERE oid = table_oid AND since >= lsn)",
                id,
                latest.stream().map(Followed::oid).toList(),
                latest.stream().map(Followed::since).toList());
        part.insert(
                source,
                "VALUES " + String.join(", ", Collections.nCopies(latest.size(), ROW)),
                latest.stream().flatMap(table -> values(id, table)).toArray());
    }

    private static Stream<Object> values(String id, Followed table) {
        Layout layout = table.layout();
        return Stream.of(
                id,
                table.oid(),
                table.since().toString(),
                table.standing().name(),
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
                table.numbers(),
                table.alwaysIdentity(),
                table.copiedRows());
    }

    Optional<Followed> find(long oid) {
        return Optional.ofNullable(tables.get(oid));
    }

    boolean awaitsFirstSnapshot(long oid) {
        Followed table = tables.get(oid);
        return table != null && table.awaitsFirstSnapshot();
    }

    boolean needsSnapshot(long oid) {
        Followed table = tables.get(oid);
        return table != null && table.needsSnapshot();
    }

    List<Followed> all() {
        return tables.values().stream()
                .filter(table -> table.standing() != Followed.Standing.DROPPED)
                .toList();
    }

    /** In order of name. */
    List<Followed> needingSnapshot() {
        return tables.values().stream()
                .filter(Followed::needsSnapshot)
                .sorted(Comparator.comparing(table -> table.layout().name().toString()))
                .toList();
    }

    void save(Collection<Followed> entries) {
        if (!entries.isEmpty()) {
            control.store(source -> write(source, control.stream().id(), entries));
            entries.forEach(table -> tables.put(table.oid(), table));
        }
    }
}
