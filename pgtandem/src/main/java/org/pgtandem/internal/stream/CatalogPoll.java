package org.pgtandem.internal.stream;

import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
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
import org.pgtandem.internal.source.CatalogWatcher;
import org.pgtandem.internal.source.CatalogWatcher.Change;
import org.pgtandem.internal.source.CatalogWatcher.Overrides;
import org.pgtandem.internal.source.CatalogWatcher.Reading;
import org.pgtandem.internal.source.store.StoredStream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One reading of the source for changes that no event reports: the values of sequences, and what the
 * {@link CatalogWatcher} detects. The differences become new entries in the {@link TableHistory}. The reading is ahead
 * of the stream, so the entries are stored only after the stream has caught up with it.
 */
final class CatalogPoll {
    private static final Logger LOG = LoggerFactory.getLogger(CatalogPoll.class);

    private final TableHistory book;
    private final StreamTable.Standing ofNewTables;
    private final int sourceMajor;
    private final Lsn began;
    private final Set<Long> wanted;
    private final Map<Long, Reading> seen;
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
        // A table that is recorded as dropped is not in this set, so it can appear again.
        Set<Long> recorded = book.all().stream().map(StreamTable::oid).collect(toSet());
        wanted = new HashSet<>(recorded);
        CatalogWatcher.appeared(
                        relations,
                        selection,
                        Overrides.NONE,
                        table -> table.isLeafTable() && !recorded.contains(table.oid()))
                .forEach(table -> wanted.add(table.oid()));
        seen = CatalogWatcher.read(source, stream, wanted);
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

    /**
     * Stores the differences in the table history. Call this once the stream has passed everything that was committed
     * at the time of the reading.
     */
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
                // An entry from DDL that committed during or after the reading is newer than the reading, and is left
                // alone.
                difference(known.get(), since).ifPresent(entries::add);
            }
        }
        return entries;
    }

    private Optional<StreamTable> difference(StreamTable known, Lsn since) {
        Reading now = seen.get(known.oid());
        if (known.standing() == StreamTable.Standing.DROPPED) {
            // With a synchronous standby, a commit reaches the stream before it is visible to other sessions. So an
            // earlier poll may have missed a new table, and recorded it as dropped.
            return Optional.ofNullable(now).map(unused -> known.with(since, ofNewTables, 0));
        }
        if (now == null) {
            return Optional.of(known.with(since, StreamTable.Standing.DROPPED, 0));
        }
        Set<Change> changes = CatalogWatcher.compare(known.membership(), known.storage(), now.table());
        boolean mayLackChanges = changes.contains(Change.ENTRY_CHANGED) || changes.contains(Change.UNPUBLISHED);
        if (mayLackChanges && (known.membership() != 0 || !known.needsSnapshot())) {
            return Optional.of(known.with(since, known.outdated(), 0));
        }
        if (known.needsSnapshot() || !changes.contains(Change.STORAGE_CHANGED)) {
            return Optional.empty();
        }
        boolean hasNewValues = changes.contains(Change.REWRITTEN)
                || now.hasFilledColumnAfter(known.layout().columnNumbers());
        StreamTable.Standing standing = hasNewValues ? StreamTable.Standing.STALE : known.standing();
        return Optional.of(
                known.with(since, standing, known.membership()).with(now.table().storage()));
    }
}
