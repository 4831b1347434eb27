package org.pgtandem.internal.subscription.cutover;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;
import static org.pgtandem.testing.Conditions.eventually;

import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;
import org.pgtandem.Subscription;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.AddOptions;
import org.pgtandem.model.CheckReport;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.CutoverResult;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.Status;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.RepeatingStatement;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.WriteProbe;

class CutoverTest {
    private static final CutoverOptions PLAIN = CutoverOptions.defaults();

    @Test
    void losesNoAcknowledgedWrite() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE)) {
            pair.replicate(WriteProbe.SCHEMA + "CREATE TABLE note (id serial PRIMARY KEY)");
            Set<String> outcomes;
            try (RepeatingStatement writer = new RepeatingStatement(
                            pair.source, "SET synchronous_commit = off; INSERT INTO note DEFAULT VALUES");
                    RepeatingStatement counter =
                            new RepeatingStatement(pair.source, "INSERT INTO note DEFAULT VALUES RETURNING id")) {
                writer.awaitMore(20);
                counter.awaitMore(20);
                CutoverResult result = pair.cutover(PLAIN);
                assertThat(result.pause()).isPresent();
                assertThat(result.hasWayBack()).isFalse();
                outcomes = counter.outcomes();
            }
            assertThat(pair.target.sql("SELECT id FROM note").lines())
                    .containsAll(outcomes.stream()
                            .filter(outcome -> !outcome.startsWith("failed"))
                            .toList());
            assertThat(pair.target.rows()).isEqualTo(pair.source.rows());
            assertThat(pair.target.sequences()).isEqualTo(pair.source.sequences());
            WriteProbe.assertOnlyWritable(pair.target, pair.source);
            assertThat(pair.status().state()).isEqualTo(Status.State.CUT_OVER);
            assertThat(pair.source.sql(
                            "SELECT slot_name FROM pg_replication_slots WHERE database = current_database()"))
                    .isEmpty();
            pair.await();
            assertThat(pair.cutover(PLAIN).wasFinished()).isTrue();
            assertRefused(() -> pair.cutover(PLAIN.withFailback(true)), "cannot fail back, since nothing replicates");
            assertRefused(() -> pair.subscription().abortCutover(), "cannot be aborted");
            assertRefused(() -> pair.subscription().resync(List.of("note")), "has been cut over");
        }
    }

    @Test
    void makesExactWhatDoesNotStream() {
        try (Pair pair = new Pair()) {
            pair.replicateWithoutDdl("""
                    CREATE UNLOGGED TABLE scratch (id serial, note text);
                    CREATE TABLE sale (amount int) PARTITION BY RANGE (amount);
                    CREATE TABLE sale_all PARTITION OF sale DEFAULT;
                    CREATE MATERIALIZED VIEW total AS SELECT sum(amount) FROM sale;
                    SELECT lo_from_bytea(501, 'old'), lo_from_bytea(502, 'gone');
                    """);
            pair.source.sql("INSERT INTO sale SELECT generate_series(1, 100); REFRESH MATERIALIZED VIEW total");
            pair.once(FaultPoint.CUTOVER_WAY_BACK_MADE, () -> pair.source.sql("""
                    INSERT INTO scratch (note) VALUES ('late');
                    SELECT lo_put(501, 0, 'new'), lo_unlink(502), lo_from_bytea(503, 'made');
                    ALTER DATABASE NAME SET work_mem = '17MB';
                    """.replace("NAME", pair.source.name())));
            pair.cutover(PLAIN);
            pair.assertCatchesUp();
            assertThat(pair.target.sql(
                            "SELECT oid, encode(lo_get(oid), 'escape') FROM pg_largeobject_metadata ORDER BY 1"))
                    .isEqualTo("501|new\n503|made");
            assertThat(pair.target.sql("SHOW work_mem; SHOW default_transaction_read_only"))
                    .isEqualTo("17MB\noff");
            assertThat(pair.target.sql("SELECT count(*) FROM pg_stats WHERE tablename = 'sale'"))
                    .isEqualTo("1");
        }
    }

    @Test
    void refusesUnlessTheTargetIsCurrentAndWhole() {
        try (Pair pair = new Pair()) {
            pair.replicateWithoutDdl(WriteProbe.SCHEMA);
            pair.subscription().pause();
            assertRefused(() -> pair.cutover(PLAIN), "paused");
            pair.subscription().resume();
            pair.source.sql("CREATE TABLE late (id int PRIMARY KEY)");
            assertRefused(() -> pair.cutover(PLAIN), "not replicated: public.late");
            pair.subscription().add(List.of("late"), AddOptions.defaults());
            pair.await();
            try (OpenConnection holder = pair.target.connect()) {
                holder.sql("BEGIN; LOCK TABLE late");
                pair.source.sql("INSERT INTO late VALUES (1)");
                assertRefused(() -> pair.cutover(PLAIN), "behind");
                pair.subscription().resync(List.of("late"));
                assertThat(pair.subscription().planCutover(PLAIN).obstacles())
                        .singleElement()
                        .satisfies(obstacle ->
                                assertThat(obstacle.message()).containsAnyOf("not ready", "still being built"));
            }
            pair.await();
            pair.stop();
            eventually(() -> assertRefused(() -> pair.cutover(PLAIN), "no `run` is up"));
            assertThat(pair.source.sql("SELECT to_regclass('pgtandem.fence_holders')"))
                    .isEmpty();
        }
    }

    @Test
    void aDryRunNamesTheConnectionsAndChangesNothing() {
        try (Pair pair = new Pair();
                OpenConnection application = pair.source.connect()) {
            pair.replicate(
                    WriteProbe.SCHEMA + "CREATE TABLE other ()",
                    RunOptions.builder().exclude("other"));
            String pid = application.sql("SELECT pg_backend_pid()");
            String before = pair.source.dump() + pair.target.dump();
            CheckReport report = pair.subscription().planCutover(PLAIN.withReverse(true));
            assertThat(report.obstacles()).isEmpty();
            assertThat(report.plan())
                    .anyMatch(line -> line.contains("pid " + pid))
                    .anyMatch(line -> line.contains("expected pause"));
            assertThat(report.warnings()).anyMatch(warning -> warning.message().contains("stay behind: public.other"));
            assertThat(pair.source.dump() + pair.target.dump()).isEqualTo(before);
            assertThat(application.sql("SELECT 1")).isEqualTo("1");
        }
    }

    @Test
    void liftsTheFenceWhenTheTimeIsUp() {
        try (Pair pair = new Pair();
                OpenConnection holder = pair.target.connect()) {
            pair.replicate(WriteProbe.SCHEMA
                    + "CREATE TABLE slow (id int PRIMARY KEY); CREATE UNLOGGED TABLE scratch (id int)");
            String before = pair.source.dump() + pair.target.dump();
            pair.once(FaultPoint.CUTOVER_WAY_BACK_MADE, () -> pair.source.sql("INSERT INTO scratch VALUES (1)"));
            pair.once(FaultPoint.CUTOVER_FENCED, () -> holder.sql("BEGIN; LOCK TABLE scratch IN SHARE MODE"));
            PgtandemException failure = catchThrowableOfType(
                    PgtandemException.class,
                    () -> pair.cutover(PLAIN.withReverse(true).withMaxDowntime(Duration.ofSeconds(2))));
            assertThat(failure.kind()).isEqualTo(PgtandemException.Kind.TIMED_OUT);
            assertThat(failure).hasMessageContaining("the source takes writes as before");
            holder.close();
            pair.source.sql("INSERT INTO slow VALUES (1)");
            pair.assertCatchesUp();
            assertThat(pair.source.dump() + pair.target.dump()).isEqualTo(before);
            assertThat(WriteProbe.takesWrites(pair.target)).isTrue();
        }
    }

    @Test
    void liftsTheFenceWhenInterrupted() {
        try (Pair pair = new Pair()) {
            pair.replicate(WriteProbe.SCHEMA);
            Thread caller = Thread.currentThread();
            pair.once(FaultPoint.CUTOVER_DRAINED, () -> {
                caller.interrupt();
                Waits.call(() -> new CountDownLatch(1).await(1, TimeUnit.MINUTES));
            });
            assertThatThrownBy(() -> pair.cutover(PLAIN)).hasMessageContaining("was stopped; the source takes writes");
            assertThat(Thread.interrupted()).isTrue();
            assertThat(WriteProbe.takesWrites(pair.source)).isTrue();
        }
    }

    @Test
    void aFailedHookIsRunAgainAndDoesNotFailBack() {
        try (Pair pair = new Pair()) {
            pair.replicate(WriteProbe.SCHEMA);
            CutoverOptions reverse = PLAIN.withReverse(true);
            assertThatThrownBy(() -> pair.cutover(reverse.withOnReady(() -> {
                        throw new IllegalStateException("no pooler");
                    })))
                    .hasMessageContaining("could not run --on-ready")
                    .hasMessageContaining("no pooler");
            assertThat(pair.status().warnings()).anyMatch(warning -> warning.contains("unfinished"));
            AtomicBoolean writable = new AtomicBoolean();
            CutoverResult result =
                    pair.cutover(reverse.withOnReady(() -> writable.set(WriteProbe.takesWrites(pair.target))));
            assertThat(writable).isTrue();
            assertThat(result.pause()).isEmpty();
            WriteProbe.assertOnlyWritable(pair.target, pair.source);
        }
    }

    @Test
    void refusesASourceThatReplicationWritesTo() {
        try (Pair first = new Pair();
                Pair second = new Pair(first.target, Db.create(Servers.NEWEST_TARGET.get(), ""))) {
            first.replicate(WriteProbe.SCHEMA);
            second.start();
            second.await();
            assertRefused(() -> second.cutover(PLAIN), "itself the target");
        }
    }

    @Test
    void refusesWhileAnotherSubscriptionWouldContinueWritingToTheNewPrimary() {
        try (Pair pair = new Pair()) {
            pair.replicate("CREATE TABLE note (id serial PRIMARY KEY)");
            Subscription other = pair.subscription().named("numbers");
            try (var run = other.start(RunOptions.builder().onlySequences(true).build())) {
                eventually(() -> assertThat(pair.target.sql("SELECT count(*) FROM pgtandem.subscription"))
                        .isEqualTo("2"));
            }
            assertRefused(() -> pair.cutover(PLAIN), "between the same databases: numbers");
            other.drop();
            pair.cutover(PLAIN);
        }
    }

    private static void assertRefused(Runnable command, String message) {
        PgtandemException failure = catchThrowableOfType(PgtandemException.class, command::run);
        assertThat(failure).hasMessageContaining(message);
        assertThat(failure.kind()).isEqualTo(PgtandemException.Kind.REFUSED);
    }
}
