package org.pgtandem.internal.source.decode;

import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.testing.Conditions.eventually;

import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.ChangeStream;
import org.pgtandem.model.Problem;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.output.Change;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Recorder;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Streams;

/** Backlogs large enough to be read through the SQL decoding function. */
class BacklogTest {
    private static final String LOAD =
            "INSERT INTO t SELECT i, repeat(md5(i::text), 10) FROM generate_series(1, 80000) i;";

    @ParameterizedTest
    @ValueSource(
            strings = {
                "COMMIT",
                "ROLLBACK",
                "SAVEPOINT s; DELETE FROM t WHERE id < 9000; ROLLBACK TO s; COMMIT",
                "UPDATE t SET v = NULL WHERE id % 9 = 0; COMMIT"
            })
    void aBulkLoadEndsAsOnTheSource(String ending) {
        try (Pair pair = stopped()) {
            pair.source.sql("INSERT INTO t VALUES (-1); BEGIN;" + LOAD + ending + "; INSERT INTO t VALUES (-2)");
            pair.start();
            pair.assertCatchesUp();
            assertThat(pair.status().error()).isEmpty();
        }
    }

    @Test
    void aTransactionThatIsOpenAtTheBacklogsEndArrivesOnceItCommits() {
        try (Pair pair = stopped();
                OpenConnection open = pair.source.connect()) {
            open.sql("BEGIN;" + LOAD);
            pair.source.sql("INSERT INTO t VALUES (-1)");
            pair.start();
            pair.assertCatchesUp();
            open.sql("UPDATE t SET v = 'last' WHERE id = 1; COMMIT");
            pair.assertCatchesUp();
        }
    }

    @Test
    void valuesInBinaryFormArriveUnchanged() {
        try (Pair pair = new Pair()) {
            pair.replicate("""
                    CREATE TABLE t (id int PRIMARY KEY, v text);
                    CREATE TABLE keyed (k uuid PRIMARY KEY, a bool, b bytea, c int8, d int2, e json, f real, g float8, h char(3), i varchar(2), j date,
                                        l time(2), m timestamp, n timestamptz(1), o numeric, p jsonb, q numeric(5, 2), large text);
                    ALTER TABLE keyed ALTER large SET STORAGE EXTERNAL; CREATE TABLE keyless (LIKE keyed);
                    """);
            pair.stop();
            pair.source.sql("""
                    INSERT INTO keyed VALUES (md5('1')::uuid, true, '\\x005c', -1, 2, '{ "a":1}', '-0', 'NaN', 'é', '\\', '0005-01-01 BC', '24:00', 'infinity', now(), '1.50', '[1.0]', 1, repeat('x', 9000));
                    INSERT INTO keyed (k) VALUES (md5('2')::uuid); INSERT INTO keyless TABLE keyed; INSERT INTO keyless TABLE keyed;
                    INSERT INTO keyless SELECT keyed.* FROM keyed, generate_series(1, 2000) WHERE a IS NULL;
                    """ + LOAD + """
                    UPDATE keyed SET d = 3; UPDATE keyless SET d = 4; TRUNCATE t; UPDATE keyed SET k = md5(k::text)::uuid;
                    DELETE FROM keyed WHERE a IS NULL; DELETE FROM keyless WHERE ctid = (SELECT min(ctid) FROM keyless WHERE a);
                    """);
            pair.source.sql("ALTER DATABASE :DBNAME SET log_statement = 'all'");
            int logged = pair.source.server().log().length();
            pair.start();
            pair.assertCatchesUp();
            assertThat(pair.source.server().log().substring(logged))
                    .contains("'binary', 'true'")
                    .doesNotContain("'binary', 'false'");
        }
    }

    @Test
    void manySmallTransactionsArriveOnceThoughTheirHeadIsReadTwice() {
        try (Pair pair = new Pair();
                OpenConnection spanning = pair.source.connect()) {
            pair.replicate("CREATE TABLE log (n int, v text); CREATE TABLE emptied (n int)");
            pair.stop();
            String small =
                    "DO $$ BEGIN FOR i IN 1..8000 LOOP INSERT INTO log VALUES (i, repeat('x', 1500)); COMMIT; END LOOP; END $$;";
            String large = "INSERT INTO log SELECT generate_series(1, 3000);";
            spanning.sql("BEGIN;" + large);
            pair.source.sql("TRUNCATE emptied; INSERT INTO emptied VALUES (1);" + large + small);
            spanning.sql(large + "COMMIT");
            pair.source.sql(small + "ALTER DATABASE :DBNAME SET log_statement = 'all'");
            int logged = pair.source.server().log().length();
            pair.start();
            pair.assertCatchesUp();
            assertThat(pair.source.server().log().substring(logged))
                    .containsPattern("pg_copy_logical_replication_slot.*_head_\\d+'")
                    .containsPattern("peek_binary_changes\\('pgtandem_\\p{XDigit}+'");
            eventually(() -> assertThat(pair.source.sql(
                            "SELECT count(*) FROM pg_replication_slots WHERE database = current_database()"))
                    .isEqualTo("1"));
        }
    }

    @Test
    void givingUpTheSlotEndsItsCopyToo() {
        try (Pair pair = stopped();
                OpenConnection reader = pair.target.connect()) {
            pair.source.sql(LOAD + LOAD.replace("SELECT i,", "SELECT -i,"));
            reader.sql("BEGIN; LOCK t IN SHARE MODE");
            pair.start(RunOptions.builder().maxRetainedWal(150 << 20));
            String slots = "SELECT count(*) FROM pg_replication_slots WHERE database = current_database()";
            eventually(() -> assertThat(pair.source.sql(slots)).isEqualTo("2"));
            pair.source.sql("SELECT pg_logical_emit_message(true, 'padding', ''), pg_switch_wal();".repeat(8));
            eventually(() -> assertThat(pair.source.sql(slots)).isEqualTo("0"));
        }
    }

