package org.pgtandem.internal.target.follow;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.testing.Conditions.eventually;

import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.model.RunOptions;
import org.pgtandem.testing.OrdinaryOwner;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;

/** A source on which our role owns the tables, and may not create event triggers. */
class WithoutTriggersTest {
    private final OrdinaryOwner sides = new OrdinaryOwner(Servers.NEWEST_SOURCE);
    private final Pair pair = sides.pair;

    @BeforeEach
    void replicate() {
        assertThat(pair.subscription().check(RunOptions.defaults()).warnings().toString())
                .contains("may not create event triggers");
        pair.replicate("""
                CREATE TABLE orders (id int PRIMARY KEY, note text); INSERT INTO orders VALUES (1, 'a'); CREATE INDEX by_note ON orders (note);
                CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1); INSERT INTO p VALUES (1);
                CREATE VIEW notes AS SELECT note FROM orders; CREATE MATERIALIZED VIEW counted AS SELECT count(*) FROM orders;
                """);
    }

    @AfterEach
    void close() {
        sides.close();
    }

    @Test
    void newTablesColumnsAndSequencesComeFromTheCatalog() {
        pair.source.sql("""
                ALTER TABLE orders ADD token uuid NOT NULL DEFAULT gen_random_uuid(), ADD n serial, ADD m int GENERATED ALWAYS AS IDENTITY;
                INSERT INTO orders (id) VALUES (2); ALTER TABLE p ADD at timestamptz DEFAULT now();
                CREATE TABLE p2 PARTITION OF p DEFAULT; INSERT INTO p VALUES (2);
                CREATE TABLE lines (id serial, "order" int REFERENCES orders); INSERT INTO lines ("order") VALUES (1);
                CREATE SEQUENCE loose; SELECT nextval('loose'); REFRESH MATERIALIZED VIEW counted;
                """);
        pair.assertCatchesUp();
        pair.source.sql("ALTER TABLE orders ALTER token TYPE uuid USING gen_random_uuid()");
        pair.assertCatchesUp();
        pair.assertSameSchemaAfterDrop();
    }

    @Test
    void aSequenceThatOnlyARemovedTableUsesDoesNotBlock() {
        pair.source.sql("CREATE SEQUENCE numbers; CREATE TABLE gone (id int DEFAULT nextval('numbers'))");
        pair.await();
        pair.subscription().remove(List.of("gone"));
        pair.await();
        pair.source.sql("ALTER SEQUENCE numbers INCREMENT 5");
        pair.await();
        pair.source.sql("DROP TABLE gone");
        pair.await();
        assertThat(pair.target.sql("SELECT increment_by FROM pg_sequences WHERE sequencename = 'numbers'"))
                .isEqualTo(pair.source.sql("SELECT 5"));
    }

    @Test
    void waitBringsAConcurrentRefreshThatTheStatisticsDoNotShowAndTheMarkOfCluster() {
        pair.source.sql("CREATE UNIQUE INDEX ON counted (count)");
        pair.await();
        sides.admin.source.sql(
                "SET track_counts = off; INSERT INTO orders VALUES (2, 'b'); REFRESH MATERIALIZED VIEW CONCURRENTLY counted; CLUSTER orders USING by_note");
        pair.await();
        assertThat(pair.target.sql(
                        "SELECT count || ' ' || indexrelid::regclass FROM counted, pg_index WHERE indisclustered"))
                .isEqualTo("2 by_note");
    }

    @Test
    void aChangeFollowsWithoutAWait() {
        pair.source.sql("CREATE INDEX by_both ON orders (id, note)");
        eventually(() ->
                assertThat(pair.target.sql("SELECT to_regclass('by_both')")).isEqualTo("by_both"));
    }

    @Test
    void whatOnlyTheTargetHasBlocksADropUntilTheGivenSqlIsRun() {
        pair.target.sql("CREATE VIEW report AS SELECT note FROM orders");
        pair.source.sql("ALTER TABLE orders DROP note CASCADE; INSERT INTO orders VALUES (2)");

        String hint = pair.awaitBlocked().hint().orElseThrow();

        assertThat(pair.target.sql("SELECT count(*) FROM report")).isEqualTo("2");
        pair.target.sql(hint.lines().filter(line -> line.endsWith(";")).collect(joining()));
        pair.assertCatchesUp();
        pair.assertSameSchemaAfterDrop();
    }

    @Test
    void aStatementThatTheTargetRefusesCanBeSkipped() {
        pair.target.sql("INSERT INTO orders VALUES (-1, 'a')");
        pair.source.sql("CREATE UNIQUE INDEX one_note ON orders (note); COMMENT ON TABLE p IS 'follows all the same'");
        assertThat(pair.awaitBlocked().toString()).contains("CREATE UNIQUE INDEX one_note", "is duplicated");

        pair.subscription().skip();

        pair.target.sql("DELETE FROM orders WHERE id < 0");
        pair.assertCatchesUp();
        assertThat(pair.target.sql("SELECT to_regclass('one_note') IS NULL, obj_description('p'::regclass)"))
                .isEqualTo("t|follows all the same");
    }

