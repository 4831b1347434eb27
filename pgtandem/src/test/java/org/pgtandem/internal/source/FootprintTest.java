package org.pgtandem.internal.source;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.pgtandem.testing.Conditions.eventually;

import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.pgtandem.ChangeStream;
import org.pgtandem.Replication;
import org.pgtandem.model.Mask;
import org.pgtandem.model.Problem;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.Status;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Recorder;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Streams;

/** Whatever else uses the source continues to work: other readers, backups, and tools that go through every table. */
class FootprintTest {
    private static final String TABLES =
            "CREATE TABLE t (id serial PRIMARY KEY, email text); CREATE TABLE keyless (n int); INSERT INTO keyless VALUES (1);";
    private static final String OUR_TABLES =
            "SELECT relname FROM pg_class WHERE relnamespace = 'pgtandem'::regnamespace AND relkind IN ('r', 'p', 'S')";

    @Test
    void aRunAndAStreamKeepNoTableAndOrdinaryDumpsWork() {
        try (Pair pair = new Pair()) {
            Db owner = ownedBy(pair.source, "dumper");
            owner.sql(TABLES);
            pair.source.sql("CREATE PUBLICATION everything FOR ALL TABLES WITH (publish = 'insert')");
            pair.replicate("");
            ChangeStream stream = ChangeStream.from(pair.source.uri()).named("masked");
            StreamOptions masked = StreamOptions.builder()
                    .mask(Mask.withHash("t", "email"))
                    .once(true)
                    .build();
            Streams.join(stream.start(masked, new Recorder()));
            assertThat(pair.source.sql(OUR_TABLES)).isEmpty();
            assertThat(owner.dumpWithRows()).contains("COPY public.keyless");
            for (Db side : List.of(owner, pair.target.as("dumper"))) {
                assertThat(
                                side.sql(
                                        "SELECT min(pg_total_relation_size(schemaname || '.' || relname)) > 0 FROM pg_stat_user_tables"))
                        .isEqualTo("t");
            }
            assertThatThrownBy(() -> owner.sql("SELECT pgtandem.ddl_key()")).hasMessageContaining("permission denied");

            pair.source.sql("""
                    SELECT format('TRUNCATE %I.%I CASCADE', schemaname, tablename) FROM pg_tables WHERE schemaname !~ '^(pg_|information_)' \\gexec
                    SELECT format('REFRESH MATERIALIZED VIEW %I.%I', schemaname, matviewname) FROM pg_matviews \\gexec
                    INSERT INTO t DEFAULT VALUES; ALTER TABLE t DROP CONSTRAINT t_pkey; UPDATE t SET id = 7
                    """);
            pair.assertCatchesUp();
            Recorder recorder = new Recorder();
            Streams.join(stream.start(masked, recorder));
            assertThat(recorder.lines())
                    .contains("ALTER TABLE t DROP CONSTRAINT t_pkey")
                    .noneMatch(line -> line.startsWith("MESSAGE"));

            stream.drop();
            pair.source.sql("DROP PUBLICATION everything");
            pair.assertSameSchemaAfterDrop();
            assertThat(pair.source.leftovers()).isEmpty();
        }
    }

    @Test
    void otherReadersLearnNothingFromOurMessagesAndNobodyCanForgeOne() {
        try (Pair pair = new Pair()) {
            pair.source.sql(TABLES + "SELECT pg_create_logical_replication_slot(current_database(), 'test_decoding')");
            assertThat(pair.subscription()
                            .check(RunOptions.defaults())
                            .warnings()
                            .toString())
                    .contains("message.prefix.exclude.list");
            pair.replicate("");
            try (OpenConnection session = pair.source.connect()) {
                session.sql("DO 'BEGIN EXECUTE ''COMMENT ON TABLE t IS ''''hush''''''; END'");
                session.sql("ALTER TABLE t ADD b int");
            }
            String peek =
                    " FROM pg_logical_slot_peek_changes(current_database(), NULL, NULL) WHERE data ~ 'prefix: pgtandem, sz: [1-9]'";
            assertThat(pair.source.sql(
                            "SELECT count(*), count(*) FILTER (WHERE position('hush' IN decode(split_part(data, 'content:', 2), 'base64')) > 0)"
                                    + peek))
                    .isEqualTo("2|0");

            // A genuine message is of no use in another transaction: adding the column again would block.
            pair.source.sql(
                    "SELECT pg_logical_emit_message(true, 'pgtandem', split_part(data, 'content:', 2))" + peek
                            + "; SELECT pg_logical_emit_message(transactional, 'pgtandem', content)"
                            + " FROM unnest(ARRAY[true, false]) transactional, unnest(ARRAY['', '?', repeat('A', 400)]) content");
            pair.assertCatchesUp();
            pair.source.sql("SELECT pg_drop_replication_slot(current_database())");
            pair.assertSameSchemaAfterDrop();
        }
    }

