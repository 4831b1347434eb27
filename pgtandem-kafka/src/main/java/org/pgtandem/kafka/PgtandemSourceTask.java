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
 * One database's stream. It runs on a thread of its own and meets Connect's in a {@link ConnectTransport}. A second thread
 * waits for it to end, and leaves the cause for the next poll. All methods are called by Connect's thread for the task.
 */
public final class PgtandemSourceTask extends SourceTask {
    static final String DATABASE = "task.database";

    private static final Logger LOG = LoggerFactory.getLogger(PgtandemSourceTask.class);
    /** Connect can stop or pause a task only between polls. */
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
        // A commit that is asked for the batch as such also happens if the task is stopped halfway through it.
        context.transactionContext().commitTransaction(records.get(records.size() - 1));
        return records;
    }

    @Override
    public void commitRecord(SourceRecord record, @Nullable RecordMetadata metadata) {
        requireNonNull(transport).noteCommitted(metadata != null);
    }

    @Override
    public void commit() {
        requireNonNull(transport).noteTransactionEnded();
    }

    /** Lets go of the slot before it returns, so that the task can start elsewhere at once. */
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
     * Connect never restarts a failed task, and a task may be moved while its database is down. One that has never stored
     * anything fails instead, since its address is more likely wrong.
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
