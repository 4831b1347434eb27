package org.pgtandem.internal.target.follow;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.pgtandem.testing.Conditions.eventually;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.model.Comparison;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.VerifyOptions;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.OrdinaryOwner;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.RoleLoggingFunction;
import org.pgtandem.testing.Servers;

/** Indexes that the source adds to a large table, which the target builds in the background. */
class DeferredIndexesTest {
    /**
     * Each row of {@code big} takes a page. A concurrent build of an index on {@code held} stops at the first row, for as
     * long as a test holds the lock; a build in a transaction does not.
     */
    private static final String SCHEMA = """
            CREATE TABLE big (id int PRIMARY KEY, a int NOT NULL, b int, pad char(500) DEFAULT '') WITH (fillfactor = 10);
            INSERT INTO big SELECT n, n, n FROM generate_series(1, 2100) n;
            CREATE TABLE small (id int PRIMARY KEY, a int);
            CREATE FUNCTION held(n int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN
                IF current_query() LIKE 'CREATE %CONCURRENTLY%' THEN PERFORM pg_advisory_xact_lock_shared(7); END IF;
                RETURN n;
            END $$;
            """;

    private static final String WAITING_BUILD = """
            SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'pgtandem % index'
                AND wait_event = 'advisory' AND query LIKE 'CREATE %CONCURRENTLY%'
            """;

    private static final String INDEXES = """
            SELECT pg_get_indexdef(indexrelid), indisvalid, indisreplident, obj_description(indexrelid, 'pg_class')
            FROM pg_index JOIN pg_class c ON c.oid = indrelid WHERE relnamespace = 'public'::regnamespace ORDER BY 1
            """;

    private static final String INVALID_INDEXES = "SELECT indexrelid::regclass FROM pg_index WHERE NOT indisvalid";

    private final OrdinaryOwner sides = new OrdinaryOwner(Servers.NEWEST_SOURCE);
    private final Pair pair = sides.pair;
    private final OpenConnection holder = pair.target.connect();

    @AfterEach
    void close() {
        holder.close();
        sides.close();
    }

    @Test
    void rowsAndOtherChangesFlowDuringABuild() throws InterruptedException {
        pair.replicate(SCHEMA, RunOptions.builder().applyJobs(2));
        String build = holdBuildOf("CREATE UNIQUE INDEX CONCURRENTLY slow ON big (held(a))");
        pair.source.sql("""
                INSERT INTO small VALUES (1); UPDATE big SET a = -a WHERE id = 5; CREATE INDEX ON small (a);
                CREATE INDEX second ON big (b); COMMENT ON INDEX slow IS 'it''s; slow'
                """);
        awaitSteps(2);
        assertThat(pair.target.sql("SELECT a FROM big, to_regclass('small_a_idx') i WHERE id = 5 AND i IS NOT NULL"))
                .isEqualTo("-5");
        assertThat(pair.target.sql(WAITING_BUILD)).isEqualTo(build);

        // This needs the table's lock, so the build starts again.
        pair.source.sql("ALTER TABLE big ADD c int; UPDATE big SET c = 1 WHERE id = 1");
        awaitBuildOtherThan(build);
        assertThatThrownBy(() -> pair.subscription().await(Duration.ofMillis(300)))
                .hasMessageContaining("has not caught up");
        assertThat(pair.status().error()).isEmpty();
        release();
        pair.assertCatchesUp();
        assertSameIndexes();
        pair.assertVerifies();
    }

    @Test
    void withEventTriggersTooOnlyAKeyWaitsForItsIndex() {
        Pair admin = sides.admin;
        admin.replicate(SCHEMA);
        holder.sql("SELECT pg_advisory_lock(7)");
        admin.source.sql("""
                CREATE INDEX CONCURRENTLY slow ON big (held(a)); CREATE UNIQUE INDEX by_b ON big (b);
                ALTER TABLE small ADD FOREIGN KEY (a) REFERENCES big (b); ALTER TABLE big ADD c int; UPDATE big SET c = 1 WHERE id = 1
                """);
        eventually(() -> assertThat(
                        admin.target.sql("SELECT to_jsonb(big) ->> 'c' FROM big WHERE id = 1;" + WAITING_BUILD))
                .matches("1\\n\\d+"));
        holder.sql("SELECT pg_advisory_unlock(7)");
        admin.assertCatchesUp();
        assertSameIndexes();
    }

