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
 * ordered log that can be read again from an offset, such as a Kafka topic with one partition. The target must have the
 * source's schema as of the stream's start.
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
 * <p><b>Offsets.</b> The target stores the next offset in the transaction that holds the rows, so the reader need store
 * none. Each time the sink has connected, it sends the reader to that offset.
 *
 * <p><b>Failures.</b> After a transient failure, such as a lost connection, the sink pauses the reader, and a later
 * {@link #put} connects again. The pauses grow from 100 ms to 5 s, and no call waits them out, so one thread can serve several
 * sinks. Any other failure is thrown, once the transactions before the failing one have been committed.
 *
 * <p><b>Threads.</b> One thread at a time may use a sink, and the reader is called on that thread, from {@link #put}. A sink
 * that connects ends the session of any other sink for the same topic and database, so a frozen process can neither block nor
 * repeat its successor.
 */
public final class TopicSink implements AutoCloseable {
    /** While the reader is paused, call {@link #put} about this often, so that the sink reconnects on time. */
    public static final Duration POLL_INTERVAL = Duration.ofMillis(Backoff.SHORTEST_MILLIS);

    private static final Logger LOG = LoggerFactory.getLogger(TopicSink.class);

    /** The consumer of the topic, which the sink controls. */
    public interface Reader {
        /** The sink has no connection, and discards records. Called by every {@link #put} that ends without one. */
        void pause();

        /** The sink has connected. The next records that it is given must begin at this offset, which is 0 at first. */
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

    /** Up to this offset each transaction commits by itself, because a batch that reached it has failed. */
    private long oneByOneUpTo = -1;

    private TopicSink(Endpoint target, String topic, Reader reader, Set<Long> skippedDdl) {
        this.target = target;
        this.topic = topic;
        this.reader = reader;
        this.skippedDdl = Set.copyOf(skippedDdl);
    }

    /**
     * Makes a sink, which connects at the first {@link #put}.
     *
     * @param target whatever psql takes, or a JDBC URL
     * @param topic the name under which the target stores the offset
     * @throws PgtandemException if the connection string is not valid
     */
    public static TopicSink to(String target, String topic, Reader reader) {
        return to(target, topic, reader, Set.of());
    }

    /**
     * Makes a sink that skips some DDL, as the Kafka connector's setting {@code skip.ddl} does.
     *
     * @param skippedDdl the {@linkplain TopicRecord#number numbers} of the records whose DDL has been run by hand. The error
     *     for DDL that cannot be replayed has its number
     */
    public static TopicSink to(String target, String topic, Reader reader, Set<Long> skippedDdl) {
        return new TopicSink(Endpoint.parse(Side.TARGET, target, System.getenv()), topic, reader, skippedDdl);
    }

    /**
     * Applies the next records, and commits as far as the last whole transaction. The rest stays open for the next call. Call
     * it after every poll, also with no records. A call that finds no connection discards its records; they are read again.
     *
     * @throws PgtandemException if a person must remove the cause, such as a conflict or a missing record. After that, a new
     *     sink resumes at the transaction that failed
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

    /** All records before this offset are committed on the target. It is empty while the sink has no connection. */
    public OptionalLong committedOffset() {
        return session == null ? OptionalLong.empty() : OptionalLong.of(session.offset());
    }

    /** Disconnects, which rolls back a transaction of which only a part has come. */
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
            // The records are read again and applied one transaction at a time, to commit all before the failing one.
            oneByOneUpTo = records.get(records.size() - 1).offset();
            disconnect();
        }
    }

    private void retryOrThrow(RuntimeException failure) {
        if (!(failure instanceof DatabaseException || failure instanceof PgtandemException)) {
            throw failure;
        }
        PgtandemException described = Failures.failed("apply topic " + topic + " to " + target, failure);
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
