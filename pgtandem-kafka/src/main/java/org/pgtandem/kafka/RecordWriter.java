package org.pgtandem.kafka;

import java.io.IOException;
import java.io.OutputStream;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.output.Change;
import org.pgtandem.output.Commit;
import org.pgtandem.output.LogicalMessage;
import org.pgtandem.output.OutputPlugin;
import org.pgtandem.output.PluginContext;
import org.pgtandem.output.Quoting;
import org.pgtandem.output.RecordOutput;
import org.pgtandem.output.ResumePosition;
import org.pgtandem.output.SchemaChange;
import org.pgtandem.output.SchemaDescription;
import org.pgtandem.output.SequenceState;
import org.pgtandem.output.TableDefinition;
import org.pgtandem.output.Transaction;
import org.pgtandem.output.Truncation;
import org.pgtandem.output.WalPosition;

/**
 * An output plugin that wraps a format and writes its output to Kafka exactly once.
 *
 * <p>Records are collected in memory. Each batch is committed in one short Kafka transaction together with its
 * {@link Progress}, so no transaction is open while the stream waits for the source. A batch is sent whenever it is
 * full, and at each flush before the slot may advance.
 *
 * <p>After a crash, the stream repeats the events since the last flush, some of which a full batch may already have
 * sent. The format sees them again, which keeps its counters right, but their output is discarded (see {@link DuplicateDetector}).
 * A snapshot cannot be repeated exactly, so it starts over.
 */
final class RecordWriter implements OutputPlugin {
    /**
     * The size at which a batch is sent at the next commit. A batch is sent in mid-transaction only at twice this size,
     * so a transaction smaller than this is never split.
     */
    private static final int BATCH_BYTES = 2 << 20;

    private static final Duration MIN_FLUSH_DELAY = Duration.ofMillis(50);

    private interface Event {
        void deliver() throws IOException;
    }

    private record FormatContext(
            String streamName,
            Optional<String> streamId,
            String database,
            boolean isNew,
            Map<String, String> options,
            OutputStream output,
            Optional<RecordOutput> records)
            implements PluginContext {}

    private record SingleTableTruncation(
            Transaction transaction,
            WalPosition position,
            List<TableDefinition> tables,
            boolean cascades,
            boolean restartsIdentity)
            implements Truncation {}

    private final OutputPlugin format;
    private final TopicNames topics;
    private final Transport transport;
    private final RecordBatch batch;
    private DuplicateDetector duplicates = new DuplicateDetector(Optional.empty());
    private Optional<Progress> committed = Optional.empty();
    private String position = "";
    private boolean fileBegun;
    private boolean hadNewEvent;
    private boolean inSnapshot;
    /**
     * Whether Kafka holds part of an interrupted snapshot. It stays set for the stream's life, because any later
     * snapshot may deliver the interrupted tables again.
     */
    private boolean hasPartialSnapshot;

    RecordWriter(OutputPlugin format, TopicNames topics, Transport transport) {
        this.format = format;
        this.topics = topics;
        this.transport = transport;
        this.batch = new RecordBatch(topics, transport.maxRecordBytes());
    }

    @Override
    public String name() {
        return format.name();
    }

    @Override
    public Set<String> optionNames() {
        return format.optionNames();
    }

    /** Returns a delay of at least 50 ms, because each flush is a Kafka transaction that takes several round trips. */
    @Override
    public Duration flushDelay() {
        return Collections.max(List.of(MIN_FLUSH_DELAY, format.flushDelay()));
    }

    @Override
    public Optional<String> start(PluginContext context) throws IOException {
        PluginContext formatContext = new FormatContext(
                context.streamName(),
                context.streamId(),
                context.database(),
                context.isNew(),
                context.options(),
                batch,
                Optional.of(batch));
        if (format.start(formatContext).isPresent()) {
            throw PgtandemException.refused(
                    "plugin " + name() + " stores its own position, and so cannot write to Kafka", null, null);
        }
        committed = transport.open(stored -> requireMatchingProgress(stored, context));
        topics.restore(
                transport.existingTopics(),
                committed.map(Progress::suffixedTopics).orElse(Set.of()));
        committed.ifPresent(stored -> {
            position = stored.position();
            hasPartialSnapshot = stored.partialSnapshot();
            duplicates = new DuplicateDetector(stored.mark());
            batch.resumeFrom(stored.resumePosition().streamId(), stored.nextNumber());
        });
        return committed
                .map(Progress::resumePosition)
                .map(stored -> hasPartialSnapshot ? stored.withPartialSnapshot() : stored)
                .map(ResumePosition::toString);
    }

