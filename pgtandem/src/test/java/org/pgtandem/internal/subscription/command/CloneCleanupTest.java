package org.pgtandem.internal.subscription.command;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.pgtandem.testing.Conditions.eventually;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.pgtandem.ChangeStream;
import org.pgtandem.Subscription;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.Mask;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.sandbox.Postgres;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Recorder;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Streams;

/** Clones, restored dumps and upgraded servers, which have our objects but are not the databases that we run between. */
class CloneCleanupTest {
    private static final String TABLES =
            "CREATE TABLE t (id serial PRIMARY KEY, email text); CREATE TABLE keyless (n int); INSERT INTO t DEFAULT VALUES;";
    private static final String NEW_TABLE = """
            CREATE TABLE later (n int, g int GENERATED ALWAYS AS (n + 1) STORED); INSERT INTO later VALUES (1); UPDATE later SET n = 2;
            ALTER TABLE t DROP CONSTRAINT t_pkey; UPDATE t SET id = id;
            SELECT relname FROM pg_class WHERE relreplident = 'f';
            SELECT tablename FROM pg_publication_tables WHERE tablename = 'later'""";

    @Test
    void ourTriggersLeaveACopyOfTheSourceAloneAndDropCleansIt() {
        try (Pair pair = new Pair()) {
            pair.replicate(TABLES);
            pair.stop();
            StreamOptions masked = StreamOptions.builder()
                    .mask(Mask.withHash("t", "email"))
                    .once(true)
                    .build();
            Streams.join(ChangeStream.from(pair.source.uri()).named("masked").start(masked, new Recorder()));
            String dump = pair.source.dumpWithRows();
            Db restored = restore(pair.source.server(), dump);
            Db withoutComments = restore(pair.source.server(), dump.replaceAll("(?m)^COMMENT ON .*$", ""));
            Db cloned = new Db(pair.source.server(), pair.source.name() + "_clone", "postgres");
            eventually(() -> restored.sql("CREATE DATABASE " + cloned.name() + " TEMPLATE " + pair.source.name()));

            assertThatThrownBy(Subscription.between(restored.uri(), pair.target.uri())::drop)
                    .hasMessageContaining("the source is a copy");
            // An ordinary role's restore fails to make the event triggers and their function, and makes the rest.
            Db partial = restore(pair.source.server(), dump);
            partial.sql(
                    "SET session_replication_role = replica; DROP FUNCTION pgtandem.capture, pgtandem.note_caller CASCADE");
            for (Db copy : List.of(restored, cloned, withoutComments, partial)) {
                if (List.of(restored, cloned).contains(copy)) {
                    assertThat(copy.sql(NEW_TABLE)).isEqualTo("keyless");
                }
                assertThat(ChangeStream.from(copy.uri()).cleanCopy()).isNotEmpty();
                assertThat(copy.leftovers()).isEmpty();
                copy.drop();
            }

            assertThat(ChangeStream.from(pair.source.uri()).cleanCopy()).isEmpty();
            pair.source.sql("ALTER TABLE t ADD b int; INSERT INTO t DEFAULT VALUES");
            pair.start();
            pair.assertCatchesUp();
        }
    }

    @Test
    void aBaseBackupAndAnUpgradedServerAreCopiesToo() {
        try (Server old = Servers.start("13", Map.of())) {
            Pair pair = new Pair(old, Servers.NEWEST_TARGET.get());
            pair.replicate(TABLES);
            pair.stop();
            try (Server backup = old.startStandby(Map.of())) {
                backup.promote();
                Db copy = new Db(backup, pair.source.name(), "postgres");
                assertThat(copy.sql(NEW_TABLE)).isEqualTo("keyless");
                ChangeStream.from(copy.uri()).cleanCopy();
                assertThat(copy.leftovers()).isEmpty();
            }
            try (Server upgraded = old.upgradeTo(Postgres.closestTo("18"))) {
                Db copy = new Db(upgraded, pair.source.name(), "postgres");
                assertThat(copy.sql(NEW_TABLE)).isEqualTo("keyless");
                Subscription.between(copy.uri(), pair.target.uri()).drop();
                assertThat(copy.leftovers() + pair.target.leftovers()).isEmpty();
            }
            pair.target.drop();
        }
    }

    @Test
    void dropOnARestoredTargetLeavesTheOriginalItsSlot() {
        try (Pair pair = new Pair()) {
            pair.replicate(TABLES);
            String dump = pair.target.dumpWithRows();
            for (Runnable before : List.<Runnable>of(() -> {}, pair::stop)) {
                before.run();
                Db copy = restore(pair.target.server(), dump);
                assertThat(Subscription.between(pair.source.uri(), copy.uri())
                                .drop()
                                .toString())
                        .contains("this target is a copy");
                assertThat(copy.leftovers()).isEmpty();
                copy.drop();
            }
            pair.source.sql("INSERT INTO t DEFAULT VALUES");
            pair.start();
            pair.assertCatchesUp();
            pair.stop();

            // Another name for the same server makes no copy.
            Subscription.between(pair.source.uri(), pair.target.uri().replace("127.0.0.1", "localhost"))
                    .drop();
            assertThat(pair.source.leftovers()).isEmpty();
        }
    }

    @Test
    void copiesOfBothSidesOfACutoverAreCleaned() {
        try (Pair pair = new Pair()) {
            pair.replicate(TABLES);
            pair.cutover(CutoverOptions.defaults().withReverse(true));
            pair.stop();
            Db newPrimary = restore(pair.target.server(), pair.target.dumpWithRows());
            ChangeStream.from(newPrimary.uri()).cleanCopy();
            assertThat(newPrimary.leftovers()).isEmpty();
            newPrimary.drop();

            Db oldPrimary = restore(pair.source.server(), pair.source.dumpWithRows());
            assertThat(ChangeStream.from(oldPrimary.uri()).cleanCopy()).contains("source: removed the fence");
            assertThat(
                            oldPrimary.sql(
                                    "SELECT tgname FROM pg_trigger WHERE NOT tgisinternal UNION ALL SELECT evtname FROM pg_event_trigger"))
                    .isEmpty();
            Subscription.between(pair.target.uri(), oldPrimary.uri()).drop();
            assertThat(oldPrimary.leftovers()).isEmpty();
            oldPrimary.drop();

            pair.target.sql("INSERT INTO t DEFAULT VALUES");
            pair.start();
            pair.assertCatchesUp();
        }
    }

    @Test
    void aSourceThatIsRestoredOverItselfContinuesAfterAResyncAndIsCleaned() {
        try (Pair pair = new Pair()) {
            pair.replicate(TABLES);
            pair.stop();
            pair.source.sql(pair.source.dump("--clean"));
            pair.subscription().resyncAll();
            pair.start();
            pair.assertCatchesUp();
            pair.source.sql("CREATE INDEX ON t (email)");
            pair.await();
            pair.assertSameSchemaAfterDrop();
            assertThat(pair.source.leftovers()).isEmpty();
        }
    }

    private static Db restore(Server server, String dump) {
        Db copy = Db.create(server, "");
        copy.sql(dump);
        return copy;
    }
}
