package org.pgtandem.internal.fence;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.pgtandem.testing.Conditions.eventually;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.Test;
import org.pgtandem.Subscription;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.model.CheckReport;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.Problem;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.TableFilter;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.RepeatingStatement;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Streams;
import org.pgtandem.testing.WriteProbe;

/** A cutover closes only what moves, and leaves the other users of both databases at work. */
class SelectionFenceTest {
    private static final CutoverOptions PLAIN = CutoverOptions.defaults();
    private static final String ITEMS =
            "CREATE TABLE item (tenant int, id serial, note text, PRIMARY KEY (tenant, id));";

    @Test
    void closesOneTenantsRowsByEveryRouteAndNothingElse() {
        try (Pair pair = new Pair()) {
            pair.replicate(ITEMS + """
                    DO $$ BEGIN CREATE ROLE tenants LOGIN; EXCEPTION WHEN duplicate_object THEN END $$;
                    ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
                    CREATE TABLE account (id int PRIMARY KEY);
                    CREATE TABLE event (tenant int REFERENCES account ON DELETE CASCADE, day int, PRIMARY KEY (tenant, day)) PARTITION BY RANGE (day);
                    CREATE TABLE event_1 PARTITION OF event FOR VALUES FROM (0) TO (10);
                    CREATE TABLE event_2 PARTITION OF event FOR VALUES FROM (10) TO (20);
                    CREATE UNLOGGED TABLE cache (tenant int);
                    CREATE TABLE plan (id int PRIMARY KEY);
                    CREATE FUNCTION claim() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.tenant = 7; RETURN NEW; END';
                    CREATE TRIGGER z BEFORE INSERT ON item FOR EACH ROW WHEN (NEW.note = 'claimed') EXECUTE FUNCTION claim();
                    INSERT INTO account VALUES (3), (4), (7); INSERT INTO plan VALUES (1); INSERT INTO cache VALUES (3), (7);
                    INSERT INTO item VALUES (3), (7); INSERT INTO event VALUES (7, 1), (3, 1), (4, 1), (3, 11);
                    GRANT ALL ON ALL TABLES IN SCHEMA public TO tenants; GRANT ALL ON item_id_seq TO tenants;
                    """, tenant(7, "item", "event", "cache").exclude("account"));
            Db app = pair.source.as("tenants");
            CheckReport plan = pair.subscription().planCutover(PLAIN);
            assertThat(plan.plan()).contains("source: close the rows of public.item where tenant = 7");
            assertThat(plan.warnings())
                    .map(Problem::message)
                    .anyMatch(message -> message.endsWith("close for everyone on the source: public.plan"));
            pair.once(
                    FaultPoint.CUTOVER_WAY_BACK_MADE,
                    () -> pair.source.sql(
                            "CREATE TABLE late (id int); ALTER TABLE item DISABLE TRIGGER ALL; ALTER TABLE item ENABLE TRIGGER z"));

            try (RepeatingStatement other = new RepeatingStatement(app, "INSERT INTO item VALUES (3)");
                    RepeatingStatement moving = new RepeatingStatement(app, "INSERT INTO item VALUES (7)");
                    OpenConnection reader = app.connect()) {
                reader.sql("BEGIN; INSERT INTO account VALUES (5); SELECT count(*) FROM item, event");
                moving.awaitMore(5);
                pair.cutover(PLAIN);
                other.awaitMore(5);
                assertThat(other.outcomes()).containsExactly("");
                reader.sql("COMMIT");
            }
            String rows =
                    "SELECT count(*), sum(id) FROM item WHERE tenant = 7; SELECT count(*) FROM cache WHERE tenant = 7";
            assertThat(pair.target.sql(rows)).isEqualTo(pair.source.sql(rows));
            pair.target.sql("INSERT INTO item VALUES (7)");
            pair.stop();
            pair.subscription().drop();

            pair.source.sql("""
                    CREATE TABLE event_3 PARTITION OF event FOR VALUES FROM (20) TO (30);
                    ALTER TABLE item ADD size int; ALTER TABLE item DISABLE TRIGGER ALL; ALTER TABLE item ENABLE TRIGGER z;
                    CREATE TABLE offer (plan int REFERENCES plan); INSERT INTO offer VALUES (1); DROP TABLE offer;
                    CREATE INDEX ON item (size); ALTER TABLE item RENAME tenant TO owner; ALTER TABLE item RENAME owner TO tenant;
                    """);
            app.sql("""
                    UPDATE item SET note = 'n' WHERE tenant = 3; INSERT INTO event VALUES (3, 21); UPDATE event SET day = 12 WHERE (tenant, day) = (3, 1);
                    DELETE FROM account WHERE id = 4; TRUNCATE event_2; DELETE FROM cache WHERE tenant = 3
                    """);
            assertRefused(
                    app,
                    "INSERT INTO item VALUES (7)",
                    "INSERT INTO item (tenant, note) VALUES (3, 'claimed')",
                    "UPDATE item SET tenant = 7 WHERE tenant = 3",
                    "UPDATE item SET tenant = 3 WHERE tenant = 7",
                    "DELETE FROM item",
                    "TRUNCATE item",
                    "TRUNCATE event",
                    "INSERT INTO event VALUES (7, 22)",
                    "UPDATE event SET day = 13 WHERE tenant = 7",
                    "DELETE FROM account WHERE id = 7",
                    "DELETE FROM cache",
                    "UPDATE plan SET id = 2",
                    "INSERT INTO item VALUES (3); INSERT INTO item VALUES (7)");
            assertRefused(
                    pair.source,
                    "COPY item (tenant) FROM PROGRAM 'echo 7'",
                    "SET session_replication_role = replica; INSERT INTO event_1 VALUES (7, 2)",
                    "INSERT INTO late VALUES (1)",
                    "ALTER TABLE plan ADD price int",
                    "DROP TABLE plan",
                    "DO $$ BEGIN EXECUTE (SELECT format('DROP TRIGGER %I ON item', max(tgname)) FROM pg_trigger WHERE tgname ~ '_insert$'); END $$");

            pair.source.sql("SET application_name = 'pgtandem admin'; DELETE FROM item WHERE tenant = 7");
            app.sql("TRUNCATE item");
            assertThat(pair.subscription().dropAndUnfence()).containsExactly("source: lifted the fence");
            assertThat(pair.source.leftovers()).isEmpty();
            app.sql("INSERT INTO item VALUES (7)");
        }
    }

