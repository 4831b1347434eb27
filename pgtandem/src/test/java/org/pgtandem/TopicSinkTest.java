package org.pgtandem;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.pgtandem.testing.Conditions.eventually;

import java.io.ByteArrayOutputStream;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.model.TopicRecord;
import org.pgtandem.output.Plugins;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Streams;

/** The public sink's retries, with a list for a topic. */
class TopicSinkTest {
    private static final class Topic implements TopicSink.Reader {
        private final List<TopicRecord> records = new ArrayList<>();
        private int next;
        private boolean paused;

        @Override
        public void pause() {
            paused = true;
        }

        @Override
        public void resumeAt(long offset) {
            next = Math.toIntExact(offset);
            paused = false;
        }

        List<TopicRecord> poll() {
            int first = next;
            next = paused ? next : records.size();
            return List.copyOf(records.subList(first, next));
        }
    }

    private final Pair pair = new Pair();
    private final Topic topic = new Topic();

    @BeforeEach
    void createTables() {
        pair.source.sql("CREATE TABLE t (id int PRIMARY KEY, v text); CREATE TABLE keyless (n int)");
        pair.target.sql(pair.source.dump());
        change("INSERT INTO keyless VALUES (1)");
    }

    @AfterEach
    void dropDatabases() {
        pair.close();
    }

    @Test
    void reconnectsAndResumesAtTheStoredOffset() {
        try (TopicSink sink = open()) {
            drain(sink);
            pair.target.sql("""
                    SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
                    WHERE application_name = 'pgtandem sink' AND datname = current_database()
                    """);
            change("INSERT INTO keyless VALUES (2)");

            sink.put(topic.poll());
            assertThat(topic.paused).isTrue();
            assertThat(sink.committedOffset()).isEmpty();

            drain(sink);
        }
        assertThat(pair.target.sql("TABLE keyless ORDER BY 1")).isEqualTo("1\n2");
    }

    @Test
    void aConflictIsThrownOnceTheTransactionsBeforeItAreCommitted() {
        change("INSERT INTO t VALUES (1, 'a'); INSERT INTO t VALUES (2, 'b'); INSERT INTO t VALUES (3, 'c')");
        pair.target.sql("INSERT INTO t VALUES (2, 'mine')");

        try (TopicSink sink = open()) {
            // The calls connect, fail with the whole batch, connect again, and apply one transaction at a time.
            for (int call = 0; call < 3; call++) {
                sink.put(topic.poll());
            }
            assertThatThrownBy(() -> sink.put(topic.poll()))
                    .isInstanceOfSatisfying(
                            PgtandemException.class,
                            failure -> assertThat(failure.isRetryable()).isFalse())
                    .hasMessageContainingAll("(2, b)", "(2, mine)");
        }
        assertThat(pair.target.sql("DELETE FROM t WHERE id = 2; TABLE t")).isEqualTo("1|a");

        try (TopicSink sink = open()) {
            drain(sink);
        }
        assertThat(pair.target.rows()).isEqualTo(pair.source.rows());
    }

    private TopicSink open() {
        return TopicSink.to(pair.target.uri(), "shop", topic);
    }

    private void drain(TopicSink sink) {
        eventually(() -> {
            sink.put(topic.poll());
            assertThat(sink.committedOffset()).hasValue(topic.records.size());
        });
    }

    private void change(String script) {
        pair.source.sql(script);
        ByteArrayOutputStream output = new ByteArrayOutputStream();
        StreamOptions options = StreamOptions.builder().once(true).to(output).build();
        try (Replication stream = ChangeStream.from(pair.source.uri()).start(options, Plugins.named("jsonl"))) {
            Streams.join(stream);
        }
        List<TopicRecord> records = topic.records;
        output.toString(UTF_8)
                .lines()
                .forEach(line -> records.add(new TopicRecord(records.size(), "one", records.size(), line)));
    }
}
