package org.pgtandem.kafka;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;
import static org.pgtandem.testing.Conditions.eventually;

import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.metrics.PluginMetrics;
import org.apache.kafka.connect.runtime.WorkerTransactionContext;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTaskContext;
import org.apache.kafka.connect.source.TransactionContext;
import org.apache.kafka.connect.storage.OffsetStorageReader;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.kafka.testing.Broker;
import org.pgtandem.output.ResumePosition;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.FaultProxy;
import org.pgtandem.testing.Streams;

/** A task on a real database. The test plays the worker, since a real one cannot be held just before its commit. */
class SourceTaskTest {
    private final Streams streams = new Streams("CREATE TABLE item (id int PRIMARY KEY, secret text)");
    private final WorkerTransactionContext transactions = new WorkerTransactionContext();
    private final List<SourceRecord> committed = new ArrayList<>();
    private final Map<String, String> settings = new HashMap<>(Map.of(
            "task.database", "shop", "databases", "shop", "source", streams.source.uri(), "mask", "item.secret"));
    private PgtandemSourceTask task = new PgtandemSourceTask();

    @AfterEach
    void close() {
        task.stop();
        streams.close();
    }

    @Test
    void theSlotWaitsForTheCommitAndTheNextTaskContinuesThoughItsFirstConnectionFails() {
        start(transactions);
        streams.source.sql("INSERT INTO item VALUES (1, 'sesame')");
        commit(pollUntil("\"id\":1"));
        streams.source.sql("INSERT INTO item VALUES (2, 'sesame')");
        pollUntil("\"id\":2");
        task.stop();
        Object stored = committed.get(committed.size() - 1).sourceOffset().get("position");
        assertThat(streams.source.sql("SELECT confirmed_flush_lsn <= '"
                        + ResumePosition.parse(stored.toString()).walPosition()
                        + "' FROM pg_replication_slots WHERE database = current_database() AND NOT temporary"))
                .isEqualTo("t");

        settings.put("topic", "another");
        assertThatThrownBy(() -> start(transactions)).hasMessageContaining("has been written to topic shop");
        settings.remove("topic");
        try (FaultProxy link = new FaultProxy(streams.source)) {
            settings.put("source", link.uri());
            link.injectAt("client_encoding", FaultProxy.Fault.CUT);
            start(transactions);
            commit(pollUntil("\"id\":2"));
            task.stop();
            assertThat(link.isArmed()).isFalse();
        }
        List<SourceRecord> records = committed.stream()
                .filter(record -> record.topic().equals("shop"))
                .toList();
        assertThat(records.stream().map(SourceTaskTest::value).filter(line -> line.contains("\"new\"")))
                .hasSize(2)
                .allMatch(line -> line.contains("\"secret\":null"));
        assertThat(records)
                .map(record ->
                        record.headers().lastWithName(RecordHeaders.NUMBER).value())
                .isEqualTo(IntStream.range(0, records.size())
                        .mapToObj(Integer::toString)
                        .toList());
    }

    @Test
    void aTopicKeepsItsSuffixInTheNextTask() {
        settings.put("topic", "shop.{schema}.{table}");
        streams.source.sql("""
                CREATE SCHEMA a; CREATE TABLE a.b_c AS SELECT 1 AS n;
                CREATE SCHEMA a_b; CREATE TABLE a_b.c AS SELECT 2 AS n
                """);
        start(transactions);
        commit(pollUntil("\"op\":\"commit\""));
        task.stop();
        streams.source.sql("BEGIN; INSERT INTO a_b.c VALUES (4); INSERT INTO a.b_c VALUES (3); COMMIT");
        start(transactions);
        commit(pollUntil("\"n\":3"));

        String second = "shop.a_b.c-%08x".formatted("shop.a_b.c".hashCode());
        assertThat(committed)
                .filteredOn(record -> value(record).contains("\"new\""))
                .map(SourceRecord::topic)
                .containsExactly("shop.a.b_c", second, second, "shop.a.b_c");
    }

