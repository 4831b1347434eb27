package org.pgtandem.internal.mapping;

import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.testing.Conditions.eventually;

import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.TableFilter;
import org.pgtandem.model.VerifyOptions;
import org.pgtandem.testing.Pair;

/**
 * Replicates into tables that have other names on the target. Tables and sequences with the source's names and definitions
 * stand there as decoys, so code that bypasses the mapping finds one, and either changes it or reports its rows.
 */
class RenamingTest {
    private static final String TABLE = """
            CREATE %s TABLE %s (id serial PRIMARY KEY, note text, doubled int GENERATED ALWAYS AS (id * 2) STORED);
            """;

    private static final String DECOY_STATE = """
            SELECT relname, relfilenode, c.xmin, reltuples, pg_stat_get_analyze_count(oid) FROM pg_class c
            WHERE relnamespace = 'public'::regnamespace ORDER BY 1;
            SELECT xmin, ctid, * FROM public.orders;
            SELECT last_value, is_called FROM public.orders_id_seq;
            """;

    private final Pair pair = new Pair();
    private String decoyBefore = "";

    @AfterEach
    void theDecoyIsUntouched() {
        try (pair) {
            assertThat(pair.target.sql(DECOY_STATE)).contains("decoy").isEqualTo(decoyBefore);
        }
    }

    @Test
    void theFirstCopyAndTheChangesBufferedDuringItReachTheRenamedTable() {
        createTables("", 20_000);
        pair.once(FaultPoint.RANGE_COPIED, () -> changeAndAwaitBuffer("DELETE FROM orders WHERE id % 100 = 0"));
        pair.once(
                FaultPoint.ROWS_LOADED,
                () -> changeAndAwaitBuffer(
                        "UPDATE orders SET note = 'late' WHERE id < 50; INSERT INTO orders (note) VALUES ('new')"));

        pair.start(options());

        assertReplicated(19_801);
        assertThat(pair.tableStates()).containsOnlyKeys("public.orders");
    }

    @Test
    void aCopyThatWasCutShortResumesInTheRenamedTable() {
        createTables("", 20_000);
        pair.once(FaultPoint.RANGE_COPIED, () -> {
            changeAndAwaitBuffer("DELETE FROM orders WHERE id % 100 = 0");
            throw Failures.transientFailure("cut short by the test");
        });

        pair.start(options().jobs(1));

        assertReplicated(19_800);
    }

    @Test
    void theStreamAndTruncateReachTheRenamedTable() {
        replicate("", 10, options());

        pair.source.sql("""
                INSERT INTO orders (note) VALUES ('a'), ('b');
                UPDATE orders SET id = -id, note = 'moved' WHERE id = 3;
                DELETE FROM orders WHERE id = 4;
                """);
        assertReplicated(11);

        pair.source.sql("TRUNCATE orders; INSERT INTO orders (note) VALUES ('after')");
        assertReplicated(1);
    }

    @Test
    void aResyncReplacesTheRowsOfTheRenamedTable() {
        replicate("", 20_000, options());
        pair.target.sql("UPDATE crm.purchases SET note = 'wrong' WHERE id < 100");

        pair.subscription().resync(List.of("public.orders"));

        assertReplicated(20_000);
    }

    @Test
    void verifyComparesAndRepairsTheRenamedTable() {
        replicate("", 1000, options());
        pair.assertVerifies();
        pair.target.sql("""
                UPDATE crm.purchases SET note = 'wrong' WHERE id = 1;
                DELETE FROM crm.purchases WHERE id = 2;
                INSERT INTO crm.purchases VALUES (-1, 'extra');
                """);

        assertThat(pair.verify(VerifyOptions.defaults()).comparisons())
                .filteredOn(comparison -> !comparison.isEqual())
                .singleElement()
                .satisfies(table -> assertThat(table.differing()).isEqualTo(3));

        pair.verify(VerifyOptions.defaults().repairing(true));
        assertReplicated(1000);
        pair.assertVerifies();
    }

