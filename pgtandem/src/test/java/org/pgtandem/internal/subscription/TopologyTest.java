package org.pgtandem.internal.subscription;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.pgtandem.testing.Conditions.eventually;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.pgtandem.ChangeStream;
import org.pgtandem.Replication;
import org.pgtandem.Subscription;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.AddOptions;
import org.pgtandem.model.Comparison;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.model.TableStatus;
import org.pgtandem.model.VerifyOptions;
import org.pgtandem.testing.Bank;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Gate;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Recorder;
import org.pgtandem.testing.RepeatingStatement;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Streams;

/** Several subscriptions that share a database: in a chain, from one source, or into one target. */
class TopologyTest {
    private final List<Pair> links = new ArrayList<>();
    private final List<Replication> others = new ArrayList<>();
    private final Db first = Db.create(Servers.OLDEST_SOURCE.get(), "");
    private final Db second = Db.create(Servers.NEWEST_SOURCE.get(), "");
    private final Db third = Db.create(Servers.NEWEST_TARGET.get(), "");

    @AfterEach
    void stopAndDrop() {
        links.forEach(Pair::stop);
        others.forEach(Replication::close);
        List.of(first, second, third).forEach(Db::drop);
    }

    @Test
    void aChainReplicatesEverythingToItsEndAndToAStreamFromItsMiddle() {
        Pair upper = link(first, second);
        Pair lower = link(second, third);
        first.sql(Bank.SCHEMA
                + "CREATE TABLE later (id serial PRIMARY KEY, note text); INSERT INTO later (note) VALUES ('a')");
        Gate copying = new Gate();
        upper.once(FaultPoint.ROWS_LOADED, copying::pass);
        Recorder recorder = new Recorder();
        try (RepeatingStatement traffic = Bank.traffic(first)) {
            upper.start(RunOptions.builder().jobs(1).exclude("later"));
            copying.awaitArrival();
            lower.start();
            lower.await();
            copying.open();
            upper.await();
            lower.await();
            try (RepeatingStatement reader = new RepeatingStatement(third, Bank.BALANCED)) {
                traffic.awaitMore(20);
                reader.awaitMore(20);
                assertThat(reader.outcomes()).containsExactly("t");
            }
            others.add(ChangeStream.from(second.uri())
                    .start(StreamOptions.builder().table("account").build(), recorder));
            upper.subscription().add(List.of("later"), AddOptions.defaults());
            upper.subscription().resync(List.of("account", "journal"));
            first.sql("""
                    ALTER TABLE later ADD luck float DEFAULT random();
                    ALTER TABLE journal ADD at timestamptz DEFAULT now();
                    ALTER TABLE journal ALTER amount TYPE bigint USING amount + 0;
                    CREATE TABLE fresh AS SELECT id FROM account WHERE id < 9; UPDATE fresh SET id = -id;
                    CREATE SEQUENCE tickets; SELECT nextval('tickets');
                    CREATE MATERIALIZED VIEW counted AS SELECT count(*) FROM fresh;
                    """);
            lower.subscription().resync(List.of("branch"));
            upper.await();
            lower.await();
            upper.assertVerifies();
            lower.assertVerifies();
        }
        upper.assertCatchesUp();
        lower.assertCatchesUp();
        eventually(() -> recorder.assertHasRowsOf(second, "account"));
        others.forEach(Replication::close);
        ChangeStream.from(second.uri()).drop();

        upper.stop();
        upper.subscription().drop();
        second.sql("ALTER TABLE fresh ADD note text; UPDATE fresh SET note = 'now the head'");
        lower.assertCatchesUp();
        lower.assertSameSchemaAfterDrop();
        assertThat(first.leftovers() + second.leftovers() + third.leftovers()).isEmpty();
    }

