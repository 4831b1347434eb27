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
import org.pgtandem.testing.CrashingCommand;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.FaultProxy;
import org.pgtandem.testing.FaultProxy.Fault;
import org.pgtandem.testing.Gate;
import org.pgtandem.testing.Jvm;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Recorder;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Streams;

/** Connections that fall silent or go half-open, and runs that freeze. */
@Timeout(120)
class ConnectionFaultTest {
    private static final String SHORT_SILENCE_TIMEOUT = "?silence_timeout=1";
    private static final String SCHEMA = """
            CREATE TABLE item (id serial, note text);
            CREATE INDEX by_note ON item (note);
            CREATE FUNCTION one() RETURNS int LANGUAGE sql AS 'SELECT 1';
            INSERT INTO item (note) VALUES ('a copied row');
            """;

    /** Text from pg_dump's queries about a function. By then it has a snapshot and locks. */
    private static final String IN_PG_DUMP = "dumpFunc";

    /** Counts the runs that have been connected for a while and still wait for the leader lock. */
    private static final String COUNT_WAITING_PROCESSES = """
            SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
                AND application_name = 'pgtandem run' AND backend_start < now() - interval '1 s'
                AND pid NOT IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory')
            """;

    /** A pair whose run reaches each side through a proxy. */
    private static final class ProxiedPair implements AutoCloseable {
        final Pair pair = new Pair();
        final FaultProxy source = new FaultProxy(pair.source);
        final FaultProxy target = new FaultProxy(pair.target);
        private final List<SubscriptionRunner> runs = new ArrayList<>();

        ProxiedPair(String schema) {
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
        try (ProxiedPair proxied = new ProxiedPair(SCHEMA)) {
            Stream.of("CREATE_REPLICATION_SLOT", IN_PG_DUMP, "a copied row")
                    .forEach(text -> proxied.source.injectAt(text, Fault.HALF_OPEN));
            Stream.of("INSERT INTO pgtandem.position", "a copied row")
                    .forEach(text -> proxied.target.injectAt(text, Fault.HALF_OPEN));
            proxied.start("?silence_timeout=3600");
            proxied.assertGetsPastItsFaults();

            proxied.source.inject(Fault.HALF_OPEN);
            proxied.target.inject(Fault.HALF_OPEN);
            proxied.pair.source.sql("INSERT INTO item (note) VALUES ('later')");
            proxied.pair.assertCatchesUp();
            eventually(() -> assertThat(proxied.pair.source.sql("SELECT query FROM pg_stat_activity"
                            + " WHERE datname = current_database() AND state = 'idle in transaction'"))
                    .isEmpty());
        }
    }

    @Test
    void silenceIsNoticedInPgDumpInTheCopyAndWhileStreaming() {
        try (ProxiedPair proxied = new ProxiedPair(SCHEMA)) {
            proxied.source.injectAt(IN_PG_DUMP, Fault.SILENT);
            proxied.target.injectAt("a copied row", Fault.SILENT);
            proxied.start(SHORT_SILENCE_TIMEOUT);
            proxied.assertGetsPastItsFaults();

            proxied.source.injectAt("a live row", Fault.SILENT);
            proxied.target.injectAt("a live row", Fault.SILENT);
            proxied.pair.source.sql("INSERT INTO item (note) VALUES ('a live row')");
            proxied.assertGetsPastItsFaults();
        }
    }

    @Test
    void aSourceThatKeepsFailingAtOnePositionIsReadWithoutStreaming() {
        try (ProxiedPair proxied = new ProxiedPair("")) {
            proxied.pair.replicate(SCHEMA);
            proxied.pair.stop();
            proxied.pair.source.sql("INSERT INTO item (note) VALUES ('behind')");
            // More cuts than the run could get through by retrying.
            for (int count = 0; count < 100; count++) {
                proxied.source.injectAt("streaming 'true'", Fault.CUT);
            }

            proxied.start("");

            proxied.pair.assertCatchesUp();
            assertThat(proxied.source.awaitedTexts()).hasSizeBetween(90, 97);
        }
    }

    @Test
    void silenceIsNoticedInABacklog() {
        try (ProxiedPair proxied = new ProxiedPair("")) {
            proxied.pair.replicate(SCHEMA);
            proxied.pair.stop();
            proxied.pair.source.sql("INSERT INTO item (note) VALUES ('behind'); SELECT pg_switch_wal();".repeat(2));
            proxied.source.injectAt("pg_logical_slot_peek_binary_changes", Fault.SILENT);
            proxied.start(SHORT_SILENCE_TIMEOUT);
            proxied.assertGetsPastItsFaults();
        }
    }

