package org.pgtandem.internal.target.extension;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.pgtandem.model.Comparison;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.Problem;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.VerifyOptions;
import org.pgtandem.sandbox.Postgres;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Recorder;
import org.pgtandem.testing.ReleasedLibrary;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Streams;
import org.pgtandem.testing.Tenant;

/** The tables and the background work of real extensions. */
@SuppressWarnings("NullAway.Init")
class ExtensionsTest {
    private static final String SITE_GRID =
            "INSERT INTO spatial_ref_sys VALUES (%d, 'site', 1, NULL, '+proj=longlat +ellps=GRS80 +no_defs');";
    private static final String JOBS = "SELECT jobname, active, command, nodeport, database FROM cron.job ORDER BY 1";

    private static Server source;
    private static Server target;

    @BeforeAll
    static void start() {
        source = startWithJobsIn("shop");
        target = startWithJobsIn("store");
    }

    @AfterAll
    static void stop() {
        source.close();
        target.close();
    }

    @Test
    void postgisKeepsItsReferenceSystemsAndTopologies() {
        try (Pair pair = new Pair(source, target)) {
            pair.replicate("CREATE EXTENSION postgis;" + SITE_GRID.formatted(990001) + """
                    UPDATE spatial_ref_sys SET auth_name = 'corrected' WHERE srid = 2000; DELETE FROM spatial_ref_sys WHERE srid = 2001;
                    CREATE TABLE sites (id int PRIMARY KEY, grid int REFERENCES spatial_ref_sys, place geography(Point, 990001), other geography);
                    INSERT INTO sites VALUES (1, 990001, 'SRID=990001;POINT(1 2)');
                    """);
            pair.assertCatchesUp();

            pair.source.sql("BEGIN;" + SITE_GRID.formatted(990002) + """
                    INSERT INTO sites (id, other) VALUES (2, 'SRID=990002;POINT(3 4)'); COMMIT;
                    CREATE EXTENSION postgis_topology; SELECT topology.CreateTopology('parcels', 990001);
                    SELECT topology.TopoGeo_AddPoint('parcels', 'SRID=990001;POINT(1 1)');
                    CREATE TABLE lots (id int PRIMARY KEY); SELECT topology.AddTopoGeometryColumn('parcels', 'public', 'lots', 'shape', 'POINT');
                    """);
            pair.assertCatchesUp();
            pair.assertVerifies();
            assertThat(
                            pair.source.sql(
                                    "SELECT count(*) FROM pg_publication_tables WHERE tablename IN ('spatial_ref_sys', 'topology', 'layer')"))
                    .isEqualTo("0");

            pair.target.sql(SITE_GRID.formatted(990003));
            assertThat(pair.awaitBlocked().toString()).contains("rows of public.spatial_ref_sys", "its own");
            assertThat(pair.verify(VerifyOptions.defaults()).comparisons())
                    .filteredOn(each -> !each.isEqual())
                    .extracting(Comparison::name)
                    .containsExactly("public.spatial_ref_sys");
            assertThat(pair.target.sql("SELECT count(*) FROM spatial_ref_sys WHERE srid = 990003"))
                    .isEqualTo("1");
            assertThat(pair.subscription().resync(List.of("spatial_ref_sys")))
                    .containsExactly("public.spatial_ref_sys");
            pair.assertCatchesUp();

            pair.source.sql("SELECT topology.DropTopology('parcels'); DROP EXTENSION postgis_topology CASCADE");
            pair.cutover(CutoverOptions.defaults());
            assertThat(pair.target.rows()).isEqualTo(pair.source.rows());
            assertThatThrownBy(() ->
                            pair.source.sql("SET default_transaction_read_only = off;" + SITE_GRID.formatted(990004)))
                    .hasMessageContaining("fenced");
        }
    }

