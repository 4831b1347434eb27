package org.pgtandem.kafka;

import static java.util.Objects.requireNonNull;

import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CancellationException;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.errors.RecordTooLargeException;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.jspecify.annotations.Nullable;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Writes to Kafka with a transactional producer. The transactional id is derived from the topic, so starting the
 * producer fences any other process that writes there, and resolves that process's open transaction.
 *
 * <p>After a failure, it is unknown whether the commit succeeded. The transport then starts a new producer and reads
 * the stored progress. If that is the batch's progress, the commit succeeded. If it is the previous progress, the batch
 * is sent again. Anything else means that another process has written, and the stream ends. From its start, each
 * process stores a random writer id with the progress, so that a replaced process can detect its successor before
 * fencing it.
 */
final class ProducerTransport implements Transport {
    private static final Logger LOG = LoggerFactory.getLogger(ProducerTransport.class);
    private static final String WRITER = "writer";
    private static final long MAX_PAUSE_MILLIS = 5000;

    private final ClientSettings settings;
    private final TopicNames names;
    private final PositionTopic positions;
    private final String writerId = UUID.randomUUID().toString();
    private final Set<String> knownWriterIds = new HashSet<>(Set.of(writerId, ""));
    private @Nullable Admin admin;
    private @Nullable Topics topics;
    private @Nullable KafkaProducer<byte[], byte[]> producer;
    private Map<String, String> stored = Map.of();
    private Set<String> existingTopics = Set.of();

    ProducerTransport(ClientSettings settings, TopicNames names) {
        this.settings = settings;
        this.names = names;
        this.positions = new PositionTopic(names, settings);
    }

    @Override
    public Optional<Progress> open(Consumer<Optional<Progress>> check) {
        try {
            admin = Admin.create(settings.forAdmin());
            topics = new Topics(admin);
            boolean exists = topics.exists(positions.name());
            if (exists) {
                positions.requireCompacted(admin);
            }
            check.accept(parseProgress(exists ? positions.readWithoutWaiting() : Map.of()));
            topics.ensure(Set.of(positions.name()), settings::newPositionTopic);
            stored = fenceAndRead();
            check.accept(parseProgress(stored));
            requireTopic();
            existingTopics = names.isSingle() ? Set.of() : topics.all();
        } catch (KafkaException | IllegalArgumentException failure) {
            throw KafkaFailures.describe(
                    PgtandemException.Kind.REFUSED, "start writing to Kafka at " + settings.servers(), failure);
        }
        knownWriterIds.add(stored.getOrDefault(WRITER, ""));
        Optional<Progress> progress = parseProgress(stored);
        progress.ifPresent(found -> commit(List.of(), found));
        return progress;
    }

    @Override
    public void commit(List<OutgoingRecord> records, Progress progress) {
        Map<String, String> next = progress.fields();
        next.put(WRITER, writerId);
        for (long pause = 100; !stored.equals(next); pause = Math.min(MAX_PAUSE_MILLIS, 2 * pause)) {
            try {
                if (producer == null) {
                    recover(next);
                } else {
                    send(producer, records, next);
                    stored = next;
                }
            } catch (KafkaException failure) {
                if (!KafkaFailures.isTransient(failure)
                        || Thread.currentThread().isInterrupted()) {
                    throw KafkaFailures.describe(
                            PgtandemException.Kind.FAILED, "write to Kafka at " + settings.servers(), failure);
                }
                LOG.warn(
                        "will retry: could not write to Kafka at {}: {}",
                        settings.servers(),
                        KafkaFailures.reason(failure));
                closeProducer(Duration.ZERO);
                sleep(pause);
            }
        }
    }

    /**
     * Sleeps between retries. An interrupt cancels the write, because the library stops a plugin's thread by
     * interrupting it.
     */
    private static void sleep(long millis) {
        try {
            Thread.sleep(millis);
        } catch (InterruptedException stopping) {
            Thread.currentThread().interrupt();
            throw new CancellationException("the stream is stopping");
        }
    }

    @Override
    public Set<String> existingTopics() {
        return existingTopics;
    }

