package org.pgtandem.internal.subscription.audit;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.pgtandem.model.RunOptions;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;

/** A source on which our role owns the tables, and may not create event triggers. */
class WithoutTriggersTest {
    private Pair admin;
    private Pair pair;

    @BeforeAll
    static void createRole() {
        new Db(Servers.NEWEST_SOURCE.get(), "postgres", "postgres").sql("CREATE ROLE ordinary LOGIN REPLICATION");
    }

    @BeforeEach
    void replicate() {
        admin = new Pair();
        admin.source.sql("ALTER DATABASE " + admin.source.name() + " OWNER TO ordinary");
        pair = new Pair(admin.source.as("ordinary"), admin.target);
        pair.target.sql(
                "DO 'BEGIN CREATE ROLE ordinary; EXCEPTION WHEN duplicate_object THEN NULL; END'; ALTER DATABASE "
                        + pair.target.name() + " OWNER TO ordinary");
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
        pair.stop();
        admin.close();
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

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "CREATE UNIQUE INDEX one_note ON orders (note) | index public.one_note: only on the source",
                "GRANT SELECT ON orders TO PUBLIC | table public.orders: SELECT for PUBLIC",
                "ALTER VIEW notes SET (security_barrier) | view public.notes: option security_barrier",
                "ALTER DEFAULT PRIVILEGES FOR ROLE ordinary GRANT SELECT ON TABLES TO PUBLIC | default acl",
                "CREATE SCHEMA more | schema more: only on the source",
                "DROP INDEX by_note | index public.by_note: only on the target",
                "CREATE OR REPLACE VIEW notes AS SELECT note FROM orders WHERE id > 0 | view public.notes: ",
                "ALTER TABLE orders RENAME note TO remark | no column remark"
            })
    void anyOtherChangeBlocksUntilTheTargetFollows(String change, String named) {
        pair.source.sql(change);
        assertThat(pair.awaitBlocked().toString()).contains(named);
        pair.target.sql(change);
        pair.assertCatchesUp();
    }

    @Test
    void waitBringsAConcurrentRefreshThatTheStatisticsDoNotShowAndTheMarkOfCluster() {
        pair.source.sql("CREATE UNIQUE INDEX ON counted (count)");
        pair.target.sql("CREATE UNIQUE INDEX ON counted (count)");
        pair.await();
        admin.source.sql(
                "SET track_counts = off; INSERT INTO orders VALUES (2, 'b'); REFRESH MATERIALIZED VIEW CONCURRENTLY counted; CLUSTER orders USING by_note");
        pair.await();
        assertThat(pair.target.sql(
                        "SELECT count || ' ' || indexrelid::regclass FROM counted, pg_index WHERE indisclustered"))
                .isEqualTo("2 by_note");
    }

    @Test
    void aChangeCanBeSkipped() {
        pair.source.sql("ALTER TABLE orders ALTER note SET DEFAULT 'none'");
        assertThat(pair.awaitBlocked().toString()).contains("public.orders.note: default");
        pair.subscription().skip();
        pair.assertCatchesUp();
    }
}
