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
 * Takes a batch from the stream's thread to Connect's, and the news of its commit back.
 *
 * <p>The stream offers one batch and waits, which is the back-pressure. Connect's thread polls it and asks for a commit after
 * its last record, and for no other. With exactly-once support, Connect calls the task's {@code commit} only once that
 * transaction has ended, having reported the records that it wrote. The stream then goes on. If the commit fails, Connect stops
 * the task instead.
 *
 * <p>Connect stores an offset only with a record. When there is none, or a transformation has dropped them all, a heartbeat
 * carries it, on a topic of its own. Of a batch that was all dropped, Connect reports no record before {@code commit}; it reports
 * them as unwritten with the next transaction. The slot is confirmed only after a record has been reported as written.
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

    /** @param offsets looks up a source partition's offset, which is null if there is none */
    ConnectTransport(SourceSettings settings, Function<Map<String, String>, @Nullable Map<String, Object>> offsets) {
        this.settings = settings;
        this.topic = settings.topics().general();
        this.partition = Map.of("database", settings.database());
        Optional<Map<String, Object>> offset = Optional.ofNullable(offsets.apply(partition));
        this.committed = offset.map(fields -> Progress.of(fields, place()));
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

    /** Connect has fenced the earlier task. */
    @Override
    public synchronized Optional<Progress> open(Consumer<Optional<Progress>> check) {
        check.accept(committed);
        return committed;
    }

    @Override
    public void commit(List<Outgoing> records, Progress progress) {
        Map<String, String> offset = progress.fields();
        offset.put(TOPIC, topic);
        boolean stored = !records.isEmpty()
                && handOver(records.stream()
                        .map(record -> forConnect(record, offset))
                        .toList());
        if (!stored && !handOver(List.of(forConnect(heartbeat(progress), offset)))) {
            throw PgtandemException.blocked(Problem.of(
                    "a transformation drops the heartbeats, so Connect cannot store the position",
                    null,
                    "Let the records of topic " + settings.heartbeatTopic() + " through."));
        }
        synchronized (this) {
            committed = Optional.of(progress);
        }
    }

    /** Connect gives a task no way to ask. */
    @Override
    public Set<String> existingTopics() {
        return Set.of();
    }

    @Override
    public int largestRecord() {
        return settings.largestRecord();
    }

    @Override
    public String place() {
        return "the connector's offsets for database " + settings.database();
    }

    @Override
    public String howToReset() {
        return "stop the connector and reset that offset";
    }

    /** It outlasts a stream that the task starts again. */
    @Override
    public void close() {}

    synchronized boolean hasProgress() {
        return committed.isPresent();
    }

    /** The next batch, or none if the time passes. */
    synchronized List<SourceRecord> poll(long millis) throws InterruptedException {
        long deadline = System.nanoTime() + millis * 1_000_000;
        while (offered.isEmpty() && deadline - System.nanoTime() > 0) {
            TimeUnit.NANOSECONDS.timedWait(this, deadline - System.nanoTime());
        }
        List<SourceRecord> taken = offered;
        offered = List.of();
        return taken;
    }

    /** @param written false if a transformation dropped it */
    synchronized void noteCommitted(boolean written) {
        anyWritten |= written;
    }

    /** A batch that has not been polled yet was no part of that transaction. */
    synchronized void noteTransactionEnded() {
        if (offered.isEmpty()) {
            awaitingCommit = false;
            notifyAll();
        }
    }

    /** Fails the commit that is waiting, and all later ones. */
    synchronized void stop() {
        stopped = true;
        notifyAll();
    }

    /** Returns whether any of the records was written, and so their offset. */
    private synchronized boolean handOver(List<SourceRecord> records) {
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
            // A batch that has not been polled waits for a paused connector.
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

    private Outgoing heartbeat(Progress progress) {
        return new Outgoing(
                settings.heartbeatTopic(),
                progress.resumePosition().streamId().getBytes(StandardCharsets.UTF_8),
                progress.resumePosition().walPosition().toString().getBytes(StandardCharsets.UTF_8),
                Map.of(),
                null);
    }

    /** Each has the whole batch's offset. It is committed only with the last, which a transformation might drop. */
    private SourceRecord forConnect(Outgoing record, Map<String, String> offset) {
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