    @Test
    void verifyAndCutoverDoNotEndWithoutTheIndex() {
        pair.replicate(SCHEMA);
        holdBuildOf("CREATE INDEX slow ON big (held(a))");
        assertThat(pair.verify(VerifyOptions.defaults()).comparisons())
                .filteredOn(each -> each.outcome() != Comparison.Outcome.EQUAL)
                .extracting(Comparison::outcome)
                .containsExactly(Comparison.Outcome.NOT_COMPARED);
        assertThatThrownBy(() -> pair.cutover(CutoverOptions.defaults())).hasMessageContaining("still being built");
        release();
        pair.await();
        pair.target.sql("DROP INDEX slow");
        pair.verify(VerifyOptions.defaults().repairing(true))
                .comparisons()
                .forEach(each -> assertThat(each.outcome()).isNotEqualTo(Comparison.Outcome.NOT_COMPARED));
        assertSameIndexes();
    }

    @Test
    void laterChangesDoNotWaitForTheBuild() {
        pair.replicate(SCHEMA);
        holdBuildOf("""
                BEGIN; CREATE INDEX slow ON big (held(a)); CREATE INDEX dropped ON big (held(b));
                CREATE UNIQUE INDEX referenced ON big (a); CREATE UNIQUE INDEX adopted ON big (b); COMMIT
                """);
        pair.source.sql("ALTER TABLE small ADD FOREIGN KEY (a) REFERENCES big (a)");
        awaitSteps(3);
        assertThat(pair.target.sql("SELECT conindid::regclass FROM pg_constraint WHERE conname = 'small_a_fkey'"))
                .isEqualTo("referenced");
        pair.source.sql("""
                BEGIN; ALTER INDEX slow RENAME TO renamed; DROP INDEX dropped;
                ALTER TABLE big ADD CONSTRAINT b_key UNIQUE USING INDEX adopted; COMMIT
                """);
        awaitSameIndexes();
        holdBuildOf("CREATE INDEX slow ON big (held(b))");
        pair.source.sql("ALTER TABLE big DROP b");
        awaitSameIndexes();
        holdBuildOf("CREATE INDEX slow ON big (held(a))");
        pair.source.sql("DROP TABLE big CASCADE");
        awaitSameIndexes();
        pair.assertSameSchemaAfterDrop();
    }

    @Test
    void aCopyAndATruncateDoNotWaitForTheBuild() throws InterruptedException {
        pair.replicate(SCHEMA);
        holdBuildOf("CREATE INDEX slow ON big (held(a))");
        pair.subscription().resync(List.of("big"));
        awaitSameIndexes();
        holdBuildOf("CREATE INDEX slower ON big (held(b))");
        pair.source.sql("BEGIN; INSERT INTO big VALUES (0, 0); TRUNCATE big; INSERT INTO small VALUES (1); COMMIT");
        awaitSameIndexes();
        pair.assertCatchesUp();
    }

    @Test
    void aPartitionsIndexIsBuiltInTheBackgroundUntilItIsAttached() {
        pair.replicate(SCHEMA + """
                CREATE TABLE whole (LIKE big) PARTITION BY RANGE (id); ALTER TABLE whole ATTACH PARTITION big DEFAULT;
                """);
        holdBuildOf("CREATE INDEX parent ON ONLY whole (held(a)); CREATE INDEX slow ON big (held(a))");
        pair.source.sql("ALTER INDEX parent ATTACH PARTITION slow");
        awaitSameIndexes();
        // The plans for these use the indexes that they create.
        pair.source.sql("""
                BEGIN; CREATE INDEX ON whole (held(b)); CREATE UNIQUE INDEX ident ON big (a);
                ALTER TABLE big REPLICA IDENTITY USING INDEX ident; ALTER TABLE big ADD UNIQUE (b);
                CREATE UNIQUE INDEX ON big (b, a); ALTER TABLE small ADD FOREIGN KEY (id, a) REFERENCES big (b, a); COMMIT
                """);
        awaitSameIndexes();
        pair.assertSameSchemaAfterDrop();
    }

    @Test
    void anInterruptedBuildIsRepeatedOrCleanedUp() {
        pair.replicate(SCHEMA);
        String build = holdBuildOf("CREATE INDEX slow ON big (held(a))");
        pair.target.sql("SELECT pg_terminate_backend(" + build + ")");
        awaitBuildOtherThan(build);
        pair.stop();
        release();
        pair.killAt("run", FaultPoint.INDEX_BUILT, 1);
        String built = pair.target.sql("SELECT 'slow'::regclass::oid");
        assertThat(pair.status().pendingSchemaSteps()).isOne();
        pair.start();
        awaitSameIndexes();
        assertThat(pair.target.sql("SELECT 'slow'::regclass::oid")).isEqualTo(built);

        holdBuildOf("CREATE INDEX slower ON big (held(b))");
        pair.stop();
        pair.subscription().drop();
        assertThat(pair.target.sql(INVALID_INDEXES)).isEmpty();
    }

