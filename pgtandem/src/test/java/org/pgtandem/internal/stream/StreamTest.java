package org.pgtandem.internal.stream;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.tuple;
import static org.pgtandem.testing.Conditions.eventually;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.OffsetTime;
import java.time.ZoneOffset;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.pgtandem.Replication;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.output.Change;
import org.pgtandem.output.Commit;
import org.pgtandem.output.LogicalMessage;
import org.pgtandem.output.SequenceState;
import org.pgtandem.output.Truncation;
import org.pgtandem.output.Values;
import org.pgtandem.testing.Bank;
import org.pgtandem.testing.Gate;
import org.pgtandem.testing.Recorder;
import org.pgtandem.testing.RepeatingStatement;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Streams;

/** What a plugin is given, through load, failures and lost connections. */
@Timeout(120)
class StreamTest {
    private static final String ITEMS = "CREATE TABLE item (id int PRIMARY KEY, note text);";

    @ParameterizedTest
    @EnumSource(names = {"OLDEST_SOURCE", "NEWEST_SOURCE"})
    void changesFollowTheSnapshotWithNoGapOrOverlap(Servers server) {
        try (Streams streams = new Streams(server.get(), Bank.SCHEMA)) {
            Recorder recorder = new Recorder();
            try (RepeatingStatement traffic = Bank.traffic(streams.source)) {
                traffic.awaitMore(10);
                streams.start(recorder);
                streams.awaitStreaming();
                traffic.awaitMore(50);
            }
            eventually(() -> recorder.assertHasRowsOf(streams.source, "branch", "account", "journal"));
            assertThat(recorder.all(Truncation.class)).isEmpty();
        }
    }

    @Test
    void aPluginThatStoresItsPositionGetsEachChangeOnce() {
        try (Streams streams = new Streams(Bank.SCHEMA)) {
            Recorder recorder = Recorder.storingItsPosition();
            try (RepeatingStatement traffic = Bank.traffic(streams.source)) {
                traffic.awaitMore(1);
                for (int rows : new int[] {3000, 6500, 50, 101}) {
                    AtomicInteger left = new AtomicInteger(rows);
                    recorder.beforeRow(change ->
                            assertThat(left.decrementAndGet()).as("rows left").isPositive());
                    assertThatThrownBy(streams.start(recorder)::join).hasMessageContaining("rows left");
                }
            }
            recorder.beforeRow(change -> {});
            streams.catchUp(StreamOptions.builder(), recorder);
            recorder.assertHasRowsOf(streams.source, "branch", "account", "journal");
            assertThat(recorder.all(Truncation.class)).isEmpty();
        }
    }

    @Test
    void aFirstSnapshotThatStartsOverNotifiesThePlugin() {
        try (Streams streams = new Streams(ITEMS + "INSERT INTO item VALUES (1), (2)")) {
            Recorder recorder = new Recorder();
            recorder.beforeRow(change -> assertThat(recorder.lines()).isEmpty());
            assertThatThrownBy(streams.start(recorder)::join).isInstanceOf(PgtandemException.class);
            assertThat(streams.catchUp().lines())
                    .containsExactly(
                            "DISCARD item", "SNAPSHOT item (id=1 note=NULL)", "SNAPSHOT item (id=2 note=NULL)");
        }
    }

    @Test
    void whatWasNotFlushedComesAgain() {
        try (Streams streams = new Streams(ITEMS)) {
            streams.catchUp();
            streams.source.sql("INSERT INTO item VALUES (1, 'a')");
            Recorder failing = new Recorder();
            failing.beforeFlush(() -> {
                if (!failing.lines().isEmpty()) {
                    throw new UncheckedIOException(new IOException("the queue is full"));
                }
            });
            assertThatThrownBy(streams.start(failing)::join).hasMessageContaining("could not write the output");
            assertThat(streams.stream.status().error().flatMap(Problem::detail).orElseThrow())
                    .contains("the queue is full");
            assertThat(streams.catchUp().lines()).containsExactly("INSERT item (id=1 note=a)");
            assertThat(streams.catchUp().lines()).isEmpty();
            assertThat(streams.stream.status().error()).isEmpty();
        }
    }

