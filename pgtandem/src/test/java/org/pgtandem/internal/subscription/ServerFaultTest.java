package org.pgtandem.internal.subscription;

import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.testing.Conditions.eventually;

import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.pgtandem.Replication;
import org.pgtandem.Subscription;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.model.Problem;
import org.pgtandem.model.RunOptions;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Gate;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Recorder;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Streams;

/** Servers that have a full disk, hold locks, have short time-outs or are shutting down. */
@Timeout(120)
class ServerFaultTest {
    private static final String SCHEMA =
            "CREATE TABLE item (id int PRIMARY KEY, note text); INSERT INTO item VALUES (1);";

    private static final List<String> TIME_OUTS =
            List.of("statement", "lock", "idle_in_transaction_session", "idle_session", "transaction", "wal_sender");

    /** No disk can be filled portably, so a trigger raises the error that the server gives then. */
    @Test
    void aFullDiskBlocksUntilThereIsRoomAndIsNoConflict() {
        try (Pair pair = new Pair()) {
            pair.replicate(SCHEMA, RunOptions.builder().onConflict(RunOptions.OnConflict.SOURCE_WINS));
            beforeEachInsert(pair.target, "RAISE disk_full USING MESSAGE = 'could not extend file'");
            String roomForErrors = "SELECT pg_relation_size('pgtandem.problems'), pg_indexes_size('pgtandem.problems')";
            String room = pair.target.sql("VACUUM pgtandem.problems; " + roomForErrors);
            pair.source.sql("INSERT INTO item VALUES (2)");

            Problem problem = pair.awaitBlocked();
            assertThat(problem.toString()).contains("could not extend file", "Free some disk space on the target");
            assertThat(problem.conflict()).isEmpty();
            assertThat(pair.status().conflicts()).isEmpty();
            assertThat(pair.target.sql(roomForErrors))
                    .as("no file grew to record it")
                    .isEqualTo(room);

            pair.target.sql("DROP FUNCTION obstacle CASCADE");
            pair.assertCatchesUp();
        }
    }

    @Test
    void aLockOnTheTargetIsNamedAndADeadlockIsRetried() {
        try (Pair pair = new Pair();
                OpenConnection gate = pair.target.connect();
                OpenConnection rival = pair.target.connect()) {
            pair.target.sql("ALTER DATABASE :DBNAME SET deadlock_timeout = '50ms'");
            pair.replicate(SCHEMA);
            beforeEachInsert(
                    pair.target,
                    "PERFORM pg_advisory_xact_lock(1); PERFORM pg_advisory_xact_lock(2); PERFORM pg_advisory_xact_lock(3)");
            String pid = gate.sql("SELECT pg_backend_pid(), pg_advisory_lock(2)");
            rival.sql("SET deadlock_timeout = '1h'; BEGIN; SELECT pg_advisory_xact_lock(3)");
            pair.source.sql("INSERT INTO item VALUES (2)");
            eventually(() -> assertThat(pair.status().waitingFor())
                    .anyMatch(wait -> wait.matches("a lock held by pid " + pid + " .* on the target")));

            CompletableFuture<Void> rivalDone =
                    inBackground(() -> rival.sql("SELECT pg_advisory_xact_lock(1); COMMIT"));
            eventually(() -> assertThat(gate.sql(
                            "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 1 AND NOT granted"))
                    .isEqualTo("1"));
            gate.sql("SELECT pg_advisory_unlock(2)");
            // It can get its lock only if the applier is the deadlock's victim.
            rivalDone.join();

            pair.assertCatchesUp();
            assertThat(pair.status().conflicts()).isEmpty();
        }
    }

