package org.pgtandem.internal.fence;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.pgtandem.testing.Conditions.eventually;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.subscription.SubscriptionRunner;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.CutoverResult;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.WriteProbe;

class FenceTest {
    private static final CutoverOptions PLAIN = CutoverOptions.defaults();

    @Test
    void stopsEveryKindOfWriter() {
        try (Pair pair = new Pair();
                OpenConnection early = pair.source.connect();
                OpenConnection writing = pair.source.connect()) {
            pair.replicate(WriteProbe.SCHEMA + """
                    CREATE TABLE part (id int PRIMARY KEY) PARTITION BY RANGE (id);
                    CREATE TABLE part_all PARTITION OF part DEFAULT;
                    CREATE VIEW through AS TABLE door;
                    """);
            // Its lock keeps the table from getting its trigger before the pause.
            writing.sql("BEGIN; INSERT INTO door VALUES (1)");
            pair.once(
                    FaultPoint.CUTOVER_ARMED,
                    () -> pair.source.sql("CREATE TABLE late (id int PRIMARY KEY); INSERT INTO late VALUES (1)"));
            pair.cutover(PLAIN);
            assertThatThrownBy(() -> writing.sql("COMMIT")).isInstanceOf(IllegalStateException.class);
            assertThatThrownBy(() -> early.sql("INSERT INTO door VALUES (2)"))
                    .isInstanceOf(IllegalStateException.class);
            try (OpenConnection overridingReadOnly = pair.source.connect()) {
                overridingReadOnly.sql("SET default_transaction_read_only = off");
                overridingReadOnly.sql("SET session_replication_role = replica");
                for (String write : List.of(
                        "INSERT INTO door VALUES (3)",
                        "UPDATE late SET id = 2",
                        "TRUNCATE late",
                        "INSERT INTO part VALUES (1)",
                        "INSERT INTO part_all VALUES (1)",
                        "INSERT INTO through VALUES (4)",
                        "CREATE TABLE more ()",
                        "ALTER TABLE door DISABLE TRIGGER ALL")) {
                    assertThatThrownBy(() -> overridingReadOnly.sql(write))
                            .as(write)
                            .hasMessageContaining("fenced it for a cutover");
                }
                assertThat(overridingReadOnly.sql("SELECT count(*) FROM late")).isEqualTo("1");
            }
            pair.assertCatchesUp();
            assertThat(
                            pair.target.sql(
                                    "SELECT tgname FROM pg_trigger WHERE NOT tgisinternal UNION ALL SELECT evtname FROM pg_event_trigger"))
                    .isEmpty();
        }
    }

    @Test
    void waitsForAPreparedTransaction() {
        try (Pair pair = new Pair()) {
            pair.replicate(WriteProbe.SCHEMA);
            pair.once(
                    FaultPoint.CUTOVER_ARMED,
                    () -> pair.source.sql("BEGIN; INSERT INTO door VALUES (7); PREPARE TRANSACTION 'in doubt'"));
            assertThatThrownBy(() -> pair.cutover(PLAIN.withMaxDowntime(Duration.ofSeconds(2))))
                    .hasMessageContaining("'in doubt'");
            CompletableFuture<CutoverResult> cutover = CompletableFuture.supplyAsync(() -> pair.cutover(PLAIN));
            eventually(() -> assertThat(pair.source.sql("SHOW default_transaction_read_only"))
                    .isEqualTo("on"));
            eventually(() -> pair.source.sql(
                    "SELECT format('COMMIT PREPARED %L', gid) FROM pg_prepared_xacts WHERE gid = 'in doubt' \\gexec"));
            cutover.join();
            assertThat(pair.target.sql("TABLE door")).isEqualTo("7");
        }
    }

    @Test
    void dropKeepsItUnlessToldOtherwise() throws InterruptedException {
        try (Pair pair = new Pair()) {
            pair.source.sql(WriteProbe.SCHEMA + "CREATE TABLE keyless (id int)");
            String before = pair.source.dump();
            SubscriptionRunner run = pair.start();
            pair.await();
            pair.cutover(PLAIN);
            assertThat(pair.subscription().drop()).anyMatch(line -> line.contains("the fence stays"));
            run.join();
            assertThat(pair.subscription().drop()).singleElement().asString().contains("the fence stays");
            WriteProbe.assertClean(pair.target);
            assertThat(WriteProbe.takesWrites(pair.source)).isFalse();
            assertThat(pair.subscription().dropAndUnfence()).containsExactly("source: lifted the fence");
            assertThat(pair.subscription().dropAndUnfence()).isEmpty();
            WriteProbe.assertClean(pair.source);
            assertThat(pair.source.dump()).isEqualTo(before);
        }
    }
}
