package org.pgtandem.internal.subscription;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.pgtandem.testing.Conditions.eventually;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;
import org.pgtandem.Subscription;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.Status;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.model.TableStatus;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Recorder;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Streams;

/** {@code resync --all} gets past every gap in the stream, while the target stays readable. */
class ResyncAllTest {
    private static final String ORDERS =
            "CREATE TABLE orders (id serial PRIMARY KEY, note text); INSERT INTO orders (note) VALUES ('first');";
    private static final String ANOTHER = "INSERT INTO orders (note) VALUES ('another');";
    private static final String OURS =
            " FROM pg_replication_slots WHERE database = current_database() AND NOT temporary";

    @Test
    void onAHealthySubscriptionItCopiesEverythingAgainAndKeepsTheSlot() {
        try (Pair pair = new Pair()) {
            pair.replicate(
                    ORDERS + "CREATE MATERIALIZED VIEW notes AS SELECT note FROM orders; CREATE TABLE plain (n int)");
            String publication = pair.source.sql("SELECT oid FROM pg_publication");
            pair.target.sql(ANOTHER + "INSERT INTO plain VALUES (1); REFRESH MATERIALIZED VIEW notes");
            assertThat(pair.subscription().resyncAll()).containsExactly("public.orders", "public.plain");
            pair.assertCatchesUp();
            assertThat(pair.source.sql("SELECT oid FROM pg_publication")).isEqualTo(publication);
        }
    }

    @Test
    void whatHappenedToTheSchemaInTheGapIsReplicatedOrNamed() {
        try (Pair pair = new Pair()) {
            pair.replicate(ORDERS + """
                    CREATE TABLE dropped (id int PRIMARY KEY);
                    CREATE TABLE remade (id serial PRIMARY KEY); INSERT INTO remade VALUES (DEFAULT), (DEFAULT);
                    CREATE FUNCTION answer() RETURNS int LANGUAGE sql AS 'SELECT 41';
                    CREATE MATERIALIZED VIEW notes AS SELECT note FROM orders;
                    """);
            loseSlot(pair);
            String changes = """
                    DROP TABLE dropped;
                    CREATE OR REPLACE FUNCTION answer() RETURNS int LANGUAGE sql AS 'SELECT 42';
                    CREATE INDEX by_note ON orders (note);
                    CREATE VIEW ids AS SELECT id FROM orders;
                    """;
            pair.source.sql(changes + ANOTHER + """
                    ALTER TABLE orders ADD total int NOT NULL DEFAULT 7;
                    DROP TABLE remade; CREATE TABLE remade (id serial PRIMARY KEY); INSERT INTO remade VALUES (DEFAULT);
                    CREATE TABLE created (id serial, keyless text); INSERT INTO created VALUES (DEFAULT);
                    REFRESH MATERIALIZED VIEW notes;
                    SELECT lo_from_bytea(4711, 'large');
                    """);
            pair.subscription().resyncAll();
            assertThat(pair.tableStates().values()).containsOnly(TableStatus.State.QUEUED);
            List<String> seen = new CopyOnWriteArrayList<>();
            pair.once(FaultPoint.TABLE_PUBLISHED, () -> {
                seen.add(pair.target.sql("SELECT count(*) FROM orders"));
                pair.source.sql("INSERT INTO remade VALUES (DEFAULT)");
            });
            pair.start();
            assertThat(pair.awaitBlocked().detail().orElseThrow())
                    .isEqualTo("table public.dropped: only on the target");
            assertThat(seen).as("the stale rows").containsExactly("1");
            pair.target.sql("DROP TABLE dropped");
            pair.assertCatchesUp();
            assertThat(pair.target.sql("SELECT encode(lo_get(4711), 'escape')")).isEqualTo("large");
            pair.source.sql("ALTER VIEW ids RENAME TO keys; UPDATE created SET keyless = 'x'");
            pair.assertCatchesUp();
            pair.assertSameSchemaAfterDrop();
            assertThat(pair.source.leftovers()).isEmpty();
        }
    }

    /** Each run dies one step further on, and the next starts from what that one left. */
    @Test
    void itOutlastsAKillAtEachStepWithNoSuperuserOnTheSource() {
        try (Pair admin = new Pair(Servers.OLDEST_SOURCE)) {
            String role = admin.source.name() + "_owner";
            admin.source.sql("CREATE ROLE %s LOGIN REPLICATION; ALTER DATABASE %s OWNER TO %1$s"
                    .formatted(role, admin.source.name()));
            Pair pair = new Pair(admin.source.as(role), admin.target);
            try {
                pair.replicate(ORDERS + "CREATE TABLE dropped (id int PRIMARY KEY)");
                pair.stop();
                pair.source.sql("DROP TABLE dropped; DROP PUBLICATION "
                        + pair.source.sql("SELECT pubname FROM pg_publication"));
                pair.subscription().resyncAll();
                for (FaultPoint point : List.of(
                        FaultPoint.REQUEST_TAKEN,
                        FaultPoint.PUBLICATION_CREATED,
                        FaultPoint.SLOT_CREATED,
                        FaultPoint.TABLES_LISTED)) {
                    pair.source.sql(ANOTHER);
                    pair.killAt("run", point, 1);
                    assertThat(pair.target.sql("SELECT count(*) FROM orders")).isEqualTo("1");
                    assertThat(pair.tableStates().values()).containsOnly(TableStatus.State.QUEUED);
                }
                pair.start();
                assertThat(pair.awaitBlocked().message()).isEqualTo("table public.dropped was dropped on the source");
                pair.subscription().remove(List.of("dropped"));
                pair.target.sql("DROP TABLE dropped");
                pair.assertCatchesUp();
            } finally {
                pair.stop();
            }
        }
    }

