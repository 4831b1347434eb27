package org.pgtandem.internal.subscription;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.pgtandem.testing.Conditions.eventually;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.pgtandem.ChangeStream;
import org.pgtandem.Replication;
import org.pgtandem.Subscription;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.Marker;
import org.pgtandem.internal.source.PhysicalStandbys;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.model.TableStatus;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Recorder;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Streams;

/** The source fails over, or goes back to an earlier state. Nothing is lost, or the loss is reported and repaired. */
class FailoverTest {
    private static final String ORDERS =
            "CREATE TABLE orders (id serial PRIMARY KEY, note text); INSERT INTO orders (note) VALUES ('first');";
    private static final String CHANGED = "the source's history has changed";
    private static final Map<String, String> KEEPING_SLOTS =
            Map.of("primary_slot_name", "standby", "hot_standby_feedback", "on");

    /** Takes the source's WAL past wherever it was before a restore, without a change to a published table. */
    private static final String OVERTAKE =
            "SELECT pg_logical_emit_message(false, 'filler', repeat('x', 100000)); CHECKPOINT;";

    @Test
    @SuppressWarnings("try") // The run and the stream are there to be closed.
    void aRunAndAStreamContinueThroughAFailoverWithNothingLost() {
        try (Server primary = startPrimary();
                Server standby = primary.startStandby(KEEPING_SLOTS)) {
            Db old = Db.create(primary, "");
            old.sql("CREATE ROLE plain LOGIN REPLICATION; ALTER DATABASE " + old.name() + " OWNER TO plain");
            old.as("plain").sql(ORDERS);
            Db promoted = new Db(standby, old.name(), "postgres");
            Db target = Db.create(Servers.NEWEST_TARGET.get(), "");
            // The standby comes first, and nothing says which kind of server is wanted.
            String both = "postgresql://plain@127.0.0.1:%d,127.0.0.1:%d/%s"
                    .formatted(standby.port(), primary.port(), old.name());
            Subscription subscription = Subscription.between(both, target.uri()).withPgBin(Servers.programs());
            eventually(() -> assertThat(warnings(subscription)).contains("synchronized_standby_slots names none"));
            set(old, "synchronized_standby_slots = 'standby'");
            eventually(() -> assertThat(warnings(subscription)).doesNotContain("standby"));
            assertAwaitsTheStandby(old, standby);
            Recorder recorder = new Recorder();
            try (Replication run = subscription.start(RunOptions.defaults());
                    Replication stream = ChangeStream.from(both)
                            .start(StreamOptions.builder().build(), recorder)) {
                await(subscription);
                eventually(() -> recorder.assertHasRowsOf(old, "orders"));
                copySlots(old, promoted, 2);
                // The standby's copies of the slots are behind these.
                old.sql("INSERT INTO orders (note) VALUES ('before')");
                await(subscription);
                eventually(() -> recorder.assertHasRowsOf(old, "orders"));
                standby.stop();
                old.sql("INSERT INTO orders (note) VALUES ('never on the standby')");
                eventually(() -> assertThat(subscription.status().waitingFor())
                        .anyMatch(wait -> wait.startsWith("a standby on slot standby")));
                assertThat(warnings(subscription)).contains("slots that no standby is using: standby");
                primary.kill();
                standby.start();
                standby.promote();
                promoted.sql("INSERT INTO orders (note) VALUES ('after')");
                await(subscription);
                assertThat(target.rows()).isEqualTo(promoted.rows());
                assertThat(target.sequences()).isEqualTo(promoted.sequences());
                eventually(() -> recorder.assertHasRowsOf(promoted, "orders"));
                assertThat(recorder.lines()).hasSize(3);
            }
            target.drop();
        }
    }

    @Test
    void aPromotedStandbyThatLacksWhatWeAppliedIsNamedEvenOnceItHasOvertakenUs() {
        try (Server primary = startPrimary();
                Server standby = primary.startStandby(KEEPING_SLOTS)) {
            Db old = Db.create(primary, "");
            try (Pair after =
                    new Pair(new Db(standby, old.name(), "postgres"), Db.create(Servers.NEWEST_TARGET.get(), ""))) {
                Pair before = new Pair(old, after.target);
                before.replicate(ORDERS);
                copySlots(old, after.source, 1);
                standby.promote();
                // A new table's OID and a transaction id that the other history gives to something else.
                old.sql("CREATE TABLE lost (id int PRIMARY KEY); INSERT INTO orders (note) VALUES ('lost')");
                before.await();
                before.stop();
                assertPinnedTo(after.source, old);
                primary.kill();
                after.source.sql("CREATE SEQUENCE other; INSERT INTO orders (note) VALUES ('instead');" + OVERTAKE);
                after.start();
                assertThat(after.awaitBlocked().toString()).contains(CHANGED, "lacks a transaction", "resync --all");
                assertThat(after.tableStates()).containsEntry("public.orders", TableStatus.State.BLOCKED);
                after.subscription().resyncAll();
                assertThat(after.awaitBlocked().toString()).contains("table public.lost: only on the target");
                after.target.sql("DROP TABLE lost");
                after.assertCatchesUp();
            }
        }
    }

