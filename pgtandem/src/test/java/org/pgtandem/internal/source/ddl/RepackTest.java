package org.pgtandem.internal.source.ddl;

import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.testing.Conditions.eventually;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Tenant;

/** The real pg_repack, on a table that is written to meanwhile. */
class RepackTest {
    private static final String LEFTOVERS = """
            SELECT relname FROM pg_class WHERE relnamespace = 'repack'::regnamespace AND relkind <> 'v'
            UNION ALL SELECT tgname FROM pg_trigger WHERE tgname = 'repack_trigger'""";

    /** pg_repack builds the table's indexes on its copy, and this one waits there for as long as the test holds a lock. */
    private static final String TABLE = """
            CREATE TABLE bloat AS SELECT id, 0 AS v, 0 AS gone FROM generate_series(1, 2000) id; ALTER TABLE bloat ADD PRIMARY KEY (id), DROP gone;
            CREATE FUNCTION gated(id int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS
                $$ BEGIN IF current_query() LIKE '%repack.table_%' THEN PERFORM pg_advisory_xact_lock_shared(7); END IF; RETURN id; END $$;
            CREATE INDEX ON bloat (gated(id));
            """;

    private static Server server;

    @BeforeAll
    static void startServer() {
        server = Servers.startWithExtensions(Map.of());
    }

    @AfterAll
    static void stopServer() {
        server.close();
    }

    @ParameterizedTest
    @CsvSource({"true, false", "false, false", "true, true"})
    void aRepackChangesNothingOnTheTarget(boolean withEventTriggers, boolean beginsFirst) throws IOException {
        try (Tenant tenant = Tenant.owning(server, server);
                Pair pair = withEventTriggers ? tenant.admin : new Pair(tenant.pair.source, tenant.admin.target);
                OpenConnection gate = tenant.admin.source.connect()) {
            Db source = tenant.admin.source;
            source.sql("CREATE EXTENSION pg_repack");
            tenant.pair.source.sql(TABLE);
            if (!beginsFirst) {
                pair.start();
                pair.await();
            }
            gate.sql("SELECT pg_advisory_lock(7)");
            Process repack = repack(source, "--table=bloat");
            eventually(() -> assertThat(gate.sql(
                            "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted AND objid = 7"))
                    .isEqualTo("1"));
            if (beginsFirst) {
                // A slot cannot be made until the index build has ended, and a killed pg_repack leaves all behind.
                repack.destroyForcibly().onExit().join();
                gate.sql("SELECT pg_advisory_unlock(7)");
                pair.start();
            }
            source.sql(
                    "UPDATE bloat SET v = v + 1 WHERE id % 3 = 0; DELETE FROM bloat WHERE id < 10; INSERT INTO bloat VALUES (0, 0)");
            pair.await();
            pair.assertVerifies();
            assertThat(source.sql(LEFTOVERS)).contains("repack_trigger", "log_", "table_");
            assertThat(pair.target.sql(LEFTOVERS)).isEmpty();
            String file = pair.target.sql(
                    "SELECT pg_relation_filenode('bloat'), max(xmin::text::int8) FROM bloat WHERE id = 11");

            if (beginsFirst) {
                source.sql("SELECT repack.repack_drop('bloat'::regclass, 4)");
            } else {
                gate.sql("SELECT pg_advisory_unlock(7)");
                finish(repack);
                finish(repack(source, "--table=bloat", "--only-indexes"));
            }
            source.sql("UPDATE bloat SET v = 9 WHERE id > 1990");
            pair.await();
            pair.assertVerifies();
            assertThat(pair.target.sql(LEFTOVERS)).isEmpty();
            assertThat(pair.target.sql(
                            "SELECT pg_relation_filenode('bloat'), max(xmin::text::int8) FROM bloat WHERE id = 11"))
                    .as("the table was not copied again")
                    .isEqualTo(file);
        }
    }

    private static Process repack(Db db, String... options) throws IOException {
        ProcessBuilder builder = new ProcessBuilder(
                server.postgres().bin().resolve("pg_repack").toString(),
                "--host=127.0.0.1",
                "--port=" + server.port(),
                "--username=postgres",
                "--dbname=" + db.name());
        builder.command().addAll(List.of(options));
        return builder.redirectErrorStream(true).start();
    }

    private static void finish(Process repack) throws IOException {
        String output = new String(repack.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        assertThat(repack.onExit().join().exitValue()).as(output).isZero();
        assertThat(output).doesNotContain("WARNING", "ERROR");
    }
}
