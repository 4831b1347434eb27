package org.pgtandem.internal.subscription.cutover;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.pgtandem.Subscription;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.CutoverResult;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.Status;
import org.pgtandem.model.TableFilter;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Bank;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.RepeatingStatement;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.WriteProbe;

class ReverseSubscriptionTest {
    private static final CutoverOptions REVERSE = CutoverOptions.defaults().withReverse(true);
    private static final CutoverOptions FAILBACK = CutoverOptions.defaults().withFailback(true);

    @Test
    void replicatesRowsDdlAndSequencesToAnOlderVersionAndFailsBack() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE)) {
            pair.replicate(Bank.SCHEMA + WriteProbe.SCHEMA + "SELECT lo_from_bytea(601, 'first');");
            try (RepeatingStatement traffic = Bank.traffic(pair.source)) {
                traffic.awaitMore(20);
                pair.cutover(REVERSE);
            }
            String files = "SELECT string_agg(xmin::text, ',' ORDER BY id) FROM journal";
            String before = pair.source.sql(files);
            pair.assertCatchesUp();
            assertThat(pair.source.sql(files)).as("no copy and no echo").isEqualTo(before);
            assertThat(pair.status().reversed()).isTrue();
            assertThat(pair.status().state()).isEqualTo(Status.State.CUT_OVER);
            pair.target.sql("""
                    ALTER TABLE account ADD opened date DEFAULT '2020-01-01';
                    CREATE TABLE card (id serial PRIMARY KEY, account int REFERENCES account);
                    INSERT INTO card (account) VALUES (1), (2);
                    CALL pay(1, 5);
                    DELETE FROM journal WHERE id = 3;
                    UPDATE branch SET total = (SELECT sum(amount) FROM journal);
                    SELECT lo_put(601, 0, 'FIRST');
                    """);
            pair.assertCatchesUp();
            assertThatThrownBy(() -> pair.source.sql("SET default_transaction_read_only = off; DELETE FROM card"))
                    .hasMessageContaining("fenced");
            try (RepeatingStatement traffic = Bank.traffic(pair.target)) {
                traffic.awaitMore(20);
                assertChangesNothing(pair, REVERSE);
                pair.cutover(FAILBACK.withReverse(true));
            }
            assertChangesNothing(pair, FAILBACK.withReverse(true));
            WriteProbe.assertOnlyWritable(pair.source, pair.target);
            assertThat(pair.source.sql("SELECT encode(lo_get(601), 'escape')")).isEqualTo("FIRST");
            pair.source.sql("CALL pay(2, 7); INSERT INTO card (account) VALUES (3); CREATE INDEX ON card (account)");
            pair.assertCatchesUp();
            assertThat(pair.status().reversed()).isFalse();
            pair.cutover(REVERSE);
            assertChangesNothing(pair, REVERSE);
            pair.target.sql("CALL pay(3, 9)");
            pair.assertCatchesUp();
            assertThatThrownBy(() -> pair.subscription().drop()).hasMessageContaining("is running");
            pair.stop();
            pair.subscription().dropAndUnfence();
            WriteProbe.assertClean(pair.source);
            WriteProbe.assertClean(pair.target);
        }
    }

    @Test
    void ddlThatTheOlderVersionLacksBlocks() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE)) {
            pair.replicate(WriteProbe.SCHEMA);
            pair.cutover(REVERSE);
            pair.target.sql("CREATE UNIQUE INDEX ON door (id) NULLS NOT DISTINCT; INSERT INTO door VALUES (1)");
            assertThat(pair.awaitBlocked().message()).contains("CREATE INDEX");
            assertThat(pair.status().state()).isEqualTo(Status.State.BLOCKED);
            assertThatThrownBy(() -> pair.cutover(FAILBACK)).hasMessageContaining("blocked");
            pair.subscription().skip();
            pair.assertCatchesUp();
        }
    }

    @Test
    void followsDdlThatComesDuringThePreparation() {
        try (Pair pair = new Pair()) {
            pair.replicate(
                    WriteProbe.SCHEMA
                            + "CREATE TABLE old (id int); CREATE TABLE wide (id int PRIMARY KEY); CREATE UNLOGGED TABLE scratch (id int)");
            pair.once(FaultPoint.CUTOVER_WAY_BACK_MADE, () -> pair.source.sql("""
                    DROP TABLE old;
                    ALTER TABLE wide ADD note text;
                    CREATE TABLE fresh (id serial);
                    INSERT INTO fresh DEFAULT VALUES;
                    """));
            pair.cutover(REVERSE);
            pair.target.sql(
                    "INSERT INTO wide VALUES (1, 'n'); INSERT INTO fresh DEFAULT VALUES; UPDATE fresh SET id = id + 10; INSERT INTO scratch VALUES (1)");
            pair.await();
            assertThat(pair.status().tables())
                    .allSatisfy(table -> assertThat(table.copiedRows()).isZero());
            pair.cutover(FAILBACK);
            pair.assertCatchesUp();
            assertThat(pair.status().state()).isEqualTo(Status.State.CUT_OVER);
            WriteProbe.assertOnlyWritable(pair.source, pair.target);
            assertChangesNothing(pair, FAILBACK);
            assertThatThrownBy(() -> pair.cutover(REVERSE))
                    .hasMessageContaining("cannot cut over, since nothing replicates");
        }
    }

    @Test
    void leavesTheNewPrimarysOwnTablesThereAndOutlastsARestart() {
        try (Pair pair = new Pair()) {
            pair.replicate(WriteProbe.SCHEMA);
            pair.target.sql("CREATE TABLE local (id int); INSERT INTO local VALUES (1)");
            pair.cutover(REVERSE);
            pair.stop();
            pair.target.sql("INSERT INTO door VALUES (1); UPDATE local SET id = 2");
            pair.start();
            pair.await();
            assertThat(pair.source.sql("TABLE door; SELECT to_regclass('local')"))
                    .isEqualTo("1");
            pair.subscription().resync(List.of("door"));
            pair.await();
            Subscription swapped = Subscription.between(pair.target.uri(), pair.source.uri());
            assertThat(swapped.status().state()).isEqualTo(Status.State.STREAMING);
        }
    }

    @Test
    void aHintToRestartNamesTheTarget() {
        try (Server plain = Servers.start("18", Map.of("wal_level", "replica", "max_replication_slots", "0"));
                Pair pair = new Pair(Servers.NEWEST_SOURCE.get(), plain)) {
            pair.replicate("CREATE TABLE item (id int PRIMARY KEY)");

            assertThat(pair.subscription().planCutover(REVERSE).obstacles())
                    .map(obstacle -> obstacle.hint().orElse(""))
                    .filteredOn(hint -> hint.contains("restart"))
                    .hasSize(2)
                    .allMatch(hint -> hint.contains("restart the target"));
        }
    }

    @Test
    void isRefusedForFilteredTables() {
        try (Pair pair = new Pair()) {
            pair.replicate(
                    WriteProbe.SCHEMA,
                    RunOptions.builder().filter(TableFilter.of("door").where("id > 0")));
            assertThatThrownBy(() -> pair.cutover(REVERSE)).hasMessageContaining("have filters: public.door");
            assertThatThrownBy(() -> pair.cutover(FAILBACK)).hasMessageContaining("has not been cut over");
        }
    }

    private static void assertChangesNothing(Pair pair, CutoverOptions options) {
        Runnable never = () -> {
            throw new AssertionError("a hook has run");
        };
        CutoverResult result =
                pair.cutover(options.withBeforeFence(never).withOnReady(never).withOnAbort(never));
        Db primary = options.failback() ? pair.source : pair.target;
        assertThat(result.wasFinished()).isTrue();
        assertThat(result.hasWayBack()).isEqualTo(options.reverse());
        assertThat(result.primary()).endsWith("/" + primary.name());
        assertThat(pair.subscription().planCutover(options).plan())
                .singleElement()
                .asString()
                .startsWith("nothing");
        WriteProbe.assertOnlyWritable(primary, options.failback() ? pair.target : pair.source);
    }
}
