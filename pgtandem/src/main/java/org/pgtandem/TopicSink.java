package org.pgtandem;

import java.time.Duration;
import java.util.List;
import java.util.OptionalLong;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.sink.Sink;
import org.pgtandem.internal.util.Backoff;
import org.pgtandem.internal.util.Deadline;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.TopicRecord;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Applies a topic of {@code jsonl} records to a PostgreSQL database, exactly once and in whole transactions. A topic is any
 * ordered log that can be read again from an offset, such as a Kafka topic with one partition. An empty target gets
 * its schema from the topic.
 *
 * <pre>{@code
 * TopicSink.Reader reader = new TopicSink.Reader() {
 *     public void pause() {
 *         consumer.pause(List.of(partition));
 *     }
 *
 *     public void resumeAt(long offset) {
 *         consumer.seek(partition, offset);
 *         consumer.resume(List.of(partition));
 *     }
 * };
 * try (TopicSink sink = TopicSink.to("postgresql://replica/shop", "shop", reader)) {
 *     while (running) {
 *         sink.put(toTopicRecords(consumer.poll(TopicSink.POLL_INTERVAL)));
 *     }
 * }
 * }</pre>
 *
 * <p><b>Offsets.</b> The target stores the next offset in the same transaction as the rows, so the reader need not
 * store any. Each time the sink connects, it makes the reader resume at that offset.
 *
 * <p><b>Failures.</b> After a transient failure, such as a lost connection, the sink pauses the reader, and a later
 * {@link #put} reconnects. The delay between attempts grows from 100 ms to 5 s. No call sleeps through that delay, so
 * one thread can serve several sinks. Any other failure is thrown, after the transactions before the failing one have
 * been committed.
 *
 * <p><b>Threads.</b> One thread at a time may use a sink, and {@link #put} calls the reader on that thread. When a sink
 * connects, it terminates the database session of any other sink for the same topic and database. A frozen process can
 * therefore neither block its successor nor apply records a second time.
 */
public final class TopicSink implements AutoCloseable {
    /** While the reader is paused, call {@link #put} at about this interval, so that the sink reconnects on time. */
    public static final Duration POLL_INTERVAL = Duration.ofMillis(Backoff.SHORTEST_MILLIS);

    private static final Logger LOG = LoggerFactory.getLogger(TopicSink.class);

    /** The consumer of the topic, which the sink controls. */
    public interface Reader {
        /**
         * Stops reading, because the sink has no connection and discards records. Every {@link #put} that ends without
         * a connection calls this.
         */
        void pause();

        /**
         * Resumes reading, because the sink has connected. The next records passed to {@link #put} must begin at this
         * offset, which is 0 for a new sink.
         */
        void resumeAt(long offset);
    }

    private final Endpoint target;
    private final String topic;
    private final Reader reader;
    private final Set<Long> skippedDdl;
    private final Backoff backoff = new Backoff();
    private Deadline nextAttempt = Deadline.now();
    private @Nullable Sink session;
    private boolean closed;

    /** The last offset of a batch that failed. Up to this offset, each transaction is committed separately. */
    private long oneByOneUpTo = -1;

    private TopicSink(Endpoint target, String topic, Reader reader, Set<Long> skippedDdl) {
        this.target = target;
        this.topic = topic;
        this.reader = reader;
        this.skippedDdl = Set.copyOf(skippedDdl);
    }

    /**
     * Creates a sink, which connects at the first {@link #put}.
     *
     * @param target a connection string that psql accepts, or a JDBC URL
     * @param topic the name under which the target stores the offset
     * @throws PgtandemException if the connection string is not valid
     */
    public static TopicSink to(String target, String topic, Reader reader) {
        return to(target, topic, reader, Set.of());
    }

    /**
     * Creates a sink that skips some DDL, as the Kafka connector's setting {@code skip.ddl} does.
     *
     * @param skippedDdl the {@linkplain TopicRecord#number numbers} of the records whose DDL has been run by hand. When
     *     DDL cannot be replayed, the error gives its number
     */
    public static TopicSink to(String target, String topic, Reader reader, Set<Long> skippedDdl) {
        return new TopicSink(Endpoint.parse(Side.TARGET, target, System.getenv()), topic, reader, skippedDdl);
    }

    /**
     * Applies the next records, and commits up to the end of the last complete transaction. The remaining records stay
     * uncommitted until a later call. Call this after every poll, even with no records. If the sink has no connection,
     * it discards the records and has the reader read them again later.
     *
     * @throws PgtandemException for a failure that needs manual action, such as a conflict or a missing record. Once
     *     the cause is removed, a new sink resumes at the transaction that failed
     */
    public void put(List<TopicRecord> records) {
        if (closed) {
            throw new IllegalStateException("the sink is closed");
        }
        try {
            if (session != null) {
                apply(session, records);
            } else if (nextAttempt.hasPassed()) {
                connect();
            }
        } catch (RuntimeException failure) {
            disconnect();
            retryOrThrow(failure);
        }
        if (session == null) {
            reader.pause();
        }
    }

    /**
     * Returns the offset before which all records are committed on the target, or empty while the sink has no
     * connection.
     */
    public OptionalLong committedOffset() {
        return session == null ? OptionalLong.empty() : OptionalLong.of(session.offset());
    }

    /** Disconnects from the target, which rolls back any transaction that has only partly arrived. */
    @Override
    public void close() {
        closed = true;
        disconnect();
    }

    private void connect() {
        Sink opened = Sink.open(target, topic, skippedDdl);
        session = opened;
        reader.resumeAt(opened.offset());
        LOG.info("applying topic {} to {} from offset {}", topic, target, opened.offset());
    }

    private void apply(Sink connected, List<TopicRecord> records) {
        if (records.isEmpty()) {
            return;
        }
        boolean oneByOne = connected.offset() <= oneByOneUpTo;
        try {
            connected.apply(records, oneByOne);
            backoff.reset();
        } catch (DatabaseException | PgtandemException failure) {
            if (oneByOne || Failures.isTransient(failure)) {
                throw failure;
            }
            // Reconnect and read the records again, one transaction at a time, so that all transactions before the
            // failing one are committed.
            oneByOneUpTo = records.get(records.size() - 1).offset();
            disconnect();
        }
    }

    private void retryOrThrow(RuntimeException failure) {
        if (!(failure instanceof DatabaseException || failure instanceof PgtandemException)) {
            throw failure;
        }
        PgtandemException described = Failures.wrap("apply topic " + topic + " to " + target, failure);
        if (!described.isRetryable()) {
            throw described;
        }
        LOG.warn("will retry: {}", described.problem());
        nextAttempt = Deadline.afterMillis(backoff.nextMillis());
    }

    private void disconnect() {
        if (session != null) {
            session.close();
            session = null;
        }
    }
}
