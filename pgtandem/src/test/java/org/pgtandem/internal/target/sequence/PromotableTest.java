package org.pgtandem.internal.target.sequence;

import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.testing.Conditions.eventually;

import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.model.AddOptions;
import org.pgtandem.model.RunOptions;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;

/** Sequences are ahead of the rows at the moment that those commit, however the rows came by their values. */
class PromotableTest {
    private static final String NEXT = "SELECT last_value + is_called::int FROM ";

    /** Reads the sequence's next value on the applier's thread, as soon as the next rows have committed. */
    private static CompletableFuture<String> nextValueAtCommit(Pair pair, String sequence) {
        CompletableFuture<String> seen = new CompletableFuture<>();
        pair.once(FaultPoint.BATCH_COMMITTED, () -> seen.complete(pair.target.sql(NEXT + sequence)));
        return seen;
    }

    private static void assertCovered(Pair pair, String sequence, String change) {
        CompletableFuture<String> seen = nextValueAtCommit(pair, sequence);
        pair.source.sql("BEGIN; " + change + "; COMMIT");
        eventually(() -> assertThat(seen).as(change).isDone());
        assertThat(seen).as(change).isCompletedWithValue(pair.source.sql(NEXT + sequence));
    }

    @ParameterizedTest
    @EnumSource(names = {"OLDEST_SOURCE", "NEWEST_SOURCE"})
    void whateverTheirNumberAndWhoeverDrawsFromThem(Servers source) {
        try (Pair pair = new Pair(source);
                OpenConnection holder = pair.source.connect()) {
            pair.replicate("""
                    DO $$ BEGIN FOR n IN 1..600 LOOP EXECUTE format('CREATE SEQUENCE s%s; SELECT nextval(''s%1$s'') WHERE %1$s > 50', n); END LOOP; END $$;
                    CREATE TABLE t (id text); CREATE TABLE other (id serial)
                    """);
            assertCovered(pair, "s600", "INSERT INTO t VALUES ('INV-' || nextval('s600'))");
            assertCovered(pair, "s1", "INSERT INTO t VALUES (nextval('s1'))");
            assertCovered(pair, "s2", "INSERT INTO t VALUES (90); SELECT setval('s2', 91, false)");
            assertCovered(
                    pair, "other_id_seq", "INSERT INTO other VALUES (7); SELECT setval('other_id_seq', 8, false)");
            assertCovered(pair, "other_id_seq", "INSERT INTO t VALUES (nextval('other_id_seq'))");

            holder.sql("BEGIN; TRUNCATE other RESTART IDENTITY; INSERT INTO other SELECT FROM generate_series(1, 50)");
            for (int round = 0; round < 4; round++) {
                assertCovered(pair, "s599", "INSERT INTO t VALUES (nextval('s599'))");
            }
            eventually(() -> assertThat(pair.status().warnings().toString()).contains("other_id_seq is locked"));
            CompletableFuture<String> seen = nextValueAtCommit(pair, "other_id_seq");
            holder.sql("COMMIT");
            pair.assertCatchesUp();
            assertThat(seen).isCompletedWithValue("51");
        }
    }

    @Test
    void rowsWaitForARestartThatIsStreamedBeforeItIsVisible() {
        try (Server server = Servers.start(
                        "18", Map.of("synchronous_standby_names", "absent", "synchronous_commit", "local"));
                Pair pair = new Pair(server, Servers.NEWEST_TARGET.get());
                OpenConnection writer = pair.source.connect()) {
            pair.replicate("CREATE TABLE t (id serial); INSERT INTO t DEFAULT VALUES");
            CompletableFuture<String> seen = nextValueAtCommit(pair, "t_id_seq");
            CompletableFuture<String> commit = CompletableFuture.supplyAsync(
                    () -> writer.sql(
                            "SET synchronous_commit = on; ALTER SEQUENCE t_id_seq RESTART 1000; INSERT INTO t DEFAULT VALUES"),
                    work -> new Thread(work).start());
            eventually(() -> assertThat(seen.isDone()
                            || pair.source
                                    .sql(
                                            "SELECT count(*) FROM pg_stat_activity WHERE application_name ~ 'sequences' AND query ~ 'SyncRep'")
                                    .equals("1"))
                    .isTrue());
            pair.source.sql("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'");
            commit.join();
            pair.assertCatchesUp();
            assertThat(seen).isCompletedWithValue("1001");
        }
    }

    @Test
    void alsoThoseThatAnExcludedTableOwnsOrShares() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE)) {
            pair.replicate("""
                    CREATE SEQUENCE shared;
                    CREATE TABLE log (a int DEFAULT nextval('shared'), named serial, fired serial, passed serial, later serial, own serial);
                    CREATE TABLE t (id int DEFAULT nextval('log_named_seq'), n int); CREATE TABLE u (n int);
                    CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS $$
                        BEGIN NEW.n := nextval('LOG_fired_seq') + nextval(TG_ARGV[0]); RETURN NEW; END $$;
                    CREATE TRIGGER fill BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION fill('log_passed_seq');
                    GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO PUBLIC
                    """, RunOptions.builder().exclude("log"));
            assertCovered(pair, "shared", "INSERT INTO u VALUES (nextval('shared'))");
            for (String sequence : List.of("log_named_seq", "log_fired_seq", "log_passed_seq")) {
                assertCovered(pair, sequence, "INSERT INTO t DEFAULT VALUES");
            }
            pair.source.sql(
                    "CREATE FUNCTION draw() RETURNS int8 LANGUAGE sql AS $$ SELECT nextval('public.log_later_seq') $$");
            pair.await();
            assertCovered(pair, "log_later_seq", "INSERT INTO u VALUES (draw())");
            String access =
                    "SELECT relname, has_sequence_privilege('public', oid, 'USAGE') FROM pg_class WHERE relkind = 'S' AND relnamespace = 'public'::regnamespace";
            assertThat(pair.target.sql(access + " ORDER BY 1"))
                    .isEqualTo(pair.source.sql(access + " AND relname <> 'log_own_seq' ORDER BY 1"));
            pair.assertVerifies();

            // As after the cutover of another subscription, which had the table that uses it.
            pair.target.sql("CREATE TABLE live (id int DEFAULT nextval('shared')); SELECT setval('shared', 500)");
            pair.await();
            assertThat(pair.target.sql(NEXT + "shared")).isEqualTo("501");
            pair.source.sql("DROP SEQUENCE shared CASCADE");
            pair.await();
            assertThat(pair.target.sql("INSERT INTO live DEFAULT VALUES; TABLE live"))
                    .isEqualTo("501");
            pair.target.sql("DROP TABLE live; DROP SEQUENCE shared");

            pair.subscription().add(List.of("log"), AddOptions.defaults());
            pair.assertCatchesUp();
            pair.assertSameSchemaAfterDrop();
        }
    }
}
