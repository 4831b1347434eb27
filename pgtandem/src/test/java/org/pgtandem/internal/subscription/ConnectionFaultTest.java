package org.pgtandem.internal.subscription;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;
import static org.pgtandem.testing.Conditions.eventually;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.pgtandem.ChangeStream;
import org.pgtandem.Replication;
import org.pgtandem.Subscription;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.LeaderLock;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Doomed;
import org.pgtandem.testing.Gate;
import org.pgtandem.testing.Jvm;
import org.pgtandem.testing.Link;
import org.pgtandem.testing.Link.Fault;
import org.pgtandem.testing.Open;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Recorder;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Streams;

/** Connections that fall silent or go half-open, and runs that freeze. */
@Timeout(120)
class ConnectionFaultTest {
    private static final String IMPATIENT = "?silence_timeout=1";
    private static final String SCHEMA = """
            CREATE TABLE item (id serial, note text);
            CREATE INDEX by_note ON item (note);
            CREATE FUNCTION one() RETURNS int LANGUAGE sql AS 'SELECT 1';
            INSERT INTO item (note) VALUES ('a copied row');
            """;

    /** Text from pg_dump's queries about a function. By then it has a snapshot and locks. */
    private static final String IN_PG_DUMP = "dumpFunc";

    /** Counts the runs that have been connected for a while and still wait for the leader lock. */
    private static final String STANDBYS = """
            SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
                AND application_name = 'pgtandem run' AND backend_start < now() - interval '1 s'
                AND pid NOT IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory')
            """;

    /** A pair whose run reaches each side through a proxy. */
    private static final class Linked implements AutoCloseable {
        final Pair pair = new Pair();
        final Link source = new Link(pair.source);
        final Link target = new Link(pair.target);
        private final List<SubscriptionRunner> runs = new ArrayList<>();

        Linked(String schema) {
            pair.source.sql(schema);
        }

        void start(String options, Consumer<FaultPoint> faults) {
            CommandContext context = Pair.context(
                    source.uri() + options,
                    target.uri() + options,
                    pair.target.server().postgres().bin(),
                    faults);
            SubscriptionRunner runner =
                    new SubscriptionRunner(context, RunOptions.builder().build());
            runs.add(runner);
            runner.start();
        }

        void start(String options) {
            start(options, point -> {});
        }

        void assertGetsPastItsFaults() {
            pair.assertCatchesUp();
            assertThat(source.awaitedTexts()).isEmpty();
            assertThat(target.awaitedTexts()).isEmpty();
        }

        @Override
        public void close() {
            source.close();
            target.close();
            runs.forEach(SubscriptionRunner::close);
            pair.close();
        }
    }

    /** The limit on silence is long here, so the run cannot get the orphaned backends' locks just by waiting. */
    @Test
    void halfOpenConnectionsLeaveNothingInTheWay() {
        try (Linked linked = new Linked(SCHEMA)) {
            Stream.of("CREATE_REPLICATION_SLOT", IN_PG_DUMP, "a copied row")
                    .forEach(text -> linked.source.injectAt(text, Fault.HALF_OPEN));
            Stream.of("INSERT INTO pgtandem.position", "a copied row")
                    .forEach(text -> linked.target.injectAt(text, Fault.HALF_OPEN));
            linked.start("?silence_timeout=3600");
            linked.assertGetsPastItsFaults();

            linked.source.inject(Fault.HALF_OPEN);
            linked.target.inject(Fault.HALF_OPEN);
            linked.pair.source.sql("INSERT INTO item (note) VALUES ('later')");
            linked.pair.assertCatchesUp();
            eventually(() -> assertThat(linked.pair.source.sql("SELECT query FROM pg_stat_activity"
                            + " WHERE datname = current_database() AND state = 'idle in transaction'"))
                    .isEmpty());
        }
    }

    @Test
    void silenceIsNoticedInPgDumpInTheCopyAndWhileStreaming() {
        try (Linked linked = new Linked(SCHEMA)) {
            linked.source.injectAt(IN_PG_DUMP, Fault.SILENT);
            linked.target.injectAt("a copied row", Fault.SILENT);
            linked.start(IMPATIENT);
            linked.assertGetsPastItsFaults();

            linked.source.injectAt("a live row", Fault.SILENT);
            linked.target.injectAt("a live row", Fault.SILENT);
            linked.pair.source.sql("INSERT INTO item (note) VALUES ('a live row')");
            linked.assertGetsPastItsFaults();
        }
    }