    @Test
    void aBlockedPluginHoldsTheSourceBackAndACutConnectionRepeatsNothing() {
        try (Streams streams = new Streams(ITEMS)) {
            Recorder recorder = new Recorder();
            Gate gate = new Gate();
            recorder.beforeRow(change -> {
                if ("500".equals(change.after().orElseThrow().text(0))) {
                    gate.pass();
                }
            });
            streams.start(recorder);
            streams.awaitStreaming();
            streams.source.sql("""
                    INSERT INTO item VALUES (0);
                    SELECT pg_logical_emit_message(false, 'before', 'it');
                    INSERT INTO item SELECT i, repeat('x', 100000) FROM generate_series(1, 1000) i;
                    INSERT INTO item VALUES (1001);
                    """);
            gate.awaitArrival();
            eventually(() -> assertThat(streams.source.sql("SELECT wait_event FROM pg_stat_activity"
                            + " WHERE backend_type = 'walsender' AND datname = current_database()"))
                    .isEqualTo("WalSenderWriteData"));
            assertThat(streams.source.sql("SELECT confirmed_flush_lsn <= '"
                            + recorder.all(Change.class).get(1).transaction().position()
                            + "' FROM pg_replication_slots WHERE database = current_database()"))
                    .isEqualTo("t");
            streams.terminateSessions("true");
            gate.open();
            eventually(() -> assertThat(recorder.all(Commit.class)).hasSize(3));
            assertThat(recorder.all(Change.class))
                    .map(change -> change.after().orElseThrow().value(0))
                    .isEqualTo(IntStream.rangeClosed(0, 1001).boxed().toList());
            assertThat(recorder.all(LogicalMessage.class)).hasSize(1);
        }
    }

    @Test
    void aLargeBacklogArrivesOnce() {
        try (Streams streams = new Streams(ITEMS + "ALTER TABLE item ALTER note SET STORAGE PLAIN")) {
            streams.catchUp();
            streams.source.sql("""
                    SET synchronous_commit = off;
                    DO $$ BEGIN FOR i IN 1..3000 LOOP
                        INSERT INTO item VALUES (i, repeat('x', 7000));
                        PERFORM pg_logical_emit_message(i % 2 = 0, 'number', i::text);
                        COMMIT;
                    END LOOP; END $$;
                    """);
            Recorder recorder = streams.catchUp();
            recorder.assertHasRowsOf(streams.source, "item");
            assertThat(recorder.all(LogicalMessage.class))
                    .map(message -> Integer.valueOf(message.text().orElseThrow()))
                    .isEqualTo(IntStream.rangeClosed(1, 3000).boxed().toList());
        }
    }

    @Test
    void theSnapshotYieldsToDdlAndIsSentAgain() {
        try (Streams streams = new Streams(ITEMS + """
                INSERT INTO item SELECT i, repeat('x', 100000) FROM generate_series(1, 400) i;
                CREATE TABLE later AS SELECT 1 AS id;
                """)) {
            Recorder recorder = new Recorder();
            Gate gate = new Gate();
            recorder.beforeRow(change -> gate.pass());
            Replication running = streams.start(StreamOptions.builder().once(true), recorder);
            gate.awaitArrival();
            streams.source.sql(
                    "ALTER TABLE item DROP note; DELETE FROM item WHERE id > 2; INSERT INTO later VALUES (2)");
            gate.open();
            Streams.join(running);
            recorder.assertHasRowsOf(streams.source, "item", "later");
            assertThat(recorder.all(Truncation.class)).hasSize(1);
        }
    }

    @Test
    void messagesAndSequencesArrive() {
        try (Streams streams = new Streams("CREATE TABLE item (id serial PRIMARY KEY)")) {
            assertThat(streams.catchUp().all(SequenceState.class))
                    .extracting(SequenceState::name, SequenceState::lastValue, SequenceState::isCalled)
                    .containsExactly(tuple("item_id_seq", 1L, false));
            streams.source.sql("""
                    BEGIN;
                    SELECT pg_logical_emit_message(true, 'app', 'undone'), pg_logical_emit_message(false, 'app', 'alone');
                    INSERT INTO item DEFAULT VALUES;
                    ROLLBACK;
                    BEGIN;
                    INSERT INTO item DEFAULT VALUES;
                    SELECT pg_logical_emit_message(true, 'app', '\\xff'::bytea);
                    COMMIT;
                    """);
            Recorder recorder = streams.catchUp();
            assertThat(recorder.lines())
                    .containsExactly("MESSAGE app alone", "INSERT item (id=2)", "MESSAGE app (binary)");
            assertThat(recorder.all(LogicalMessage.class).get(1).content()).containsExactly(0xff);
            assertThat(recorder.all(SequenceState.class))
                    .extracting(SequenceState::lastValue, SequenceState::isCalled)
                    .containsExactly(tuple(2L, true));
        }
    }