    @Test
    void aChainCanBeBuiltAndDroppedFromItsEndButNotClosed() {
        Pair upper = link(first, second);
        Pair lower = link(second, third);
        lower.replicate("");
        upper.replicate("""
                CREATE TABLE parent (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY); CREATE TABLE child (id int REFERENCES parent);
                CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF parts DEFAULT;
                INSERT INTO parent DEFAULT VALUES; INSERT INTO child VALUES (1), (1); INSERT INTO parts VALUES (1);
                """);
        lower.assertCatchesUp();
        RunOptions back = RunOptions.builder().onlySequences(true).build();
        for (Db end : List.of(second, third)) {
            assertThat(Subscription.between(end.uri(), first.uri()).check(back).obstacles())
                    .extracting(Problem::message)
                    .contains("the target already replicates to the source, directly or through other databases");
        }
        lower.stop();
        lower.subscription().drop();
        first.sql("ALTER TABLE child ADD note text; UPDATE child SET note = 'a'");
        upper.assertCatchesUp();
        upper.assertSameSchemaAfterDrop();
        assertThat(first.leftovers() + second.leftovers() + third.leftovers()).isEmpty();
    }

    @Test
    void twoSourcesShareATargetButNoTableOrSequence() {
        // Schema public differs between versions, and the target has only one.
        String common =
                "ALTER SCHEMA public OWNER TO postgres; GRANT ALL ON SCHEMA public TO PUBLIC; CREATE SCHEMA shop; CREATE TYPE shop.mood AS ENUM ('calm'); CREATE TABLE log (note text);";
        Pair east = link(first, third);
        east.replicate(
                common
                        + "CREATE TABLE shop.east (id serial, mood shop.mood); INSERT INTO shop.east (mood) VALUES ('calm'); CREATE SEQUENCE tickets");
        second.sql(
                common
                        + "CREATE TABLE shop.west (id serial, mood shop.mood); INSERT INTO shop.west (mood) VALUES ('calm'); CREATE SEQUENCE tickets");
        Subscription west = link(second, third).subscription().named("west");
        assertThat(west.check(RunOptions.builder()
                                .noSchema(true)
                                .exclude("shop.*")
                                .build())
                        .obstacles())
                .extracting(Problem::message)
                .containsExactly(
                        "subscription 'default' fills table public.log on the target",
                        "subscription 'default' sets sequence public.tickets on the target, from another source");
        second.sql("DROP TABLE log; DROP SEQUENCE tickets");
        others.add(west.start(RunOptions.defaults()));
        await(west);
        east.assertVerifies();
        assertThat(west.verify(VerifyOptions.defaults()).comparisons())
                .flatExtracting(Comparison::differences)
                .isEmpty();

        second.sql("CREATE TABLE IF NOT EXISTS log (note text); INSERT INTO log VALUES ('west')");
        assertBlocked(west, "fills table public.log");
        west.remove(List.of("log"));
        try (OpenConnection locker = third.connect()) {
            // Stop an audit after it has read the sequences, so that the new one enters the schema's baseline.
            locker.sql("BEGIN; LOCK pgtandem.objects");
            eventually(() -> {
                assertThatThrownBy(() -> west.await(Duration.ofMillis(200))).hasMessageContaining("not caught up");
                assertThat(third.sql("""
                        SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid) JOIN pgtandem.subscription ON application_name ~ id
                        WHERE name = 'west' AND relation = 'pgtandem.objects'::regclass AND NOT granted""")).isEqualTo("1");
            });
            second.sql("CREATE SEQUENCE IF NOT EXISTS tickets; SELECT setval('tickets', 50)");
        }
        assertBlocked(west, "sets sequence public.tickets");
        second.sql("ALTER SEQUENCE tickets RENAME TO west_tickets");
        await(west);
        assertThat(
                        third.sql(
                                "SELECT count(*) FROM log; SELECT last_value FROM tickets; SELECT last_value FROM west_tickets"))
                .isEqualTo("0\n1\n50");

        for (String harmful :
                List.of("ALTER TYPE shop.mood RENAME VALUE 'calm' TO 'wild'", "DROP SCHEMA shop CASCADE")) {
            second.sql(harmful);
            assertBlocked(west, "would change table shop.east");
            west.skip();
        }
        others.forEach(Replication::close);
        west.drop();
        first.sql("INSERT INTO shop.east (mood) VALUES ('calm')");
        east.await();
        east.assertVerifies();
    }

