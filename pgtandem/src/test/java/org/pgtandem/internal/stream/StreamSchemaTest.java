package org.pgtandem.internal.stream;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.pgtandem.testing.Conditions.eventually;

import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.output.Commit;
import org.pgtandem.output.SchemaChange;
import org.pgtandem.output.SequenceState;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Recorder;
import org.pgtandem.testing.RepeatingStatement;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Streams;

/** DDL in a stream, and the rows that it writes unseen. */
@Timeout(120)
class StreamSchemaTest {
    @ParameterizedTest
    @EnumSource(names = {"OLDEST_SOURCE", "NEWEST_SOURCE"})
    void eachRowHasTheColumnsThatItsTableHadWhenItWasWritten(Servers server) {
        try (Streams streams = new Streams(server.get(), "CREATE TABLE item (id int PRIMARY KEY, a int)")) {
            streams.catchUp();
            streams.source.sql("""
                    BEGIN;
                    INSERT INTO item VALUES (1, 1);
                    ALTER TABLE item ADD b text DEFAULT 'x';
                    INSERT INTO item VALUES (2, 2);
                    SAVEPOINT s; ALTER TABLE item DROP b; ROLLBACK TO s;
                    ALTER TABLE item DROP a;
                    ALTER TABLE item RENAME TO thing;
                    UPDATE thing SET b = 'y' WHERE id = 1;
                    CREATE TABLE brief (id int);
                    INSERT INTO brief VALUES (1);
                    TRUNCATE brief;
                    DROP TABLE brief;
                    COMMIT;
                    """);
            Recorder recorder = streams.catchUp();
            assertThat(recorder.lines())
                    .containsExactly(
                            "INSERT item (id=1 a=1)",
                            "ALTER TABLE item ADD b text DEFAULT 'x'",
                            "INSERT item (id=2 a=2 b=x)",
                            "ALTER TABLE item DROP a",
                            "ALTER TABLE item RENAME TO thing",
                            "UPDATE thing (id=1 b=y)",
                            "CREATE TABLE brief (id int)",
                            "INSERT brief (id=1)",
                            "TRUNCATE brief",
                            "DROP TABLE brief");
            assertThat(recorder.all(Commit.class)).hasSize(1);
            assertThat(recorder.all(SchemaChange.class).get(0).filledValues().values())
                    .containsExactly(Map.of("b", "x"));
        }
    }

    @ParameterizedTest
    @CsvSource({"OLDEST_SOURCE, true", "OLDEST_SOURCE, false", "NEWEST_SOURCE, true", "NEWEST_SOURCE, false"})
    void rowsThatDdlWroteAreSent(Servers server, boolean triggers) {
        try (Streams streams = new Streams(server.get(), """
                CREATE TABLE retyped (id int PRIMARY KEY, a int);
                INSERT INTO retyped VALUES (1, 1), (2, 2);
                CREATE TABLE filled AS TABLE retyped;
                CREATE TABLE vacuumed AS TABLE retyped;
                CREATE UNLOGGED TABLE logged AS TABLE retyped;
                """)) {
            Recorder recorder = Recorder.storingItsPosition();
            streams.catchUp(
                    triggers ? StreamOptions.builder() : StreamOptions.builder().ddl(RunOptions.Ddl.OFF), recorder);
            streams.source.sql("""
                    ALTER TABLE retyped ALTER a TYPE int USING a * 10;
                    ALTER TABLE filled ADD b float8 DEFAULT random();
                    VACUUM FULL vacuumed;
                    INSERT INTO logged VALUES (3, 3);
                    ALTER TABLE logged SET LOGGED;
                    CREATE TABLE queried AS TABLE retyped;
                    CREATE TABLE created (id int, a int);
                    INSERT INTO created VALUES (1, 1), (2, 2);
                    """);
            // A failure in the middle must not make the stream forget what it has still to send.
            recorder.beforeRow(change -> assertThat(change.table().name()).isNotEqualTo("queried"));
            assertThatThrownBy(streams.start(recorder)::join).hasMessageContaining("queried");
            recorder.beforeRow(change -> {});
            streams.catchUp(StreamOptions.builder(), recorder);
            String[] tables = {"retyped", "filled", "vacuumed", "logged", "queried", "created"};
            for (String table : tables) {
                streams.source.sql("UPDATE " + table + " SET a = 0 WHERE id = 1");
            }
            streams.catchUp(StreamOptions.builder(), recorder);
            recorder.assertHasRowsOf(streams.source, tables);
            assertThat(recorder.lines()).doesNotContain("DISCARD vacuumed");
            assertThat(recorder.all(SchemaChange.class)).hasSize(triggers ? 5 : 0);
        }
    }

    @Test
    void withoutTriggersANewTableUnderLoadLosesNothing() {
        try (Streams streams = new Streams("CREATE TABLE old AS SELECT 1 AS id")) {
            Recorder recorder = new Recorder();
            streams.start(StreamOptions.builder().ddl(RunOptions.Ddl.OFF), recorder);
            streams.awaitStreaming();
            streams.source.sql("CREATE TABLE fresh (id serial PRIMARY KEY); ALTER TABLE old ADD a int DEFAULT 7");
            try (RepeatingStatement traffic =
                    new RepeatingStatement(streams.source, "INSERT INTO fresh DEFAULT VALUES")) {
                eventually(() -> assertThat(recorder.lines()).contains("DISCARD fresh"));
                traffic.awaitMore(20);
            }
            eventually(() -> recorder.assertHasRowsOf(streams.source, "old", "fresh"));
        }
    }

    /** The slot has a commit as soon as it is on disk, and other sessions only once a standby has confirmed it. */
    @Test
    void aTableIsNotLostWhileItsCommitWaitsForAStandby() {
        try (Server server = Servers.start(
                        "18", Map.of("synchronous_standby_names", "absent", "synchronous_commit", "local"));
                Streams streams = new Streams(
                        server, "CREATE SEQUENCE ticks; CREATE TABLE old (id int DEFAULT nextval('ticks'))");
                OpenConnection session = streams.source.connect()) {
            Recorder recorder = new Recorder();
            streams.start(recorder);
            streams.awaitStreaming();
            CompletableFuture<String> commit = CompletableFuture.supplyAsync(
                    () -> session.sql("SET synchronous_commit = on; CREATE TABLE fresh AS SELECT 1 AS id"),
                    work -> new Thread(work).start());
            eventually(() -> assertThat(recorder.all(SchemaChange.class)).isNotEmpty());
            streams.source.sql("SELECT setval('ticks', 42)");
            eventually(() -> assertThat(recorder.all(SequenceState.class)).anyMatch(state -> state.lastValue() == 42));
            streams.source.sql("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'");
            commit.join();
            eventually(() -> recorder.assertHasRowsOf(streams.source, "fresh"));
        }
    }
}
