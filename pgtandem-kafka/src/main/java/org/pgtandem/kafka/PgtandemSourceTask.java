package org.pgtandem.kafka;

import static java.util.Objects.requireNonNull;

import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;
import org.jspecify.annotations.Nullable;
import org.pgtandem.Replication;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs the stream of one database. The stream has its own thread, which passes batches to Kafka Connect's thread
 * through a {@link ConnectTransport}. A watcher thread waits for the stream to end, and stores its failure for the next
 * poll. Connect's task thread calls all public methods.
 */
public final class PgtandemSourceTask extends SourceTask {
    static final String DATABASE = "task.database";

    private static final Logger LOG = LoggerFactory.getLogger(PgtandemSourceTask.class);
    /** The longest wait in a poll. It is short because Connect can stop or pause a task only between polls. */
    private static final long POLL_MILLIS = 200;

    private static final long RETRY_NANOS = 2_000_000_000L;

    private @Nullable SourceSettings settings;
    private @Nullable ConnectTransport transport;
    private @Nullable Replication stream;
    private volatile @Nullable PgtandemException failure;
    private long startedAt;

    @Override
    public String version() {
        return Release.version();
    }

    @Override
    public void start(Map<String, String> given) {
        if (context.transactionContext() == null) {
            throw new ConnectException("pgtandem needs Connect's exactly-once support. " + SourceChecks.EXACTLY_ONCE);
        }
        settings = new SourceSettings(given, requireNonNull(given.get(DATABASE)));
        transport = new ConnectTransport(settings, context.offsetStorageReader()::offset);
        startStream();
    }

    @Override
    public @Nullable List<SourceRecord> poll() throws InterruptedException {
        PgtandemException ended = failure;
        if (ended != null) {
            retryOrFail(ended);
        }
        List<SourceRecord> records = requireNonNull(transport).poll(POLL_MILLIS);
        if (records.isEmpty()) {
            return null;
        }
        // Request the commit after the last record, not for the batch. Connect would commit a batch even if the task
        // were stopped halfway through it.
        context.transactionContext().commitTransaction(records.get(records.size() - 1));
        return records;
    }

    @Override
    public void commitRecord(SourceRecord record, @Nullable RecordMetadata metadata) {
        requireNonNull(transport).onRecordCommitted(metadata != null);
    }

    @Override
    public void commit() {
        requireNonNull(transport).onTransactionEnded();
    }

    /**
     * Stops the stream and releases the slot before returning, so that the task can start on another worker at once.
     */
    @Override
    public void stop() {
        if (transport != null) {
            transport.stop();
        }
        if (stream != null) {
            stream.close();
        }
    }

    private void startStream() {
        SourceSettings own = requireNonNull(settings);
        failure = null;
        startedAt = System.nanoTime();
        Replication started = own.stream()
                .start(own.options(), new RecordWriter(own.format(), own.topics(), requireNonNull(transport)));
        stream = started;
        Thread watcher = new Thread(() -> watch(started), "pgtandem-source-" + own.database());
        watcher.setDaemon(true);
        watcher.start();
    }

    private void watch(Replication started) {
        try {
            started.join();
        } catch (PgtandemException cause) {
            failure = cause;
        } catch (InterruptedException unexpected) {
            Thread.currentThread().interrupt();
        }
    }

    /**
     * Restarts the stream after a retryable failure, because Connect never restarts a failed task and may move a task
     * while its database is down. A task that has never stored an offset fails instead, since its address is more
     * likely to be wrong.
     */
    private void retryOrFail(PgtandemException ended) {
        String database = requireNonNull(settings).database();
        if (!ended.isRetryable() || !requireNonNull(transport).hasProgress()) {
            throw new ConnectException("database " + database + ": " + ended.getMessage(), ended);
        }
        if (System.nanoTime() - startedAt >= RETRY_NANOS) {
            LOG.warn("will retry database {}: {}", database, ended.getMessage());
            startStream();
        }
    }
}
