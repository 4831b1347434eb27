package org.pgtandem.internal.target.ddl;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.pgtandem.testing.Conditions.eventually;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.pgtandem.Subscription;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.model.AddOptions;
import org.pgtandem.model.Problem;
import org.pgtandem.model.RunOptions;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;

/** DDL where more than the end result matters. The files in {@code cases} cover the kinds of statement. */
class DdlTest {
    private static final String ORDERS =
            "CREATE TABLE orders (id int PRIMARY KEY, note text); INSERT INTO orders SELECT i, 'n' FROM generate_series(1, 50) i;";

    @Test
    void changesThatEveryServerComputesAlikeCopyNothingAgain() {
        try (Pair pair = new Pair()) {
            pair.replicate(ORDERS);
            pair.source.sql("""
                    ALTER TABLE orders ADD at timestamptz DEFAULT now(), ADD flag bool DEFAULT true; ALTER TABLE orders RENAME note TO remark;
                    ALTER TABLE orders ADD area box DEFAULT box(point(0, 0), point(date_part('epoch', now()), 1));
                    ALTER TABLE orders ALTER id TYPE bigint; CREATE TABLE lines (n int); INSERT INTO lines VALUES (1); ALTER TABLE lines ADD PRIMARY KEY (n);
                    """);
            pair.assertCatchesUp();
            assertThat(pair.target.sql("SELECT attempt FROM pgtandem.tables ORDER BY table_name"))
                    .isEqualTo("0\n1");
            assertThat(
                            pair.source.sql(
                                    "SELECT count(*) FROM pg_publication_tables WHERE pubname ~ '_was_'; SELECT relreplident FROM pg_class WHERE relname = 'lines'"))
                    .isEqualTo("0\nd");
        }
    }

    @Test
    void replicatesWhatOnlyNewerServersHave() {
        try (Pair pair = new Pair()) {
            pair.replicate(
                    "CREATE TABLE p (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (9)");
            pair.source.sql("""
                    ALTER TABLE p DETACH PARTITION p1 CONCURRENTLY; INSERT INTO p1 VALUES (1);
                    CREATE FUNCTION f(n int) RETURNS int BEGIN ATOMIC SELECT 1; SELECT CASE WHEN n > 0 THEN 1 END; END\\; CREATE TABLE after_body ();
                    BEGIN; CREATE TYPE e AS ENUM ('a'); ALTER TYPE e ADD VALUE 'b'; CREATE TABLE uses (v e); INSERT INTO uses VALUES ('b'); COMMIT;
                    CREATE TABLE virtual (n int, twice int GENERATED ALWAYS AS (n * 2) VIRTUAL); INSERT INTO virtual VALUES (1); UPDATE virtual SET n = 2;
                    ALTER TABLE virtual ADD PRIMARY KEY (n); UPDATE virtual SET n = 3;
                    """);
            pair.assertCatchesUp();
            pair.assertSameSchemaAfterDrop();
        }
    }

    @Test
    void leavesUnselectedTablesAndTablesOfTheSameNameAlone() {
        try (Pair pair = new Pair()) {
            pair.target.sql(
                    "CREATE TABLE secret (own int); CREATE INDEX secret_index ON secret (own); INSERT INTO secret VALUES (1)");
            pair.replicate(
                    ORDERS + "CREATE TABLE secret (id int PRIMARY KEY); CREATE INDEX secret_index ON secret (id)",
                    RunOptions.builder().table("orders*"));
            pair.source.sql("""
                    ALTER TABLE secret ADD v serial; DROP INDEX secret_index; GRANT SELECT ON secret, orders TO PUBLIC; COMMENT ON TABLE secret IS 'x';
                    CREATE TABLE other (id int PRIMARY KEY); CREATE VIEW joined AS SELECT id FROM orders JOIN other USING (id); CREATE VIEW over AS TABLE joined;
                    CREATE FUNCTION of_row(other) RETURNS int LANGUAGE sql AS 'SELECT 1'; ALTER VIEW over RENAME TO above; DROP FUNCTION of_row;
                    ALTER TABLE orders ADD CONSTRAINT away FOREIGN KEY (id) REFERENCES other NOT VALID; ALTER TABLE orders ADD link int CONSTRAINT k REFERENCES other (id) ON DELETE SET NULL DEFERRABLE UNIQUE;
                    CREATE SEQUENCE theirs; ALTER SEQUENCE theirs OWNED BY secret.id;
                    ALTER TABLE orders DROP CONSTRAINT away;
                    CREATE TABLE orders_2 (id int REFERENCES other); INSERT INTO orders_2 VALUES (NULL);
                    CREATE VIEW top AS SELECT 0 AS one; CREATE TABLE rebuilt AS SELECT 1 AS one; ALTER TABLE rebuilt RENAME TO orders_3;
                    CREATE OR REPLACE VIEW top AS TABLE orders_3;
                    CREATE TABLE orders_4 (); DROP TABLE secret, orders_4;
                    """);
            pair.await();
            assertThat(
                            pair.target.sql(
                                    "SELECT string_agg(relname || coalesce(cardinality(relacl), 0), ' ' ORDER BY relname) FROM pg_class WHERE relnamespace = 'public'::regnamespace"))
                    .isEqualTo("orders2 orders_20 orders_30 orders_link_key0 orders_pkey0 secret0 secret_index0 top0");
            assertThat(pair.source.rows())
                    .containsAll(pair.target.rows().stream()
                            .filter(line -> !line.contains("secret"))
                            .toList());
            assertThat(pair.target.sql("TABLE secret")).isEqualTo("1");
        }
    }

