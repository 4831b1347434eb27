package org.pgtandem.internal.stream;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.PlannerCalls;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableLocks;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.source.Publication;
import org.pgtandem.internal.source.TableLayout;
import org.pgtandem.internal.source.decode.TupleBuilder;
import org.pgtandem.internal.source.store.StreamStore;
import org.pgtandem.internal.util.HeapLimits;
import org.pgtandem.output.Change;
import org.pgtandem.output.Transaction;
import org.pgtandem.output.Truncation;
import org.postgresql.copy.CopyOut;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Sends the rows of tables from one snapshot, once the stream has reached the snapshot's position.
 *
 * <p>A table is locked only while it is read, and the watchdog terminates our connection if that lock blocks the
 * application. A table that could not be read to its end still needs a snapshot, and gets a later one.
 */
final class SnapshotLoad {
    private static final Logger LOG = LoggerFactory.getLogger(SnapshotLoad.class);
    private static final int PART_BYTES = 1 << 20;

    private final ControlConnection control;
    private final TableHistory history;
    private final TableDescriber tableDescriber;
    private final DerivedTables derivedTables;
    private final PluginInvoker invoker;
    private final PgConnection reader;
    private final Lsn position;
    private final boolean mayRepeat;
    private final Map<Long, StreamTable> updatedEntries = new HashMap<>();
    private @Nullable Transaction openTransaction;
    private Instant time = Instant.EPOCH;
    private long partBytes;

    /**
     * Prepares to send one snapshot.
     *
     * @param mayRepeat whether the plugin may hold rows of an interrupted first snapshot
     */
    SnapshotLoad(
            ControlConnection control,
            TableHistory history,
            TableDescriber tableDescriber,
            DerivedTables derivedTables,
            PluginInvoker invoker,
            StreamSnapshots.ImportedSnapshot snapshot,
            boolean mayRepeat) {
        this.control = control;
        this.history = history;
        this.tableDescriber = tableDescriber;
        this.derivedTables = derivedTables;
        this.invoker = invoker;
        this.reader = snapshot.reader();
        this.position = snapshot.position();
        this.mayRepeat = mayRepeat;
    }

    void run() {
        control.runAndAwaitStandbys(source ->
                new StreamStore(source).markSnapshotBegun(control.stream().id()));
        try (reader) {
            tableDescriber.money().applyTo(reader);
            time = Instant.EPOCH.plus(
                    reader.queryLong("SELECT (extract(epoch FROM now()) * 1000000)::int8"), ChronoUnit.MICROS);
            Map<Long, Long> memberships = new Publication(reader, control.stream()).memberships();
            for (StreamTable table : history.needingSnapshot()) {
                load(table, memberships.getOrDefault(table.oid(), 0L));
            }
        } catch (DatabaseException failure) {
            if (!failure.isTransientOrDiskFull() || Thread.currentThread().isInterrupted()) {
                throw failure;
            }
            LOG.warn("a snapshot was interrupted, and the rest will come from another: {}", failure.explanation());
        }
        endPart(false);
        history.save(updatedEntries.values());
    }

    private void load(StreamTable known, long membership) {
        Optional<Table> table = Tables.read(reader, known.oid());
        if (table.isEmpty()) {
            updatedEntries.put(known.oid(), known.with(position, StreamTable.State.DROPPED, 0));
        } else if (membership != known.membership()
                || (membership == 0 && !table.get().unlogged())) {
            updatedEntries.put(known.oid(), known.with(position, known.state(), 0));
        } else {
            reader.execute("SAVEPOINT one_table");
            StreamTable loaded =
                    StreamTable.of(table.get(), reader.major(), position, StreamTable.State.STALE, membership, 0);
            lockAndSelect(table.get(), loaded.layout())
                    .filter(unused -> derivedTables.maySend(known, table.get(), reader))
                    .ifPresent(query -> copy(known, table.get(), loaded, query));
            reader.execute("ROLLBACK TO one_table; RELEASE one_table");
        }
    }

