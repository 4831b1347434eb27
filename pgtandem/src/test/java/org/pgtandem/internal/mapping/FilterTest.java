package org.pgtandem.internal.mapping;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.model.AddOptions;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.TableFilter;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;

class FilterTest {
    @Test
    void noFilterMakesTheApplicationsDdlOrWritesFail() {
        try (Pair pair = new Pair()) {
            pair.replicate(
                    "CREATE TABLE t (id int PRIMARY KEY, a int, b int, c int, hidden int); INSERT INTO t VALUES (1, 1, 1, 1, 1)",
                    RunOptions.builder().filter(TableFilter.of("t").only(List.of("id", "a", "b", "c"))));
            for (String change : List.of("RENAME c TO d", "ALTER a TYPE bigint", "DROP b")) {
                pair.source.sql("ALTER TABLE t " + change + "; UPDATE t SET d = d + 1");
                pair.await();
            }
            assertThat(pair.target.sql("TABLE t")).isEqualTo("1|1|4|");
            pair.stop();
            pair.source.sql("ALTER TABLE t DROP CONSTRAINT t_pkey; UPDATE t SET a = 2");
            pair.start();
            assertThat(pair.awaitBlocked().message()).contains("would make its UPDATEs and DELETEs fail");
        }
    }

    private static final String SCHEMA = """
            CREATE TABLE person (tenant int, id int, name text, secret text NOT NULL, PRIMARY KEY (tenant, id)) PARTITION BY HASH (id);
            CREATE TABLE person0 PARTITION OF person FOR VALUES WITH (MODULUS 2, REMAINDER 0);
            CREATE TABLE person1 PARTITION OF person FOR VALUES WITH (MODULUS 2, REMAINDER 1);
            CREATE TABLE visit (id int PRIMARY KEY, tenant int, person int, page text, FOREIGN KEY (tenant, person) REFERENCES person);
            CREATE TABLE log (level int, line text);
            INSERT INTO person SELECT i % 2, i, repeat('n', 100), 'hidden' FROM generate_series(1, 6000) i;
            INSERT INTO visit VALUES (1, 0, 2); INSERT INTO log VALUES (1, 'a'), (5, 'b'), (NULL, 'c');
            """;

    private static final TableFilter ONE_TENANT =
            TableFilter.of("person").where("tenant = 1").only(List.of("name", "id", "tenant"));

    @Test
    void copyAndStreamPickTheSameRowsAndColumns() {
        try (Pair pair = new Pair()) {
            pair.source.sql(SCHEMA);
            pair.start(RunOptions.builder()
                    .filter(ONE_TENANT)
                    .filter(TableFilter.of("log").where("level > 3 OR line = ');--?'")));
            pair.await();
            pair.source.sql("""
                    UPDATE person SET tenant = 1 - tenant WHERE id BETWEEN 10 AND 20; UPDATE person SET name = 'new', secret = 'other' WHERE id < 6;
                    INSERT INTO person VALUES (1, 9001, 'in', 'x'), (0, 9002, 'out', 'x'); UPDATE log SET level = 6 - level; INSERT INTO log VALUES (0, ');--?');
                    """);
            for (int round = 0; round < 2; round++) {
                pair.await();
                assertThat(pair.target.sql("SELECT * FROM person ORDER BY id"))
                        .isEqualTo(pair.source.sql(
                                "SELECT tenant, id, name, NULL FROM person WHERE tenant = 1 ORDER BY id"));
                assertThat(pair.target.sql("SELECT * FROM log ORDER BY level")).isEqualTo("0|);--?\n5|a");
                pair.subscription().resync(List.of("person", "log"));
            }
        }
    }

    @Test
    void aRowThatEntersWithAnUnsentLargeValueGetsIt() {
        try (Pair pair = new Pair()) {
            pair.source.sql(
                    "CREATE TABLE t (id int PRIMARY KEY, body text); ALTER TABLE t ALTER body SET STORAGE EXTERNAL; INSERT INTO t VALUES (-1, repeat('x', 9000))");
            pair.start(RunOptions.builder().filter(TableFilter.of("t").where("id > 0")));
            pair.await();
            pair.source.sql("UPDATE t SET id = 1");
            pair.assertCatchesUp();
        }
    }