    @Test
    void aSharedSequencesDefinitionIsLeftToTheSubscriptionThatFollowsIt() {
        Pair pair = link(second, third);
        pair.replicate(
                "CREATE SEQUENCE ids; CREATE TABLE own (id int); CREATE TABLE a (id int DEFAULT nextval('ids')); CREATE TABLE b (LIKE a INCLUDING DEFAULTS)",
                RunOptions.builder().exclude("a").exclude("b"));
        Subscription other = pair.subscription().named("other");
        others.add(other.start(RunOptions.builder().exclude("a").exclude("own").build()));
        await(other);
        other.pause();
        second.sql("ALTER SEQUENCE ids MAXVALUE 100");
        second.sql("ALTER SEQUENCE ids MINVALUE 500 MAXVALUE 1000 START 500 RESTART");
        pair.subscription().add(List.of("a"), AddOptions.defaults());
        eventually(() -> assertThat(pair.tableStates()).containsEntry("public.a", TableStatus.State.READY));
        other.resume();
        await(other);
        pair.await();
        String definition = "SELECT * FROM pg_sequences WHERE sequencename = 'ids'";
        assertThat(third.sql(definition)).isEqualTo(second.sql(definition));
    }

    @Test
    void aNewTableThatTwoSubscriptionsSelectGoesToOne() {
        Pair pair = link(second, third);
        pair.replicate(
                "CREATE SEQUENCE ids; CREATE TABLE a (id int DEFAULT nextval('ids')); CREATE TABLE b (id int DEFAULT nextval('ids'))",
                RunOptions.builder().exclude("b"));
        Subscription other = pair.subscription().named("other");
        others.add(other.start(RunOptions.builder().exclude("a").build()));
        await(other);
        other.pause();
        second.sql("""
                INSERT INTO a DEFAULT VALUES; INSERT INTO b DEFAULT VALUES;
                CREATE TABLE fresh (id serial); INSERT INTO fresh DEFAULT VALUES;
                CREATE TABLE brief (id int); INSERT INTO brief VALUES (1); CREATE TABLE parts (id int) PARTITION BY LIST (id);
                DROP TABLE brief, parts; CREATE TABLE brief (id int); CREATE TABLE parts (id int) PARTITION BY LIST (id);
                CREATE TABLE part PARTITION OF parts DEFAULT; INSERT INTO parts VALUES (1);
                CREATE SEQUENCE for_b; ALTER SEQUENCE for_b OWNED BY b.id;
                """);
        pair.await();
        other.resume();
        await(other);
        second.sql("INSERT INTO fresh DEFAULT VALUES; ALTER TABLE fresh ADD note text DEFAULT 'a'");
        await(other);
        pair.assertCatchesUp();
        assertThat(other.status().tables()).extracting(TableStatus::name).containsExactly("public.b");
        assertThat(third.sql("SELECT pg_get_serial_sequence('b', 'id')")).isEqualTo("public.for_b");

        pair.stop();
        pair.subscription().drop();
        second.sql("UPDATE b SET id = 7; ALTER TABLE b ADD note text");
        await(other);
        assertThat(third.rows()).isEqualTo(second.rows());
    }

    @Test
    void ofTwoRunsThatBeginTogetherOnlyOneGetsATable() {
        Pair pair = link(second, third);
        List.of(first, second, third).forEach(db -> db.sql("CREATE TABLE log (note text)"));
        second.sql("INSERT INTO log VALUES ('late')");
        first.sql("INSERT INTO log VALUES ('early')");
        Subscription other = link(first, third).subscription().named("other");
        pair.once(
                FaultPoint.SLOT_CREATED,
                () -> Streams.join(other.start(
                        RunOptions.builder().noSchema(true).once(true).build())));
        pair.start(RunOptions.builder().noSchema(true));
        assertThat(pair.awaitBlocked().message()).contains("subscription 'other' fills table public.log");
        assertThat(third.sql("TABLE log")).isEqualTo("early");
    }

    private Pair link(Db source, Db target) {
        Pair pair = new Pair(source, target);
        links.add(pair);
        return pair;
    }

    private static void await(Subscription subscription) {
        Waits.call(() -> {
            subscription.await(Duration.ofSeconds(40));
            return true;
        });
    }

    private static void assertBlocked(Subscription subscription, String reason) {
        assertThatThrownBy(() -> await(subscription))
                .isInstanceOfSatisfying(
                        PgtandemException.class,
                        failure -> assertThat(failure.kind())
                                .as(failure.getMessage())
                                .isEqualTo(PgtandemException.Kind.BLOCKED))
                .hasMessageContaining(reason);
    }
}