    /** The slot's creation does not wait for it, since it has not written yet. */
    @Test
    void ddlIsReplicatedFromATransactionWhoseSnapshotIsOlderThanTheSubscription() {
        try (Pair pair = new Pair();
                OpenConnection session = pair.source.connect()) {
            pair.source.sql(TABLES);
            session.sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
            pair.replicate("");
            session.sql(
                    "ALTER TABLE t ADD b int; CREATE INDEX ON t (b); CREATE VIEW v AS TABLE t; INSERT INTO t (b) VALUES (1);"
                            + "CREATE TABLE fresh AS TABLE t; ALTER TABLE t DROP CONSTRAINT t_pkey; COMMIT");
            pair.assertCatchesUp();
            pair.assertSameSchemaAfterDrop();
        }
    }

    /** The padding grows, so that in some transaction the server ends a piece just before the DDL's message. */
    @Test
    void aRowNeverOvertakesTheDdlBeforeIt() {
        try (Pair pair = new Pair()) {
            pair.replicate("CREATE TABLE t (c0 int)");
            pair.source.sql("""
                    DO $$ BEGIN FOR i IN 1..80 LOOP
                        PERFORM pg_logical_emit_message(true, 'padding', repeat('x', 65536 - 50 * i));
                        EXECUTE format('ALTER TABLE t RENAME c%s TO c%s', i - 1, i);
                        INSERT INTO t VALUES (i);
                        COMMIT;
                    END LOOP; END $$""");
            pair.assertCatchesUp();
            assertThat(pair.target.sql("SELECT attempt FROM pgtandem.tables"))
                    .as("copies")
                    .isEqualTo("1");
        }
    }

    /** The test servers send a transaction of over 64 kB while it is in progress. */
    @Test
    void ddlThatIsRolledBackInsideALargeTransactionIsNotReplicated() {
        try (Pair pair = new Pair();
                OpenConnection session = pair.source.connect()) {
            pair.replicate(
                    TABLES + "CREATE TABLE left_out (n int)",
                    RunOptions.builder().exclude("left_out"));
            String bulk = "INSERT INTO left_out SELECT generate_series(1, 5000);";
            session.sql("BEGIN; ALTER TABLE t ADD kept int; INSERT INTO t (kept) VALUES (1); SAVEPOINT a;"
                    + "ALTER TABLE t ADD undone int;" + bulk + "ROLLBACK TO a; CREATE INDEX kept ON t (kept);"
                    + "SAVEPOINT b; DROP TABLE keyless;" + bulk + "ROLLBACK TO b; COMMIT;"
                    + "BEGIN; CREATE INDEX undone ON t (id); ROLLBACK; CREATE INDEX also_kept ON t (email)");
            pair.await();
            String rows = "TABLE t; TABLE keyless";
            assertThat(pair.target.sql(rows)).isEqualTo(pair.source.sql(rows));
            assertThat(pair.target.sql("SELECT indexname FROM pg_indexes WHERE tablename = 't' ORDER BY 1"))
                    .isEqualTo("also_kept\nkept\nt_pkey");
        }
    }

