package org.pgtandem.internal.stream;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.tuple;
import static org.pgtandem.testing.Conditions.eventually;

import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.pgtandem.ChangeStream;
import org.pgtandem.Replication;
import org.pgtandem.model.Status;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.model.TableStatus;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Gate;
import org.pgtandem.testing.Jvm;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Recorder;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Streams;

/** A stream's life cycle: waiting processes, status, drop, and what is left afterwards. */
@Timeout(120)
class StreamCommandsTest {
    private static final String KEYLESS = "CREATE TABLE item AS SELECT 1 AS id;";

    /** A temporary stream from the source that is its argument, in a JVM that gets no chance to clean up. */
    static final class DiesAtItsFirstRow {
        private DiesAtItsFirstRow() {}

        public static void main(String[] arguments) throws InterruptedException {
            ChangeStream.from(arguments[0])
                    .start(
                            StreamOptions.builder().temporary(true).build(),
                            change -> Runtime.getRuntime().halt(1))
                    .join();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"OLDEST_SOURCE", "NEWEST_SOURCE"})
    void aTemporaryStreamLeavesNothing(Servers server) {
        try (Streams streams = new Streams(server.get(), KEYLESS)) {
            Set<Thread> before = Thread.getAllStackTraces().keySet();
            Recorder recorder = new Recorder();
            Replication running = streams.start(StreamOptions.builder().temporary(true), recorder);
            eventually(() -> assertThat(recorder.lines()).containsExactly("SNAPSHOT item (id=1)"));
            streams.source.sql("DELETE FROM item");
            eventually(() -> assertThat(recorder.lines()).endsWith("DELETE item (id=1)"));
            running.close();
            Streams.join(running);
            assertThat(streams.source.leftovers()).isEmpty();
            assertThat(Thread.getAllStackTraces().keySet())
                    .filteredOn(thread -> thread.getName().startsWith("pgtandem"))
                    .isSubsetOf(before);
        }
    }

    @Test
    void aTemporaryStreamThatIsStoppedWhileItSetsUpLeavesNothing() {
        try (Streams streams = new Streams(KEYLESS);
                OpenConnection writer = streams.source.connect()) {
            writer.sql("BEGIN; SELECT pg_current_xact_id()");
            Replication running = streams.start(StreamOptions.builder().temporary(true), new Recorder());
            eventually(() ->
                    assertThat(streams.source.sql("TABLE pg_replication_slots")).contains(streams.source.name()));
            running.close();
            assertThat(streams.source.leftovers()).isEmpty();
        }
    }

    @Test
    void dropRemovesWhatAKilledTemporaryStreamLeft() throws IOException {
        try (Streams streams = new Streams(KEYLESS)) {
            Process process = new ProcessBuilder(Jvm.command(DiesAtItsFirstRow.class, streams.source.uri()))
                    .redirectErrorStream(true)
                    .redirectOutput(ProcessBuilder.Redirect.DISCARD)
                    .start();
            process.onExit().join();
            assertThat(streams.source.leftovers()).contains("pgtandem_");
            eventually(() -> assertThat(streams.stream.drop()).isNotEmpty());
            assertThat(streams.source.leftovers()).isEmpty();
        }
    }

    @Test
    void statusCheckAndDropFollowTheStream() {
        try (Streams streams = new Streams(KEYLESS)) {
            ChangeStream other = streams.stream.named("other");
            assertThatThrownBy(streams.stream::status).hasMessageContaining("no stream named 'default'");
            Replication running = streams.start(new Recorder());
            streams.awaitStreaming();
            assertThat(streams.stream.status().tables())
                    .extracting(TableStatus::name, TableStatus::copiedRows)
                    .containsExactly(tuple("public.item", 1L));
            assertThatThrownBy(streams.stream::drop).hasMessageContaining("is running");
            String slot = streams.source.sql(
                    "SELECT slot_name FROM pg_replication_slots WHERE database = current_database()");
            assertThat(other.check(StreamOptions.defaults()).warnings())
                    .noneMatch(warning -> warning.message().contains(slot));

            running.close();
            eventually(() -> assertThat(streams.stream.status().state()).isEqualTo(Status.State.STOPPED));
            eventually(() -> assertThat(other.check(StreamOptions.defaults()).warnings())
                    .anyMatch(warning ->
                            warning.message().matches("nobody is reading slot " + slot + ", which holds .* of WAL.*")
                                    && warning.detail().orElseThrow().contains("'default'")));

            assertThat(streams.stream.drop()).contains("source: dropped replication slot " + slot);
            assertThat(streams.source.leftovers()).isEmpty();
            assertThat(streams.stream.drop()).isEmpty();
        }
    }

