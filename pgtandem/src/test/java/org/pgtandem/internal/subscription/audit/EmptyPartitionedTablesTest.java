package org.pgtandem.internal.subscription.audit;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.pgtandem.model.AddOptions;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.TableFilter;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;

/** Partitioned tables that have no partitions, and so no rows that would bring them to the target. */
class EmptyPartitionedTablesTest {
    private static final String PARTITIONED =
            "SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class WHERE relkind = 'p'";

    @Test
    void theyComeWithAllThatIsTheirsAndStayWhenTheLastPartitionGoes() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE)) {
            pair.replicate("""
                    CREATE TABLE kinds (id int PRIMARY KEY); INSERT INTO kinds VALUES (1);
                    CREATE TABLE events (id serial PRIMARY KEY, kind int REFERENCES kinds) PARTITION BY RANGE (id);
                    CREATE INDEX ON events (kind); GRANT SELECT ON events TO PUBLIC; CREATE VIEW latest AS SELECT max(id) FROM events;
                    CREATE TABLE remarks (event int REFERENCES events);
                    CREATE TABLE logs (region int, day int, PRIMARY KEY (region, day)) PARTITION BY LIST (region);
                    CREATE TABLE logs_1 PARTITION OF logs FOR VALUES IN (1) PARTITION BY RANGE (day);
                    CREATE TABLE logs_2 PARTITION OF logs FOR VALUES IN (2); INSERT INTO logs VALUES (2, 1);
                    """);
            assertThat(pair.target.sql(PARTITIONED)).isEqualTo("events logs logs_1");
            pair.source.sql("""
                    CREATE TABLE events_1 PARTITION OF events DEFAULT; INSERT INTO events (kind) VALUES (1);
                    DROP TABLE logs_2; ALTER TABLE logs ADD note text;
                    """);
            pair.assertCatchesUp();
            pair.assertVerifies();
            pair.assertSameSchemaAfterDrop();
        }
    }

    @Test
    void theyAreSelectedAddedAndRemovedLikeOtherTables() {
        try (Pair pair = new Pair()) {
            pair.replicate("""
                    CREATE TABLE chosen (id int PRIMARY KEY) PARTITION BY RANGE (id);
                    CREATE TABLE added (id int PRIMARY KEY) PARTITION BY RANGE (id);
                    CREATE TABLE added_low PARTITION OF added FOR VALUES FROM (0) TO (10) PARTITION BY HASH (id);
                    CREATE TABLE other (id int) PARTITION BY RANGE (id);
                    """, RunOptions.builder().table("chosen"));
            assertThat(pair.target.sql(PARTITIONED)).isEqualTo("chosen");

            assertThat(pair.subscription().add(List.of("added"), AddOptions.defaults()))
                    .contains("public.added");
            assertThat(pair.subscription().remove(List.of("chosen"))).containsExactly("public.chosen");
            pair.await();
            assertThat(pair.target.sql(PARTITIONED)).isEqualTo("added added_low chosen");

            pair.source.sql("""
                    CREATE TABLE chosen_all PARTITION OF chosen DEFAULT; INSERT INTO chosen VALUES (1);
                    CREATE TABLE low PARTITION OF added_low FOR VALUES WITH (MODULUS 1, REMAINDER 0); INSERT INTO added VALUES (2);
                    """);
            pair.await();
            assertThat(pair.target.sql("TABLE chosen; TABLE added; SELECT count(*) FROM pg_index WHERE NOT indisvalid"))
                    .isEqualTo("2\n0");
        }
    }

    @Test
    void theFenceOfASelectionClosesThemForTheirLaterPartitions() {
        try (Pair pair = new Pair()) {
            pair.replicate(
                    """
                    CREATE TABLE moved (id int PRIMARY KEY) PARTITION BY RANGE (id);
                    CREATE TABLE shared (tenant int PRIMARY KEY) PARTITION BY LIST (tenant);
                    CREATE TABLE shared_7 PARTITION OF shared FOR VALUES IN (7) PARTITION BY HASH (tenant);
                    """, RunOptions.builder().filter(TableFilter.of("shared").where("tenant = 1")));
            pair.cutover(CutoverOptions.defaults().withFence(CutoverOptions.Fence.SELECTION));

            assertThatThrownBy(() -> pair.source.sql("CREATE TABLE late PARTITION OF moved DEFAULT"))
                    .hasMessageContaining("fenced");
            pair.source.sql("CREATE TABLE shared_rest PARTITION OF shared DEFAULT; INSERT INTO shared VALUES (2)");
            assertThatThrownBy(() -> pair.source.sql("INSERT INTO shared VALUES (1)"))
                    .hasMessageContaining("fenced");
        }
    }
}
