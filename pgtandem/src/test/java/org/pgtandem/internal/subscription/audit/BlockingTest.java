package org.pgtandem.internal.subscription.audit;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.pgtandem.testing.Conditions.eventually;

import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.model.Problem;
import org.pgtandem.model.Status;
import org.pgtandem.model.TableStatus;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;

/** What cannot be replicated blocks with an error that names it, and is never skipped silently. */
class BlockingTest {
    private static final String ORDERS =
            "CREATE TABLE orders (id int PRIMARY KEY, note text); INSERT INTO orders VALUES (1, 'one');";

    @Test
    void aConflictBlocksAtItsTransactionUntilItsCauseIsRemoved() {
        try (Pair pair = new Pair()) {
            pair.replicate(ORDERS);
            pair.stop();
            pair.target.sql("INSERT INTO orders VALUES (47, 'local')");
            pair.source.sql(
                    "INSERT INTO orders VALUES (2); INSERT INTO orders VALUES (3), (47); INSERT INTO orders VALUES (4)");
            pair.start();
            Problem problem = pair.awaitBlocked();
            assertThat(problem.table()).contains("public.orders");
            assertThat(problem.key()).contains("(id)=(47)");
            assertThat(problem.position()).isPresent();
            assertThat(problem.detail().orElseThrow()).contains("orders_pkey");
            assertThat(pair.status().state()).isEqualTo(Status.State.BLOCKED);
            assertThat(pair.tableStates()).containsEntry("public.orders", TableStatus.State.BLOCKED);
            eventually(() -> assertThat(pair.target.sql("SELECT array_agg(id ORDER BY id) FROM orders"))
                    .isEqualTo("{1,2,47}"));
            pair.target.sql("DELETE FROM orders WHERE id = 47");
            pair.assertCatchesUp();
            assertThat(pair.status().error()).isEmpty();
        }
    }

    @Test
    void anUpdateOfAMissingRowBlocksAndADeleteIsCounted() {
        try (Pair pair = new Pair()) {
            pair.replicate(ORDERS + "INSERT INTO orders VALUES (2)");
            pair.target.sql("DELETE FROM orders");
            pair.source.sql("DELETE FROM orders WHERE id = 2");
            pair.await();
            assertThat(pair.status().warnings()).anyMatch(warning -> warning.startsWith("1 rows that were deleted"));
            pair.source.sql("UPDATE orders SET note = 'new'");
            assertThat(pair.awaitBlocked().toString()).contains("UPDATE of (id)=(1)", "does not have the row");
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "ALTER TABLE orders ADD token uuid DEFAULT gen_random_uuid()",
                "ALTER TABLE orders DROP note",
                "ALTER TABLE orders RENAME note TO remark",
                "ALTER TABLE orders ALTER id TYPE bigint",
                "ALTER TABLE orders RENAME TO sales"
            })
    void withDdlOffAChangedDefinitionBlocksUntilTheTargetFollows(String change) {
        try (Pair pair = new Pair()) {
            pair.replicateWithoutDdl(ORDERS);
            pair.source.sql(change);
            assertThat(pair.awaitBlocked().table()).contains("public.orders");
            assertThat(pair.tableStates()).containsEntry("public.orders", TableStatus.State.BLOCKED);
            pair.target.sql(change);
            pair.assertCatchesUp();
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "ALTER TABLE orders ALTER note TYPE text USING upper(note)",
                "ALTER TABLE orders DROP note; ALTER TABLE orders ADD note text",
                "ALTER TABLE orders RENAME note TO remark; UPDATE orders SET remark = 'x'; ALTER TABLE orders RENAME remark TO note"
            })
    void withDdlOffAChangeThatLeavesTheSameColumnsCopiesTheTableAgain(String change) {
        try (Pair pair = new Pair()) {
            pair.replicateWithoutDdl(ORDERS);
            pair.source.sql(change);
            pair.assertCatchesUp();
        }
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            quoteCharacter = '`',
            value = {
                "CREATE TABLE p2 PARTITION OF p DEFAULT | new partition",
                "ALTER TABLE p DETACH PARTITION p1 | parent",
                "DROP TABLE p1 | dropped",
                "ALTER TYPE size RENAME VALUE 'small' TO 'tiny' | other labels"
            })
    void withDdlOffAChangeToWhatATableReadsAsBlocks(String change, String named) {
        try (Pair pair = new Pair()) {
            pair.replicateWithoutDdl(
                    "CREATE TYPE size AS ENUM ('small'); CREATE TABLE p (id int PRIMARY KEY, size size) PARTITION BY LIST (id); CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1)");
            pair.source.sql(change);
            assertThat(pair.awaitBlocked().toString()).contains(named);
        }
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            quoteCharacter = '`',
            value = {
                "SELECT pg_drop_replication_slot('NAME') | is gone",
                "SELECT pg_replication_slot_advance('NAME', pg_current_wal_lsn()) | is ahead",
                "DROP PUBLICATION NAME | was dropped",
                "DROP PUBLICATION NAME; CREATE PUBLICATION NAME FOR TABLE orders | replaced",
                "ALTER PUBLICATION NAME SET (publish = 'update'); ALTER PUBLICATION NAME SET (publish = 'insert, update, delete, truncate') | altered",
                "ALTER PUBLICATION NAME DROP TABLE orders; ALTER PUBLICATION NAME ADD TABLE orders | taken out of our publication"
            })
    void aBrokenStreamIsNeverPassedOver(String damage, String named) {
        try (Pair pair = new Pair()) {
            pair.replicate(ORDERS);
            pair.stop();
            eventually(() -> assertThat(pair.source.sql(
                            "SELECT active FROM pg_replication_slots WHERE database = current_database()"))
                    .isEqualTo("f"));
            pair.source.sql("INSERT INTO orders VALUES (2);"
                    + damage.replace("NAME", pair.source.sql("SELECT pubname FROM pg_publication")));
            assertThat(pair.tableStates())
                    .as("with no run up")
                    .containsEntry("public.orders", TableStatus.State.BLOCKED);
            pair.start();
            assertThat(pair.awaitBlocked().message()).contains(named);
            pair.stop();
            pair.subscription().drop();
            assertThat(pair.source.leftovers()).isEmpty();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"OLDEST_SOURCE", "NEWEST_SOURCE"})
    void aPublicationDroppedUnderALiveRunBlocks(Servers source) {
        try (Pair pair = new Pair(source)) {
            pair.replicate(ORDERS);
            pair.source.sql("DROP PUBLICATION " + pair.source.sql("SELECT pubname FROM pg_publication")
                    + "; INSERT INTO orders VALUES (2)");
            assertThat(pair.awaitBlocked().toString()).contains("publication");
        }
    }

    @Test
    void waitTimesOutWhileNoRunIsUp() {
        try (Pair pair = new Pair()) {
            assertThatThrownBy(() -> pair.subscription().await(Duration.ofMillis(100)))
                    .hasMessageContaining("no such subscription");
            pair.replicate(ORDERS);
            pair.stop();
            assertThatThrownBy(() -> pair.subscription().await(Duration.ofMillis(100)))
                    .hasMessageContaining("No `run` is up");
        }
    }
}