    @Test
    void theSourcesLastFreeSlotIsLeftAlone() {
        try (Server source = Servers.start("18", Map.of("max_replication_slots", "2", "log_statement", "all"));
                Pair pair = new Pair(source, Servers.NEWEST_TARGET.get())) {
            pair.replicate("CREATE TABLE t (id int PRIMARY KEY, v text)");
            pair.stop();
            pair.source.sql(LOAD);
            pair.start();
            pair.assertCatchesUp();
            assertThat(source.log()).contains("peek_binary_changes").doesNotContain("pg_copy_logical");
        }
    }

    @Test
    void aConflictInABulkLoadIsNamedAndCanBeSkipped() {
        try (Pair pair = stopped()) {
            pair.target.sql("INSERT INTO t VALUES (70000)");
            pair.source.sql(LOAD);
            pair.start();
            Problem problem = pair.awaitBlocked();
            assertThat(problem.key()).contains("(id)=(70000)");
            assertThat(problem.position()).isPresent();
            pair.stop();
            pair.subscription().skip();
            // With nothing left to collide with, only the skip keeps the load out.
            pair.target.sql("DELETE FROM t WHERE id = 70000");
            String before = pair.target.sql("SELECT count(*) FROM t");
            pair.start();
            pair.await();
            assertThat(pair.target.sql("SELECT count(*) FROM t")).isEqualTo(before);
        }
    }

    @Test
    void aSourceWithoutTemporarySpaceIsStreamedInstead() {
        try (Pair pair = stopped()) {
            pair.source.sql(LOAD + "ALTER DATABASE :DBNAME SET temp_file_limit = '1MB'");
            pair.start();
            pair.assertCatchesUp();
        }
    }

    /** 70 MB of values in less than a megabyte of WAL, in one transaction. */
    @Test
    void compressedValuesTakeLittleTemporarySpaceWhateverTheRole() {
        try (Server server = Servers.start("18", Map.of("log_temp_files", "0"));
                Pair pair = new Pair(server, Servers.NEWEST_TARGET.get());
                Pair plain = new Pair(pair.source.as("plain"), Db.create(Servers.NEWEST_TARGET.get(), ""))) {
            pair.source.sql("CREATE ROLE plain LOGIN REPLICATION; ALTER DATABASE :DBNAME OWNER TO plain");
            plain.source.sql("CREATE TABLE t (id int PRIMARY KEY, v text)");
            plain.replicate(
                    "", RunOptions.builder().noOwner(true).noPrivileges(true).ddl(RunOptions.Ddl.OFF));
            plain.stop();
            pair.replicate(
                    "", RunOptions.builder().noOwner(true).noPrivileges(true).ddl(RunOptions.Ddl.OFF));
            pair.stop();
            ChangeStream stream = ChangeStream.from(pair.source.uri());
            StreamOptions.Builder once = StreamOptions.builder().once(true).ddl(RunOptions.Ddl.OFF);
            Streams.join(stream.start(once.build(), new Recorder()));

            pair.source.sql("BEGIN; INSERT INTO t VALUES (0, repeat('x', 1 << 16));"
                    + "INSERT INTO t SELECT -i, v FROM t, generate_series(1, 1150) i; COMMIT;"
                    + "SELECT pg_logical_emit_message(true, 'padding', ''), pg_switch_wal();".repeat(2));
            int logged = server.log().length();
            plain.start();
            plain.await();
            assertThat(server.log().substring(logged)).doesNotContain("temporary file");
            pair.start();
            pair.await();
            Recorder recorder = new Recorder();
            Streams.join(stream.start(once.build(), recorder));

            assertThat(Pattern.compile("temporary file: .* size (\\d+)")
                            .matcher(server.log().substring(logged))
                            .results()
                            .map(file -> Long.valueOf(file.group(1))))
                    .hasSize(2)
                    .allMatch(bytes -> bytes <= 64 << 20);
            assertThat(recorder.all(Change.class)).hasSize(1151);
            assertThat(List.of(pair.target.rows(), plain.target.rows())).containsOnly(pair.source.rows());
            assertThat(pair.status().error()).isEmpty();
        }
    }

    @Test
    void aSlotThatIsPastTheLimitAtTheStartIsDrained() {
        try (Pair pair = stopped()) {
            ChangeStream stream = ChangeStream.from(pair.source.uri());
            StreamOptions.Builder options = StreamOptions.builder().once(true).maxRetainedWal(10 << 20);
            Streams.join(stream.start(options.build(), new Recorder()));
            pair.source.sql("INSERT INTO t VALUES (1);"
                    + "SELECT pg_logical_emit_message(true, 'padding', ''), pg_switch_wal();".repeat(2)
                    + "INSERT INTO t VALUES (2)");
            pair.start(RunOptions.builder().maxRetainedWal(10 << 20));
            Recorder recorder = new Recorder();
            Streams.join(stream.start(options.build(), recorder));
            recorder.assertHasRowsOf(pair.source, "t");
            pair.assertCatchesUp();
            assertThat(stream.status().error()).isEmpty();
        }
    }

    private static Pair stopped() {
        Pair pair = new Pair();
        pair.replicate("CREATE TABLE t (id int PRIMARY KEY, v text)");
        pair.stop();
        return pair;
    }
}