    @Test
    void theBuildOfAKilledProcessIsEnded() throws InterruptedException {
        pair.replicate(SCHEMA);
        pair.stop();
        holder.sql("SELECT pg_advisory_lock(7)");
        pair.source.sql("CREATE INDEX slow ON big (held(a))");
        Process run = pair.startProcess();
        String orphan;
        try {
            orphan = awaitBuildOtherThan("");
        } finally {
            run.destroyForcibly().waitFor();
        }
        pair.start();
        awaitBuildOtherThan(orphan);
        release();
        awaitSameIndexes();
    }

    @Test
    void aFailedBuildBlocksAndLeavesNoIndex() {
        pair.replicate(SCHEMA);
        pair.target.sql("UPDATE big SET a = 1 WHERE id = 2");
        pair.source.sql("CREATE UNIQUE INDEX once ON big (a)");
        assertThat(pair.awaitBlocked().toString()).contains("new index public.once", "duplicated");
        pair.source.sql("DROP INDEX once");
        soon(() -> assertThat(pair.status().error()).isEmpty());
        awaitSameIndexes();
    }

    @Test
    void aBuildGetsTheMemoryThatItAsksFor() {
        pair.replicate(SCHEMA + """
                INSERT INTO small VALUES (1, 1);
                CREATE FUNCTION hungry(n int, needs text) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN
                    IF n = 1 AND pg_size_bytes(current_setting('maintenance_work_mem')) < pg_size_bytes(needs) THEN
                        RAISE program_limit_exceeded USING MESSAGE = format('memory required is %s, maintenance_work_mem is less', needs);
                    END IF;
                    RETURN n;
                END $$;
                """);
        pair.source.sql("""
                SET maintenance_work_mem = '3GB'; CREATE INDEX ON small (hungry(a, '200MB')); CREATE INDEX ON big (hungry(a, '200MB'))
                """);
        awaitSameIndexes();
        pair.source.sql("SET maintenance_work_mem = '3GB'; CREATE INDEX ON big (hungry(b, '3GB'))");
        assertThat(pair.awaitBlocked().toString()).contains("memory required is 3GB");
    }

    /** The last index has a constant whose check runs while the statement is parsed, so it is not built concurrently. */
    @Test
    void expressionsRunAsTheOwnerAndUnderTheSourcesSettings() {
        String role = "indexer_" + pair.source.name();
        sides.admin.source.sql("ALTER DATABASE " + pair.source.name() + " SET timezone = 'Asia/Tokyo';"
                + RoleLoggingFunction.setUp(role) + SCHEMA + """
                CREATE FUNCTION zoned(n int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN
                    ASSERT current_setting('timezone') = 'Asia/Tokyo';
                    RETURN CASE WHEN n < 2 THEN app.who(n) ELSE n END;
                END $$;
                RESET ROLE; GRANT %s TO ordinary;
                """.formatted(role));
        pair.replicate("");
        holdBuildOnceWritesMaintainIt("CREATE INDEX zoned_a ON app.big (app.zoned(a))", "app.zoned_a");
        pair.source.sql("INSERT INTO app.big VALUES (0, 0)");
        eventually(() -> assertThat(pair.target.sql("SELECT a FROM app.big WHERE id = 0"))
                .isEqualTo("0"));
        holder.sql("COMMIT");
        pair.source.sql("CREATE INDEX ON app.big (b) WHERE a = ANY ('{1}'::app.checked[])");
        pair.assertCatchesUp();
        assertThat(pair.target.sql("SELECT count(*) FROM pg_index WHERE indrelid = 'app.big'::regclass AND indisvalid"))
                .isEqualTo("3");
        assertThat(RoleLoggingFunction.rolesIn(pair.target)).containsOnlyKeys(role);
    }

    /** Before version 17, a function in an index may rely on the search path. */
    @Test
    void anOldTargetRetriesWithTheSearchPath() {
        try (OrdinaryOwner old = new OrdinaryOwner(Servers.OLDEST_SOURCE)) {
            Pair toOld = new Pair(old.pair.source, Db.create(Servers.OLDEST_TARGET.get(), ""));
            try {
                toOld.target.sql(
                        "DO 'BEGIN CREATE ROLE ordinary; EXCEPTION WHEN duplicate_object OR unique_violation THEN NULL; END'");
                toOld.replicate(SCHEMA + """
                        CREATE FUNCTION indirect(n int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN held(n); END'
                        """);
                toOld.source.sql("CREATE INDEX ON big (indirect(a)); CREATE INDEX ON big (b)");
                toOld.assertCatchesUp();
                assertThat(toOld.target.sql(INDEXES)).isEqualTo(toOld.source.sql(INDEXES));
            } finally {
                toOld.stop();
                toOld.target.drop();
            }
        }
    }