    @Test
    void waitsForTheTenantsTransactionsAloneAndLetsNoLateWriteSlip() {
        try (Pair pair = new Pair();
                OpenConnection early = pair.source.connect();
                OpenConnection moving = pair.source.connect();
                OpenConnection bystander = pair.source.connect();
                OpenConnection other = pair.source.connect()) {
            // Each write would lock an index anew, and so learn of the fence by luck.
            pair.replicate("CREATE TABLE item (tenant int, id int)", tenant(7, "item"));

            // No trigger saw what this one wrote, so the preparation waits for it.
            early.sql("BEGIN; INSERT INTO item VALUES (7, 101)");
            pair.once(
                    FaultPoint.CUTOVER_WAY_BACK_MADE,
                    () -> pair.source.sql("BEGIN; INSERT INTO item VALUES (7, 100); PREPARE TRANSACTION 'of seven'"));
            CompletableFuture<?> first =
                    inBackground(() -> pair.cutover(PLAIN.withMaxDowntime(Duration.ofMillis(700))));
            eventually(() -> assertThat(
                            pair.source.sql(
                                    "SELECT query FROM pg_stat_activity WHERE datname = current_database() AND application_name ~ '^pgtandem cutover'"))
                    .contains("SELECT 'prepared transaction '"));
            early.sql("COMMIT");
            assertThatThrownBy(first::join).hasMessageContaining("prepared transaction 'of seven'");
            pair.source.sql("COMMIT PREPARED 'of seven'");

            AtomicReference<CompletableFuture<?>> lateWrite = new AtomicReference<>();
            pair.once(FaultPoint.CUTOVER_WAY_BACK_MADE, () -> {
                moving.sql("BEGIN; INSERT INTO item VALUES (7, 102); SELECT pg_advisory_xact_lock(1)");
                // This session has the fence's functions in its caches, and its statement begins before the fence is
                // raised.
                other.sql("INSERT INTO item SELECT 7, 103 FROM pg_advisory_xact_lock(2)");
                other.sql("BEGIN ISOLATION LEVEL REPEATABLE READ; INSERT INTO item VALUES (3, 104)");
                lateWrite.set(
                        inBackground(() -> other.sql("INSERT INTO item SELECT 7, 105 FROM pg_advisory_xact_lock(1)")));
                eventually(() -> assertThat(pair.source.sql("SELECT objid FROM pg_locks WHERE NOT granted"))
                        .contains("1"));
                bystander.sql("BEGIN; INSERT INTO item VALUES (3, 106)");
            });
            CompletableFuture<?> cutover = inBackground(() -> pair.cutover(PLAIN));
            eventually(() -> assertThat(pair.source.sql("SELECT stage FROM pgtandem.fence_holders"))
                    .isEqualTo("RAISED"));
            moving.sql("COMMIT");
            assertThatThrownBy(() -> requireNonNull(lateWrite.get()).join()).hasMessageContaining("fenced");
            cutover.join();
            bystander.sql("COMMIT");

            assertThat(pair.target.sql("SELECT string_agg(id::text, ',' ORDER BY id) FROM item"))
                    .isEqualTo("100,101,102,103");
            pair.stop();
            assertThat(pair.subscription().drop()).contains("source: set REPLICA IDENTITY DEFAULT on public.item");
        }
    }