    @Test
    @SuppressWarnings("try") // The run is there to be closed.
    void aPromotionKeepsTheParkedChangesThatTheStandbyHasAndNoOthers() {
        try (Server primary = startPrimary();
                Server standby = primary.startStandby(KEEPING_SLOTS)) {
            Db old = Db.create(primary, "");
            old.sql(ORDERS + "CREATE TABLE log (note text)");
            Db promoted = new Db(standby, old.name(), "postgres");
            Db target = Db.create(Servers.NEWEST_TARGET.get(), "");
            String both = "postgresql://postgres@127.0.0.1:%d,127.0.0.1:%d/%s"
                    .formatted(primary.port(), standby.port(), old.name());
            Subscription subscription = Subscription.between(both, target.uri()).withPgBin(Servers.programs());
            try (Replication run = subscription.start(RunOptions.defaults())) {
                await(subscription);
                subscription.pause();
                park(old, "ALTER TABLE log ADD n int; INSERT INTO log VALUES ('only on the target', 1)");
                copySlots(old, promoted, 1);
                String shared = park(old, "INSERT INTO log VALUES ('parked, and still in the slot of the standby', 2)");
                eventually(() -> assertThat(promoted.sql("SELECT pg_last_wal_replay_lsn() >= '" + shared + "'"))
                        .isEqualTo("t"));
                standby.stop();
                park(old, "CREATE TABLE lost (n int); INSERT INTO log VALUES ('never on the standby', 3)");

                primary.kill();
                standby.start();
                standby.promote();
                park(promoted, "INSERT INTO log VALUES ('in its place', 4)");
                assertThat(target.sql("TABLE log")).isEmpty();
                subscription.resume();
                await(subscription);
                assertThat(target.sql("SELECT n FROM log ORDER BY n")).isEqualTo("1\n2\n4");
                assertThat(target.rows()).isEqualTo(promoted.rows());
                assertThat(target.sql("SELECT max(attempt) FROM pgtandem.tables"))
                        .as("copies")
                        .isEqualTo("1");
            }
            target.drop();
        }
    }

    /** Runs a script, waits until our slot has confirmed it, and returns a position after it. */
    private static String park(Db source, String script) {
        source.sql(script);
        String written = source.sql("SELECT pg_logical_emit_message(true, 'test', '')");
        eventually(() -> assertThat(source.sql("SELECT confirmed_flush_lsn >= '" + written
                        + "' FROM pg_replication_slots WHERE slot_type = 'logical'"))
                .isEqualTo("t"));
        return written;
    }

    /** Version 13 also sends empty transactions, and the timeline stays the same. */
    @Test
    void aSourceRestoredWithItsSlotsIsNamedByARunAndAStream() {
        try (Server server = Servers.start("13", Map.of());
                Pair pair = new Pair(server, Servers.NEWEST_TARGET.get())) {
            Recorder recorder = Recorder.storingItsPosition();
            pair.replicate(ORDERS);
            streamOnce(pair.source, "default", recorder);
            pair.stop();
            saveFiles(server);
            pair.source.sql(OVERTAKE + "INSERT INTO orders (note) VALUES ('lost')");
            catchUpAndStop(pair);
            streamOnce(pair.source, "default", recorder);
            restoreFiles(server);
            assertThat(pair.status().error().orElseThrow().message())
                    .as("with no run up")
                    .contains(CHANGED);
            pair.source.sql(OVERTAKE + "INSERT INTO orders (note) VALUES ('instead');" + OVERTAKE);
            assertThatThrownBy(() -> streamOnce(pair.source, "default", recorder))
                    .isInstanceOfSatisfying(
                            PgtandemException.class,
                            failure -> assertThat(failure.problem().toString())
                                    .contains(CHANGED, "empty output")
                                    .doesNotContain("target"));
            pair.start();
            assertThat(pair.awaitBlocked().message()).contains(CHANGED);
            pair.stop();
            // A virtual machine that is put back with its memory keeps the time at which its server started.
            pair.target.sql("UPDATE pgtandem.position SET incarnation = "
                    + pair.source.sql("SELECT (extract(epoch FROM pg_postmaster_start_time()) * 1000000)::int8"));
            pair.start();
            assertThat(pair.awaitBlocked().message()).contains(CHANGED);
            pair.subscription().resyncAll();
            pair.assertCatchesUp();
        }
    }