    @Test
    void whatCannotBeReplayedBlocksWithItsStatementUntilItIsSkipped() {
        try (Pair pair = new Pair()) {
            pair.replicate(ORDERS);
            assertThatThrownBy(pair.subscription()::skip).hasMessageContaining("no conflict or DDL is blocking");
            pair.target.sql(
                    "CREATE INDEX by_note ON orders (id); ALTER TABLE orders ADD at timestamptz; UPDATE orders SET at = now() WHERE id = 1");
            pair.source.sql("""
                    INSERT INTO orders VALUES (51);
                    BEGIN; INSERT INTO orders VALUES (52); CREATE INDEX by_note ON orders (note); ALTER TABLE orders ADD at timestamptz DEFAULT now(); COMMIT;
                    """);
            assertThat(pair.awaitBlocked().toString())
                    .contains("already exists", "CREATE INDEX by_note ON orders (note)", "pgtandem skip");
            eventually(() ->
                    assertThat(pair.target.sql("SELECT max(id) FROM orders")).isEqualTo("51"));
            pair.target.sql("DROP INDEX by_note");
            assertThat(pair.awaitBlocked().toString()).contains("ADD at timestamptz");
            assertThat(pair.subscription().skip().detail().orElseThrow()).contains("ADD at timestamptz");
            pair.assertCatchesUp();
        }
    }

    @Test
    void aBlockedStatementShowsNoPassword() {
        try (Pair pair = new Pair()) {
            pair.replicate("CREATE EXTENSION postgres_fdw; CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw");
            pair.target.sql("DROP SERVER far");
            pair.source.sql("CREATE USER MAPPING FOR PUBLIC SERVER far OPTIONS (password 'hunter2')");
            assertThat(pair.awaitBlocked().toString())
                    .contains("CREATE USER MAPPING")
                    .doesNotContain("hunter2");
        }
    }

    @Test
    void aFailingTriggerLetsTheDdlThroughAndBlocks() {
        try (Pair pair = new Pair()) {
            pair.replicate(ORDERS);
            pair.source.sql(
                    "SET pgtandem.ddl_stack = 'q'; ALTER FUNCTION pgtandem.needs RENAME TO broken; RESET pgtandem.ddl_stack; CREATE INDEX ON orders (note)");
            assertThat(pair.awaitBlocked().message()).contains("could not record a CREATE INDEX");
        }
    }

    @Test
    void aDisabledTriggerIsNoticed() {
        try (Pair pair = new Pair()) {
            pair.replicate(ORDERS);
            pair.source.sql("ALTER EVENT TRIGGER pgtandem_end_2 DISABLE; ALTER TABLE orders ADD unseen int DEFAULT 1");
            Problem problem = pair.awaitBlocked();
            assertThat(problem.message()).contains("not being recorded");
            pair.source.sql(problem.hint().orElseThrow().replace("On the source, run:", ""));
            assertThat(pair.awaitBlocked().message()).contains("have been altered");
            pair.subscription().skip();
            pair.assertCatchesUp();
        }
    }