    @Override
    public int maxRecordBytes() {
        return settings.maxRecordBytes();
    }

    @Override
    public String location() {
        return positions.location();
    }

    @Override
    public String howToReset() {
        return "use another topic, or delete topic " + positions.name();
    }

    /**
     * Closes the clients. The producer gets two seconds to abort its transaction, which would otherwise stall consumers
     * until it timed out.
     */
    @Override
    public void close() {
        closeProducer(Duration.ofSeconds(2));
        if (admin != null) {
            admin.close(Duration.ZERO);
        }
    }

    private void send(KafkaProducer<byte[], byte[]> sender, List<OutgoingRecord> records, Map<String, String> next) {
        requireNonNull(topics)
                .ensure(
                        records.stream().map(OutgoingRecord::topic).collect(Collectors.toSet()),
                        settings::newRecordTopic);
        AtomicReference<@Nullable OutgoingRecord> tooLarge = new AtomicReference<>();
        try {
            sender.beginTransaction();
            for (OutgoingRecord record : records) {
                // The future can be ignored, because a failed send also fails the commit.
                var unused = sender.send(toProducerRecord(record), (metadata, failure) -> {
                    if (failure instanceof RecordTooLargeException) {
                        tooLarge.compareAndSet(null, record);
                    }
                });
            }
            var unused = sender.send(positions.record(next));
            sender.commitTransaction();
        } catch (KafkaException failure) {
            if (KafkaFailures.hasCause(failure, RecordTooLargeException.class)) {
                // The callback that identifies the record may run after the exception. Closing the producer waits for
                // it.
                closeProducer(Duration.ofSeconds(2));
            }
            OutgoingRecord record = tooLarge.get();
            throw record == null ? failure : RecordBatch.tooLarge(record.table(), record.size());
        }
    }

    private void recover(Map<String, String> next) {
        requireNonNull(topics).clearCache();
        if (!topics.exists(positions.name())
                || !knownWriterIds.contains(positions.readWithoutWaiting().getOrDefault(WRITER, ""))) {
            throw takenOver();
        }
        Map<String, String> found = fenceAndRead();
        if (!found.equals(stored) && !found.equals(next)) {
            throw takenOver();
        }
        stored = found;
        requireTopic();
    }

    private Map<String, String> fenceAndRead() {
        producer = new KafkaProducer<>(
                settings.forProducer("pgtandem-" + names.defaultTopic()),
                new ByteArraySerializer(),
                new ByteArraySerializer());
        producer.initTransactions();
        return positions.read(requireNonNull(admin));
    }

    private void requireTopic() {
        boolean hasRecords =
                parseProgress(stored).filter(found -> found.nextNumber() > 0).isPresent();
        if (hasRecords && names.isSingle() && !requireNonNull(topics).exists(names.defaultTopic())) {
            throw PgtandemException.refused(
                    "Kafka topic " + names.defaultTopic() + " has been deleted, with the stream's records",
                    "A new one would begin after a gap.",
                    "Create it if that is what you want. To begin anew, drop the stream and delete topic "
                            + positions.name() + ".");
        }
    }

    private Optional<Progress> parseProgress(Map<String, String> fields) {
        return fields.isEmpty() ? Optional.empty() : Optional.of(Progress.of(fields, location()));
    }

    private PgtandemException takenOver() {
        return PgtandemException.blocked(Problem.of(
                "the position in " + location() + " is no longer the one that this process stored",
                "Another process has taken the stream over, or Kafka has lost data.",
                "Unless another process is running it, start it again."));
    }

    private void closeProducer(Duration timeout) {
        KafkaProducer<byte[], byte[]> closing = producer;
        producer = null;
        if (closing != null) {
            closing.close(timeout);
        }
    }

    private static ProducerRecord<byte[], byte[]> toProducerRecord(OutgoingRecord record) {
        ProducerRecord<byte[], byte[]> made =
                new ProducerRecord<>(record.topic(), record.partition(), record.key(), record.value());
        record.headers().forEach((name, value) -> made.headers().add(name, value.getBytes(StandardCharsets.UTF_8)));
        return made;
    }
}
