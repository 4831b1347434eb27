package org.pgtandem.kafka;

import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.common.KafkaFuture;
import org.apache.kafka.common.errors.TopicExistsException;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;

/**
 * Creates missing topics. It checks for a topic first, so that a Kafka user who may not create topics can still use
 * existing ones.
 */
final class Topics {
    private final Admin admin;
    private final Set<String> known = new HashSet<>();

    Topics(Admin admin) {
        this.admin = admin;
    }

    boolean exists(String topic) {
        return missingAmong(Set.of(topic)).isEmpty();
    }

    /** Returns the names of all topics that the Kafka user may describe. */
    Set<String> all() {
        return KafkaFailures.await(admin.listTopics().names());
    }

    void ensure(Set<String> topics, Function<String, NewTopic> definition) {
        if (known.containsAll(topics)) {
            return;
        }
        List<NewTopic> missing = missingAmong(topics).stream().map(definition).toList();
        if (!missing.isEmpty()) {
            admin.createTopics(missing)
                    .values()
                    .values()
                    .forEach(result -> failsWith(result, TopicExistsException.class));
        }
        known.addAll(topics);
    }

    /** Clears the cache of existing topics, because any of them may have been deleted during an outage. */
    void clearCache() {
        known.clear();
    }

    private List<String> missingAmong(Set<String> topics) {
        return admin.describeTopics(topics).topicNameValues().entrySet().stream()
                .filter(result -> failsWith(result.getValue(), UnknownTopicOrPartitionException.class))
                .map(Map.Entry::getKey)
                .toList();
    }

    private static boolean failsWith(KafkaFuture<?> result, Class<?> expected) {
        try {
            KafkaFailures.await(result);
            return false;
        } catch (RuntimeException failure) {
            if (!expected.isInstance(failure)) {
                throw failure;
            }
            return true;
        }
    }
}