    @Test
    void whatFiresNoTriggerIsReplicatedOrBlocks() {
        try (Pair pair = new Pair();
                OpenConnection session = pair.source.connect()) {
            pair.replicate(
                    ORDERS
                            + "CREATE ROLE leaving; CREATE ROLE staying; CREATE ROLE heir; ALTER TABLE orders OWNER TO leaving");
            pair.source.sql("""
                    REASSIGN OWNED BY leaving TO staying; CREATE TABLE junk (n serial); ALTER TABLE junk OWNER TO leaving; GRANT SELECT ON orders TO leaving;
                    DROP OWNED BY leaving; INSERT INTO orders VALUES (0);
                    CREATE FUNCTION noted() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END'; CREATE EVENT TRIGGER noting ON sql_drop EXECUTE FUNCTION noted();
                    """);
            pair.assertCatchesUp();
            assertThatThrownBy(() -> session.sql("CREATE UNIQUE INDEX CONCURRENTLY one_note ON orders (note)"))
                    .hasMessageContaining("could not create");
            pair.source.sql(
                    "ALTER EVENT TRIGGER noting DISABLE; REASSIGN OWNED BY staying TO heir; UPDATE orders SET note = id; REINDEX INDEX CONCURRENTLY one_note");
            assertThat(pair.awaitBlocked().toString()).contains("index public.one_note: only on the source");
            pair.target.sql("CREATE UNIQUE INDEX one_note ON orders (note)");
            pair.assertCatchesUp();
            pair.assertSameSchemaAfterDrop();
        }
    }

    @Test
    void anIndexKeepsTheNameThatTheSourceChose() {
        try (Pair pair = new Pair();
                OpenConnection session = pair.source.connect()) {
            pair.replicate(ORDERS);
            String build = "CREATE UNIQUE INDEX CONCURRENTLY ON orders (note)";
            assertThatThrownBy(() -> session.sql(build)).hasMessageContaining("could not create");
            pair.source.sql("UPDATE orders SET note = id;" + build + "; DROP INDEX orders_note_idx");
            pair.assertCatchesUp();
            pair.assertSameSchemaAfterDrop();
        }
    }

    @Test
    void aDescriptionThatAnotherCommandHasOvertakenDoesNoHarm() {
        try (Pair pair = new Pair();
                OpenConnection slow = pair.source.connect()) {
            pair.replicate(
                    "CREATE TYPE e AS ENUM ('a'); CREATE TABLE t (id int PRIMARY KEY, v e); INSERT INTO t VALUES (1, 'a'), (2, 'a')");
            pair.stop();
            slow.sql("BEGIN; ALTER TYPE e ADD VALUE 'b'");
            pair.source.sql(
                    "ALTER TABLE t ADD at timestamptz DEFAULT now(); UPDATE t SET at = '2000-01-01' WHERE id = 1; ALTER TABLE t RENAME TO u");
            slow.sql("COMMIT");
            pair.source.sql("ALTER TABLE u ADD CHECK (id > 0)");
            pair.start();
            pair.assertCatchesUp();
        }
    }

    @Test
    void twoSubscriptionsBetweenTheSameDatabasesRunSharedDdlOnce() throws InterruptedException {
        try (Pair pair = new Pair()) {
            String schema =
                    "CREATE SCHEMA s; CREATE TYPE s.e AS ENUM ('x'); CREATE TABLE s.a (v s.e); CREATE TABLE s.b (v s.e); INSERT INTO s.a VALUES ('x'); INSERT INTO s.b VALUES ('x');";
            pair.replicate(schema, RunOptions.builder().table("s.a"));
            Subscription other = pair.subscription().named("other");
            other.start(RunOptions.builder().table("s.b").once(true).build()).join();
            pair.source.sql("DROP SCHEMA s CASCADE;" + schema);
            pair.await();
            other.start(RunOptions.builder().once(true).build()).join();
            pair.assertCatchesUp();
        }
    }

    @Test
    void partitionsFollowTheirParentThroughARenameAndARemoval() {
        try (Pair pair = new Pair()) {
            pair.replicate(
                    "CREATE TABLE ev (id int) PARTITION BY LIST (id); CREATE TABLE p1 PARTITION OF ev FOR VALUES IN (1)",
                    RunOptions.builder().table("ev"));
            pair.stop();
            pair.source.sql("""
                    CREATE TABLE p2 (LIKE ev); ALTER TABLE ev ATTACH PARTITION p2 FOR VALUES IN (2); ALTER TABLE ev DETACH PARTITION p2; DROP TABLE p2;
                    ALTER TABLE ev RENAME TO events; CREATE TABLE p3 PARTITION OF events FOR VALUES IN (3); INSERT INTO events VALUES (1), (3);
                    """);
            pair.start();
            pair.assertCatchesUp();
            pair.source.sql("ALTER TABLE events RENAME TO ev");
            pair.subscription().remove(List.of("ev"));
            pair.source.sql("CREATE TABLE p4 PARTITION OF ev DEFAULT");
            pair.await();
            assertThat(pair.tableStates()).isEmpty();
        }
    }