    /** The driver closes a connection that keeps this date style, and the other setting would change our constant. */
    @Test
    void settingsThatCannotOutlastAQueryAreNoObstacle() {
        pair.source.sql(SCHEMA + """
                CREATE FUNCTION dated(n int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN
                    ASSERT current_setting('datestyle') LIKE 'German%';
                    RETURN n;
                END $$;
                """);
        pair.source.sql(
                "ALTER DATABASE %1$s SET datestyle = German; ALTER DATABASE %1$s SET standard_conforming_strings = off"
                        .formatted(pair.source.name()));
        pair.replicate("");
        pair.source.sql("CREATE INDEX ON big (dated(a)); CREATE INDEX ON big (b) WHERE pad <> E'a\\\\b'");
        pair.await();
        String indexes = "SET standard_conforming_strings = on;" + INDEXES;
        assertThat(pair.target.sql(indexes)).isEqualTo(pair.source.sql(indexes));
    }

    @Test
    void anUnfinishedUniqueIndexThatTheSourceDropsRefusesNoRow() {
        pair.replicate(SCHEMA);
        holdBuildOnceWritesMaintainIt("CREATE UNIQUE INDEX once ON big (a)", "once");
        pair.source.sql("DROP INDEX once; UPDATE big SET a = 1 WHERE id = 2");
        pair.assertCatchesUp();
        assertSameIndexes();
    }

    @Test
    void aReplicatedEventTriggerDoesNotFire() {
        pair.source.sql(SCHEMA);
        sides.admin.source.sql("""
                CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
                    ASSERT current_setting('application_name') NOT LIKE 'pgtandem % index';
                END $$;
                CREATE EVENT TRIGGER refuse ON ddl_command_start EXECUTE FUNCTION refuse(); ALTER EVENT TRIGGER refuse ENABLE ALWAYS
                """);
        pair.replicate("");
        assertThat(pair.target.sql("SELECT evtenabled FROM pg_event_trigger WHERE evtname = 'refuse'"))
                .isEqualTo("A");
        pair.source.sql("CREATE INDEX ON big (a)");
        awaitSameIndexes();
    }

    @Test
    void removingTheTableEndsItsBuild() {
        pair.replicate(SCHEMA);
        holdBuildOf("CREATE INDEX slow ON big (held(a))");
        pair.subscription().remove(List.of("big"));
        pair.await();
        assertThat(pair.target.sql(INVALID_INDEXES)).isEmpty();
    }

    /** Runs DDL on the source, and returns the process id of its build on the target, once that is held up. */
    private String holdBuildOf(String ddl) {
        release();
        holder.sql("SELECT pg_advisory_lock(7)");
        pair.source.sql(ddl);
        return awaitBuildOtherThan("");
    }

    /** The last stage of a build waits for older snapshots, so the holder keeps one until it commits. */
    private void holdBuildOnceWritesMaintainIt(String ddl, String index) {
        holder.sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
        pair.source.sql(ddl);
        String maintained = "SELECT indisready AND NOT indisvalid FROM pg_index WHERE indexrelid = to_regclass('%s')";
        soon(() -> assertThat(pair.target.sql(maintained.formatted(index))).isEqualTo("t"));
    }

    private String awaitBuildOtherThan(String earlier) {
        AtomicReference<String> build = new AtomicReference<>("");
        soon(() -> {
            build.set(pair.target.sql(WAITING_BUILD));
            assertThat(build.get()).matches("\\d+").isNotEqualTo(earlier);
        });
        return build.get();
    }

    private void release() {
        holder.sql("SELECT pg_advisory_unlock_all()");
    }

    private void awaitSteps(int count) {
        soon(() -> assertThat(pair.status().pendingSchemaSteps()).isEqualTo(count));
    }

    /** Waits for a condition. Each {@code wait} meanwhile has the run look at the source's catalog, which saves seconds. */
    private void soon(Runnable assertions) {
        eventually(() -> {
            var unused = catchThrowable(() -> pair.subscription().await(Duration.ofMillis(100)));
            assertions.run();
        });
    }

    private void awaitSameIndexes() {
        soon(this::assertSameIndexes);
        pair.await();
        assertSameIndexes();
    }

    private void assertSameIndexes() {
        assertThat(pair.target.sql(INDEXES)).isEqualTo(pair.source.sql(INDEXES));
    }
}