    @Test
    void tenantsOfOneNameMoveAtOnceAndAreAbortedAndUnfencedEachAlone() {
        try (Pair seven = new Pair();
                Pair eight = new Pair(seven.source, Db.create(Servers.NEWEST_TARGET.get(), ""));
                Pair nine = new Pair(seven.source, Db.create(Servers.NEWEST_TARGET.get(), ""))) {
            try {
                Db source = seven.source;
                seven.replicate(ITEMS + "INSERT INTO item VALUES (7), (8), (9)", tenant(7, "item"));
                eight.replicate("", tenant(8, "item"));

                CyclicBarrier bothFenced = new CyclicBarrier(2);
                Runnable meet =
                        () -> CompletableFuture.supplyAsync(() -> await(bothFenced), work -> new Thread(work).start())
                                .join();
                seven.once(FaultPoint.CUTOVER_DRAINED, () -> {
                    meet.run();
                    eight.subscription().abortCutover();
                    meet.run();
                });
                eight.once(FaultPoint.CUTOVER_DRAINED, () -> {
                    meet.run();
                    meet.run();
                });
                CompletableFuture<?> aborted = inBackground(() -> eight.cutover(PLAIN));
                seven.cutover(PLAIN);
                assertThatThrownBy(aborted::join).hasMessageContaining("takes writes as before");
                source.sql("INSERT INTO item VALUES (8)");

                nine.replicate("", tenant(9, "item"));
                eight.cutover(PLAIN);
                nine.assertVerifies();
                assertThat(eight.target.sql("SELECT count(*) FROM item")).isEqualTo("2");
                assertThat(nine.target.sql("SELECT tgname FROM pg_trigger WHERE NOT tgisinternal"))
                        .isEmpty();

                seven.stop();
                seven.subscription().dropAndUnfence();
                source.sql("INSERT INTO item VALUES (7), (9)");
                assertThatThrownBy(() -> Subscription.between(source.uri(), seven.target.uri() + "_gone")
                                .dropAndUnfence())
                        .hasMessageContaining("could not connect");
                assertRefused(source, "INSERT INTO item VALUES (8)");
            } finally {
                seven.stop();
                eight.stop();
            }
        }
    }

    @Test
    void theTargetsOtherUsersNoticeNeitherAnAbortNorACutoverNorItsFailback() {
        try (Pair pair = new Pair()) {
            pair.target.sql("CREATE SCHEMA resident; CREATE TABLE resident.log (n int)");
            pair.replicate(
                    WriteProbe.SCHEMA + "CREATE TABLE other ()",
                    RunOptions.builder().exclude("other"));
            CutoverOptions reverse = PLAIN.withReverse(true);
            try (RepeatingStatement resident =
                    new RepeatingStatement(pair.target, "INSERT INTO resident.log VALUES (1)")) {
                pair.once(FaultPoint.CUTOVER_FENCED, () -> {
                    assertRefused(pair.target, "INSERT INTO door VALUES (1)");
                    pair.target.sql("UPDATE resident.log SET n = 2");
                    pair.subscription().abortCutover();
                });
                assertThatThrownBy(() -> pair.cutover(reverse)).hasMessageContaining("takes writes as before");
                pair.cutover(reverse);

                pair.stop();
                pair.start(RunOptions.builder().exclude("other"));
                pair.target.sql("""
                        CREATE TABLE resident.later (n int); CREATE FUNCTION resident.one() RETURNS int RETURN 1;
                        CREATE VIEW resident.latest AS TABLE resident.later; CREATE SEQUENCE resident.numbers;
                        GRANT USAGE ON SCHEMA resident TO PUBLIC; DROP FUNCTION resident.one; SET search_path = resident;
                        CREATE TYPE mood AS ENUM ('calm'); CREATE TYPE public.state AS ENUM ('open'); RESET search_path;
                        CREATE TABLE moved (id int PRIMARY KEY, s state); INSERT INTO door VALUES (1)
                        """);
                pair.await();
                assertThat(pair.target.sql(
                                "SELECT relname FROM pg_class WHERE relreplident = 'f' AND relname = 'later'"))
                        .isEmpty();

                pair.cutover(reverse.withFailback(true));
                pair.source.sql("INSERT INTO door VALUES (2); CREATE TABLE newest (id int PRIMARY KEY)");
                pair.await();
                assertThat(pair.target.sql("SELECT count(*) FROM door")).isEqualTo("2");
                assertRefused(
                        pair.target,
                        "DELETE FROM door",
                        "INSERT INTO moved VALUES (1)",
                        "INSERT INTO newest VALUES (1)");
                pair.target.sql("INSERT INTO resident.later VALUES (1); ALTER TABLE resident.later ADD m int");
                pair.stop();
                pair.subscription().dropAndUnfence();
                resident.awaitMore(3);
                assertThat(resident.outcomes()).containsExactly("");
            }
            WriteProbe.assertClean(pair.source);
            WriteProbe.assertClean(pair.target);
        }
    }

