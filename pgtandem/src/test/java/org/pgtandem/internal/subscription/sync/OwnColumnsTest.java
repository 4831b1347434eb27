package org.pgtandem.internal.subscription.sync;

import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.testing.Conditions.eventually;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.model.Problem;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.TableFilter;
import org.pgtandem.model.TableStatus;
import org.pgtandem.model.VerifyOptions;
import org.pgtandem.testing.OrdinaryOwner;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;

/** The values of columns that only the target has, when a table is copied again. */
class OwnColumnsTest {
    private static final String TABLE =
            "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b');";
    private static final String REVIEW =
            "ALTER TABLE t ADD reviewed_by text; UPDATE t SET reviewed_by = 'ann' WHERE id = 1;";
    private static final String REVIEWS = "SELECT string_agg(id || ':' || reviewed_by, ' ' ORDER BY id) FROM t";

    /** A volatile function must not run again on the target, so a rewrite that calls it empties the table. */
    private static final String VOLATILE =
            "CREATE FUNCTION noise() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN 7; END';";

    private static final String OUR_LEFTOVERS =
            "SELECT count(*) FROM pg_class WHERE relname ~ '^(own_values|unclaimed|staging)_'";

    @Test
    void aResyncKeepsTheValuesOfSmallStagedAndConfinedTables() {
        try (Pair pair = new Pair()) {
            pair.replicate(TABLE + """
                    CREATE TABLE big (id int, part text, v text, PRIMARY KEY (part, id));
                    INSERT INTO big SELECT n, 'p', repeat('x', 100) FROM generate_series(1, 3000) n;
                    CREATE TABLE confined (id numeric PRIMARY KEY); INSERT INTO confined VALUES (1), (2);
                    """);
            pair.target.sql(REVIEW + """
                    ALTER TABLE t ADD "Number?" int GENERATED ALWAYS AS IDENTITY UNIQUE, ADD tags json DEFAULT '["?"]';
                    UPDATE t SET v = 'drift', tags = NULL; DELETE FROM t WHERE id = 2; INSERT INTO t (id, reviewed_by) VALUES (9, 'bob');
                    ALTER TABLE big ADD score bigint NOT NULL DEFAULT 0; UPDATE big SET score = id, v = 'drift' WHERE id <= 100;
                    CREATE FUNCTION fine(text) RETURNS bool LANGUAGE plpgsql AS 'BEGIN RETURN current_user = ''pg_monitor''; END';
                    ALTER TABLE confined ADD note text; UPDATE confined SET note = 'kept' WHERE id = 2;
                    ALTER TABLE confined ADD CHECK (fine(note)) NOT VALID, OWNER TO pg_monitor; ALTER FUNCTION fine OWNER TO pg_monitor;
                    """);
            pair.once(FaultPoint.RANGE_COPIED, () -> pair.target.sql("UPDATE big SET score = 50 WHERE id = 3000"));
            pair.once(
                    FaultPoint.ROWS_LOADED, () -> pair.source.sql("UPDATE t SET id = 3, v = 'buffered' WHERE id = 1"));
            pair.subscription().resync(List.of("t", "big", "confined"));
            eventually(() -> assertThat(pair.target.sql("SELECT count(*) FROM t WHERE id = 3"))
                    .isEqualTo("1"));
            pair.await();
            assertThat(pair.target.sql("SELECT string_agg(t::text, ' ' ORDER BY id) FROM t"))
                    .isEqualTo("(2,b,,4,\"[\"\"?\"\"]\") (3,buffered,ann,2,)");
            assertThat(pair.target.sql("SELECT concat_ws(' ', count(*), sum(score), count(DISTINCT v)) FROM big"))
                    .isEqualTo("3000 5100 1");
            assertThat(pair.target.sql("SELECT string_agg(c::text, ' ' ORDER BY id) FROM confined c"))
                    .isEqualTo("(1,) (2,kept)");
        }
    }

    @Test
    void aRepairKeepsTheValuesOfTheRowsThatItReplaces() {
        try (Pair pair = new Pair()) {
            pair.replicate(TABLE + "INSERT INTO t SELECT generate_series(3, 20)");
            pair.target.sql(
                    REVIEW + "UPDATE t SET v = 'drift' WHERE id = 1; UPDATE t SET reviewed_by = 'bob' WHERE id = 5");
            pair.verify(VerifyOptions.defaults().only(List.of("t")).repairing(true));
            assertThat(pair.target.sql("SELECT v FROM t WHERE id = 1")).isEqualTo("a");
            assertThat(pair.target.sql(REVIEWS)).isEqualTo("1:ann 5:bob");
        }
    }

    @Test
    void theValuesOutliveRewritesAndAKillWhileTheTableIsEmpty() {
        try (Pair pair = new Pair()) {
            pair.replicate(TABLE + VOLATILE);
            pair.target.sql(REVIEW);
            pair.source.sql("ALTER TABLE t ADD r float8 DEFAULT random()");
            pair.await();
            assertThat(pair.target.sql(REVIEWS)).isEqualTo("1:ann");

            pair.stop();
            pair.source.sql("ALTER TABLE t ADD n int DEFAULT noise()");
            pair.source.sql("ALTER TABLE t ADD m int DEFAULT noise()");
            pair.killAt("run", FaultPoint.COPY_BEGUN, 1);
            assertThat(pair.target.sql("SELECT count(*) FROM t")).isEqualTo("0");
            pair.start();
            pair.await();
            assertThat(pair.target.sql(REVIEWS)).isEqualTo("1:ann");
            String rows = "SELECT id, v, r, n, m FROM t ORDER BY id";
            assertThat(pair.target.sql(rows)).isEqualTo(pair.source.sql(rows));
            assertThat(pair.target.sql(OUR_LEFTOVERS)).isEqualTo("0");
        }
    }