    @Test
    void aConflictNamesTheSourcesTableAndARepairGetsPastIt() {
        replicate("", 10, options());
        pair.target.sql("INSERT INTO crm.purchases VALUES (11, 'in the way')");

        pair.source.sql("INSERT INTO orders (note) VALUES ('new')");
        assertThat(pair.awaitBlocked().table()).contains("public.orders");

        pair.verify(VerifyOptions.defaults().repairing(true));
        assertReplicated(11);
    }

    @Test
    void theReverseSubscriptionInvertsTheMapping() {
        replicate("", 10, options());

        pair.cutover(CutoverOptions.defaults().withReverse(true));
        pair.target.sql("INSERT INTO crm.purchases (note) VALUES ('back')");

        eventually(() -> assertThat(pair.source.sql("SELECT id FROM orders WHERE note = 'back'"))
                .isEqualTo("11"));
    }

    @Test
    void anUnloggedTableIsComparedAndRepairedUnderItsTargetName() {
        replicate("UNLOGGED", 10, options());

        pair.source.sql("DELETE FROM orders WHERE id = 1");

        assertReplicated(9);
    }

    @Test
    void aFilterAppliesTogetherWithTheNewName() {
        createTables("", 10);
        pair.start(options().filter(TableFilter.of("orders").where("id % 2 = 0")));
        pair.await();

        pair.source.sql("INSERT INTO orders (note) VALUES ('odd'), ('even')");
        pair.await();

        assertThat(pair.target.sql("SELECT string_agg(id::text, ' ' ORDER BY id) FROM crm.purchases"))
                .isEqualTo("2 4 6 8 10 12");
        pair.assertVerifies();
    }

    @Test
    void ddlBlocksUntilItHasBeenRunByHand() {
        replicate("", 10, options());

        pair.source.sql("ALTER TABLE orders ALTER note SET DEFAULT 'none'; INSERT INTO orders DEFAULT VALUES");
        assertThat(pair.awaitBlocked().message()).contains("other names");

        pair.target.sql("ALTER TABLE crm.purchases ALTER note SET DEFAULT 'none'");
        pair.subscription().skip();
        assertReplicated(11);
    }

    private void createTables(String persistence, int rows) {
        pair.source.sql(TABLE.formatted(persistence, "orders")
                + "INSERT INTO orders (note) SELECT md5(n::text) FROM generate_series(1, " + rows + ") n");
        pair.target.sql(TABLE.formatted(persistence, "orders") + "INSERT INTO orders (note) VALUES ('decoy');"
                + "CREATE SCHEMA crm;" + TABLE.formatted(persistence, "crm.purchases"));
        pair.rename(new TableName("public", "orders"), new TableName("crm", "purchases"));
        pair.rename(new TableName("public", "orders_id_seq"), new TableName("crm", "purchases_id_seq"));
        decoyBefore = pair.target.sql(DECOY_STATE);
    }

    private void replicate(String persistence, int rows, RunOptions.Builder options) {
        createTables(persistence, rows);
        pair.start(options);
        assertReplicated(rows);
    }

    private static RunOptions.Builder options() {
        return RunOptions.builder().noSchema(true);
    }

    private void changeAndAwaitBuffer(String script) {
        String blocks = "SELECT count(*) FROM pgtandem.kept";
        String before = pair.target.sql(blocks);
        pair.source.sql(script);
        eventually(() -> assertThat(pair.target.sql(blocks)).isNotEqualTo(before));
    }

    private void assertReplicated(int rows) {
        String contents = """
                SELECT count(*) || ' rows ' || md5(string_agg(t::text, ',' ORDER BY id)) FROM %1$s t;
                SELECT last_value, is_called FROM %1$s_id_seq;
                """;
        pair.await();
        assertThat(pair.target.sql(contents.formatted("crm.purchases")))
                .startsWith(rows + " rows")
                .isEqualTo(pair.source.sql(contents.formatted("orders")));
    }
}