    @Test
    void silenceIsNoticedInABacklog() {
        try (Linked linked = new Linked("")) {
            linked.pair.replicate(SCHEMA);
            linked.pair.stop();
            linked.pair.source.sql("INSERT INTO item (note) VALUES ('behind'); SELECT pg_switch_wal();".repeat(2));
            linked.source.injectAt("pg_logical_slot_peek_binary_changes", Fault.SILENT);
            linked.start(IMPATIENT);
            linked.assertGetsPastItsFaults();
        }
    }

    @Test
    void aStreamGoesOnWhenAllItsConnectionsFallSilent() {
        try (Streams streams = new Streams(Servers.OLDEST_SOURCE.get(), SCHEMA);
                Link link = new Link(streams.source)) {
            Recorder recorder = new Recorder();
            Replication running = ChangeStream.from(link.uri() + IMPATIENT).start(StreamOptions.defaults(), recorder);
            try (running) {
                streams.awaitStreaming();
                link.inject(Fault.SILENT);
                streams.source.sql("INSERT INTO item (note) VALUES ('later')");
                eventually(() -> recorder.assertHasRowsOf(streams.source, "item"));
                link.inject(Fault.CUT);
            }
        }
    }

    @Test
    void aServerThatCannotEvenBeAskedIsNamedAsSilent() {
        try (Link link = new Link(new Db(Servers.NEWEST_TARGET.get(), "postgres", "postgres"));
                PgConnection target =
                        PgConnection.open(Endpoint.parse(Side.TARGET, link.uri() + IMPATIENT, Map.of()), "t")) {
            link.refuseNewConnections();
            link.stall();

            DatabaseException failure = catchThrowableOfType(DatabaseException.class, () -> target.execute("SELECT"));
            assertThat(failure.isPassing()).isTrue();
            assertThat(failure.explanation()).contains("target is silent", "1 s (silence_timeout)");
        }
    }

    @Test
    void anIndexBuildMayTakeLongerThanTheLimit() {
        try (Pair pair = new Pair()) {
            pair.source.sql("""
                    CREATE TABLE item AS SELECT 1 AS id;
                    CREATE FUNCTION slow(int) RETURNS int IMMUTABLE LANGUAGE sql AS $$
                        SELECT $1 FROM pg_sleep(2 * (current_database() = '%s' AND current_query() ~ 'INDEX')::int) $$;
                    CREATE INDEX ON item (slow(id));
                    """.formatted(pair.target.name()));
            Replication running = Subscription.between(pair.source.uri(), pair.target.uri() + IMPATIENT)
                    .withPgBin(Servers.programs())
                    .start(RunOptions.builder().build());
            try (running) {
                eventually(() -> assertThat(pair.target.sql("SELECT wait_event FROM pg_stat_activity"))
                        .contains("PgSleep"));
                pair.assertCatchesUp();
            }
        }
    }

    /** The table has no key, so a row that was applied twice would be there twice. */
    @Test
    void aCommitOfUnknownOutcomeTakesEffectOnce() {
        try (Linked linked = new Linked(SCHEMA + "CREATE TABLE log (note text)")) {
            linked.start("");
            linked.pair.await();

            // So small a transaction goes in one packet with its COMMIT.
            linked.target.injectAt("never arrived", Fault.HALF_OPEN);
            linked.pair.source.sql("INSERT INTO log VALUES ('never arrived')");
            linked.assertGetsPastItsFaults();

            try (Open holder = linked.pair.target.connect()) {
                holder.sql("BEGIN; LOCK log");
                linked.pair.source.sql("INSERT INTO log VALUES ('never answered')");
                String waiter = "SELECT client_port FROM pg_stat_activity"
                        + " WHERE datname = current_database() AND wait_event_type = 'Lock' AND application_name ~ 'apply'";
                eventually(() -> assertThat(linked.pair.target.sql(waiter)).isNotEmpty());
                int port = Integer.parseInt(linked.pair.target.sql(waiter));
                linked.target.inject(Fault.SILENT, port);
                holder.sql("COMMIT");
                eventually(() -> assertThat(linked.pair.target.sql("TABLE log")).contains("never answered"));
                linked.target.inject(Fault.CUT, port);
            }
            linked.pair.assertCatchesUp();
        }
    }