    @Test
    void aTableWithoutAKeyBlocksOnlyWhileItHasValuesToLose() {
        try (Pair pair = new Pair()) {
            pair.replicate("CREATE TABLE t (id int); INSERT INTO t VALUES (1), (2);" + VOLATILE);
            pair.target.sql(REVIEW
                    + "ALTER TABLE t ADD untouched varchar(9) DEFAULT 'new', ADD seen date NOT NULL DEFAULT now()");
            pair.subscription().resync(List.of("t"));
            Problem problem = pair.awaitBlocked();
            assertThat(problem.toString())
                    .contains("only the target has: reviewed_by, seen", "no key")
                    .doesNotContain("untouched");
            assertThat(pair.target.sql(REVIEWS)).isEqualTo("1:ann");
            followHint(pair, problem, 0);

            pair.target.sql("UPDATE t SET untouched = 'old' WHERE id = 2");
            pair.source.sql("ALTER TABLE t ADD n int DEFAULT noise()");
            problem = pair.awaitBlocked();
            String holder = statement(problem, 0).replace("DROP TABLE ", "");
            assertThat(pair.target.sql("SELECT h::text FROM " + holder + " h")).isEqualTo("(\"(2)\",,old)");
            followHint(pair, problem, 0);
            assertThat(pair.target.sql("SELECT sum(n) FROM t")).isEqualTo("14");
        }
    }

    @Test
    void aRewriteOfTheKeyBlocksUntilTheUserDecides() {
        try (Pair pair = new Pair()) {
            pair.replicate(TABLE + VOLATILE);
            pair.target.sql(REVIEW);
            pair.source.sql("ALTER TABLE t ALTER id TYPE int USING id + noise() - 7");
            Problem problem = pair.awaitBlocked();
            assertThat(problem.toString()).contains("reviewed_by", "may have changed the values of its key");
            followHint(pair, problem, 1);
            assertThat(pair.target.sql(REVIEWS)).isEqualTo("1:ann");

            pair.source.sql("ALTER TABLE t ALTER id TYPE bigint USING id + noise()");
            pair.awaitBlocked();
            pair.stop();
            pair.subscription().drop();
            String holder = pair.target.sql("SELECT oid::regclass FROM pg_class WHERE relname ~ '^unclaimed_'");
            assertThat(pair.target.sql("SELECT h::text FROM " + holder + " h")).isEqualTo("(1,ann)");
        }
    }

    @Test
    void columnsThatAColumnListLeavesOutAreNotWorthABlock() {
        try (Pair pair = new Pair()) {
            pair.replicate(
                    TABLE, RunOptions.builder().filter(TableFilter.of("t").only(List.of("id"))));
            pair.target.sql("UPDATE t SET v = 'local'");
            pair.source.sql("ALTER TABLE t ALTER id TYPE int USING id + 10 + (random() * 0)::int");
            pair.await();
            assertThat(pair.target.sql("SELECT sum(id) + count(v) FROM t")).isEqualTo("23");
        }
    }

    @Test
    void withoutEventTriggersTheValuesAreKeptUnlessTheKeyWasRewritten() {
        try (OrdinaryOwner sides = new OrdinaryOwner(Servers.NEWEST_SOURCE)) {
            Pair pair = sides.pair;
            pair.replicate(TABLE + "CREATE TABLE keyless (a int, old int); INSERT INTO keyless VALUES (1, 1)");
            pair.target.sql(REVIEW);
            pair.source.sql("""
                    ALTER TABLE t ALTER v TYPE int USING ascii(v);
                    ALTER TABLE keyless DROP old, ALTER a TYPE bigint
                    """);
            pair.await();
            assertThat(pair.target.sql("SELECT string_agg(t::text, ' ' ORDER BY id) FROM t"))
                    .isEqualTo("(1,97,ann) (2,98,)");

            // The catalog shows the same types as before, and the second rewrite hides that the first one rebuilt the
            // key.
            pair.stop();
            pair.source.sql("ALTER TABLE t ALTER id TYPE int USING 3 - id");
            pair.source.sql("ALTER TABLE t ALTER v TYPE bigint");
            pair.start();
            Problem problem = pair.awaitBlocked();
            assertThat(pair.target.sql(REVIEWS)).isEqualTo("1:ann");
            followHint(pair, problem, 0);
            assertThat(pair.target.sql("SELECT string_agg(t::text, ' ' ORDER BY id) FROM t"))
                    .isEqualTo("(1,98,) (2,97,)");

            // The earlier change of the key does not count against a later rewrite.
            pair.target.sql("UPDATE t SET reviewed_by = 'bob' WHERE id = 2");
            pair.source.sql("ALTER TABLE t ALTER v TYPE text");
            pair.await();
            assertThat(pair.target.sql(REVIEWS)).isEqualTo("2:bob");
        }
    }

    /** Runs one of the hint's statements on the target, and waits for the retry to succeed. */
    private static void followHint(Pair pair, Problem problem, int number) {
        pair.target.sql(statement(problem, number));
        eventually(() -> assertThat(pair.tableStates()).containsEntry("public.t", TableStatus.State.READY));
        eventually(pair::await);
    }

    private static String statement(Problem problem, int number) {
        return problem.hint().orElseThrow().split("`", -1)[2 * number + 1];
    }
}
