package org.pgtandem.kafka;

import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Function;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.header.ConnectHeaders;
import org.apache.kafka.connect.source.SourceRecord;
import org.jspecify.annotations.Nullable;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Passes each batch from the stream's thread to Kafka Connect's task thread, and reports its commit back. The shared
 * fields are guarded by this object's monitor.
 *
 * <p>The stream's thread offers one batch and waits, which provides back-pressure. Connect's thread polls the batch,
 * and requests a commit after its last record only. With exactly-once support, Connect reports the records that it
 * wrote, and calls the task's {@code commit} only after that transaction has ended. The stream's thread then continues.
 * If the commit fails, Connect stops the task instead.
 *
 * <p>Connect stores an offset only together with a record. If a batch is empty, or a transformation has dropped all its
 * records, a heartbeat record on a separate topic stores the offset. For a batch that was dropped entirely, Connect
 * reports no record before {@code commit}, and reports them as unwritten with the next transaction. The slot is
 * confirmed only after a record has been reported as written.
 */
final class ConnectTransport implements Transport {
    private static final Logger LOG = LoggerFactory.getLogger(ConnectTransport.class);
    private static final String TOPIC = "topic";
    private static final long WARNING_NANOS = 30_000_000_000L;

    private final SourceSettings settings;
    private final String topic;
    private final Map<String, String> partition;
    private Optional<Progress> committed;
    private List<SourceRecord> offered = List.of();
    private boolean awaitingCommit;
    private boolean anyWritten;
    private boolean stopped;

    /** @param offsets returns a source partition's stored offset, or null if there is none */
    ConnectTransport(SourceSettings settings, Function<Map<String, String>, @Nullable Map<String, Object>> offsets) {
        this.settings = settings;
        this.topic = settings.topics().defaultTopic();
        this.partition = Map.of("database", settings.database());
        Optional<Map<String, Object>> offset = Optional.ofNullable(offsets.apply(partition));
        this.committed = offset.map(fields -> Progress.of(fields, location()));
        offset.map(fields -> fields.get(TOPIC))
                .filter(earlier -> !earlier.equals(topic))
                .ifPresent(earlier -> {
                    throw PgtandemException.refused(
                            "database " + settings.database() + " has been written to topic " + earlier
                                    + ", and this is " + topic,
                            "The records would begin after a gap.",
                            "Give the same topic as before. To begin anew, drop the stream, and " + howToReset() + ".");
                });
    }

    /** Returns the stored progress. Connect has already fenced the previous task. */
    @Override
    public synchronized Optional<Progress> open(Consumer<Optional<Progress>> check) {
        check.accept(committed);
        return committed;
    }

    @Override
    public void commit(List<OutgoingRecord> records, Progress progress) {
        Map<String, String> offset = progress.fields();
        offset.put(TOPIC, topic);
        boolean stored = !records.isEmpty()
                && offerAndAwaitCommit(records.stream()
                        .map(record -> toSourceRecord(record, offset))
                        .toList());
        if (!stored && !offerAndAwaitCommit(List.of(toSourceRecord(heartbeat(progress), offset)))) {
            throw PgtandemException.blocked(Problem.of(
                    "a transformation drops the heartbeats, so Connect cannot store the position",
                    null,
                    "Let the records of topic " + settings.heartbeatTopic() + " through."));
        }
        synchronized (this) {
            committed = Optional.of(progress);
        }
    }

    /** Returns no topics, because Connect gives a task no way to list them. */
    @Override
    public Set<String> existingTopics() {
        return Set.of();
    }

    @Override
    public int maxRecordBytes() {
        return settings.maxRecordBytes();
    }

    @Override
    public String location() {
        return "the connector's offsets for database " + settings.database();
    }

    @Override
    public String howToReset() {
        return "stop the connector and reset that offset";
    }

    /** Does nothing, because the task reuses this transport when it restarts the stream. */
    @Override
    public void close() {}

    synchronized boolean hasProgress() {
        return committed.isPresent();
    }

    /** Returns the next batch, or an empty list if none is offered within the timeout. */
    synchronized List<SourceRecord> poll(long millis) throws InterruptedException {
        long deadline = System.nanoTime() + millis * 1_000_000;
        while (offered.isEmpty() && deadline - System.nanoTime() > 0) {
            TimeUnit.NANOSECONDS.timedWait(this, deadline - System.nanoTime());
        }
        List<SourceRecord> taken = offered;
        offered = List.of();
        return taken;
    }

    /**
     * Records Connect's report about one record.
     *
     * @param written false if a transformation dropped the record
     */
    synchronized void onRecordCommitted(boolean written) {
        anyWritten |= written;
    }

    /**
     * Wakes the stream's thread after a Kafka transaction, unless its batch has not been polled yet and so was not part
     * of that transaction.
     */
    synchronized void onTransactionEnded() {
        if (offered.isEmpty()) {
            awaitingCommit = false;
            notifyAll();
        }
    }

    /** Cancels the waiting call of {@link #commit}, and all later ones. */
    synchronized void stop() {
        stopped = true;
        notifyAll();
    }

    /**
     * Offers a batch and waits for its transaction to end. Returns whether any record was written, and with it the
     * offset.
     */
    private synchronized boolean offerAndAwaitCommit(List<SourceRecord> records) {
        offered = records;
        awaitingCommit = true;
        anyWritten = false;
        notifyAll();
        long began = System.nanoTime();
        boolean warned = false;
        while (awaitingCommit) {
            if (stopped) {
                throw new CancellationException("the task is stopping");
            }
            // Do not warn about a batch that has not been polled, because that only means that the connector is paused.
            if (!warned && offered.isEmpty() && System.nanoTime() - began > WARNING_NANOS) {
                warned = true;
                LOG.warn(
                        "Connect is slow to commit for database {}; check that Kafka is up and has topic {}, or set"
                                + " topic.creation.default.partitions and .replication.factor",
                        settings.database(),
                        records.get(0).topic());
            }
            try {
                wait(1000);
            } catch (InterruptedException stopping) {
                Thread.currentThread().interrupt();
                throw new CancellationException("the task is stopping");
            }
        }
        return anyWritten;
    }

    private OutgoingRecord heartbeat(Progress progress) {
        return new OutgoingRecord(
                settings.heartbeatTopic(),
                progress.resumePosition().streamId().getBytes(StandardCharsets.UTF_8),
                progress.resumePosition().walPosition().toString().getBytes(StandardCharsets.UTF_8),
                Map.of(),
                null);
    }

    /**
     * Converts a record for Connect. Every record has the offset of the whole batch, because a transformation might
     * drop the last record. That is safe, since the transaction commits only after the last record.
     */
    private SourceRecord toSourceRecord(OutgoingRecord record, Map<String, String> offset) {
        ConnectHeaders headers = new ConnectHeaders();
        record.headers().forEach(headers::addString);
        return new SourceRecord(
                partition,
                offset,
                record.topic(),
                record.partition(),
                Schema.OPTIONAL_BYTES_SCHEMA,
                record.key(),
                Schema.OPTIONAL_BYTES_SCHEMA,
                record.value(),
                null,
                headers);
    }
}
