package org.pgtandem.internal.check;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.pgtandem.Subscription;
import org.pgtandem.model.CheckReport;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.RunOptions;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;

class CheckTest {
    @Test
    void listsEveryObstacleInOnePassAndChangesNothing() {
        try (Server physical = Servers.start(
                        "18",
                        Map.of(
                                "wal_level",
                                "replica",
                                "synchronous_standby_names",
                                "ANY 1 (a, *)",
                                "synchronous_commit",
                                "local"));
                Pair pair = new Pair(
                        Db.create(physical, "ENCODING 'LATIN1'"), Db.create(Servers.NEWEST_TARGET.get(), ""))) {
            pair.source.sql("CREATE TABLE taken (id int PRIMARY KEY); CREATE TABLE keyless (n int)");
            pair.target.sql("CREATE TABLE taken (id int)");
            RunOptions.Builder options =
                    RunOptions.builder().table("public.*").table("misspelt").keyless(RunOptions.Keyless.REFUSE);
            String obstacles = pair.subscription()
                    .withPgBin(Path.of("/nonexistent"))
                    .check(options.build())
                    .obstacles()
                    .toString();
            assertThat(obstacles)
                    .contains(
                            "wal_level",
                            "synchronous standby",
                            "encoding is LATIN1",
                            "public.taken",
                            "public.keyless has no usable key",
                            "--table misspelt",
                            "no pg_dump");
            PgtandemException refusal = catchThrowableOfType(
                    PgtandemException.class, () -> pair.start(options).join());
            assertThat(refusal.kind()).isEqualTo(PgtandemException.Kind.REFUSED);
            assertThat(pair.source.leftovers() + pair.target.leftovers()).isEmpty();
        }
    }

    @Test
    void namesWhatIsNotReplicatedAndWhatWouldBeAltered() {
        try (Pair pair = new Pair();
                OpenConnection open = pair.source.connect()) {
            pair.source.sql("""
                    CREATE TABLE keyless (n int); CREATE UNLOGGED TABLE cache (n int); SELECT lo_from_bytea(0, 'x');
                    CREATE TABLE late (id serial PRIMARY KEY); INSERT INTO late VALUES (50);
                    CREATE TRIGGER always BEFORE UPDATE ON late FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
                    ALTER TABLE late ENABLE ALWAYS TRIGGER always; ALTER DATABASE :DBNAME SET work_mem = '9MB';
                    """);
            String pid = open.sql("SELECT pg_backend_pid()");
            open.sql("BEGIN; INSERT INTO keyless VALUES (1)");
            CheckReport report = pair.subscription().check(RunOptions.defaults());
            assertThat(report.obstacles()).isEmpty();
            assertThat(report.warnings().toString())
                    .contains(
                            "public.cache",
                            "1 large objects",
                            "public.late_id_seq",
                            "enabled ALWAYS",
                            "work_mem",
                            "pid " + pid,
                            "ALTER SYSTEM SET max_slot_wal_keep_size");
            assertThat(report.plan().toString())
                    .contains("REPLICA IDENTITY FULL on public.keyless", "replication slot")
                    .doesNotContain("public.cache");
        }
    }

    @Test
    void refusesAnOlderTargetAndTheSameDatabase() {
        try (Pair pair = new Pair(Servers.NEWEST_SOURCE.get(), Servers.OLDEST_TARGET.get())) {
            boolean older = pair.target.server().postgres().major()
                    < pair.source.server().postgres().major();
            assertThat(pair.subscription()
                            .check(RunOptions.defaults())
                            .obstacles()
                            .toString()
                            .contains("is older"))
                    .isEqualTo(older);
            assertThat(Subscription.between(pair.source.uri(), pair.source.uri())
                            .check(RunOptions.defaults())
                            .obstacles()
                            .toString())
                    .contains("same database");
        }
    }

    @Test
    void aLaterRunMustAgreeWithWhatIsStored() {
        try (Pair pair = new Pair()) {
            pair.replicate("CREATE TABLE t (id int PRIMARY KEY)");
            pair.stop();
            assertThatThrownBy(() -> pair.start(RunOptions.builder().table("t")).join())
                    .hasMessageContaining("another selection");
            Subscription wrongSource = Subscription.between(pair.source.server().uri("postgres"), pair.target.uri());
            assertThatThrownBy(() -> wrongSource.start(RunOptions.defaults()).join())
                    .hasMessageContaining("another source");
            assertThatThrownBy(wrongSource::drop).hasMessageContaining("another source");
            pair.target.sql("UPDATE pgtandem.target_format SET version = 99");
            assertThatThrownBy(pair::status).hasMessageContaining("has format 99");
        }
    }
}