    @Test
    void anOwnerWhoIsNoSuperuserClosesChosenTablesOnTheOldestVersion() {
        try (Pair admin = new Pair(Servers.OLDEST_SOURCE);
                Pair pair = new Pair(admin.source.as("selection_owner"), admin.target)) {
            admin.source.sql("CREATE ROLE selection_owner LOGIN REPLICATION; ALTER DATABASE " + admin.source.name()
                    + " OWNER TO selection_owner");
            pair.replicate(WriteProbe.SCHEMA + """
                    CREATE TABLE part (id int PRIMARY KEY) PARTITION BY LIST (id);
                    CREATE TABLE moves PARTITION OF part FOR VALUES IN (1); CREATE TABLE stays PARTITION OF part DEFAULT
                    """, RunOptions.builder().exclude("stays"));

            pair.cutover(PLAIN.withFence(CutoverOptions.Fence.SELECTION));

            assertRefused(admin.source, "INSERT INTO door VALUES (1)", "INSERT INTO part VALUES (1)", "TRUNCATE part");
            admin.source.sql("INSERT INTO part VALUES (2)");
            pair.stop();
            pair.subscription().dropAndUnfence();
            WriteProbe.assertClean(admin.source);
        }
    }

    @Test
    void aFailbackLeavesOpenWhatHasJoinedTheNewPrimarySince() {
        try (Pair pair = new Pair()) {
            pair.replicate(
                    "CREATE SCHEMA seven; CREATE TABLE seven.item (id int PRIMARY KEY)",
                    RunOptions.builder().table("seven.*"));
            pair.cutover(PLAIN.withReverse(true).withFence(CutoverOptions.Fence.SELECTION));
            pair.target.sql("CREATE SCHEMA eight; CREATE TABLE eight.item (id int)");
            pair.await();
            try (OpenConnection eight = pair.target.connect()) {
                pair.cutover(PLAIN.withFailback(true));
                eight.sql("INSERT INTO eight.item VALUES (1)");
            }
            assertRefused(pair.target, "INSERT INTO seven.item VALUES (1)");
            pair.source.sql("INSERT INTO seven.item VALUES (1)");
        }
    }

    @Test
    void aFailbackLeavesOpenWhatAnotherSubscriptionHasBroughtSince() {
        try (Pair pair = new Pair();
                Pair other = new Pair()) {
            pair.replicate(ITEMS, RunOptions.builder().table("item"));
            pair.cutover(PLAIN.withReverse(true));
            other.source.sql("CREATE TABLE guest (id int PRIMARY KEY)");
            Subscription guests =
                    new Pair(other.source, pair.target).subscription().named("guests");
            Streams.join(guests.start(RunOptions.builder().once(true).build()));
            try {
                pair.await();
                pair.cutover(PLAIN.withFailback(true));
                pair.target.sql("INSERT INTO guest VALUES (1)");
                assertRefused(pair.target, "INSERT INTO item VALUES (1)");
            } finally {
                guests.drop();
            }
        }
    }

    private static RunOptions.Builder tenant(int number, String... tables) {
        RunOptions.Builder options = RunOptions.builder();
        List.of(tables).forEach(table -> options.filter(TableFilter.of(table).where("tenant = " + number)));
        return options;
    }

    private static CompletableFuture<?> inBackground(Runnable work) {
        return CompletableFuture.runAsync(work, each -> new Thread(each).start());
    }

    private static int await(CyclicBarrier barrier) {
        try {
            return barrier.await(1, TimeUnit.MINUTES);
        } catch (Exception failure) {
            throw new IllegalStateException(failure);
        }
    }

    private static void assertRefused(Db db, String... writes) {
        try (OpenConnection session = db.connect()) {
            for (String write : writes) {
                assertThatThrownBy(() -> session.sql(write)).as(write).hasMessageContaining("fenced it for a cutover");
            }
        }
    }
}