    @Test
    void aMaterializedViewWaitsOnlyForItsOwnInputs() {
        try (Pair pair = new Pair()) {
            pair.replicate(ORDERS + "CREATE MATERIALIZED VIEW m AS SELECT count(*) FROM orders");
            pair.stop();
            pair.source.sql(
                    "CREATE TABLE z AS SELECT 1 AS one; DELETE FROM orders WHERE id = 1; REFRESH MATERIALIZED VIEW m; INSERT INTO orders VALUES (0)");
            pair.start();
            pair.assertCatchesUp();
        }
    }

    @Test
    void twoOpenTransactionsCanEachCreateATable() {
        try (Pair pair = new Pair();
                OpenConnection first = pair.source.connect();
                OpenConnection second = pair.source.connect()) {
            pair.replicate(ORDERS);
            first.sql("BEGIN; CREATE TABLE a (n int); INSERT INTO a VALUES (1)");
            second.sql(
                    "SET statement_timeout = '30s'; BEGIN; CREATE TABLE b (n int); INSERT INTO b VALUES (1); UPDATE b SET n = 2; COMMIT");
            first.sql("COMMIT");
            pair.await();
            second.sql("UPDATE a SET n = 3; UPDATE b SET n = 3");
            pair.assertCatchesUp();
        }
    }

    @Test
    void aUsersOwnEventTriggerMayRunDdlBeforeOurs() {
        try (Pair pair = new Pair()) {
            pair.replicate("""
                    CREATE FUNCTION secure() RETURNS event_trigger LANGUAGE plpgsql AS $$ DECLARE name text; BEGIN
                        FOR name IN SELECT object_identity FROM pg_event_trigger_ddl_commands() WHERE object_type = 'table' LOOP
                            EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY, ADD stamp int; INSERT INTO %1$s DEFAULT VALUES', name);
                        END LOOP; END $$;
                    CREATE EVENT TRIGGER always_secure ON ddl_command_end WHEN TAG IN ('CREATE TABLE') EXECUTE FUNCTION secure();
                    """);
            pair.source.sql(
                    "CREATE TABLE t (n int)\\; INSERT INTO t VALUES (1, 1)\\; CREATE INDEX ON t (stamp); UPDATE t SET n = 2");
            pair.assertCatchesUp();
            pair.assertSameSchemaAfterDrop();
        }
    }

