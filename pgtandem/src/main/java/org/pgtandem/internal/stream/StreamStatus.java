package org.pgtandem.internal.stream;

import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.source.Slot;
import org.pgtandem.internal.source.SlotContinuity;
import org.pgtandem.internal.source.TableSizes;
import org.pgtandem.internal.source.store.StoredStream;
import org.pgtandem.internal.source.store.StreamStore;
import org.pgtandem.model.Conflict;
import org.pgtandem.model.Problem;
import org.pgtandem.model.Status;
import org.pgtandem.model.TableStatus;

/** The status of a stream at one moment, as read from the source. */
record StreamStatus(
        String name,
        Status.State state,
        Optional<String> position,
        OptionalLong lagBytes,
        Optional<Duration> lag,
        OptionalLong retainedWalBytes,
        Optional<Problem> error,
        List<String> warnings,
        List<TableStatus> tables)
        implements Status {
    private record StreamTableStatus(String name, TableStatus.State state, long copiedRows, long sizeBytes)
            implements TableStatus {
        @Override
        public double copiedFraction() {
            return state == TableStatus.State.READY ? 1 : 0;
        }

        @Override
        public Optional<Problem> error() {
            return Optional.empty();
        }
    }

    static Status read(PgConnection source, StoredStream stream, boolean running) {

        Optional<Slot.State> slot = new Slot(source, stream).state();
        Optional<Problem> broken =
                stream.isRunning() ? SlotContinuity.problem(source, stream, () -> Lsn.GREATEST) : Optional.empty();
        Optional<Problem> error = broken.or(() -> new StreamStore(source).error(stream.id()));
        List<TableStatus> tables = tables(source, stream, running);
        boolean copying =
                !stream.isRunning() || tables.stream().anyMatch(table -> table.state() != TableStatus.State.READY);
        Status.State stateIfRunning = copying ? Status.State.COPYING : Status.State.STREAMING;
        Status.State stateIfHealthy = running ? stateIfRunning : Status.State.STOPPED;
        return new StreamStatus(
                stream.name(),
                broken.isPresent() ? Status.State.BLOCKED : stateIfHealthy,
                slot.map(state -> state.confirmed().toString()),
                slot.stream()
                        .mapToLong(state ->
                                state.current().value() - state.confirmed().value())
                        .findFirst(),
                lag(source, stream),
                slot.stream().mapToLong(Slot.State::retainedBytes).findFirst(),
                error,
                slot.flatMap(state -> state.warning(stream.sourceOptions().maxRetainedWal())).stream()
                        .toList(),
                tables);
    }

    /**
     * Returns the flush lag. PostgreSQL measures it only while the slot is being streamed, and resets it to NULL when
     * there is no lag.
     */
    private static Optional<Duration> lag(PgConnection source, StoredStream stream) {
        return source.queryFirst(
                "SELECT (extract(epoch FROM flush_lag) * 1000)::int8 FROM pg_stat_replication JOIN pg_replication_slots ON pid = active_pid WHERE slot_name = ? AND state = 'streaming'",
                row -> Duration.ofMillis(row.number(1)),
                stream.objectName());
    }

    private static List<TableStatus> tables(PgConnection source, StoredStream stream, boolean running) {
        List<StreamTable> entries = TableHistory.read(source, stream.id()).stream()
                .filter(table -> table.state() != StreamTable.State.DROPPED)
                .toList();
        Map<Long, TableSizes.Size> sizes =
                TableSizes.read(source, entries.stream().map(StreamTable::oid).toList());
        TableStatus.State unready = running ? TableStatus.State.COPYING : TableStatus.State.QUEUED;
        return entries.stream()
                .<TableStatus>map(table -> new StreamTableStatus(
                        table.layout().name().toString(),
                        table.needsSnapshot() ? unready : TableStatus.State.READY,
                        table.copiedRows(),
                        sizes.getOrDefault(table.oid(), new TableSizes.Size(0, 0))
                                .bytes()))
                .sorted(Comparator.comparing(TableStatus::name))
                .toList();
    }

    @Override
    public List<String> waitingFor() {
        return List.of();
    }

    @Override
    public Map<Conflict.Kind, Long> conflicts() {
        return Map.of();
    }

    @Override
    public List<String> needingVerify() {
        return List.of();
    }

    @Override
    public int sequenceCount() {
        return 0;
    }

    @Override
    public Optional<Duration> sequenceAge() {
        return Optional.empty();
    }

    @Override
    public List<String> copiedOnce() {
        return List.of();
    }

    @Override
    public int pendingSchemaSteps() {
        return 0;
    }
}