    @Test
    void jobsAndMaintenanceRunOnlyOnThePrimary() {
        try (Pair pair = withSchedulers()) {
            pair.replicate("""
                    CREATE EXTENSION pg_cron; CREATE SCHEMA partman; CREATE EXTENSION pg_partman SCHEMA partman;
                    SELECT cron.schedule('nightly', '0 0 30 2 *', 'VACUUM'), cron.schedule('off', '0 0 30 2 *', 'ANALYZE');
                    UPDATE cron.job SET active = false WHERE jobname = 'off';
                    CREATE TABLE meter (n bigint NOT NULL) PARTITION BY RANGE (n); SELECT partman.create_parent('public.meter', 'n', 'native', '100');
                    INSERT INTO meter VALUES (450);
                    """);
            String partitions = "SELECT count(*) FROM pg_partition_tree('meter')";
            String maintain = "SELECT FROM partman.run_maintenance();" + partitions;
            String before = pair.source.sql(partitions);
            assertThat(pair.target.sql(maintain)).isEqualTo(before);
            assertThat(pair.target.sql(JOBS)).isEqualTo(jobs(pair.target, false));
            pair.assertVerifies();

            pair.source.sql("SELECT cron.schedule_in_database('elsewhere', '0 0 30 2 *', 'VACUUM', 'postgres')");
            assertThat(pair.awaitBlocked().toString()).contains("rows of cron.job", "/postgres");
            pair.source.sql("SELECT cron.unschedule('elsewhere')");
            pair.await();

            pair.cutover(CutoverOptions.defaults().withReverse(true));
            assertThat(pair.source.sql(JOBS)).isEqualTo(jobs(pair.source, false));
            assertThat(pair.target.sql(JOBS)).isEqualTo(jobs(pair.target, true));
            assertThat(pair.target.sql(maintain)).isNotEqualTo(before);

            pair.target.sql("SELECT cron.schedule('passing', '0 0 30 2 *', 'VACUUM')");
            pair.stop();
            pair.start();
            pair.await();
            assertThat(pair.source.sql("SELECT count(*) FROM cron.job WHERE NOT active"))
                    .isEqualTo("3");
            pair.target.sql("SELECT cron.unschedule('passing')");
            pair.cutover(CutoverOptions.defaults().withFailback(true).withReverse(true));
            assertThat(pair.source.sql(JOBS)).isEqualTo(jobs(pair.source, true));
            assertThat(pair.source.sql(
                            "SELECT automatic_maintenance FROM partman.part_config; SELECT nextval('cron.jobid_seq')"))
                    .isEqualTo("on\n5");

            pair.stop();
            String note = pair.subscription().drop().stream()
                    .filter(line -> line.startsWith("target: pg_cron"))
                    .findFirst()
                    .orElseThrow();
            assertThat(pair.target.sql(JOBS)).isEqualTo(jobs(pair.target, false));
            pair.target.sql("SET default_transaction_read_only = off; SET application_name = 'pgtandem test';"
                    + note.substring(note.indexOf("UPDATE")));
            assertThat(pair.target.sql(JOBS)).isEqualTo(jobs(pair.target, true));
        }
    }