    @Test
    void aPositionThatWouldLeaveAGapIsRefused() {
        try (Streams streams = new Streams(KEYLESS)) {
            Recorder recorder = Recorder.storingItsPosition();
            streams.catchUp(StreamOptions.builder(), recorder);
            streams.source.sql("INSERT INTO item VALUES (2)");
            streams.catchUp();
            assertThatThrownBy(streams.start(recorder)::join).hasMessageContaining("is ahead of");
            streams.stream.drop();
            assertThatThrownBy(streams.start(recorder)::join).hasMessageContaining("does not belong to stream");
            assertThat(streams.source.leftovers()).isEmpty();
        }
    }

    /** As when the source was put back to a copy of its disk, slots and all. */
    @Test
    void aPositionThatTheSourceHasNotReachedIsRefused() {
        try (Streams streams = new Streams(KEYLESS)) {
            streams.catchUp();
            Recorder recorder = Recorder.storingItsPosition();
            recorder.flush("1:" + streams.source.sql("SELECT id FROM pgtandem.streams") + ":FF/0:0/0,0/0,0");
            assertThatThrownBy(() -> streams.catchUp(StreamOptions.builder(), recorder))
                    .hasMessageContaining("the output is ahead of it");
        }
    }

    @Test
    void theStreamAndAWaitingProcessSurviveACrashOfTheSource() {
        try (Server server = Servers.start("18", Map.of());
                Streams streams = new Streams(server, KEYLESS)) {
            Recorder recorder = Recorder.storingItsPosition();
            Replication leader = streams.start(recorder);
            streams.awaitStreaming();
            streams.start(recorder);
            awaitWaitingProcess(streams);
            streams.source.sql("INSERT INTO item VALUES (2)");
            server.crash();

            streams.source.sql("INSERT INTO item VALUES (3)");
            eventually(() -> recorder.assertHasRowsOf(streams.source, "item"));
            awaitWaitingProcess(streams);
            assertThat(recorder.starts()).isEqualTo(1);

            leader.close();
            streams.source.sql("INSERT INTO item VALUES (4)");
            eventually(() -> recorder.assertHasRowsOf(streams.source, "item"));
            assertThat(recorder.starts()).isEqualTo(2);
        }
    }

    @Test
    void aStreamThatWasReplacedEndsWithoutFlushing() {
        try (Streams streams = new Streams(KEYLESS)) {
            streams.catchUp();
            Recorder first = new Recorder();
            Replication replaced = streams.start(first);
            streams.awaitStreaming();
            Gate gate = new Gate();
            first.beforeRow(change -> gate.pass());
            streams.source.sql("INSERT INTO item VALUES (2)");
            gate.awaitArrival();
            AtomicInteger lateFlushes = new AtomicInteger();
            first.beforeFlush(lateFlushes::incrementAndGet);
            streams.terminateSessions("true");

            Recorder second = new Recorder();
            streams.start(second);
            eventually(() -> assertThat(second.lines()).endsWith("INSERT item (id=2)"));
            gate.open();
            assertThatThrownBy(replaced::join).hasMessageContaining("run by another process");
            assertThat(lateFlushes).hasValue(0);
            assertThat(streams.stream.status().error()).isEmpty();
        }
    }

    @Test
    void aStreamThatIsBehindLetsTheSourceShutDown() {
        try (Server server = Servers.start("18", Map.of());
                Streams streams = new Streams(server, KEYLESS)) {
            Recorder recorder = Recorder.storingItsPosition();
            streams.catchUp(StreamOptions.builder(), recorder);
            streams.source.sql(
                    "INSERT INTO item VALUES (2); CREATE TABLE other (id int); INSERT INTO other VALUES (1)");
            Gate gate = new Gate();
            recorder.beforeRow(change -> gate.pass());
            streams.start(recorder);
            gate.awaitArrival();
            CompletableFuture<Void> restart =
                    CompletableFuture.runAsync(server::restart, work -> new Thread(work).start());
            eventually(
                    () -> assertThatThrownBy(() -> streams.source.sql("SELECT")).hasMessageContaining("shutting down"));
            gate.open();
            assertThat(restart).succeedsWithin(Duration.ofSeconds(90));
            eventually(() -> recorder.assertHasRowsOf(streams.source, "item", "other"));
        }
    }

    @Test
    void aNameIsAmbiguousOnceASubscriptionOfThatNameWasDropped() {
        try (Pair pair = new Pair()) {
            ChangeStream stream = ChangeStream.from(pair.source.uri());
            pair.replicate(KEYLESS);
            assertThat(stream.existsUnambiguously()).isFalse();
            Streams.join(stream.start(StreamOptions.builder().once(true).build(), change -> {}));
            assertThat(stream.existsUnambiguously()).isTrue();
            pair.stop();
            pair.subscription().drop();
            assertThat(stream.existsUnambiguously()).isFalse();
            assertThat(stream.status().error()).isEmpty();
        }
    }

    private static void awaitWaitingProcess(Streams streams) {
        eventually(() -> assertThat(streams.source.sql("""
                SELECT count(*) FROM pg_stat_activity WHERE query ~ '^SELECT (pg_try_advisory_lock|pid, pg_terminate_backend)'
                    AND pid NOT IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory')
                """)).isEqualTo("1"));
    }
}