    @Test
    void theServersTimeOutsDoNotApplyToUs() {
        try (Pair pair = new Pair();
                OpenConnection writer = pair.source.connect();
                OpenConnection holder = pair.target.connect()) {
            String role = "hurried_" + pair.source.name();
            for (Db db : List.of(pair.source, pair.target)) {
                db.sql("CREATE ROLE " + role + " SUPERUSER LOGIN");
            }
            pair.source.sql(SCHEMA);
            writer.sql("BEGIN; SELECT pg_current_xact_id()");
            String ours = " FROM pg_stat_activity WHERE usename = '" + role + "'";
            String old = " < now() - interval '600ms'";
            Replication running = Subscription.between(
                            pair.source.as(role).uri(), pair.target.as(role).uri())
                    .withPgBin(Servers.programs())
                    .start(RunOptions.builder().build());
            try (running) {
                // They are set once the subscription exists, as a first check that they happened to strike would be
                // final.
                awaitRow(pair.source, ours + " AND wait_event = 'transactionid'");
                for (Db db : List.of(pair.source, pair.target)) {
                    db.sql(TIME_OUTS.stream()
                                    .map(name -> "ALTER ROLE " + role + " SET " + name + "_timeout = '300ms';")
                                    .collect(Collectors.joining())
                            + "SELECT pg_terminate_backend(pid, 60000)" + ours);
                }
                awaitRow(pair.source, ours + " AND wait_event = 'transactionid' AND query_start" + old);
                writer.sql("COMMIT");
                pair.await();

                holder.sql("BEGIN; LOCK item IN SHARE MODE");
                pair.source.sql("INSERT INTO item VALUES (2)");
                awaitRow(pair.target, ours + " AND wait_event_type = 'Lock' AND query_start" + old);
                awaitRow(pair.source, ours + " AND state = 'idle' AND state_change" + old);
                holder.sql("COMMIT");
                pair.assertCatchesUp();
            }
            Endpoint endpoint = Endpoint.parse(Side.SOURCE, pair.source.as(role).uri(), Map.of());
            eventually(() -> {
                try (PgConnection source = PgConnection.open(endpoint, "idle")) {
                    assertThat(source.queryString("SHOW idle_in_transaction_session_timeout"))
                            .isEqualTo("0");
                }
            });
        }
    }

    private static void awaitRow(Db db, String from) {
        eventually(
                () -> assertThat(db.sql("SELECT EXISTS (SELECT" + from + ")")).isEqualTo("t"));
    }

    @Test
    void theSourceShutsDownWhateverItsReadersAreWaitingFor() {
        Gate few = new Gate();
        Gate many = new Gate();
        try (Server server = Servers.start("18", Map.of());
                Pair locked = new Pair(server, Servers.NEWEST_TARGET.get());
                Pair blocked = new Pair(server, Servers.NEWEST_TARGET.get());
                Pair paused = new Pair(server, Servers.NEWEST_TARGET.get());
                Streams behind = new Streams(server, SCHEMA);
                Streams flooded = new Streams(server, SCHEMA);
                OpenConnection holder = locked.target.connect()) {
            List<Pair> pairs = List.of(locked, blocked, paused);
            for (Pair pair : pairs) {
                pair.source.sql(SCHEMA);
                pair.start();
            }
            pairs.forEach(Pair::await);
            holder.sql("BEGIN; LOCK item IN SHARE MODE");
            blocked.target.sql("INSERT INTO item VALUES (2)");
            paused.subscription().pause();
            pairs.forEach(pair -> pair.source.sql("INSERT INTO item VALUES (2)"));
            blocked.awaitBlocked();
            Recorder first = blockedAt(few, behind, "INSERT INTO item VALUES (2)");
            // More than the reader queues, so that it stops reading.
            Recorder second =
                    blockedAt(many, flooded, "INSERT INTO item SELECT generate_series(2, 13), repeat('x', 1000000)");

            server.stop();

            server.start();
            holder.sql("COMMIT");
            few.open();
            many.open();
            blocked.target.sql("DELETE FROM item WHERE id = 2");
            paused.subscription().resume();
            pairs.forEach(Pair::assertCatchesUp);
            eventually(() -> first.assertHasRowsOf(behind.source, "item"));
            eventually(() -> second.assertHasRowsOf(flooded.source, "item"));
        }
    }

    private static Recorder blockedAt(Gate gate, Streams streams, String change) {
        Recorder recorder = new Recorder();
        streams.start(recorder);
        streams.awaitStreaming();
        recorder.beforeRow(row -> gate.pass());
        streams.source.sql(change);
        gate.awaitArrival();
        return recorder;
    }

    private static void beforeEachInsert(Db target, String statements) {
        target.sql("""
                CREATE FUNCTION obstacle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN %s; RETURN NEW; END $$;
                CREATE TRIGGER obstacle BEFORE INSERT ON item FOR EACH ROW EXECUTE FUNCTION obstacle();
                ALTER TABLE item ENABLE ALWAYS TRIGGER obstacle;
                """.formatted(statements));
    }

    private static CompletableFuture<Void> inBackground(Runnable work) {
        return CompletableFuture.runAsync(work, task -> new Thread(task).start());
    }
}