    @Override
    public boolean wantsSchema() {
        return format.wantsSchema();
    }

    /** A description is read afresh, and comes before any event that could be repeated. */
    @Override
    public void schema(SchemaDescription part) throws IOException {
        deliver(true, null, null, () -> format.schema(part));
    }

    @Override
    public void begin(Transaction transaction) throws IOException {
        inSnapshot |= transaction.isSnapshot();
        deliver(duplicates.begin(transaction), null, null, () -> format.begin(transaction));
    }

    @Override
    public void row(Change change) throws IOException {
        deliver(duplicates.change(change.position()), change.table(), change, () -> format.row(change));
    }

    @Override
    public void truncate(Truncation all) throws IOException {
        for (TableDefinition table : all.tables()) {
            Truncation one = new SingleTableTruncation(
                    all.transaction(), all.position(), List.of(table), all.cascades(), all.restartsIdentity());
            deliver(duplicates.change(all.position()), table, null, () -> format.truncate(one));
        }
    }

    @Override
    public void ddl(SchemaChange change) throws IOException {
        deliver(duplicates.ddl(), null, null, () -> format.ddl(change));
    }

    @Override
    public void sequence(SequenceState sequence) throws IOException {
        deliver(duplicates.sequence(), null, null, () -> format.sequence(sequence));
    }

    @Override
    public void message(LogicalMessage message) throws IOException {
        boolean isNew = message.transaction().isPresent()
                ? duplicates.change(message.position())
                : duplicates.nonTransactionalMessage(message.position());
        deliver(isNew, null, null, () -> format.message(message));
    }

    @Override
    public void commit(Commit commit) throws IOException {
        deliver(duplicates.commit(), null, null, () -> format.commit(commit));
        if (batch.heapBytes() >= BATCH_BYTES) {
            send();
        }
    }

    @Override
    public void flush(String flushed) throws IOException {
        ResumePosition parsed = ResumePosition.parse(flushed);
        duplicates.flush(parsed.walPosition());
        position = flushed;
        inSnapshot = false;
        batch.resumeFrom(parsed.streamId(), batch.nextNumber());
        endRecord(null, null);
        send();
    }

    @Override
    public void close() throws IOException {
        try {
            batch.setDiscarding(true);
            format.close();
        } finally {
            transport.close();
        }
    }

    private void deliver(boolean isNew, @Nullable TableDefinition table, @Nullable Change row, Event event)
            throws IOException {
        batch.setDiscarding(!isNew);
        // Begin a new file at the first event, and again at the first new event. Output that a format writes once per
        // file, such as a table's definition, may have been discarded with the repeated events.
        if (!fileBegun || (isNew && !hadNewEvent)) {
            fileBegun = true;
            hadNewEvent = isNew;
            format.beginFile();
            endRecord(null, null);
        }
        event.deliver();
        endRecord(table, row);
        if (batch.heapBytes() >= 2 * BATCH_BYTES) {
            send();
        }
    }

    private void endRecord(@Nullable TableDefinition table, @Nullable Change row) throws IOException {
        format.flush(position);
        batch.end(table, row);
    }

    private void send() {
        Optional<Progress> progress = Optional.of(new Progress(
                name(),
                position,
                batch.nextNumber(),
                duplicates.mark(),
                hasPartialSnapshot || inSnapshot,
                topics.suffixed()));
        if (!progress.equals(committed)) {
            transport.commit(batch.take(), progress.get());
            committed = progress;
        }
    }

    private void requireMatchingProgress(Optional<Progress> stored, PluginContext context) {
        String stream = "stream " + Quoting.literal(context.streamName());
        if (stored.isEmpty()) {
            if (!context.isNew()) {
                throw PgtandemException.refused(
                        stream + " has delivered changes already, and " + transport.location()
                                + " has no position for it",
                        "The records would begin after a gap.",
                        "Give the same Kafka cluster and topic as before. For a new stream, use another name or drop this one.");
            }
        } else if (!context.streamId()
                .equals(Optional.of(stored.get().resumePosition().streamId()))) {
            throw PgtandemException.refused(
                    "the position in " + transport.location() + " does not belong to " + stream + " on this source",
                    "It was written by another stream, or by one that has been dropped.",
                    "Check the source and the stream's name. To begin anew, " + transport.howToReset() + ".");
        } else if (!stored.get().format().equals(name())) {
            throw PgtandemException.refused(
                    stream + " has written format " + stored.get().format() + " to Kafka, and this is " + name(),
                    null,
                    "Give the same format as before.");
        }
    }
}
