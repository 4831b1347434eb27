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

    private final TableHistory history;
    private final StreamTable.State newTableState;
    private final int sourceMajor;
    private final Lsn startLsn;
    private final Set<Long> polledOids;
    private final Map<Long, Reading> readings;
    private final Map<Long, Table> newTables;
    private final Map<TableName, SequenceValue> sequences;

    CatalogPoll(PgConnection source, StoredStream stream, TableHistory history, StreamTable.State newTableState) {
        this.newTableState = newTableState;
        this.history = history;
        this.sourceMajor = source.major();
        this.startLsn = Lsn.parse(source.queryString("SELECT pg_current_wal_insert_lsn()::text"));
        Relations relations = Relations.withOnlyAdopted(
                source, history.all().stream().map(StreamTable::oid).toList());
        Selection selection = stream.sourceOptions().selection();
        // A table that is recorded as dropped is not in this set, so it can appear again.
        Set<Long> recorded = history.all().stream().map(StreamTable::oid).collect(toSet());
        polledOids = new HashSet<>(recorded);
        CatalogWatcher.findNewRelations(
                        relations,
                        selection,
                        Overrides.NONE,
                        table -> table.isLeafTable() && !recorded.contains(table.oid()))
                .forEach(table -> polledOids.add(table.oid()));
        readings = CatalogWatcher.read(source, stream, polledOids);
        newTables = Tables.read(
                source,
                polledOids.stream().filter(oid -> history.find(oid).isEmpty()).toList());
        sequences = SequenceSample.read(
                source, Sequences.replicatedWith(source, selection.chooseExactly(relations, polledOids)));
    }

    Map<TableName, SequenceValue> sequences() {
        return sequences;
    }

    boolean hasDifferences() {
        return !differences(startLsn).isEmpty();
    }

    /**
     * Stores the differences in the table history. Call this once the stream has passed everything that was committed
     * at the time of the reading.
     */
    void saveDifferences(Lsn since) {
        List<StreamTable> entries = differences(since);
        for (StreamTable entry : entries) {
            if (entry.needsSnapshot()
                    && history.find(entry.oid())
                            .filter(StreamTable::needsSnapshot)
                            .isEmpty()) {
                LOG.info(
                        "table {} is new or has changed in a way that the WAL does not show; its rows will be sent",
                        entry.layout().name());
            } else if (entry.state() == StreamTable.State.DROPPED) {
                LOG.warn(
                        "table {} was dropped, and the stream has no event for that",
                        entry.layout().name());
            }
        }
        history.save(entries);
    }

    private List<StreamTable> differences(Lsn since) {
        List<StreamTable> entries = new ArrayList<>();
        for (long oid : polledOids) {
            Optional<StreamTable> known = history.find(oid);
            if (known.isEmpty()) {
                Optional.ofNullable(newTables.get(oid))
                        .ifPresent(
                                table -> entries.add(StreamTable.of(table, sourceMajor, since, newTableState, 0, 0)));
            } else if (!known.get().since().isAfter(startLsn.next())) {
                // An entry from DDL that committed during or after the reading is newer than the reading, and is left
                // alone.
                difference(known.get(), since).ifPresent(entries::add);
            }
        }
        return entries;
    }

    private Optional<StreamTable> difference(StreamTable known, Lsn since) {
        Reading reading = readings.get(known.oid());
        if (known.state() == StreamTable.State.DROPPED) {
            // With a synchronous standby, a commit reaches the stream before it is visible to other sessions. So an
            // earlier poll may have missed a new table, and recorded it as dropped.
            return Optional.ofNullable(reading).map(unused -> known.with(since, newTableState, 0));
        }
        if (reading == null) {
            return Optional.of(known.with(since, StreamTable.State.DROPPED, 0));
        }
        Set<Change> changes = CatalogWatcher.compare(known.membership(), known.storage(), reading.table());
        boolean mayLackChanges = changes.contains(Change.ENTRY_CHANGED) || changes.contains(Change.UNPUBLISHED);
        if (mayLackChanges && (known.membership() != 0 || !known.needsSnapshot())) {
            return Optional.of(known.with(since, known.outdatedState(), 0));
        }
        if (known.needsSnapshot() || !changes.contains(Change.STORAGE_CHANGED)) {
            return Optional.empty();
        }
        boolean hasNewValues = changes.contains(Change.REWRITTEN)
                || reading.hasFastDefaultColumnAfter(known.layout().columnNumbers());
        StreamTable.State state = hasNewValues ? StreamTable.State.STALE : known.state();
        return Optional.of(known.with(since, state, known.membership())
                .with(reading.table().storage()));
    }
}
