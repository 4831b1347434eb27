package org.pgtandem.internal.subscription.sync;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.RunOptions;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.RepeatingStatement;
import org.pgtandem.testing.Servers;

/** What {@code wait} does for large objects and unlogged tables. */
class UnstreamedDataTest {
    private static final String SCHEMA = """
            CREATE UNLOGGED TABLE queue (id int PRIMARY KEY, body jsonb);
            CREATE UNLOGGED TABLE job (id serial PRIMARY KEY, queue int NOT NULL REFERENCES queue ON DELETE CASCADE);
            CREATE UNLOGGED TABLE keyless (n int);
            INSERT INTO queue VALUES (1, '1'), (2, '2'); INSERT INTO job (queue) VALUES (1), (2); INSERT INTO keyless VALUES (1), (1);
            SELECT lo_from_bytea(701, 'first');
            """;

    private static final String OBJECTS =
            "SELECT oid, lo_get(oid), obj_description(oid, 'pg_largeobject') FROM pg_largeobject_metadata ORDER BY 1";

    private static void assertAllCatchesUp(Pair pair) {
        pair.assertCatchesUp();
        assertThat(pair.target.sql(OBJECTS)).isEqualTo(pair.source.sql(OBJECTS));
    }

    @Test
    void everyKindOfWriteArrivesAndNothingIsCopiedWithoutOne() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE);
                OpenConnection writer = pair.source.connect()) {
            pair.replicate(SCHEMA);
            String versions = """
                    SELECT sum(attempt) FROM pgtandem.tables UNION ALL SELECT xmin::text::int8 FROM pg_largeobject_metadata
                    UNION ALL SELECT count(equal_fingerprint) FROM pgtandem.tables""";
            String before = pair.target.sql(versions);
            assertThat(before).endsWith("\n3");
            writer.sql("BEGIN; UPDATE queue SET body = '3' WHERE id = 1; SELECT lo_put(701, 0, 'F')");
            pair.stop();
            pair.start();
            pair.await();
            assertThat(pair.target.sql(versions)).isEqualTo(before);

            writer.sql("COMMIT");
            assertAllCatchesUp(pair);
            for (String change : List.of(
                    "SET track_counts = off; DELETE FROM queue WHERE id = 2; SELECT lo_unlink(701), lo_from_bytea(702, 'next')",
                    "TRUNCATE keyless; INSERT INTO keyless VALUES (1), (2); SELECT lo_unlink(702)",
                    "CREATE TABLE late (n int); INSERT INTO late VALUES (1); ALTER TABLE late SET UNLOGGED; INSERT INTO late VALUES (2)")) {
                // The second wait after a repair stores the fingerprint that the change must then get past.
                pair.await();
                pair.source.sql(change);
                assertAllCatchesUp(pair);
            }
            pair.target.sql("UPDATE queue SET body = 'null'");
            pair.source.sql("INSERT INTO job (queue) VALUES (1); INSERT INTO keyless VALUES (3)");
            assertAllCatchesUp(pair);
            assertThat(pair.target.sql("""
                            SELECT string_agg(table_name, ',' ORDER BY table_name) FROM pgtandem.tables GROUP BY copy_group ORDER BY 1""")).as("tables that shared a snapshot").isEqualTo("job,queue\nkeyless\nlate");
        }
    }

    @Test
    void aWaitEndsUnderSteadyWritesAndReadersKeepRowsAndKeys() {
        try (Pair pair = new Pair()) {
            // The two tables of the foreign key are copied under different snapshots, and disagree.
            pair.once(
                    FaultPoint.TABLE_READY,
                    () -> pair.source.sql(
                            "DELETE FROM queue; INSERT INTO queue VALUES (3, '3'), (4, '4'); INSERT INTO job (queue) VALUES (3), (4)"));
            pair.replicate(SCHEMA + "DROP TABLE keyless", RunOptions.builder().jobs(1));
            pair.source.sql("CREATE UNLOGGED TABLE keyless (n int); INSERT INTO keyless VALUES (1)");
            pair.await();
            try (RepeatingStatement writer = new RepeatingStatement(pair.source, """
                            INSERT INTO queue SELECT max(id) + 1, '0' FROM queue; INSERT INTO job (queue) SELECT max(id) FROM queue;
                            DELETE FROM queue WHERE id = (SELECT min(id) FROM queue);
                            DELETE FROM keyless; INSERT INTO keyless SELECT max(id) FROM queue; SELECT lo_from_bytea(0, 'more')""");
                    RepeatingStatement reader = new RepeatingStatement(pair.target, """
                            SELECT (SELECT count(*) FROM job JOIN queue q ON q.id = queue) = 2 AND (SELECT count(*) FROM keyless) > 0
                                AND EXISTS (SELECT FROM pg_constraint WHERE contype = 'f' AND conrelid = 'job'::regclass AND convalidated)""")) {
                for (int round = 0; round < 3; round++) {
                    writer.awaitMore(5);
                    String[] seen = pair.source
                            .sql("SELECT max(id), (SELECT max(oid) FROM pg_largeobject_metadata) FROM queue")
                            .split("\\|", -1);
                    pair.await();
                    assertThat(pair.target.sql(
                                    "SELECT max(id) >= %s, lo_get(%s) = 'more' FROM queue".formatted(seen[0], seen[1])))
                            .isEqualTo("t|t");
                }
                assertThat(reader.outcomes()).containsOnly("t");
            }
            assertAllCatchesUp(pair);
        }
    }

    @Test
    void whatCannotBeRefreshedIsNamedAndTheReverseSubscriptionRefreshesToo() {
        try (Pair pair = new Pair()) {
            pair.replicate(SCHEMA);
            pair.target.sql("SELECT lo_from_bytea(703, 'own')");
            pair.source.sql("SELECT lo_from_bytea(703, 'source')");
            assertThat(pair.awaitBlocked().message()).contains("large objects", "703");
            pair.target.sql("SELECT lo_unlink(703); CREATE UNIQUE INDEX strict ON job (queue)");
            pair.source.sql("INSERT INTO job (queue) VALUES (1)");
            assertThat(pair.awaitBlocked().message()).contains("public.job");
            pair.target.sql("DROP INDEX strict");
            assertAllCatchesUp(pair);

            pair.cutover(CutoverOptions.defaults().withReverse(true));
            pair.target.sql(
                    "DELETE FROM queue WHERE id = 1; SELECT lo_put(701, 0, 'F'), lo_unlink(703), lo_from_bytea(704, 'back')");
            assertAllCatchesUp(pair);
        }
    }
}
