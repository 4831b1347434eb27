package org.pgtandem.internal.stream;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.pg.catalog.SequenceValue;
import org.pgtandem.internal.pg.catalog.Sequences;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.source.store.StoredStream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A look at the source for what the stream does not tell: sequences, and tables that appeared, were rewritten or left
 * our publication with no DDL event. It is taken ahead of the stream, and counts once the stream has passed it.
 */
final class CatalogPoll {
    private static final Logger LOG = LoggerFactory.getLogger(CatalogPoll.class);

    private static final String TABLES = """
            SELECT c.oid, r.oid, relfilenode, relpersistence = 'u', versions, last_filled
            FROM pg_class c
            LEFT JOIN pg_publication_rel r ON prrelid = c.oid AND prpubid = (SELECT oid FROM pg_publication WHERE pubname = ?),
            LATERAL (
                SELECT md5(coalesce(string_agg(xmin::text, ',' ORDER BY attnum), '')), max(attnum) FILTER (WHERE atthasmissing AND NOT attisdropped)
                FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0) columns (versions, last_filled)
            WHERE c.oid = ANY (?::oid[])
            """;

    /** @param lastFilled the number of the last column that was added with a default */
    private record Seen(long oid, long membership, Table.Storage storage, boolean unlogged, long lastFilled) {}

    private final TableHistory book;
    private final StreamTable.Standing ofNewTables;
    private final int sourceMajor;
    private final Lsn began;
    private final Set<Long> wanted;
    private final Map<Long, Seen> seen = new HashMap<>();
    private final Map<Long, Table> fresh;
    private final Map<TableName, SequenceValue> sequences;

    CatalogPoll(PgConnection source, StoredStream stream, TableHistory book, StreamTable.Standing ofNewTables) {
        this.ofNewTables = ofNewTables;
        this.book = book;
        this.sourceMajor = source.major();
        this.began = Lsn.parse(source.queryString("SELECT pg_current_wal_insert_lsn()::text"));
        Relations relations = Relations.withOnlyAdopted(
                source, book.all().stream().map(StreamTable::oid).toList());
        Selection selection = stream.sourceOptions().selection();
        wanted = new HashSet<>(selection.apply(relations).tableOids());
        book.all().forEach(table -> wanted.add(table.oid()));
        source.query(
                        TABLES,
                        row -> new Seen(
                                row.number(1),
                                row.number(2),
                                new Table.Storage(row.number(3), row.text(5)),
                                row.flag(4),
                                row.number(6)),
                        stream.objectName(),
                        wanted)
                .forEach(table -> seen.put(table.oid(), table));
        fresh = Tables.read(
                source, wanted.stream().filter(oid -> book.find(oid).isEmpty()).toList());
        sequences = SequenceSample.read(source, Sequences.belongingTo(source, selection.exactly(relations, wanted)));
    }

    Map<TableName, SequenceValue> sequences() {
        return sequences;
    }

    boolean findsDifferences() {
        return !differences(began).isEmpty();
    }

    /** Call once the stream has passed all that was committed when the look was taken. */
    void record(Lsn since) {
        List<StreamTable> entries = differences(since);
        for (StreamTable entry : entries) {
            if (entry.needsSnapshot()
                    && book.find(entry.oid()).filter(StreamTable::needsSnapshot).isEmpty()) {
                LOG.info(
                        "table {} is new or has changed in a way that the WAL does not show; its rows will be sent",
                        entry.layout().name());
            } else if (entry.standing() == StreamTable.Standing.DROPPED) {
                LOG.warn(
                        "table {} was dropped, and the stream has no event for that",
                        entry.layout().name());
            }
        }
        book.save(entries);
    }

    private List<StreamTable> differences(Lsn since) {
        List<StreamTable> entries = new ArrayList<>();
        for (long oid : wanted) {
            Optional<StreamTable> known = book.find(oid);
            if (known.isEmpty()) {
                Optional.ofNullable(fresh.get(oid))
                        .ifPresent(table -> entries.add(StreamTable.of(table, sourceMajor, since, ofNewTables, 0, 0)));
            } else if (!known.get().since().isAfter(began.next())) {
                // DDL that committed while we looked knows better.
                difference(known.get(), since).ifPresent(entries::add);
            }
        }
        return entries;
    }

    private Optional<StreamTable> difference(StreamTable known, Lsn since) {
        Seen now = seen.get(known.oid());
        if (known.standing() == StreamTable.Standing.DROPPED) {
            // The stream has a commit before other sessions do, by as long as a synchronous standby takes. So an
            // earlier look may have missed a new table.
            return Optional.ofNullable(now).map(unused -> known.with(since, ofNewTables, 0));
        }
        if (now == null) {
            return Optional.of(known.with(since, StreamTable.Standing.DROPPED, 0));
        }
        boolean sameEntry = now.membership() == known.membership() && (now.membership() != 0 || now.unlogged());
        if (!sameEntry && (known.membership() != 0 || !known.needsSnapshot())) {
            return Optional.of(known.with(since, known.outdated(), 0));
        }
        if (known.needsSnapshot() || now.storage().equals(known.storage())) {
            return Optional.empty();
        }
        boolean filled = known.layout().columnNumbers().stream().allMatch(number -> number < now.lastFilled())
                && now.lastFilled() > 0;
        StreamTable.Standing standing =
                filled || now.storage().isRewriteOf(known.storage()) ? StreamTable.Standing.STALE : known.standing();
        return Optional.of(known.with(since, standing, known.membership()).with(now.storage()));
    }
}