    @Test
    void onVersion13TheLogTableYieldsToAPublicationOfAllTables() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE)) {
            Db owner = ownedBy(pair.source, "dumper13");
            pair.target.sql("CREATE ROLE dumper13");
            owner.sql(TABLES);
            pair.replicate("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO dumper13");
            assertThat(owner.dumpWithRows()).contains("COPY public.keyless");
            assertThatThrownBy(() -> owner.sql("INSERT INTO pgtandem.ddl_log VALUES (gen_random_uuid(), '')"))
                    .hasMessageContaining("permission denied");

            pair.source.sql("CREATE PUBLICATION everything FOR ALL TABLES WITH (publish = 'insert')");
            assertThat(pair.source.sql(OUR_TABLES)).isEmpty();
            pair.source.sql("CREATE TABLE later (id int PRIMARY KEY); INSERT INTO later VALUES (1)");
            eventually(
                    () -> assertThat(pair.source.sql("TABLE pg_event_trigger")).isEmpty());
            pair.assertCatchesUp();

            ChangeStream stream = ChangeStream.from(pair.source.uri());
            assertThat(stream.check(StreamOptions.defaults()).warnings().toString())
                    .contains("DDL cannot be recorded beside a FOR ALL TABLES publication: everything");
            Streams.join(stream.start(StreamOptions.builder().once(true).build(), new Recorder()));
            assertThat(pair.source.sql(OUR_TABLES)).isEmpty();
        }
    }

    @Test
    void aTargetWhoseReadersTakeAllTablesIsRefused() {
        try (Pair pair = new Pair()) {
            pair.target.sql(
                    "CREATE PUBLICATION everything FOR ALL TABLES; SELECT pg_create_logical_replication_slot(current_database(), 'pgoutput')");
            assertThat(pair.subscription().check(RunOptions.defaults()).obstacles())
                    .extracting(Problem::message)
                    .containsExactly(
                            "FOR ALL TABLES publication everything on the target would take in the tables that hold our state");
        }
    }

    @Test
    void aTableThatLosesItsKeyIsRepairedWhileARunIsPausedAndForAStream() {
        try (Pair pair = new Pair();
                OpenConnection reader = pair.source.connect()) {
            pair.replicate(
                    TABLES + "CREATE TABLE read (id int PRIMARY KEY); INSERT INTO t DEFAULT VALUES",
                    RunOptions.builder().ddl(RunOptions.Ddl.OFF).table("t"));
            pair.subscription().pause();
            pair.source.sql("ALTER TABLE t DROP CONSTRAINT t_pkey");
            eventually(() -> pair.source.sql("UPDATE t SET id = id"));

            // A long reader keeps us from setting FULL, so the table has to leave the publication instead.
            Recorder recorder = new Recorder();
            StreamOptions options = StreamOptions.builder()
                    .ddl(RunOptions.Ddl.OFF)
                    .table("read")
                    .build();
            try (Replication stream = ChangeStream.from(pair.source.uri()).start(options, recorder)) {
                eventually(() -> assertThat(stream.status().state()).isEqualTo(Status.State.STREAMING));
                reader.sql("BEGIN; ALTER TABLE read DROP CONSTRAINT read_pkey; COMMIT; BEGIN; TABLE read");
                eventually(() -> pair.source.sql("DELETE FROM read"));
                pair.source.sql("INSERT INTO read VALUES (1), (2); DELETE FROM read WHERE id = 1");
                reader.sql("COMMIT");
                eventually(() -> recorder.assertHasRowsOf(pair.source, "read"));
            }
        }
    }

    @Test
    void everyKindOfIdentityIsPutBackAfterARenameOrSetUnlogged() {
        String identities = """
                SELECT relname, relreplident, (SELECT indexrelid::regclass FROM pg_index WHERE indrelid = c.oid AND indisreplident)
                FROM pg_class c WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' ORDER BY 1""";
        try (Pair pair = new Pair()) {
            pair.replicate("""
                    CREATE TABLE plain (n int); CREATE TABLE nothing (n int); ALTER TABLE nothing REPLICA IDENTITY NOTHING;
                    CREATE TABLE own (n int); ALTER TABLE own REPLICA IDENTITY FULL; CREATE TABLE scratch (n int);
                    CREATE TABLE indexed (n int, g int NOT NULL GENERATED ALWAYS AS (n + 1) STORED);
                    CREATE UNIQUE INDEX "By g" ON indexed (g); ALTER TABLE indexed REPLICA IDENTITY USING INDEX "By g"
                    """);
            pair.source.sql("ALTER TABLE plain RENAME TO renamed; ALTER TABLE scratch SET UNLOGGED");
            pair.await();
            pair.stop();
            pair.subscription().drop();
            assertThat(pair.source.sql(identities))
                    .isEqualTo("indexed|i|\"By g\"\nnothing|n|\nown|f|\nrenamed|d|\nscratch|d|");
        }
    }

    @Test
    void anotherToolsEventTriggerSeesEachStatementOnceAndNoneOfOurs() {
        try (Pair pair = new Pair()) {
            pair.replicate(TABLES + """
                    CREATE TABLE audit (n serial PRIMARY KEY, tag text);
                    CREATE FUNCTION audit() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.audit (tag) VALUES (TG_TAG); END';
                    CREATE EVENT TRIGGER audit ON ddl_command_end EXECUTE FUNCTION audit()
                    """);
            pair.source.sql(
                    "BEGIN; CREATE TABLE later (n int); INSERT INTO audit (tag) VALUES (current_setting('session_replication_role')); COMMIT");
            pair.assertCatchesUp();
            pair.stop();
            pair.subscription().drop();
            assertThat(pair.source.sql("SELECT tag FROM audit ORDER BY n")).isEqualTo("CREATE TABLE\norigin");
        }
    }

    @Test
    void noLockIsAskedForUnderADumpAndAnOrdinaryRoleRestoresItAsTheManualSays(@TempDir Path folder) throws Exception {
        try (Server server = Servers.start("18", Map.of("log_lock_waits", "on", "deadlock_timeout", "1ms"));
                Pair pair = new Pair(server, Servers.NEWEST_TARGET.get());
                OpenConnection dumping = pair.source.connect()) {
            Db owner = ownedBy(pair.source, "restorer");
            pair.target.sql("CREATE ROLE restorer");
            owner.sql(TABLES);
            dumping.sql("SET application_name = pg_dump; BEGIN; LOCK keyless IN ACCESS SHARE MODE");
            pair.start();
            eventually(() -> assertThat(
                            pair.source.sql(
                                    "SELECT true FROM pg_stat_activity WHERE query ~ 'application_name = .pg_dump. OR' AND pid <> pg_backend_pid()"))
                    .isEqualTo("t"));
            dumping.sql("COMMIT");
            pair.await();
            assertThat(server.log()).doesNotContain("AccessExclusiveLock");

            pair.source.sql("CREATE DATABASE restored OWNER restorer");
            String manual = Files.readString(Path.of("../docs/reference/footprint.md"));
            int start = manual.indexOf("pg_restore -l");
            ProcessBuilder shell = new ProcessBuilder(
                            "sh",
                            "-ec",
                            "pg_dump -Fc -f shop.dump " + owner.name() + "\n"
                                    + manual.substring(start, manual.indexOf("```", start)))
                    .directory(folder.toFile())
                    .redirectErrorStream(true);
            shell.environment()
                    .putAll(Map.of(
                            "PGHOST", "127.0.0.1", "PGPORT", String.valueOf(server.port()), "PGUSER", "restorer"));
            shell.environment().merge("PATH", Servers.programs().toString(), (old, ours) -> ours + ":" + old);
            Process process = shell.start();
            assertThat(new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8))
                    .isEmpty();
            assertThat(process.waitFor()).isZero();
            assertThat(new Db(server, "restored", "postgres").rows()).isEqualTo(pair.source.rows());
        }
    }

    private static Db ownedBy(Db db, String role) {
        db.sql("CREATE ROLE " + role + " LOGIN; GRANT ALL ON SCHEMA public TO " + role);
        return db.as(role);
    }
}
