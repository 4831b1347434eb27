package org.pgtandem.internal.subscription.tables;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.pgtandem.testing.Conditions.eventually;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.Subscription;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.model.AddOptions;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.TableStatus;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Bank;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.RepeatingStatement;
import org.pgtandem.testing.Servers;

class AddAndRemoveTest {
    private static final String FIRST = "CREATE TABLE first (id int PRIMARY KEY); INSERT INTO first VALUES (1);";

    @Test
    void merelyPublishingATableLosesItsRowsOnAnUnfixedRelease() {
        try (Server server = Servers.start("16.4", Map.of())) {
            Db source = Db.create(server, "");
            source.sql(
                    "CREATE TABLE late (id int PRIMARY KEY); CREATE PUBLICATION plain; SELECT pg_create_logical_replication_slot('plain', 'pgoutput')");
            try (OpenConnection writer = source.connect()) {
                writer.sql("BEGIN; INSERT INTO late VALUES (1)");
                source.sql("ALTER PUBLICATION plain ADD TABLE late");
                writer.sql("INSERT INTO late VALUES (3); COMMIT");
            }
            source.sql("INSERT INTO late VALUES (4)");
            String inserts = source.sql(
                    "SELECT count(*) FROM pg_logical_slot_get_binary_changes('plain', NULL, NULL, 'proto_version', '1', 'publication_names', 'plain') WHERE get_byte(data, 0) = ascii('I')");
            assertThat(inserts.equals("0"))
                    .as("even row 4 is lost")
                    .isEqualTo(source.sql("SHOW server_version").startsWith("16.4"));
        }
    }

    @Test
    void addLosesNoRowInTheSameRace() {
        try (Server source = Servers.start("16.4", Map.of());
                Pair pair = new Pair(source, Servers.NEWEST_TARGET.get());
                OpenConnection writer = pair.source.connect()) {
            startWithFirst(pair, "CREATE TABLE late (id int PRIMARY KEY)");
            String pid = writer.sql("SELECT pg_backend_pid()");
            writer.sql("BEGIN; INSERT INTO late VALUES (1)");

            pair.subscription().add(List.of("late"), AddOptions.defaults());
            eventually(() -> assertThat(pair.status().waitingFor()).anyMatch(wait -> wait.contains("pid " + pid)));
            pair.source.sql("SET lock_timeout = '20s'; BEGIN; INSERT INTO late VALUES (2); ROLLBACK");
            writer.sql("INSERT INTO late VALUES (3); COMMIT");
            pair.await();
            pair.source.sql("INSERT INTO late VALUES (4)");
            pair.await();
            assertThat(pair.target.sql("SELECT array_agg(id ORDER BY id) FROM late"))
                    .isEqualTo("{1,3,4}");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"13", "16.4"})
    void losesNoRowBesideOverlappingWriters(String version) {
        try (Server source = Servers.start(version, Map.of());
                Pair pair = new Pair(source, Servers.NEWEST_TARGET.get())) {
            startWithFirst(
                    pair,
                    "CREATE TABLE a (id serial PRIMARY KEY); CREATE TABLE b (LIKE a INCLUDING ALL); CREATE TABLE c (LIKE a INCLUDING ALL)");
            String inserts =
                    "INSERT INTO a DEFAULT VALUES; INSERT INTO b DEFAULT VALUES; INSERT INTO c DEFAULT VALUES;";
            String transaction = inserts + "SELECT pg_sleep(0.05 + random() / 10);" + inserts;
            try (RepeatingStatement one = new RepeatingStatement(pair.source, transaction);
                    RepeatingStatement two = new RepeatingStatement(pair.source, transaction)) {
                for (String table : List.of("a", "b", "c")) {
                    pair.subscription().add(List.of(table), AddOptions.defaults());
                    pair.await();
                    one.awaitMore(2);
                }
                assertThat(two.outcomes()).containsExactly("");
            }
            pair.assertCatchesUp();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"OLDEST_SOURCE", "NEWEST_SOURCE"})
    void bringsWhatATableNeedsAndWhatWaitedForIt(Servers source) {
        try (Pair pair = new Pair(source)) {
            startWithFirst(pair, "");
            String stream = "SELECT active_pid FROM pg_replication_slots WHERE database = current_database()";
            String streamBefore = pair.source.sql(stream);
            pair.source.sql("""
                    CREATE SCHEMA sales; CREATE EXTENSION citext; CREATE TYPE sales.stage AS ENUM ('new'); CREATE SEQUENCE sales.numbers START 7;
                    CREATE FUNCTION sales.fine(int) RETURNS bool LANGUAGE sql IMMUTABLE AS 'SELECT true'; COMMENT ON TYPE sales.stage IS 'x';
                    CREATE TABLE sales.deal (id serial PRIMARY KEY, number int DEFAULT nextval('sales.numbers') CHECK (sales.fine(number)), name citext UNIQUE,
                                             stage sales.stage, first int REFERENCES first, copy int GENERATED ALWAYS AS IDENTITY);
                    CREATE TABLE sales.note (deal int REFERENCES sales.deal, day int) PARTITION BY RANGE (day); CREATE INDEX ON sales.note (deal);
                    CREATE TABLE sales.note1 PARTITION OF sales.note FOR VALUES FROM (0) TO (10);
                    ALTER TABLE first ADD CONSTRAINT back FOREIGN KEY (id) REFERENCES sales.deal NOT VALID;
                    CREATE TRIGGER quiet BEFORE UPDATE ON sales.deal FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
                    INSERT INTO sales.deal (name, first) VALUES ('a', 1); INSERT INTO sales.note VALUES (1, 1);
                    CREATE MATERIALIZED VIEW both_kinds AS SELECT name FROM sales.deal JOIN first ON first.id = deal.first; GRANT SELECT ON sales.deal TO PUBLIC;
                    """);
            assertThat(pair.subscription().add(List.of("sales.*"), AddOptions.defaults()))
                    .containsExactly("sales.deal", "sales.note1");
            pair.await();
            pair.source.sql(
                    "CREATE TABLE sales.note2 PARTITION OF sales.note DEFAULT; INSERT INTO sales.note VALUES (1, 20); UPDATE sales.note SET day = day + 1");

            pair.assertCatchesUp();
            assertThat(pair.source.sql(stream)).isEqualTo(streamBefore);
            pair.assertSameSchemaAfterDrop();
        }
    }

