package org.pgtandem.kafka.sink;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;
import org.apache.kafka.connect.sink.SinkTaskContext;
import org.jspecify.annotations.Nullable;
import org.pgtandem.TopicSink;
import org.pgtandem.kafka.Release;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.TopicRecord;

/** Passes the records of each assigned topic to a {@link TopicSink}. Kafka Connect calls the task on one thread. */
public final class PgtandemSinkTask extends SinkTask {
    /** Lets a sink control Connect's consumer for its topic. */
    private record PartitionReader(TopicPartition partition, SinkTaskContext context) implements TopicSink.Reader {
        @Override
        public void pause() {
            context.pause(partition);
            context.timeout(TopicSink.POLL_INTERVAL.toMillis());
        }

        @Override
        public void resumeAt(long offset) {
            context.offset(partition, offset);
            context.resume(partition);
        }
    }

    private final Map<TopicPartition, TopicSink> sinks = new HashMap<>();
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
            apply(partition, sinks.computeIfAbsent(partition, this::newSink), List.of());
        }
    }

    @Override
    public void put(Collection<SinkRecord> records) {
        Map<TopicPartition, List<TopicRecord>> entries = new HashMap<>();
        for (SinkRecord record : records) {
            TopicPartition partition = new TopicPartition(record.originalTopic(), record.originalKafkaPartition());
            entries.computeIfAbsent(partition, unused -> new ArrayList<>()).add(TopicRecords.of(record));
        }
        sinks.forEach((partition, sink) -> apply(partition, sink, entries.getOrDefault(partition, List.of())));
    }

    /**
     * Returns the offsets that the target has committed. The consumer group's offsets serve only for monitoring lag,
     * since the sink resumes from the offsets on the target.
     */
    @Override
    public Map<TopicPartition, OffsetAndMetadata> preCommit(Map<TopicPartition, OffsetAndMetadata> current) {
        Map<TopicPartition, OffsetAndMetadata> applied = new HashMap<>();
        sinks.forEach((partition, sink) ->
                sink.committedOffset().ifPresent(offset -> applied.put(partition, new OffsetAndMetadata(offset))));
        applied.keySet().retainAll(current.keySet());
        return applied;
    }

    @Override
    public void close(Collection<TopicPartition> partitions) {
        for (TopicPartition partition : partitions) {
            TopicSink sink = sinks.remove(partition);
            if (sink != null) {
                sink.close();
            }
        }
    }

    @Override
    public void stop() {
        close(List.copyOf(sinks.keySet()));
    }

    private TopicSink newSink(TopicPartition partition) {
        if (partition.partition() != 0) {
            throw new ConnectException("topic " + partition.topic()
                    + " has several partitions, which lose the order of transactions. Stream to a topic with one.");
        }
        return requireNonNull(settings).sink(partition.topic(), new PartitionReader(partition, context));
    }

    private static void apply(TopicPartition partition, TopicSink sink, List<TopicRecord> records) {
        try {
            sink.put(records);
        } catch (PgtandemException failure) {
            throw new ConnectException(
                    failure.problem() + "\nThen restart the task. Topic " + partition.topic()
                            + " resumes where it stopped.",
                    failure);
        }
    }
}