    @Test
    void heartbeatsMoveTheSlotOfAnIdleDatabase() {
        start(transactions);
        commit(pollUntil("/"));
        new Db(streams.source.server(), "postgres", "postgres")
                .sql("SELECT pg_logical_emit_message(true, 'else', 'where')");
        String written = streams.source.sql("SELECT pg_current_wal_flush_lsn()");
        eventually(() -> {
            commit(poll());
            assertThat(streams.source.sql("SELECT confirmed_flush_lsn >= '" + written
                            + "' FROM pg_replication_slots WHERE database = current_database()"))
                    .isEqualTo("t");
        });
        assertThat(committed)
                .filteredOn(record -> !record.topic().equals("pgtandem-heartbeats"))
                .allMatch(record -> new String((byte[]) record.value(), StandardCharsets.UTF_8)
                        .matches("(?s)\\{\"op\":\"(format|schema)\".*"));
    }

    @Test
    void aHeartbeatHasTheOffsetOfRecordsThatWereAllDropped() {
        start(transactions);
        streams.source.sql("INSERT INTO item VALUES (1)");
        List<SourceRecord> dropped = pollUntil("\"id\":1");
        task.commit();
        assertThat(pollUntil("/")).singleElement().satisfies(heartbeat -> {
            assertThat(heartbeat.topic()).isEqualTo("pgtandem-heartbeats");
            assertThat(heartbeat.sourceOffset()).isEqualTo(dropped.get(0).sourceOffset());
        });
    }

    @Test
    void aWorkerWithoutExactlyOnceSupportIsRefused() {
        assertThatThrownBy(() -> start(null)).hasMessageContaining("exactly.once.source.support=enabled");
    }

    /** Commits the batches before the one that has this text, and returns that one. */
    private List<SourceRecord> pollUntil(String text) {
        return await().pollInSameThread()
                .pollInterval(Duration.ofMillis(1))
                .atMost(Duration.ofMinutes(2))
                .until(this::poll, batch -> {
                    boolean found =
                            batch.stream().anyMatch(record -> value(record).contains(text));
                    if (!found) {
                        commit(batch);
                    }
                    return found;
                });
    }

    private List<SourceRecord> poll() {
        return Waits.call(() -> Objects.requireNonNullElse(task.poll(), List.of()));
    }

    private void commit(List<SourceRecord> batch) {
        for (int index = 0; index < batch.size(); index++) {
            assertThat(transactions.shouldCommitOn(batch.get(index))).isEqualTo(index == batch.size() - 1);
            task.commitRecord(batch.get(index), new RecordMetadata(new TopicPartition("any", 0), 0, 0, 0, 0, 0));
        }
        committed.addAll(batch);
        task.commit();
    }

    private static String value(SourceRecord record) {
        return Broker.text((byte[]) record.value());
    }

    private void start(TransactionContext context) {
        task = new PgtandemSourceTask();
        task.initialize(new SourceTaskContext() {
            @Override
            public Map<String, String> configs() {
                return settings;
            }

            @Override
            public OffsetStorageReader offsetStorageReader() {
                return new Offsets();
            }

            @Override
            public TransactionContext transactionContext() {
                return context;
            }

            @Override
            public PluginMetrics pluginMetrics() {
                throw new UnsupportedOperationException();
            }
        });
        task.start(settings);
    }

    private final class Offsets implements OffsetStorageReader {
        @Override
        public <T> Map<String, Object> offset(Map<String, T> partition) {
            return committed.isEmpty()
                    ? null
                    : Map.copyOf(committed.get(committed.size() - 1).sourceOffset());
        }

        @Override
        public <T> Map<Map<String, T>, Map<String, Object>> offsets(Collection<Map<String, T>> partitions) {
            throw new UnsupportedOperationException();
        }
    }
}
