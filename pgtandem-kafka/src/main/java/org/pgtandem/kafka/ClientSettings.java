package org.pgtandem.kafka;

import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.clients.admin.AdminClientConfig;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.jspecify.annotations.Nullable;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Derives the configuration of each Kafka client from the user's settings. No error message quotes a value, because it
 * might be a secret.
 */
final class ClientSettings {
    private static final Logger LOG = LoggerFactory.getLogger(ClientSettings.class);
    private static final String TOPIC = "topic.";

    /**
     * Maps each setting that exactly-once delivery or ordering depends on to a regular expression of its allowed
     * values.
     */
    private static final Map<String, String> ALLOWED_VALUES = Map.of(
            "acks", "all|-1",
            "enable.idempotence", "true",
            "retries", "[1-9]\\d*",
            "partitioner.ignore.keys", "false",
            "transaction.two.phase.commit.enable", "false",
            "key.serializer", ".*\\.ByteArraySerializer",
            "value.serializer", ".*\\.ByteArraySerializer",
            "transactional.id", "(?!)");

    private final String servers;
    private final Map<String, String> clientSettings = new HashMap<>();
    private final Map<String, String> topicSettings = new HashMap<>();
    private final int partitions;
    private final Optional<Short> replicas;

    ClientSettings(String servers, Map<String, String> settings) {
        this.servers = servers;
        clientSettings.putAll(
                Map.of("default.api.timeout.ms", "30000", "batch.size", "131072", "max.request.size", "1048576"));
        settings.forEach(this::accept);
        clientSettings.put("bootstrap.servers", servers);
        partitions =
                number("topic.partitions", topicSettings.remove("partitions")).orElse(1);
        replicas = number("topic.replication.factor", topicSettings.remove("replication.factor"))
                .map(count -> (short) Math.min(count, Short.MAX_VALUE));
        // The admin client rejects a request timeout that is longer than the timeout of the whole call.
        clientSettings.putIfAbsent(
                "request.timeout.ms",
                Long.toString(Math.min(30_000, apiTimeout().toMillis())));
    }

    String servers() {
        return servers;
    }

    int maxRecordBytes() {
        return number("max.request.size", clientSettings.get("max.request.size"))
                .orElseThrow();
    }

    Duration apiTimeout() {
        return Duration.ofMillis(number("default.api.timeout.ms", clientSettings.get("default.api.timeout.ms"))
                .orElseThrow());
    }

    Map<String, Object> forProducer(String transactionalId) {
        Map<String, Object> settings = new HashMap<>(clientSettings);
        settings.put("transactional.id", transactionalId);
        settings.putIfAbsent("buffer.memory", Long.toString(Math.max(32 << 20, maxRecordBytes())));
        return settings;
    }

    /**
     * Returns the settings without those that are specific to producers or consumers. A setting such as
     * {@code interceptor.classes} means something different to each client.
     */
    Map<String, Object> forAdmin() {
        Map<String, Object> settings = new HashMap<>(clientSettings);
        settings.keySet()
                .removeIf(name ->
                        isKnown(name) && !AdminClientConfig.configNames().contains(name));
        return settings;
    }

    Map<String, Object> forConsumer() {
        Map<String, Object> settings = forAdmin();
        settings.putAll(Map.of(
                "isolation.level", "read_committed",
                "allow.auto.create.topics", "false",
                "auto.offset.reset", "earliest",
                "fetch.max.wait.ms", "20"));
        return settings;
    }

    NewTopic newRecordTopic(String topic) {
        return new NewTopic(topic, Optional.of(partitions), replicas).configs(topicSettings);
    }

    NewTopic newPositionTopic(String topic) {
        return new NewTopic(topic, Optional.of(1), replicas)
                .configs(Map.of("cleanup.policy", "compact", "segment.bytes", Integer.toString(16 << 20)));
    }

    private void accept(String name, String value) {
        if (!value.strip().matches("(?is)" + ALLOWED_VALUES.getOrDefault(name, ".*"))) {
            throw PgtandemException.refused(
                    "Kafka setting " + name + " cannot have the value given",
                    "The records would no longer arrive exactly once, in order and as the format wrote them.",
                    "Leave it out.");
        }
        if (name.startsWith(TOPIC)) {
            topicSettings.put(name.substring(TOPIC.length()), value.strip());
            return;
        }
        // A broken line in a settings file can turn a secret into a name, so log only names that look like settings.
        if (!isKnown(name) && !name.startsWith("config.providers") && name.matches("[a-z]+(\\.[a-z]+)+")) {
            LOG.warn("Kafka's clients have no setting {}; it is passed on for their plugins", name);
        }
        clientSettings.put(name, value);
    }

    private static boolean isKnown(String name) {
        return ProducerConfig.configNames().contains(name)
                || ConsumerConfig.configNames().contains(name);
    }

    private static Optional<Integer> number(String name, @Nullable String text) {
        if (text != null && !text.strip().matches("[1-9]\\d{0,8}")) {
            throw PgtandemException.refused("Kafka setting " + name + " must be from 1 to 999999999", null, null);
        }
        return Optional.ofNullable(text).map(digits -> Integer.valueOf(digits.strip()));
    }
}
