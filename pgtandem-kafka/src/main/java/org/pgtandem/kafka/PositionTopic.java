package org.pgtandem.kafka;

import static java.util.Objects.requireNonNull;

import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.errors.TimeoutException;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.jspecify.annotations.Nullable;
import org.pgtandem.model.PgtandemException;

/**
 * The compacted topic whose last record holds a stream's progress. A consumer group's offsets cannot serve for that,
 * because they expire.
 */
final class PositionTopic {
    static final String PREFIX = "pgtandem-position.";
    private static final byte[] KEY = "position".getBytes(StandardCharsets.UTF_8);

    private final TopicPartition partition;
    private final ClientSettings settings;

    PositionTopic(TopicNames topics, ClientSettings settings) {
        this.partition = new TopicPartition(PREFIX + topics.defaultTopic(), 0);
        this.settings = settings;
    }

    String name() {
        return partition.topic();
    }

    String location() {
        return "Kafka topic " + name();
    }

    ProducerRecord<byte[], byte[]> record(Map<String, String> fields) {
        StringBuilder lines = new StringBuilder();
        fields.forEach(
                (name, value) -> lines.append(name).append('=').append(value).append('\n'));
        return new ProducerRecord<>(name(), 0, KEY, lines.toString().getBytes(StandardCharsets.UTF_8));
    }

    void requireCompacted(Admin admin) {
        ConfigResource topic = new ConfigResource(ConfigResource.Type.TOPIC, name());
        String policy = requireNonNull(KafkaFailures.await(
                                admin.describeConfigs(List.of(topic)).all())
                        .get(topic))
                .get("cleanup.policy")
                .value();
        if (!policy.equals("compact")) {
            throw PgtandemException.refused(
                    location() + " has cleanup.policy=" + policy,
                    "The stream's position would expire.",
                    "Set cleanup.policy=compact on it.");
        }
    }

    /**
     * Returns the last progress that was committed before any open transaction, without waiting for that transaction.
     * The map is empty if there is none.
     */
    Map<String, String> readWithoutWaiting() {
        try (KafkaConsumer<byte[], byte[]> consumer = consumer()) {
            return lastBefore(
                    consumer,
                    requireNonNull(consumer.endOffsets(List.of(partition)).get(partition)));
        }
    }

    /**
     * Returns the last committed progress. It waits for open transactions to end, so their producer must already be
     * fenced.
     */
    Map<String, String> read(Admin admin) {
        long end = KafkaFailures.await(admin.listOffsets(Map.of(partition, OffsetSpec.latest()))
                        .partitionResult(partition))
                .offset();
        try (KafkaConsumer<byte[], byte[]> consumer = consumer()) {
            return lastBefore(consumer, end);
        }
    }

    private KafkaConsumer<byte[], byte[]> consumer() {
        return new KafkaConsumer<>(settings.forConsumer(), new ByteArrayDeserializer(), new ByteArrayDeserializer());
    }

    /**
     * Returns the last record before an offset. It searches backwards in growing windows, because compaction may be far
     * behind.
     */
    private Map<String, String> lastBefore(KafkaConsumer<byte[], byte[]> consumer, long end) {
        consumer.assign(List.of(partition));
        for (long window = 64; ; window *= 16) {
            consumer.seek(partition, Math.max(0, end - window));
            byte[] last = lastValue(consumer, end);
            if (last != null || window >= end) {
                return last == null ? Map.of() : parseFields(last);
            }
        }
    }

    private byte @Nullable [] lastValue(KafkaConsumer<byte[], byte[]> consumer, long end) {
        byte[] last = null;
        long began = System.nanoTime();
        while (consumer.position(partition) < end) {
            for (ConsumerRecord<byte[], byte[]> record : consumer.poll(Duration.ofMillis(50))) {
                last = record.value();
            }
            if (System.nanoTime() - began > settings.apiTimeout().toNanos()) {
                throw new TimeoutException("could not read " + location() + " to its end");
            }
        }
        return last;
    }

    private Map<String, String> parseFields(byte[] value) {
        Map<String, String> fields = new HashMap<>();
        new String(value, StandardCharsets.UTF_8).lines().forEach(line -> {
            String[] parts = line.split("=", 2);
            fields.put(parts[0], parts.length > 1 ? parts[1] : "");
        });
        if (fields.isEmpty()) {
            throw Progress.unreadable(location());
        }
        return fields;
    }
}
