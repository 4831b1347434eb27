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
    private static final long LONGEST_PAUSE_MILLIS = 5000;

    private final ClientSettings settings;
    private final TopicNames names;
    private final PositionTopic positions;
    private final String signature = UUID.randomUUID().toString();
    private final Set<String> earlierSignatures = new HashSet<>(Set.of(signature, ""));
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
            check.accept(progressIn(exists ? positions.glance() : Map.of()));
            topics.ensure(Set.of(positions.name()), settings::forPosition);
            stored = fenceAndRead();
            check.accept(progressIn(stored));
            requireTopic();
            existingTopics = names.isSingle() ? Set.of() : topics.all();
        } catch (KafkaException | IllegalArgumentException failure) {
            throw KafkaFailures.describe(
                    PgtandemException.Kind.REFUSED, "start writing to Kafka at " + settings.servers(), failure);
        }
        earlierSignatures.add(stored.getOrDefault(WRITER, ""));
        Optional<Progress> progress = progressIn(stored);
        progress.ifPresent(found -> commit(List.of(), found));
        return progress;
    }

    @Override
    public void commit(List<Outgoing> records, Progress progress) {
        Map<String, String> next = progress.fields();
        next.put(WRITER, signature);
        for (long pause = 100; !stored.equals(next); pause = Math.min(LONGEST_PAUSE_MILLIS, 2 * pause)) {
            try {
                if (producer == null) {
                    recover(next);
                } else {
                    send(producer, records, next);
                    stored = next;
                }
            } catch (KafkaException failure) {
                if (!KafkaFailures.isPassing(failure) || Thread.currentThread().isInterrupted()) {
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
    public int largestRecord() {
        return settings.largestRecord();
    }

    @Override
    public String place() {
        return positions.place();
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

    private void send(KafkaProducer<byte[], byte[]> sender, List<Outgoing> records, Map<String, String> next) {
        requireNonNull(topics)
                .ensure(records.stream().map(Outgoing::topic).collect(Collectors.toSet()), settings::forRecords);
        AtomicReference<@Nullable Outgoing> tooLarge = new AtomicReference<>();
        try {
            sender.beginTransaction();
            for (Outgoing record : records) {
                // The future can be ignored, because a failed send also fails the commit.
                var unused = sender.send(forProducer(record), (metadata, failure) -> {
                    if (failure instanceof RecordTooLargeException) {
                        tooLarge.compareAndSet(null, record);
                    }
                });
            }
            var unused = sender.send(positions.record(next));
            sender.commitTransaction();
        } catch (KafkaException failure) {
            if (KafkaFailures.has(failure, RecordTooLargeException.class)) {
                // The callback that identifies the record may run after the exception. Closing the producer waits for
                // it.
                closeProducer(Duration.ofSeconds(2));
            }
            Outgoing record = tooLarge.get();
            throw record == null ? failure : RecordBatch.tooLarge(record.table(), record.size());
        }
    }

    private void recover(Map<String, String> next) {
        requireNonNull(topics).forget();
        if (!topics.exists(positions.name())
                || !earlierSignatures.contains(positions.glance().getOrDefault(WRITER, ""))) {
            throw replaced();
        }
        Map<String, String> found = fenceAndRead();
        if (!found.equals(stored) && !found.equals(next)) {
            throw replaced();
        }
        stored = found;
        requireTopic();
    }

    private Map<String, String> fenceAndRead() {
        producer = new KafkaProducer<>(
                settings.forProducer("pgtandem-" + names.general()),
                new ByteArraySerializer(),
                new ByteArraySerializer());
        producer.initTransactions();
        return positions.read(requireNonNull(admin));
    }

    private void requireTopic() {
        boolean hasRecords =
                progressIn(stored).filter(found -> found.number() > 0).isPresent();
        if (hasRecords && names.isSingle() && !requireNonNull(topics).exists(names.general())) {
            throw PgtandemException.refused(
                    "Kafka topic " + names.general() + " has been deleted, with the stream's records",
                    "A new one would begin after a gap.",
                    "Create it if that is what you want. To begin anew, drop the stream and delete topic "
                            + positions.name() + ".");
        }
    }

    private Optional<Progress> progressIn(Map<String, String> fields) {
        return fields.isEmpty() ? Optional.empty() : Optional.of(Progress.of(fields, place()));
    }

    private PgtandemException replaced() {
        return PgtandemException.blocked(Problem.of(
                "the position in " + place() + " is no longer the one that this process stored",
                "Another process has taken the stream over, or Kafka has lost data.",
                "Unless another process is running it, start it again."));
    }

    private void closeProducer(Duration patience) {
        KafkaProducer<byte[], byte[]> closing = producer;
        producer = null;
        if (closing != null) {
            closing.close(patience);
        }
    }

    private static ProducerRecord<byte[], byte[]> forProducer(Outgoing record) {
        ProducerRecord<byte[], byte[]> made =
                new ProducerRecord<>(record.topic(), record.partition(), record.key(), record.value());
        record.headers().forEach((name, value) -> made.headers().add(name, value.getBytes(StandardCharsets.UTF_8)));
        return made;
    }
}