    @Test
    void aSubscriptionOfTheLastReleaseGainsTheConfigurationOfAnOlderVersionAndDropLeavesJobsPaused() {
        try (Pair pair = withSchedulers()) {
            pair.source.sql("""
                    CREATE EXTENSION pg_cron VERSION '1.3'; CREATE SCHEMA partman; CREATE EXTENSION pg_partman SCHEMA partman;
                    INSERT INTO cron.job (jobname, schedule, command, active) VALUES ('nightly', '0 0 30 2 *', 'VACUUM', true), ('off', '0 0 30 2 *', 'ANALYZE', false);
                    CREATE TABLE meter (n bigint NOT NULL) PARTITION BY RANGE (n); SELECT partman.create_parent('public.meter', 'n', 'native', '100');
                    """);
            ReleasedLibrary.run(pair, "default", "run");
            pair.start();
            pair.await();
            assertThat(pair.target.sql(JOBS)).isEqualTo(jobs(pair.target, false));

            // More rows than one batch holds, and an update to a version that the target's is past.
            pair.source.sql("""
                    INSERT INTO cron.job_run_details (jobid, status, return_message) SELECT 1, 'failed', repeat(E'\\\\it''s\\n', 100) FROM generate_series(1, 3000);
                    ALTER EXTENSION pg_cron UPDATE TO '1.4';
                    """);
            pair.await();
            pair.source.sql(
                    "DELETE FROM cron.job_run_details WHERE runid % 7 = 0; UPDATE cron.job_run_details SET status = NULL WHERE runid = 1");
            pair.await();
            String log =
                    "SELECT count(*), sum(hashtext(run::text)) FROM cron.job_run_details run; SELECT last_value FROM cron.runid_seq";
            assertThat(pair.target.sql(log)).isEqualTo(pair.source.sql(log));

            pair.stop();
            assertThat(pair.subscription().drop())
                    .anyMatch(line -> line.startsWith("target: pg_cron's jobs stay paused (1)"));
            assertThat(pair.source.sql(JOBS)).isEqualTo(jobs(pair.source, true));
            assertThat(pair.target.sql(JOBS)).isEqualTo(jobs(pair.target, false));
            assertThat(pair.target.sql("SELECT automatic_maintenance FROM partman.part_config"))
                    .isEqualTo("on");
        }
    }

    @Test
    void maintenanceStartsForTheTablesThatMovedWhicheverSubscriptionCopiedTheirRows() {
        try (Pair pair = new Pair(source, target)) {
            String create = """
                    CREATE TABLE %1$s (n bigint NOT NULL) PARTITION BY RANGE (n); SELECT partman.create_parent('public.%1$s', 'n', 'native', '100');
                    """;
            pair.replicate(
                    "CREATE SCHEMA partman; CREATE EXTENSION pg_partman SCHEMA partman;" + create.formatted("archive"),
                    RunOptions.builder().exclude("archive"));
            pair.stop();
            pair.source.sql(create.formatted("meter") + "INSERT INTO meter VALUES (450)");
            // As another subscription from this source writes it.
            String row = pair.source.sql("SELECT c FROM partman.part_config c WHERE parent_table = 'public.meter'");
            pair.target.sql("INSERT INTO partman.part_config SELECT ($$" + row + "$$::partman.part_config).*;"
                    + "UPDATE partman.part_config SET automatic_maintenance = 'off'");
            pair.start(RunOptions.builder().exclude("archive"));
            pair.await();
            pair.stop();
            pair.subscription().drop();

            String maintain = "SELECT FROM partman.run_maintenance(); SELECT count(*) FROM pg_partition_tree('meter')";
            assertThat(pair.target.sql(maintain)).isEqualTo(pair.source.sql(maintain));
            assertThat(pair.target.sql(
                            "SELECT parent_table, automatic_maintenance FROM partman.part_config ORDER BY 1"))
                    .isEqualTo("public.archive|off\npublic.meter|on");
        }
    }

    @Test
    void whatOurRoleMayNotWriteIsNamedUntilItMay() {
        try (Tenant tenant = Tenant.owning(source, target)) {
            tenant.onBoth("CREATE EXTENSION postgis");
            tenant.admin.source.sql(SITE_GRID.formatted(990001));
            tenant.pair.source.sql("CREATE TABLE sites (id int PRIMARY KEY)");
            assertThat(tenant.check().warnings())
                    .extracting(Problem::message)
                    .anySatisfy(message -> assertThat(message).contains("may not write", "public.spatial_ref_sys"));
            tenant.pair.start();
            assertThat(tenant.pair.awaitBlocked().toString())
                    .contains("rows of public.spatial_ref_sys: 1 rows are not copied");
            assertThatThrownBy(() -> tenant.pair.cutover(CutoverOptions.defaults()))
                    .hasMessageContaining("spatial_ref_sys");

            tenant.admin.target.sql("GRANT ALL ON spatial_ref_sys TO " + tenant.mover);
            tenant.assertCatchesUp();
        }
    }