    @Test
    void anUnchangedLargeValueIsNotNull() {
        try (Streams streams = new Streams(ITEMS + """
                ALTER TABLE item ALTER note SET STORAGE EXTERNAL;
                INSERT INTO item VALUES (1, repeat('x', 10000));
                """)) {
            streams.catchUp();
            streams.source.sql("UPDATE item SET id = 2; UPDATE item SET note = NULL; DELETE FROM item");
            Recorder recorder = streams.catchUp();
            assertThat(recorder.lines())
                    .containsExactly(
                            "UPDATE item (id=1) (id=2 note=UNCHANGED)",
                            "UPDATE item (id=2 note=NULL)",
                            "DELETE item (id=2)");
            Values unchanged = recorder.all(Change.class).get(0).after().orElseThrow();
            assertThatThrownBy(() -> unchanged.text("note")).hasMessageContaining("UNCHANGED");
        }
    }

    @Test
    void valuesAreTypedAlikeInSnapshotsAndChanges() {
        Map<String, Object> values = new LinkedHashMap<>();
        values.put("true", true);
        values.put("-32768::int4", -32768);
        values.put("7::int2", (short) 7);
        values.put("9223372036854775807", Long.MAX_VALUE);
        values.put("0.1::float8 + 0.2", 0.1 + 0.2);
        values.put("'-Infinity'::float4", Float.NEGATIVE_INFINITY);
        values.put("1.50", new BigDecimal("1.50"));
        values.put("'NaN'::numeric", Double.NaN);
        values.put("'\\x00ff'::bytea", new byte[] {0, -1});
        values.put("E'é\\t\\\\N\\n'", "é\t\\N\n");
        values.put("'00000000-0000-0001-0000-000000000002'::uuid", new UUID(1, 2));
        values.put("date '0044-03-15 BC'", LocalDate.of(-43, 3, 15));
        values.put("date 'infinity'", LocalDate.MAX);
        values.put("time '24:00'", LocalTime.MAX);
        values.put("timetz '01:02:03.5-05:30'", OffsetTime.parse("01:02:03.5-05:30"));
        values.put("timestamp '12345-01-02 03:04:05.000006'", LocalDateTime.of(12345, 1, 2, 3, 4, 5, 6000));
        values.put("timestamptz '0001-01-01 02:00+01 BC'", OffsetDateTime.of(0, 1, 1, 1, 0, 0, 0, ZoneOffset.UTC));
        values.put("interval '1 day 2 hours'", "1 day 02:00:00");
        values.put("'[0:1][1:1]={{1},{2}}'::int[]", List.of(List.of(1), List.of(2)));
        values.put("ARRAY['NULL', NULL, '', 'a\"\\,}']", Arrays.asList("NULL", null, "", "a\"\\,}"));
        values.put("ARRAY[box '(1,1),(0,0)', box '(2,2),(0,0)']", List.of("(1,1),(0,0)", "(2,2),(0,0)"));
        values.put("ARRAY[5::amount]", List.of(5));
        values.put("'glad'::mood", "glad");
        List<String> expressions = List.copyOf(values.keySet());
        try (Streams streams = new Streams("""
                CREATE DOMAIN amount AS int;
                CREATE TYPE mood AS ENUM ('sad', 'glad');
                SELECT format('ALTER DATABASE %I SET %s', current_database(), setting)
                FROM unnest(ARRAY['datestyle = german', 'timezone = ''Asia/Tokyo''', 'bytea_output = escape',
                    'extra_float_digits = 0', 'intervalstyle = iso_8601']) setting \\gexec
                CREATE TABLE typed AS SELECT\s"""
                + IntStream.range(0, values.size())
                        .mapToObj(index -> expressions.get(index) + " AS c" + index)
                        .collect(Collectors.joining(", ")))) {
            Change existing = streams.catchUp().all(Change.class).get(0);
            streams.source.sql("INSERT INTO typed TABLE typed");
            for (Change change :
                    List.of(existing, streams.catchUp().all(Change.class).get(0))) {
                assertThat(IntStream.range(0, values.size())
                                .mapToObj(change.after().orElseThrow()::value))
                        .containsExactlyElementsOf(values.values());
                assertThat(change.table()
                                .columns()
                                .get(values.size() - 1)
                                .type()
                                .labels())
                        .contains(List.of("sad", "glad"));
            }
        }
    }
}