    @Test
    void aFrozenRunIsReplacedAndHarmsNothingWhenItWakes() throws IOException {
        try (Linked linked = new Linked(SCHEMA);
                Open holder = linked.pair.target.connect()) {
            Pair pair = linked.pair;
            Process first = new ProcessBuilder(Jvm.command(
                            Doomed.class,
                            "run",
                            pair.source.uri(),
                            pair.target.uri(),
                            Servers.programs().toString(),
                            "nowhere",
                            "0"))
                    .redirectErrorStream(true)
                    .redirectOutput(ProcessBuilder.Redirect.DISCARD)
                    .start();
            try {
                pair.await();
                // It freezes with rows written and locked, in a batch too large to be sent together with its COMMIT.
                holder.sql("BEGIN; LOCK item IN SHARE MODE");
                pair.source.sql(
                        "BEGIN; UPDATE item SET note = 'stale'; INSERT INTO item (note) SELECT generate_series(1, 500); COMMIT");
                eventually(() -> assertThat(holder.sql(
                                "SELECT count(*) FROM pg_locks WHERE relation = 'item'::regclass AND NOT granted"))
                        .isEqualTo("1"));
                signal(first, "-STOP");
                holder.sql("COMMIT");

                linked.start("?silence_timeout=2");
                pair.source.sql("UPDATE item SET note = 'fresh'; INSERT INTO item (note) VALUES ('new')");
                pair.assertCatchesUp();

                signal(first, "-CONT");
                eventually(() -> assertThat(pair.target.sql(STANDBYS)).isEqualTo("1"));
                pair.assertCatchesUp();

                linked.target.close();
                pair.source.sql("INSERT INTO item (note) VALUES ('by the first again')");
                pair.assertCatchesUp();
            } finally {
                first.destroyForcibly().onExit().join();
            }
        }
    }

    @Test
    void aRunThatWasReplacedCannotUseANewConnection() {
        Gate gate = new Gate();
        try (Linked linked = new Linked(SCHEMA);
                PgConnection successor = PgConnection.open(
                        Endpoint.parse(Side.TARGET, linked.pair.target.uri(), Map.of()), "successor")) {
            linked.start("", point -> {
                if (point == FaultPoint.DEFINITIONS_CREATED) {
                    gate.pass();
                }
            });
            gate.awaitArrival();
            LeaderLock leaderLock = new LeaderLock(successor, "default");
            successor.execute(
                    "SELECT pg_terminate_backend(" + leaderLock.holder().orElseThrow() + ")");
            eventually(() -> assertThat(leaderLock.tryTake()).isTrue());

            // What its next connection would read first.
            linked.target.injectAt("FROM pgtandem.problems", Fault.CUT);
            gate.open();
            eventually(() -> assertThat(linked.pair.target.sql(STANDBYS)).isEqualTo("1"));
            assertThat(linked.target.isArmed()).isTrue();
        }
    }

    @Test
    void aLeaderThatHasNothingToSayStillShowsLife() {
        Db db = new Db(Servers.OLDEST_SOURCE.get(), "postgres", "postgres");
        try (PgConnection leader =
                PgConnection.open(Endpoint.parse(Side.SOURCE, db.uri() + IMPATIENT, Map.of()), "quiet")) {
            assertThat(new LeaderLock(leader, "quiet").tryTake()).isTrue();
            String since = db.sql("SELECT now()");
            eventually(() -> assertThat(db.sql(
                            "SELECT state_change > '" + since + "' FROM pg_stat_activity WHERE pid = " + leader.pid()))
                    .isEqualTo("t"));
        }
    }

    private static void signal(Process process, String signal) throws IOException {
        Process kill = new ProcessBuilder("sh", "-c", "kill " + signal + " " + process.pid()).start();
        assertThat(kill.onExit().join().exitValue()).isZero();
    }
}