    @Test
    void aStreamHasOnlyTheAdoptedTablesThatItSawCreatedWhateverASubscriptionPublishes() {
        try (Streams streams = new Streams(source, """
                        CREATE EXTENSION postgis; CREATE EXTENSION citext VERSION '1.5'; CREATE TABLE early (id int PRIMARY KEY);
                        INSERT INTO early VALUES (1); ALTER EXTENSION citext ADD TABLE early;
                        """);
                Pair pair = new Pair(streams.source, Db.create(target, ""))) {
            assertThat(streams.catchUp().lines()).isEmpty();
            pair.replicate(SITE_GRID.formatted(990001) + """
                    CREATE TABLE late (id int PRIMARY KEY); ALTER EXTENSION citext ADD TABLE late;
                    INSERT INTO early VALUES (2); INSERT INTO late VALUES (3);
                    """);
            assertThat(rowsOf(streams.catchUp())).containsExactly("INSERT late (id=3)");

            pair.source.sql("ALTER EXTENSION citext UPDATE; INSERT INTO late VALUES (4)");
            assertThat(rowsOf(streams.catchUp()))
                    .allMatch(line -> line.contains(" late "))
                    .anyMatch(line -> line.contains("id=4"));
            pair.assertCatchesUp();
        }
    }

    @Test
    void pgvectorGoesToAnotherVersionWithItsIndexes() {
        try (Server older = Servers.start(Postgres.withPgvector("16.4"), Map.of());
                Server newer = Servers.start(Postgres.withPgvector("18"), Map.of());
                Pair pair = new Pair(older, newer)) {
            pair.replicate("""
                    CREATE EXTENSION vector; CREATE TABLE items (id int PRIMARY KEY, whole vector(3), half halfvec(2), sparse sparsevec(5));
                    CREATE INDEX ON items USING hnsw (whole vector_l2_ops); CREATE TABLE keyless (v vector(2));
                    INSERT INTO items SELECT n, ARRAY[n / 3.0, 1e-30, -n], '[1,2.5]', '{1:0.1,4:2}/5' FROM generate_series(1, 50) n;
                    INSERT INTO keyless VALUES ('[1,2]'), ('[0.1,3]');
                    """, RunOptions.builder());
            pair.source.sql("UPDATE items SET whole = '[7,7,7]' WHERE id = 9; DELETE FROM keyless WHERE v = '[0.1,3]'");
            pair.assertCatchesUp();
            pair.assertVerifies();
            assertThat(pair.target.sql(
                            "SET enable_seqscan = off; SELECT id FROM items ORDER BY whole <-> '[7,7,7]' LIMIT 1"))
                    .isEqualTo("9");
        }
    }

    private static List<String> rowsOf(Recorder recorder) {
        return recorder.lines().stream().filter(line -> line.contains("=")).toList();
    }

    private static String jobs(Db db, boolean primary) {
        String location = "|" + db.server().port() + "|" + db.name();
        return "nightly|" + (primary ? "t|" : "f|/* paused by pgtandem */ ") + "VACUUM" + location + "\noff|f|ANALYZE"
                + location;
    }

    private static Server startWithJobsIn(String database) {
        return Servers.startWithExtensions(
                Map.of("shared_preload_libraries", "pg_cron", "cron.database_name", database));
    }

    private static Pair withSchedulers() {
        new Db(source, "postgres", "postgres").sql("CREATE DATABASE shop");
        new Db(target, "postgres", "postgres").sql("CREATE DATABASE store");
        return new Pair(new Db(source, "shop", "postgres"), new Db(target, "store", "postgres"));
    }
}