    @Test
    void removeKeepsTheRowsAndUndoesWhatWasDoneOnTheSource() {
        try (Pair pair = new Pair()) {
            pair.replicate(FIRST + "CREATE TABLE log (n int); INSERT INTO log VALUES (1)");
            assertThat(pair.subscription().remove(List.of("log"))).containsExactly("public.log");
            pair.await();
            pair.source.sql("UPDATE log SET n = 2");
            pair.await();
            assertThat(pair.target.sql("TABLE log")).isEqualTo("1");
            assertThat(
                            pair.source.sql(
                                    "SELECT tablename FROM pg_publication_tables WHERE schemaname = 'public'; SELECT relreplident FROM pg_class WHERE relname = 'log'"))
                    .isEqualTo("first\nd");
            assertThat(pair.tableStates()).containsOnlyKeys("public.first");
            assertThat(pair.status().warnings()).isEmpty();
            assertThatThrownBy(() -> pair.subscription().add(List.of("log", "typo"), AddOptions.defaults()))
                    .hasMessageContainingAll("has rows on the target", "--replace", "matches typo");
            pair.subscription().add(List.of("log"), AddOptions.defaults().replacing(true));
            pair.assertCatchesUp();
        }
    }

    @Test
    void requestsMadeWhileDownAreProcessedInOrder() {
        try (Pair pair = new Pair()) {
            startWithFirst(pair, "CREATE TABLE late (n int); CREATE TABLE brief (n int)");
            pair.stop();
            Subscription subscription = pair.subscription();
            subscription.remove(List.of("first"));
            subscription.add(List.of("public.*"), AddOptions.defaults().replacing(true));
            subscription.resync(List.of("late"));
            subscription.remove(List.of("brief"));
            assertThat(pair.tableStates())
                    .isEqualTo(
                            Map.of("public.first", TableStatus.State.QUEUED, "public.late", TableStatus.State.QUEUED));
            pair.source.sql("DROP TABLE brief; INSERT INTO late VALUES (1); UPDATE first SET id = 2");
            pair.start();
            pair.assertCatchesUp();
        }
    }

    @Test
    void whatSpansTheTablesOfTwoRequestsArrives() {
        try (Pair pair = new Pair()) {
            startWithFirst(
                    pair,
                    "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (a int REFERENCES a); CREATE VIEW joined AS SELECT id FROM a, b");
            pair.stop();
            pair.subscription().add(List.of("b"), AddOptions.defaults());
            pair.subscription().add(List.of("a"), AddOptions.defaults());
            pair.start();
            pair.assertCatchesUp();
            pair.assertSameSchemaAfterDrop();
        }
    }

    @Test
    void aRemovalEndsACopyOrAWaitThatIsUnderWay() {
        try (Pair pair = new Pair();
                OpenConnection writer = pair.source.connect()) {
            pair.source.sql(Bank.SCHEMA);
            pair.once(FaultPoint.RANGE_COPIED, () -> {
                pair.subscription().remove(List.of("account"));
                eventually(() -> assertThat(
                                pair.target.sql("SELECT count(*) FROM pgtandem.requests WHERE kind = 'REMOVE'"))
                        .isEqualTo("0"));
            });
            pair.start();
            pair.await();
            assertThat(pair.tableStates()).containsOnlyKeys("public.branch", "public.journal");
            writer.sql("BEGIN; UPDATE account SET balance = 1 WHERE id = 1");
            pair.subscription().add(List.of("account"), AddOptions.defaults().replacing(true));
            eventually(() -> assertThat(pair.status().waitingFor()).isNotEmpty());
            pair.subscription().remove(List.of("account"));
            pair.await();
            writer.sql("COMMIT");
            pair.subscription().add(List.of("account"), AddOptions.defaults().replacing(true));
            pair.assertCatchesUp();
            pair.assertSameSchemaAfterDrop();
        }
    }

    @Test
    void withDdlOffATableThatWasDroppedAndMadeAgainIsRemovedAndAdded() {
        try (Pair pair = new Pair()) {
            pair.replicateWithoutDdl(FIRST);
            pair.source.sql("DROP TABLE first; CREATE TABLE first (id int PRIMARY KEY); INSERT INTO first VALUES (5)");
            assertThat(pair.awaitBlocked().hint().orElseThrow()).contains("remove public.first");
            assertThatThrownBy(() -> pair.subscription()
                            .add(List.of("first"), AddOptions.defaults().replacing(true)))
                    .hasMessageContaining("earlier table");
            pair.subscription().remove(List.of("first"));
            pair.subscription().add(List.of("first"), AddOptions.defaults().replacing(true));
            pair.assertCatchesUp();
        }
    }

    private static void startWithFirst(Pair pair, String more) {
        pair.source.sql(FIRST + more);
        pair.start(RunOptions.builder().table("first"));
        pair.await();
    }
}