    static Stream<Arguments> refused() {
        return Stream.of(
                Arguments.of(
                        TableFilter.of("visit").where("page = 'a'"),
                        "uses page, which is not part of the replica identity"),
                Arguments.of(TableFilter.of("visit").only(List.of("page")), "Add id to the list"),
                Arguments.of(TableFilter.of("log").only(List.of("level", "line")), "without a key"),
                Arguments.of(TableFilter.of("visit").only(List.of("id", "Page")), "does not have: Page"),
                Arguments.of(TableFilter.of("visit").where("id < random()"), "is not accepted"),
                Arguments.of(TableFilter.of("visit").where("true), log WHERE (true"), "not a single condition"),
                Arguments.of(TableFilter.of("visit").where("E'\\'' = '); --'"), "not a single condition"),
                Arguments.of(TableFilter.of("visits").where("id > 0"), "matches no table"));
    }

    @ParameterizedTest
    @MethodSource("refused")
    void aFilterThatIsWrongOrWouldBreakWritesIsRefused(TableFilter filter, String named) {
        try (Pair pair = new Pair()) {
            pair.source.sql(SCHEMA);
            assertThatThrownBy(() ->
                            pair.start(RunOptions.builder().filter(filter)).join())
                    .hasMessageContaining(named);
            assertThat(pair.source.leftovers()).isEmpty();
        }
    }

    @Test
    void aFilterChangesOnlyByAddingTheTableAgain() {
        try (Pair pair = new Pair()) {
            pair.source.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3)");
            pair.start(RunOptions.builder().filter(TableFilter.of("t").where("id = 1")));
            pair.await();
            pair.stop();
            TableFilter other = TableFilter.of("t").where("id = 2");
            assertThatThrownBy(
                            () -> pair.start(RunOptions.builder().filter(other)).join())
                    .hasMessageContaining("another filter");
            pair.start();
            for (List<TableFilter> filters : List.of(List.of(other), List.<TableFilter>of())) {
                pair.subscription().remove(List.of("t"));
                pair.subscription()
                        .add(List.of("t"), AddOptions.defaults().replacing(true).filtered(filters));
                pair.await();
                assertThat(pair.target.sql("TABLE t")).isEqualTo("2");
            }
        }
    }

    @Test
    void aWiderFilterLosesNoRowOfAWriterThatBeganUnderTheOldOne() {
        try (Pair pair = new Pair();
                OpenConnection writer = pair.source.connect()) {
            pair.source.sql("CREATE TABLE t (id int PRIMARY KEY)");
            pair.start(RunOptions.builder().filter(TableFilter.of("t").where("id < 0")));
            pair.await();
            pair.stop();
            pair.subscription().remove(List.of("t"));
            pair.subscription().add(List.of("t"), AddOptions.defaults().filtered(List.of(TableFilter.of("t"))));
            pair.once(FaultPoint.TRANSACTIONS_AWAITED, () -> writer.sql("BEGIN; INSERT INTO t VALUES (1)"));
            pair.start();
            pair.await();
            writer.sql("COMMIT");
            pair.assertCatchesUp();
        }
    }

    @Test
    void aTableWhoseConditionComesToBreakWritesIsUnpublished() {
        try (Pair pair = new Pair()) {
            pair.source.sql(
                    "CREATE TABLE t (id int PRIMARY KEY, v int); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1)");
            pair.start(RunOptions.builder().filter(TableFilter.of("t").where("v > 0")));
            pair.await();
            pair.source.sql("ALTER TABLE t REPLICA IDENTITY DEFAULT");
            assertThat(pair.awaitBlocked().table()).contains("public.t");
            assertThat(pair.source.sql("UPDATE t SET v = 1 RETURNING v")).isEqualTo("1");
        }
    }

    @Test
    void aTableWhoseListComesToBreakWritesIsUnpublished() {
        try (Pair pair = new Pair()) {
            pair.source.sql("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1)");
            pair.start(RunOptions.builder().filter(TableFilter.of("t").only(List.of("id"))));
            pair.await();
            pair.source.sql("ALTER TABLE t REPLICA IDENTITY FULL");
            assertThat(pair.awaitBlocked().table()).contains("public.t");
            assertThat(pair.source.sql("UPDATE t SET v = 1 RETURNING v")).isEqualTo("1");
        }
    }
}
