package org.pgtandem.kafka.sink;

import java.util.List;
import java.util.OptionalLong;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.sink.SinkTaskContext;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.sink.Sink;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.pgtandem.model.TopicRecord;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One topic on its way to its target, across connections. For the task's thread.
 *
 * <p>The target alone knows what is applied. So without a connection the topic is paused, and with each new one the
 * consumer is sent to the offset that the target has stored.
 */
final class Feed implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Feed.class);
    private static final long SHORTEST_PAUSE_MILLIS = 100;
    private static final long LONGEST_PAUSE_MILLIS = 5000;

    private final TopicPartition partition;
    private final SinkSettings settings;
    private final SinkTaskContext context;
    private final Endpoint target;
    private @Nullable Sink sink;
    private long pauseMillis = SHORTEST_PAUSE_MILLIS;
    private long retryAt = System.nanoTime();
    private long carefulUpTo = -1;

    Feed(TopicPartition partition, SinkSettings settings, SinkTaskContext context) {
        if (partition.partition() != 0) {
            throw new ConnectException("topic " + partition.topic()
                    + " has several partitions, which lose the order of transactions. Stream to a topic with one.");
        }
        this.partition = partition;
        this.settings = settings;
        this.context = context;
        this.target = settings.target(partition.topic());
    }

    /** Call for each poll, also one that has brought nothing. */
    void put(List<TopicRecord> entries) {
        if (sink != null) {
            apply(sink, entries);
        } else if (System.nanoTime() - retryAt >= 0) {
            connect();
        }
        if (sink == null) {
            context.pause(partition);
            context.timeout(SHORTEST_PAUSE_MILLIS);
        }
    }

    OptionalLong appliedOffset() {
        return sink == null ? OptionalLong.empty() : OptionalLong.of(sink.offset());
    }

    @Override
    public void close() {
        if (sink != null) {
            sink.close();
            sink = null;
        }
    }

    private void connect() {
        try {
            Sink opened = Sink.open(target, partition.topic(), settings.skippedDdl(partition.topic()));
            sink = opened;
            context.offset(partition, opened.offset());
            context.resume(partition);
            LOG.info("applying topic {} to {} from offset {}", partition.topic(), target, opened.offset());
        } catch (DatabaseException | PgtandemException failure) {
            retryOrFail(failure);
        }
    }

    private void apply(Sink connected, List<TopicRecord> entries) {
        if (entries.isEmpty()) {
            return;
        }
        boolean careful = connected.offset() <= carefulUpTo;
        try {
            connected.apply(entries, careful);
            pauseMillis = SHORTEST_PAUSE_MILLIS;
        } catch (DatabaseException | PgtandemException failure) {
            close();
            if (careful || Failures.isTransient(failure)) {
                retryOrFail(failure);
            } else {
                // Once more, transaction by transaction, so that all before the one that fails are applied.
                carefulUpTo = entries.get(entries.size() - 1).offset();
            }
        }
    }

    private void retryOrFail(RuntimeException failure) {
        Problem problem = Failures.describe("apply topic " + partition.topic() + " to " + target, failure);
        if (!Failures.isTransient(failure)) {
            throw new ConnectException(
                    problem + "\nThen restart the task. Topic " + partition.topic() + " goes on where it stopped.",
                    failure);
        }
        LOG.warn("will retry: {}", problem);
        retryAt = System.nanoTime() + pauseMillis * 1_000_000;
        pauseMillis = Math.min(LONGEST_PAUSE_MILLIS, 2 * pauseMillis);
    }
}