    @Test
    void aSlotThatWasGivenUpIsReplaced() {
        try (Pair pair = new Pair();
                OpenConnection holding = pair.source.connect()) {
            pair.replicate(ORDERS, RunOptions.builder().maxRetainedWal(32 << 20));
            holding.sql("BEGIN; SELECT pg_logical_emit_message(true, 'keeps the WAL from here', '')");
            pair.subscription().pause();
            pair.source.sql(
                    ANOTHER + "SELECT pg_logical_emit_message(true, 'filler', '') || pg_switch_wal()::text;".repeat(3));
            eventually(() ->
                    assertThat(pair.status().error().orElseThrow().toString()).contains("gave up", "resync --all"));
            holding.sql("COMMIT");
            pair.subscription().resyncAll();
            pair.subscription().resume();
            pair.assertCatchesUp();
            assertThat(pair.status().error()).isEmpty();
        }
    }

    @Test
    void aTargetRestoredFromADumpIntoAnotherClusterIsNoticed() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE.get(), Servers.OLDEST_TARGET.get());
                Pair restored = new Pair(pair.source, Db.create(Servers.NEWEST_TARGET.get(), ""))) {
            pair.replicate(ORDERS);
            restored.target.sql(pair.target.dumpWithRows());
            pair.source.sql(ANOTHER);
            awaitConfirmation(pair);
            String reader = pair.source.sql("SELECT active_pid" + OURS);
            restored.start();
            assertThat(restored.awaitBlocked().toString()).contains("is ahead of the target", "resync --all");
            pair.assertCatchesUp();
            assertThat(pair.source.sql("SELECT active_pid" + OURS))
                    .as("the original's reader")
                    .isEqualTo(reader);
            pair.stop();
            restored.subscription().resyncAll();
            restored.assertCatchesUp();
            assertThat(pair.status().state())
                    .as("the target that is left behind")
                    .isEqualTo(Status.State.BLOCKED);
        }
    }

    @Test
    void aTargetThatFailsOverToALaggingStandbyIsNoticedAlsoByAWaitInProgress() {
        try (Server primary = Servers.start("18", Map.of())) {
            Pair pair = new Pair(Servers.NEWEST_SOURCE.get(), primary);
            pair.replicate(ORDERS);
            try (Server standby = primary.startStandby(Map.of());
                    Pair promoted = new Pair(pair.source, new Db(standby, pair.target.name(), "postgres"))) {
                standby.promote();
                standby.stop();
                pair.source.sql(ANOTHER);
                awaitConfirmation(pair);
                pair.stop();
                Subscription both = Subscription.onTarget("postgresql://postgres@127.0.0.1:%d,127.0.0.1:%d/%s"
                        .formatted(primary.port(), standby.port(), pair.target.name()));
                CompletableFuture<Boolean> waited = CompletableFuture.supplyAsync(
                        () -> Waits.call(() -> {
                            both.await(Duration.ofSeconds(90));
                            return true;
                        }),
                        work -> new Thread(work).start());
                eventually(() -> assertThat(pair.target.sql("SELECT kind FROM pgtandem.requests"))
                        .isEqualTo("WAIT"));
                primary.kill();
                standby.start();
                promoted.start();
                assertThatThrownBy(waited::join).hasMessageContaining("is ahead of the target");
                both.resyncAll();
                promoted.assertCatchesUp();
            } finally {
                pair.stop();
            }
        }
    }

    @Test
    void aStreamsLostSlotIsReportedInItsOwnTerms() {
        try (Streams streams = new Streams(ORDERS)) {
            streams.catchUp();
            dropSlot(streams.source);
            assertThatThrownBy(streams::catchUp)
                    .isInstanceOfSatisfying(
                            PgtandemException.class,
                            failure -> assertThat(failure.problem().toString())
                                    .contains("is gone", "drop --yes", "empty output")
                                    .doesNotContain("target", "resync", "0/0"));
            streams.stream.drop();
            streams.catchUp().assertHasRowsOf(streams.source, "orders");
        }
    }

    @Test
    void aStreamDoesNotPassOverACommitThatLiesBeforeItsPosition() {
        try (Streams streams = new Streams(ORDERS)) {
            streams.catchUp();
            String last = streams.source.sql("SELECT confirmed_flush_lsn" + OURS);
            Recorder recorder = Recorder.storingItsPosition();
            // As if it had read this far in a history that had no commit there.
            recorder.flush(
                    streams.source.sql(ANOTHER + "SELECT format('1:%s:%s:%3$s,%3$s,0', id, pg_current_wal_lsn(), '"
                            + last + "') FROM pgtandem.streams"));
            assertThatThrownBy(() -> streams.catchUp(StreamOptions.builder(), recorder))
                    .hasMessageContaining("the source's history has changed");
        }
    }

    private static void loseSlot(Pair pair) {
        pair.stop();
        dropSlot(pair.source);
        assertThat(pair.status().error().orElseThrow().toString()).contains("is gone", "resync --all");
    }

    private static void dropSlot(Db source) {
        eventually(() -> source.sql("SELECT pg_drop_replication_slot(slot_name)" + OURS));
    }

    private static void awaitConfirmation(Pair pair) {
        String now = pair.source.sql("SELECT pg_current_wal_lsn()");
        eventually(() -> assertThat(pair.source.sql("SELECT confirmed_flush_lsn >= '" + now + "'" + OURS))
                .isEqualTo("t"));
    }
}