    @Test
    void aStreamContinuesWhenAllItsConnectionsFallSilent() {
        try (Streams streams = new Streams(Servers.OLDEST_SOURCE.get(), SCHEMA);
                FaultProxy link = new FaultProxy(streams.source)) {
            Recorder recorder = new Recorder();
            Replication running =
                    ChangeStream.from(link.uri() + SHORT_SILENCE_TIMEOUT).start(StreamOptions.defaults(), recorder);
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
    void aServerThatCannotEvenBeProbedIsNamedAsSilent() {
        try (FaultProxy link = new FaultProxy(new Db(Servers.NEWEST_TARGET.get(), "postgres", "postgres"));
                PgConnection target = PgConnection.open(
                        Endpoint.parse(Side.TARGET, link.uri() + SHORT_SILENCE_TIMEOUT, Map.of()), "t")) {
            link.refuseNewConnections();
            link.stall();

            DatabaseException failure = catchThrowableOfType(DatabaseException.class, () -> target.execute("SELECT"));
            assertThat(failure.isTransientOrDiskFull()).isTrue();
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
            Replication running = Subscription.between(pair.source.uri(), pair.target.uri() + SHORT_SILENCE_TIMEOUT)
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
        try (ProxiedPair proxied = new ProxiedPair(SCHEMA + "CREATE TABLE log (note text)")) {
            proxied.start("");
            proxied.pair.await();

            // So small a transaction goes in one packet with its COMMIT.
            proxied.target.injectAt("never arrived", Fault.HALF_OPEN);
            proxied.pair.source.sql("INSERT INTO log VALUES ('never arrived')");
            proxied.assertGetsPastItsFaults();

            try (OpenConnection holder = proxied.pair.target.connect()) {
                holder.sql("BEGIN; LOCK log");
                proxied.pair.source.sql("INSERT INTO log VALUES ('never answered')");
                String waiter = "SELECT client_port FROM pg_stat_activity"
                        + " WHERE datname = current_database() AND wait_event_type = 'Lock' AND application_name ~ 'apply'";
                eventually(() -> assertThat(proxied.pair.target.sql(waiter)).isNotEmpty());
                int port = Integer.parseInt(proxied.pair.target.sql(waiter));
                proxied.target.inject(Fault.SILENT, port);
                holder.sql("COMMIT");
                eventually(
                        () -> assertThat(proxied.pair.target.sql("TABLE log")).contains("never answered"));
                proxied.target.inject(Fault.CUT, port);
            }
            proxied.pair.assertCatchesUp();
        }
    }

    @Test
    void aFrozenRunIsReplacedAndHarmsNothingWhenItWakes() throws IOException {
        try (ProxiedPair proxied = new ProxiedPair(SCHEMA);
                OpenConnection holder = proxied.pair.target.connect()) {
            Pair pair = proxied.pair;
            Process first = new ProcessBuilder(Jvm.command(
                            CrashingCommand.class,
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

                proxied.start("?silence_timeout=2");
                pair.source.sql("UPDATE item SET note = 'fresh'; INSERT INTO item (note) VALUES ('new')");
                pair.assertCatchesUp();

                signal(first, "-CONT");
                eventually(() ->
                        assertThat(pair.target.sql(COUNT_WAITING_PROCESSES)).isEqualTo("1"));
                pair.assertCatchesUp();

                proxied.target.close();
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
        try (ProxiedPair proxied = new ProxiedPair(SCHEMA);
                PgConnection successor = PgConnection.open(
                        Endpoint.parse(Side.TARGET, proxied.pair.target.uri(), Map.of()), "successor")) {
            proxied.start("", point -> {
                if (point == FaultPoint.DEFINITIONS_CREATED) {
                    gate.pass();
                }
            });
            gate.awaitArrival();
            LeaderLock leaderLock = new LeaderLock(successor, "default");
            successor.execute(
                    "SELECT pg_terminate_backend(" + leaderLock.holderPid().orElseThrow() + ")");
            eventually(() -> assertThat(leaderLock.tryAcquire()).isTrue());

            // What its next connection would read first.
            proxied.target.injectAt("FROM pgtandem.problems", Fault.CUT);
            gate.open();
            eventually(() ->
                    assertThat(proxied.pair.target.sql(COUNT_WAITING_PROCESSES)).isEqualTo("1"));
            assertThat(proxied.target.isArmed()).isTrue();
        }
    }

    @Test
    void anIdleLeaderStillShowsThatItIsAlive() {
        Db db = new Db(Servers.OLDEST_SOURCE.get(), "postgres", "postgres");
        try (PgConnection leader =
                PgConnection.open(Endpoint.parse(Side.SOURCE, db.uri() + SHORT_SILENCE_TIMEOUT, Map.of()), "quiet")) {
            assertThat(new LeaderLock(leader, "quiet").tryAcquire()).isTrue();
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