    /**
     * Locks the table, and returns the query that reads its rows under the snapshot. PostgreSQL resolves names in the
     * newest catalog, so the query uses the current names of the table and its columns. Returns empty if the lock is
     * not available, if a column was dropped or changed its type, or if the table was rewritten and would read as
     * empty.
     */
    private Optional<String> lockAndSelect(Table atSnapshot, TableLayout layout) {
        if (!TableLocks.tryLock(reader, atSnapshot.oid())) {
            return Optional.empty();
        }
        Optional<Table> now = control.query(source -> Tables.read(source, atSnapshot.oid()))
                .filter(table -> table.storage().file() == atSnapshot.storage().file());
        Map<Integer, Column> current = now.map(Table::columns).orElse(List.of()).stream()
                .collect(Collectors.toMap(Column::number, column -> column));
        Map<String, Column> earlier = atSnapshot.columnsByName();
        List<String> names = new ArrayList<>();
        for (String name : layout.columns()) {
            Column column = current.get(requireNonNull(earlier.get(name)).number());
            if (column == null
                    || column.typeOid() != requireNonNull(earlier.get(name)).typeOid()) {
                return Optional.empty();
            }
            names.add(column.name());
        }
        now.ifPresent(table -> control.run(source -> PlannerCalls.requireSafeToQuery(source, table)));
        now.ifPresent(table -> PlannerCalls.expandFunctions(reader, table));
        return now.map(table -> "COPY (SELECT " + Sql.identifiers(names) + " FROM " + table.fromItem() + ") TO STDOUT");
    }

    private void copy(StreamTable known, Table table, StreamTable loaded, String query) {
        DescribedTable definition = tableDescriber.describe(table, loaded);
        CopyOut rows = reader.call(() -> reader.driver().getCopyAPI().copyOut(query));
        updatedEntries.put(table.oid(), loaded);
        if (known.state() != StreamTable.State.AWAITED || mayRepeat) {
            Truncation discard = new Events.TruncateEvent(
                    currentPart(), Events.position(position), List.of(definition), false, false);
            invoker.send(plugin -> plugin.truncate(discard));
        }
        long count = 0;
        for (byte[] line = readLine(rows); line != null; line = readLine(rows)) {
            if (!HeapLimits.rowFits(line.length)) {
                throw HeapLimits.rowTooLarge("table " + table.name(), line.length);
            }
            Change row = definition.snapshotEvent(
                    currentPart(),
                    Events.position(position),
                    TupleBuilder.fromCopy(line, definition.columns().size()));
            invoker.send(plugin -> plugin.row(row));
            invoker.counters().addCopiedRows(1);
            partBytes += line.length;
            count++;
        }
        updatedEntries.put(
                table.oid(),
                StreamTable.of(table, reader.major(), position, StreamTable.State.CURRENT, loaded.membership(), count));
        LOG.debug("sent {} rows of table {}", count, table.name());
    }

    private byte @Nullable [] readLine(CopyOut rows) {
        if (Thread.currentThread().isInterrupted()) {
            throw new CancellationException("stopping");
        }
        return reader.call(() -> Optional.ofNullable(rows.readFromCopy())).orElse(null);
    }

    /**
     * Returns the transaction for the next event. A snapshot is split into several transactions, so that an output file
     * can end between them.
     */
    private Transaction currentPart() {
        if (partBytes >= PART_BYTES) {
            endPart(true);
        }
        if (openTransaction == null) {
            Transaction begun = new Events.BeginEvent(0, Events.position(position), time, true);
            invoker.send(plugin -> plugin.begin(begun));
            openTransaction = begun;
        }
        return openTransaction;
    }

    private void endPart(boolean continues) {
        Transaction ended = openTransaction;
        if (ended != null) {
            boolean tablesRemain = !continues
                    && history.needingSnapshot().stream()
                            .anyMatch(table -> updatedEntries
                                    .getOrDefault(table.oid(), table)
                                    .needsSnapshot());
            invoker.send(new Events.CommitEvent(ended, ended.position(), continues, tablesRemain));
        }
        openTransaction = null;
        partBytes = 0;
    }
}
