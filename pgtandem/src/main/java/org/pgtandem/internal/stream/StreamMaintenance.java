package org.pgtandem.internal.stream;

import java.time.Duration;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.mapping.MaskTracker;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.SequenceValue;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.source.Marker;
import org.pgtandem.internal.source.SlotContinuity;
import org.pgtandem.internal.source.ddl.DdlCapture;
import org.pgtandem.internal.source.store.StoredStream;
import org.pgtandem.internal.util.Deadline;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The work that a stream does between transactions, apart from flushing. It repeats a cycle: poll the source's catalog,
 * wait for the stream to catch up with the poll, take a snapshot if a table needs one, wait for the stream to reach the
 * snapshot's position, and send its rows.
 */
final class StreamMaintenance {
    private static final Logger LOG = LoggerFactory.getLogger(StreamMaintenance.class);
    private static final long MIN_PAUSE_NANOS = 2_000_000_000L;
    private static final long RETRY_PAUSE_NANOS = 200_000_000;

    /**
     * The pause after a poll, as a multiple of the poll's duration. With many tables a poll is slow, and this keeps its
     * cost to the source small.
     */
    private static final int PAUSE_FACTOR = 50;

    private record PendingPoll(CatalogPoll poll, Lsn position) {}

    private final ControlConnection control;
    private final TableHistory history;
    private final Mapping mapping;
    private final MaskTracker masks;
    private final PluginInvoker invoker;
    private final StreamSnapshots snapshots;
    private final Runnable beforeSnapshot;
    private final Consumer<StreamSnapshots.ImportedSnapshot> sendSnapshot;
    private Map<TableName, SequenceValue> sentSequences = Map.of();
    private @Nullable PendingPoll pendingPoll;
    private StreamSnapshots.@Nullable ImportedSnapshot pendingSnapshot;
    private Deadline nextPoll = Deadline.now();
    private long pauseNanos;
    private boolean hasPolled;

    /**
     * Prepares the first cycle.
     *
     * @param beforeSnapshot called before a snapshot is taken, which may take long
     */
    StreamMaintenance(
            ControlConnection control,
            TableHistory history,
            Mapping mapping,
            MaskTracker masks,
            PluginInvoker invoker,
            StreamSnapshots snapshots,
            Runnable beforeSnapshot,
            Consumer<StreamSnapshots.ImportedSnapshot> sendSnapshot) {
        this.beforeSnapshot = beforeSnapshot;
        this.control = control;
        this.history = history;
        this.mapping = mapping;
        this.masks = masks;
        this.invoker = invoker;
        this.snapshots = snapshots;
        this.sendSnapshot = sendSnapshot;
    }

    /** Returns whether the plugin has received everything that was committed before the stream started. */
    boolean hasCaughtUp() {
        return hasPolled && pendingSnapshot == null && history.needingSnapshot().isEmpty();
    }

    /**
     * Makes the next sample send every sequence. DDL can restart or recreate a sequence, which may then be back at the
     * last sent value by the next sample.
     */
    void forgetSequences() {
        sentSequences = Map.of();
    }

    /**
     * Sends the pending snapshot if the stream has reached its position. A transaction whose commit record starts
     * exactly at that position is not in the snapshot, so it must be delivered afterwards.
     */
    void sendSnapshotIfReached(Lsn next) {
        StreamSnapshots.ImportedSnapshot reached = pendingSnapshot;
        if (reached != null && !reached.position().isAfter(next)) {
            pendingSnapshot = null;
            sendSnapshot.accept(reached);
        }
    }

    void advance(Lsn position) {
        if (pendingPoll == null && pendingSnapshot == null && nextPoll.hasPassed()) {
            pendingPoll = pollCatalog(position);
        }
        PendingPoll reached = pendingPoll;
        if (reached == null || reached.position().isAfter(position)) {
            return;
        }
        pendingPoll = null;
        hasPolled = true;
        reached.poll().saveDifferences(position.next());
        sendSequences(reached.poll().sequences(), position);
        boolean needsSnapshot = !history.needingSnapshot().isEmpty();
        if (needsSnapshot) {
            beforeSnapshot.run();
            pendingSnapshot = snapshots.take(position).orElse(null);
            control.run(Marker::write);
        }
        nextPoll = Deadline.after(Duration.ofNanos(
                needsSnapshot ? Math.max(RETRY_PAUSE_NANOS, pauseNanos / 10) : Math.max(MIN_PAUSE_NANOS, pauseNanos)));
    }

    private PendingPoll pollCatalog(Lsn position) {
        StoredStream stream = control.stream();
        long began = System.nanoTime();
        return control.query(source -> {
            CatalogPoll poll =
                    new CatalogPoll(source, stream, history, DerivedTables.stateForUnknownOrigin(masks.masks()));
            pauseNanos = PAUSE_FACTOR * (System.nanoTime() - began);
            boolean needsMarker = !hasPolled
                    || !history.needingSnapshot().isEmpty()
                    || !poll.sequences().equals(sentSequences)
                    || poll.hasDifferences();
            Lsn marker = needsMarker ? Marker.write(source) : position;
            SlotContinuity.problem(source, stream, () -> position).ifPresent(problem -> {
                throw PgtandemException.blocked(problem);
            });
            requireTriggers(source, stream);
            return new PendingPoll(poll, marker);
        });
    }

    private static void requireTriggers(PgConnection source, StoredStream stream) {
        if (stream.sourceOptions().capturesDdl()) {
            DdlCapture capture = new DdlCapture(source, stream);
            if (capture.mustStopCapturing()) {
                throw PgtandemException.blocked(Problem.of(
                        DdlCapture.NO_LOG_TABLE.message(),
                        DdlCapture.NO_LOG_TABLE.detail().orElseThrow(),
                        "Start the stream again to continue without DDL events."));
            }
            capture.problem().ifPresent(problem -> {
                throw PgtandemException.blocked(problem);
            });
            capture.interruption().ifPresent(version -> {
                LOG.warn("our event triggers on the source were altered, so DDL events may be missing; rows are not");
                capture.acceptInterruption(version);
            });
        }
    }

    private void sendSequences(Map<TableName, SequenceValue> values, Lsn position) {
        Set<TableName> masked = values.equals(sentSequences) ? Set.of() : masks.maskedSequences();
        values.forEach((name, value) -> {
            if (!value.equals(sentSequences.get(name)) && !masked.contains(name)) {
                TargetName mappedName = mapping.targetName(name);
                invoker.send(plugin -> plugin.sequence(new Events.SequenceEvent(
                        mappedName.schema(),
                        mappedName.name(),
                        value.last(),
                        value.called(),
                        Events.position(position))));
            }
        });
        sentSequences = values;
    }
}