    @Test
    void aRestoreThatLosesNothingOfOursIsFollowedFromWhereTheHistoriesPart() {
        try (Server server = Servers.start("18", Map.of());
                Pair pair = new Pair(server, Servers.NEWEST_TARGET.get())) {
            Recorder stopped = Recorder.storingItsPosition();
            Recorder ahead = Recorder.storingItsPosition();
            pair.replicate(ORDERS + "CREATE TABLE copied (id int PRIMARY KEY)");
            pair.stop();
            pair.source.sql("INSERT INTO orders (note) VALUES ('kept')");
            streamOnce(pair.source, "stopped", stopped);
            streamOnce(pair.source, "ahead", ahead);
            saveFiles(server);
            pair.source.sql("SELECT pg_current_xact_id();".repeat(50) + OVERTAKE);
            // Its snapshot counts transaction ids as seen that the restored source has yet to give out.
            pair.subscription().resync(List.of("copied"));
            pair.killAt("run", FaultPoint.ROWS_LOADED, 1);
            streamOnce(pair.source, "ahead", ahead);
            restoreFiles(server);
            pair.source.sql(
                    "INSERT INTO orders (note) VALUES ('before the stored position'); INSERT INTO copied VALUES (1);"
                            + OVERTAKE.repeat(3));
            pair.start();
            pair.assertCatchesUp();
            streamOnce(pair.source, "stopped", stopped);
            stopped.assertHasRowsOf(pair.source, "orders", "copied");
            assertThatThrownBy(() -> streamOnce(pair.source, "ahead", ahead)).hasMessageContaining(CHANGED);
            assertRecoversFromAnInvalidatedSlot(pair);
        }
    }

    /** It needs a server of its own, and shares one for that. */
    private static void assertRecoversFromAnInvalidatedSlot(Pair pair) {
        pair.stop();
        set(pair.source, "max_slot_wal_keep_size = '1MB'");
        eventually(() -> {
            pair.source.sql("INSERT INTO orders DEFAULT VALUES; SELECT pg_switch_wal(); CHECKPOINT");
            assertThat(pair.status().error().orElseThrow().toString()).contains("is lost", "resync --all");
        });
        set(pair.source, "max_slot_wal_keep_size = -1");
        pair.subscription().resyncAll();
        pair.start();
        pair.assertCatchesUp();
    }

    private static Server startPrimary() {
        Server primary = Servers.start("18", Map.of());
        new Db(primary, "postgres", "postgres").sql("SELECT pg_create_physical_replication_slot('standby', true)");
        return primary;
    }

    /** A synchronized slot is persistent only once the original has passed the position at which the standby first saw it. */
    private static void copySlots(Db primary, Db standby, int count) {
        eventually(() -> standby.sql("SELECT"));
        try (OpenConnection syncing = standby.connect();
                OpenConnection writing = primary.connect()) {
            eventually(() -> {
                writing.sql("SELECT pg_log_standby_snapshot()");
                syncing.sql("SELECT pg_sync_replication_slots()");
                assertThat(syncing.sql("SELECT count(*) FROM pg_replication_slots WHERE synced AND NOT temporary"))
                        .isEqualTo(String.valueOf(count));
            });
        }
    }

    /** A stream's own state is on the source, and is written with this wait. */
    private static void assertAwaitsTheStandby(Db primary, Server standby) {
        standby.stop();
        try (PgConnection source = PgConnection.open(Endpoint.parse(Side.SOURCE, primary.uri(), Map.of()), "test")) {
            Lsn written = Marker.write(source);
            CompletableFuture<Void> started =
                    CompletableFuture.runAsync(standby::start, work -> new Thread(work).start());
            new PhysicalStandbys(source).awaitFlushedWal();
            assertThat(Lsn.parse(source.queryString("SELECT restart_lsn FROM pg_replication_slots")))
                    .isGreaterThan(written);
            started.join();
        }
    }

    /** With two primaries up, connections stay with the one that a session began on, whichever is listed first. */
    private static void assertPinnedTo(Db wanted, Db other) {
        String port = String.valueOf(wanted.server().port());
        Endpoint both = Endpoint.parse(
                Side.SOURCE,
                "user=postgres host=127.0.0.1,127.0.0.1 port=" + other.server().port() + "," + port,
                Map.of());
        try (Scope scope = new Scope()) {
            Endpoint pinned = both.pinnedTo(scope.open(Endpoint.parse(Side.SOURCE, wanted.uri(), Map.of()), "test"));
            assertThat(scope.open(pinned, "test").queryString("SHOW port")).isEqualTo(port);
            assertThat(pinned.libpqEnvironment()).containsEntry("PGPORT", port);
        }
    }

    private static void saveFiles(Server server) {
        server.stop();
        server.saveFiles();
        server.start();
    }

    private static void restoreFiles(Server server) {
        server.kill();
        server.restoreFiles();
        server.start();
    }

    private static void catchUpAndStop(Pair pair) {
        pair.start();
        pair.await();
        pair.stop();
    }

    private static void streamOnce(Db source, String name, Recorder recorder) {
        Streams.join(ChangeStream.from(source.uri())
                .named(name)
                .start(StreamOptions.builder().once(true).build(), recorder));
    }

    private static void set(Db server, String setting) {
        server.sql("ALTER SYSTEM SET " + setting + "; SELECT pg_reload_conf()");
    }

    private static String warnings(Subscription subscription) {
        return subscription.check(RunOptions.defaults()).warnings().toString();
    }

    private static void await(Subscription subscription) {
        Waits.call(() -> {
            subscription.await(Duration.ofSeconds(90));
            return true;
        });
    }
}