    @Test
    void theTargetsOwnIndexAndColumnStay() {
        pair.target.sql("CREATE INDEX own ON orders (id, note); ALTER TABLE orders ADD seen bool DEFAULT true");
        pair.source.sql(
                "ALTER TABLE orders RENAME note TO remark; ALTER TABLE orders ADD n int; INSERT INTO orders VALUES (2, 'b', 3)");
        pair.await();
        assertThat(pair.target.sql("SELECT id, remark, n, seen, to_regclass('own') FROM orders WHERE id = 2"))
                .isEqualTo("2|b|3|t|own");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aRemovedTableStaysWithItsSequencesAndViewsWhenTheSourceDropsIt(boolean asBacklog) {
        pair.source.sql("""
                CREATE TABLE kept (id serial PRIMARY KEY, n int GENERATED ALWAYS AS IDENTITY); INSERT INTO kept DEFAULT VALUES;
                CREATE VIEW shown AS TABLE kept; CREATE VIEW outer_view AS TABLE shown
                """);
        pair.await();
        if (asBacklog) {
            pair.stop();
        }
        pair.subscription().remove(List.of("kept"));
        pair.source.sql("DROP TABLE kept CASCADE");
        if (asBacklog) {
            pair.start();
        }
        pair.await();
        assertThat(pair.target.sql("INSERT INTO kept DEFAULT VALUES; SELECT count(n) FROM outer_view"))
                .isEqualTo("2");
    }

    @Test
    void aRemovedPartitionBlocksTheDropOfItsParent() {
        pair.source.sql("CREATE TABLE p2 PARTITION OF p DEFAULT");
        pair.await();
        pair.subscription().remove(List.of("p1"));
        pair.await();
        pair.source.sql("DROP TABLE p");
        assertThat(pair.awaitBlocked().toString()).contains("p1");
        assertThat(pair.target.sql("TABLE p1")).isEqualTo("1");
    }

    @Test
    void aRenameOntoTheTargetsOwnTableCannotBeSkipped() {
        pair.target.sql("CREATE TABLE archive (id int PRIMARY KEY, note text); INSERT INTO archive VALUES (7, 'own')");
        pair.source.sql("ALTER TABLE orders RENAME TO archive; INSERT INTO archive VALUES (2, 'b')");
        assertThat(pair.awaitBlocked().toString()).contains("archive").doesNotContain("skip");
        pair.subscription().skip();
        pair.awaitBlocked();
        assertThat(pair.target.sql("TABLE archive; DROP TABLE archive")).isEqualTo("7|own");
        eventually(pair::assertCatchesUp);
    }

    @Test
    void withoutAStoredModelASwapOfNamesBlocksInsteadOfMixingRows() {
        pair.source.sql(
                "CREATE TABLE one (id int PRIMARY KEY); CREATE TABLE two (id int PRIMARY KEY); INSERT INTO one VALUES (1); INSERT INTO two VALUES (2)");
        pair.await();
        pair.stop();
        pair.target.sql("DELETE FROM pgtandem.model");
        String swap = "ALTER TABLE one RENAME TO t; ALTER TABLE two RENAME TO one; ALTER TABLE t RENAME TO two;";
        pair.source.sql(swap + "INSERT INTO one VALUES (22)");
        pair.start();
        pair.awaitBlocked();
        assertThat(pair.target.sql("TABLE one")).isEqualTo("1");
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "CREATE VIEW report AS SELECT 1 AS n | CREATE VIEW report AS SELECT 2 AS n | DROP VIEW report",
                "ALTER TABLE orders ADD report text; UPDATE orders SET report = 'own' | ALTER TABLE orders ADD report text | ALTER TABLE orders DROP report"
            })
    void aNewObjectDoesNotTakeOverTheTargetsOwnOfThatName(String onTarget, String onSource, String remedy) {
        pair.target.sql(onTarget);
        pair.source.sql(onSource);
        assertThat(pair.awaitBlocked().message()).contains("its own", "report");
        pair.target.sql(remedy);
        pair.assertCatchesUp();
        pair.assertSameSchemaAfterDrop();
    }

    @Test
    void aMigrationThatAUserHasRunOnTheTargetFirstIsNotRepeated() {
        String migration =
                "ALTER TABLE orders ADD paid bool DEFAULT true, ADD tags int[] DEFAULT '{1}', ADD n int; CREATE INDEX ON orders (n); CREATE VIEW paid AS SELECT paid FROM orders";
        pair.target.sql(migration);
        pair.source.sql(migration);
        pair.assertCatchesUp();
        pair.assertSameSchemaAfterDrop();
    }

    @Test
    void aConflictStaysOneWhileItsTableChanges() {
        pair.target.sql("INSERT INTO orders VALUES (2, 'own')");
        pair.source.sql("INSERT INTO orders VALUES (2, 'b'); ALTER TABLE orders ALTER note SET NOT NULL");
        assertThat(pair.awaitBlocked().toString()).contains("(id)=(2)");
        assertThat(pair.target.sql("SELECT note FROM orders WHERE id = 2")).isEqualTo("own");
    }

    @Test
    void aChangeThatCameWhileTheSlotWasLostFollowsAResync() {
        pair.stop();
        pair.source.sql("""
                SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = current_database();
                ALTER TABLE orders ADD n int DEFAULT 4; CREATE INDEX by_n ON orders (n); CREATE TABLE later (id int PRIMARY KEY)
                """);
        pair.subscription().resyncAll();
        pair.start();
        pair.assertCatchesUp();
        pair.source.sql("ALTER TABLE orders RENAME n TO m");
        pair.assertCatchesUp();
        pair.assertSameSchemaAfterDrop();
    }
}