    @Test
    void passesDownAChainAndToTwoSubscriptionsOfOneSource() {
        try (Pair first = new Pair();
                Pair last = new Pair()) {
            Db middle = first.target;
            Db end = last.source;
            Pair next = new Pair(middle, end);
            Pair beside = new Pair(first.source, last.target);
            try {
                first.replicate(ORDERS);
                next.replicate("");
                beside.replicate("");
                first.source.sql(
                        "ALTER TABLE orders ADD r float8 DEFAULT random(), ADD n serial; CREATE TABLE keyless (n int); INSERT INTO keyless VALUES (1); UPDATE keyless SET n = 2");
                List.of(first, next, beside).forEach(Pair::assertCatchesUp);
                beside.stop();
                beside.subscription().drop();
                first.source.sql("ALTER TABLE keyless ADD at timestamptz DEFAULT now(); UPDATE keyless SET n = 3");
                List.of(first, next).forEach(Pair::assertCatchesUp);
            } finally {
                next.stop();
                beside.stop();
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"COPY_BEGUN", "ROWS_LOADED", "KEPT_CHANGES_APPLIED"})
    void comesDuringAResync(FaultPoint point) {
        try (Pair pair = new Pair()) {
            pair.replicate(ORDERS);
            pair.target.sql("UPDATE orders SET note = NULL");
            pair.once(
                    point,
                    () -> pair.source.sql(
                            "UPDATE orders SET note = id; ALTER TABLE orders ALTER note SET NOT NULL, ADD UNIQUE (note); ALTER TABLE orders RENAME TO sales"));
            pair.subscription().resync(List.of("orders"));
            pair.assertCatchesUp();
            pair.assertSameSchemaAfterDrop();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"REQUEST_TAKEN", "TABLE_PUBLISHED_AGAIN", "TABLE_ADMITTED"})
    void comesWhileATableIsAdded(FaultPoint point) {
        try (Pair pair = new Pair()) {
            pair.replicate(
                    ORDERS + "CREATE TABLE late (id serial PRIMARY KEY, v int UNIQUE); INSERT INTO late (v) VALUES (1)",
                    RunOptions.builder().table("orders"));
            pair.once(
                    point,
                    () -> pair.source.sql(
                            "CREATE TYPE e AS ENUM ('a'); ALTER TABLE late ADD e e DEFAULT 'a', DROP v; CREATE VIEW v AS TABLE late; ALTER TABLE late RENAME TO later"));
            pair.subscription().add(List.of("late"), AddOptions.defaults());
            pair.assertCatchesUp();
            pair.assertSameSchemaAfterDrop();
        }
    }

    @Test
    void comesBetweenTheSlotAndTheDump() {
        try (Pair pair = new Pair()) {
            pair.source.sql(ORDERS + "CREATE INDEX ON orders (note)");
            pair.once(
                    FaultPoint.SLOT_CREATED,
                    () -> pair.source.sql(
                            "ALTER TABLE orders ALTER note TYPE varchar(5); ALTER TABLE orders RENAME id TO number"));
            pair.start();
            pair.assertCatchesUp();
            pair.assertSameSchemaAfterDrop();
        }
    }

    @Test
    void tablesThatChangeWhileTheSchemaIsReadDoNotMakeTheFirstCopyStartOver() {
        try (Pair pair = new Pair()) {
            pair.source.sql(ORDERS + """
                    CREATE TABLE lines (id serial PRIMARY KEY, of int REFERENCES orders, old int UNIQUE); INSERT INTO lines VALUES (1, 1, 1);
                    CREATE VIEW olds AS SELECT old FROM lines; CREATE TABLE notes (line int REFERENCES lines);
                    CREATE TABLE ev (k int PRIMARY KEY) PARTITION BY LIST (k); CREATE TABLE ev1 PARTITION OF ev FOR VALUES IN (1);
                    """);
            String slot =
                    "SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE database = current_database() AND NOT temporary";
            List<String> starts = new CopyOnWriteArrayList<>();
            pair.once(FaultPoint.SLOT_CREATED, () -> starts.add(pair.source.sql("""
                    ALTER TABLE lines RENAME old TO older; DROP TABLE ev1;
                    CREATE TABLE ev2 PARTITION OF ev FOR VALUES IN (2); INSERT INTO ev VALUES (2);
                    """ + slot)));
            pair.once(FaultPoint.TABLES_LISTED, () -> starts.add(pair.source.sql(slot)));
            pair.start();
            pair.assertCatchesUp();
            assertThat(starts).hasSize(2).containsOnly(starts.get(0));
            pair.assertSameSchemaAfterDrop();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"BATCH_WRITTEN", "BATCH_COMMITTED"})
    void isReplayedExactlyOnceAcrossAKill(FaultPoint point) {
        try (Pair pair = new Pair()) {
            pair.replicate(ORDERS);
            pair.stop();
            pair.source.sql(
                    "CREATE INDEX ON orders (note); ALTER TABLE orders ADD n serial; CREATE TABLE t AS TABLE orders; INSERT INTO t VALUES (0)");
            pair.killAt("run", point, 2);
            pair.start();
            pair.assertCatchesUp();
            pair.assertSameSchemaAfterDrop();
        }
    }

    @Test
    void offLeavesTheSourceWithoutTriggers() {
        try (Pair pair = new Pair()) {
            pair.replicateWithoutDdl(ORDERS);
            pair.source.sql("CREATE TABLE later (n serial)");
            pair.await();
            assertThat(pair.source.sql("SELECT count(*) FROM pg_event_trigger")).isEqualTo("0");
            assertThat(pair.status().warnings()).anyMatch(warning -> warning.contains("public.later"));
            assertThat(pair.subscription()
                            .check(RunOptions.builder().ddl(RunOptions.Ddl.ON).build())
                            .obstacles()
                            .toString())
                    .contains("--ddl off");
        }
    }
}
