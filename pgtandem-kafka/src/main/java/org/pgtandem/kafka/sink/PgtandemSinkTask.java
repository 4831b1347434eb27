package org.pgtandem.kafka.sink;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;
import org.jspecify.annotations.Nullable;
import org.pgtandem.kafka.Release;
import org.pgtandem.model.TopicRecord;

/** Hands each of its topics to a {@link Feed}. Connect calls it on one thread. */
public final class PgtandemSinkTask extends SinkTask {
    private final Map<TopicPartition, Feed> feeds = new HashMap<>();
    private @Nullable SinkSettings settings;

    @Override
    public String version() {
        return Release.version();
    }

    @Override
    public void start(Map<String, String> configuration) {
        settings = new SinkSettings(configuration);
    }

    @Override
    public void open(Collection<TopicPartition> partitions) {
        for (TopicPartition partition : partitions) {
            feeds.computeIfAbsent(partition, unused -> new Feed(partition, requireNonNull(settings), context))
                    .put(List.of());
        }
    }

    @Override
    public void put(Collection<SinkRecord> records) {
        Map<TopicPartition, List<TopicRecord>> entries = new HashMap<>();
        for (SinkRecord record : records) {
            TopicPartition partition = new TopicPartition(record.originalTopic(), record.originalKafkaPartition());
            entries.computeIfAbsent(partition, unused -> new ArrayList<>()).add(Entries.of(record));
        }
        feeds.forEach((partition, feed) -> feed.put(entries.getOrDefault(partition, List.of())));
    }

    /** The group's offsets serve only those who watch its lag. */
    @Override
    public Map<TopicPartition, OffsetAndMetadata> preCommit(Map<TopicPartition, OffsetAndMetadata> current) {
        Map<TopicPartition, OffsetAndMetadata> applied = new HashMap<>();
        feeds.forEach((partition, feed) ->
                feed.appliedOffset().ifPresent(offset -> applied.put(partition, new OffsetAndMetadata(offset))));
        applied.keySet().retainAll(current.keySet());
        return applied;
    }

    @Override
    public void close(Collection<TopicPartition> partitions) {
        for (TopicPartition partition : partitions) {
            Feed feed = feeds.remove(partition);
            if (feed != null) {
                feed.close();
            }
        }
    }

    @Override
    public void stop() {
        close(List.copyOf(feeds.keySet()));
    }
}
