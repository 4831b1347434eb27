package org.pgtandem.internal.subscription.apply;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.pgtandem.model.Conflict.Kind.CONSTRAINT;
import static org.pgtandem.model.Conflict.Kind.DELETE_MISSING;
import static org.pgtandem.model.Conflict.Kind.INSERT_EXISTS;
import static org.pgtandem.model.Conflict.Kind.PERMISSION;
import static org.pgtandem.model.Conflict.Kind.UNIQUE_COLLISION;
import static org.pgtandem.model.Conflict.Kind.UPDATE_MISSING;
import static org.pgtandem.testing.Conditions.eventually;

import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.model.Conflict;
import org.pgtandem.model.Problem;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.RunOptions.OnConflict;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;

/** The target's own rows and rules, in the way of the source's changes. */
class ConflictTest {
    private static final String TABLES = """
            CREATE TABLE orders (id int PRIMARY KEY, note text UNIQUE); INSERT INTO orders VALUES (1, 'one'), (2, 'two'), (3, 'three');
            CREATE TABLE steps (number int PRIMARY KEY);
            """;
    private static final String STEPS = "SELECT array_agg(number ORDER BY number) FROM steps";

    /** One backlog, so that all would share a batch. Each transaction also adds a step, which shows what was applied. */
    @Test
    void eachKindBlocksAtItsOwnTransactionAndCountsOnce() {
        try (Pair pair = stopped(TABLES)) {
            pair.target.sql("""
                    INSERT INTO orders VALUES (10, 'local'), (11, 'taken'), (12, 'passed'); DELETE FROM orders WHERE id IN (1, 2);
                    ALTER TABLE orders ADD CONSTRAINT kind CHECK (note <> 'bad')""");
            pair.source.sql(String.join(
                    "",
                    step(1, "DELETE FROM orders WHERE id = 2"),
                    step(2, "INSERT INTO orders VALUES (10, 'brief')"),
                    step(3, "DELETE FROM orders WHERE id = 10"),
                    step(4, "UPDATE orders SET note = 'last' WHERE id = 1"),
                    step(5, "DELETE FROM orders WHERE id = 1"),
                    step(6, "INSERT INTO orders VALUES (20, 'taken')"),
                    step(7, "UPDATE orders SET id = 12 WHERE id = 3"),
                    step(8, "UPDATE orders SET id = 13 WHERE id = 12"),
                    step(9, "INSERT INTO orders VALUES (21, 'bad')")));
            pair.start();
            Conflict first = assertBlocks(pair, INSERT_EXISTS, "(id, note)=(10, local)", "{1}");
            assertThat(first.sourceRow()).contains("(id, note)=(10, brief)");
            assertThat(first.changes()).containsExactly("1 INSERT public.steps", "1 INSERT public.orders");
            assertThat(pair.awaitBlocked().hint().orElseThrow())
                    .contains("verify --repair", "resync public.orders", "pgtandem skip", "--on-conflict source-wins");
            pair.target.sql("DELETE FROM orders WHERE id = 10");
            assertBlocks(pair, UPDATE_MISSING, null, "{1,2,3}");
            pair.target.sql("INSERT INTO orders VALUES (1, 'one')");
            assertBlocks(pair, UNIQUE_COLLISION, "(id, note)=(11, taken)", "{1,2,3,4,5}");
            pair.target.sql("DELETE FROM orders WHERE id = 11");
            assertBlocks(pair, UNIQUE_COLLISION, "(id, note)=(12, passed)", "{1,2,3,4,5,6}");
            pair.target.sql("DELETE FROM orders WHERE id = 12");
            assertBlocks(pair, CONSTRAINT, null, "{1,2,3,4,5,6,7,8}");
            pair.target.sql("ALTER TABLE orders DROP CONSTRAINT kind");
            pair.assertCatchesUp();
            assertThat(pair.status().conflicts())
                    .isEqualTo(Map.of(
                            DELETE_MISSING,
                            1L,
                            INSERT_EXISTS,
                            1L,
                            UPDATE_MISSING,
                            1L,
                            UNIQUE_COLLISION,
                            2L,
                            CONSTRAINT,
                            1L));
        }
    }

    /** To the driver, a question mark outside quotes is a parameter. */
    @Test
    void theSourceWinsOverARowInAnIndexWhoseDefinitionHasQuestionMarks() {
        try (Pair pair = stopped("""
                CREATE TABLE docs (id int PRIMARY KEY, "body?" jsonb);
                CREATE UNIQUE INDEX ON docs (("body?" ->> 'it''s?'), ("body?" ?| '{a}')) WHERE "body?" ? 'it''s?'""")) {
            String insert = "INSERT INTO docs VALUES (%d, '{\"it''s?\": 1}')";
            pair.target.sql(insert.formatted(1) + "; INSERT INTO docs VALUES (9, NULL)");
            pair.source.sql(insert.formatted(2));
            pair.start(sourceWins());
            pair.await();
            assertThat(pair.target.sql("SELECT array_agg(id ORDER BY id) FROM docs"))
                    .as("only the row in the way is gone, and the table was not copied again")
                    .isEqualTo("{2,9}");
        }
    }

    @Test
    void theSourceWinsOverEveryRowThatOverlaps() {
        try (Pair pair = stopped("""
                CREATE TABLE stay (room int4range, days int4range, guest text, PRIMARY KEY (room, days WITHOUT OVERLAPS));
                CREATE TABLE plot (id int PRIMARY KEY, area box, EXCLUDE USING gist (area WITH &&));
                INSERT INTO stay VALUES ('[1,2)', '[20,22)', 'source'); INSERT INTO plot VALUES (1, '(0,0),(1,1)')""")) {
            pair.target.sql("""
                    INSERT INTO stay VALUES ('[1,2)', '[1,3)', 'a'), ('[1,2)', '[3,5)', 'b'), ('[1,2)', '[10,12)', 'same key'),
                        ('[1,2)', '[23,24)', 'c'), ('[9,10)', '[1,3)', 'stays');
                    INSERT INTO plot VALUES (2, '(2,2),(3,3)'), (9, '(8,8),(9,9)')""");
            pair.source.sql("""
                    INSERT INTO stay VALUES ('[1,2)', '[2,4)', 'source'), ('[1,2)', '[10,12)', 'source');
                    UPDATE stay SET days = '[20,25)' WHERE days = '[20,22)'; UPDATE plot SET area = '(0,0),(4,4)'""");
            pair.start(sourceWins());
            pair.await();
            assertThat(
                            pair.target.sql(
                                    "SELECT string_agg(days || ' ' || guest, ', ' ORDER BY days) FROM stay; SELECT array_agg(id ORDER BY id) FROM plot"))
                    .isEqualTo("[1,3) stays, [2,4) source, [10,12) source, [20,25) source\n{1,9}");
        }
    }

    @Test
    void theEarliestConflictBlocksWhicheverTableIsWrittenFirst() {
        try (Pair pair = stopped(TABLES)) {
            pair.target.sql("INSERT INTO steps VALUES (3); INSERT INTO orders VALUES (10, NULL)");
            pair.source.sql("INSERT INTO steps VALUES (1);" + step(2, "INSERT INTO orders VALUES (10, 'new')")
                    + "INSERT INTO steps VALUES (3)");
            pair.start();
            assertBlocks(pair, INSERT_EXISTS, "(id, note)=(10, null)", "{1,3}");
        }
    }

    @Test
    void aMissingPrivilegeBlocksEvenIfTheSourceWins() {
        try (Pair pair = stopped(TABLES)) {
            pair.target.sql("""
                    CREATE ROLE conflict_writer LOGIN; ALTER ROLE conflict_writer SET session_replication_role = replica;
                    GRANT ALL ON SCHEMA pgtandem TO conflict_writer; GRANT ALL ON ALL TABLES IN SCHEMA pgtandem, public TO conflict_writer;
                    REVOKE UPDATE, DELETE, TRUNCATE ON orders FROM conflict_writer""");
            pair.source.sql(step(1, "SELECT")
                    + step(2, "UPDATE orders SET note = 'new' WHERE id = 1")
                    + step(3, "TRUNCATE orders"));
            Pair limited = new Pair(pair.source, pair.target.as("conflict_writer"));
            try {
                limited.start(sourceWins());
                assertBlocks(pair, PERMISSION, "(id, note)=(1, one)", "{1}");
                pair.target.sql("GRANT UPDATE ON orders TO conflict_writer");
                assertThat(assertBlocks(pair, PERMISSION, null, "{1,2}").changes())
                        .contains("1 TRUNCATE public.orders");
                assertThat(pair.status().conflicts()).isEqualTo(Map.of(PERMISSION, 2L));
            } finally {
                limited.stop();
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"OLDEST_TARGET", "NEWEST_TARGET"})
    void theSourceWinsWithoutCopyingAndTheChoiceIsStored(Servers target) {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE.get(), target.get())) {
            // The second table has code of an owner without our rights, and so is written to as that owner.
            pair.replicate(TABLES + """
                    CREATE ROLE ROLE_NAME; CREATE FUNCTION fold(text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT lower($1)';
                    CREATE TABLE users (id int PRIMARY KEY, mail text, active boolean); ALTER TABLE users OWNER TO ROLE_NAME;
                    CREATE UNIQUE INDEX ON users (fold(mail)) WHERE active""".replace("ROLE_NAME", "owner_" + pair.source.name()));
            pair.target.sql("""
                    INSERT INTO orders VALUES (10, 'local'), (11, 'taken'); DELETE FROM orders WHERE id = 1;
                    INSERT INTO users VALUES (1, 'Ann', true), (2, 'ann', false)""");
            pair.source.sql("INSERT INTO orders VALUES (10, 'taken')");
            assertThat(pair.awaitBlocked().key()).contains("(id)=(10)");
            pair.stop();
            pair.start(sourceWins());
            pair.await();
            pair.stop();
            pair.start();
            pair.source.sql("UPDATE orders SET id = 5 WHERE id = 1; INSERT INTO users VALUES (3, 'ANN', true)");
            pair.await();
            assertThat(pair.target.sql("DELETE FROM users WHERE NOT active RETURNING id"))
                    .as("the row that was not in the way")
                    .isEqualTo("2");
            pair.assertCatchesUp();
            assertThat(pair.status().conflicts())
                    .isEqualTo(Map.of(INSERT_EXISTS, 1L, UPDATE_MISSING, 1L, UNIQUE_COLLISION, 1L));
            assertThat(pair.status().needingVerify()).containsExactly("public.orders", "public.users");
        }
    }

    @Test
    void theSourceWinsInABulkLoad() {
        try (Pair pair = stopped(TABLES)) {
            pair.target.sql("INSERT INTO orders SELECT n * 5000, 'local' || n FROM generate_series(1, 4) n");
            pair.source.sql("INSERT INTO orders SELECT n, n FROM generate_series(4, 20000) n");
            pair.start(sourceWins());
            pair.assertCatchesUp();
            assertThat(pair.status().conflicts()).isEqualTo(Map.of(INSERT_EXISTS, 4L));
            assertThat(pair.status().needingVerify()).isEmpty();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"PRIMARY KEY", ""})
    void aMissingRowThatTheUpdateDoesNotDetermineIsWonByANewCopy(String key) {
        try (Pair pair = new Pair()) {
            pair.replicate(
                    "CREATE TABLE files (id int " + key
                            + ", name text, body text); ALTER TABLE files ALTER body SET STORAGE EXTERNAL;"
                            + "INSERT INTO files VALUES (1, 'old', repeat('x', 9000))",
                    sourceWins());
            pair.target.sql("UPDATE files SET id = 2");
            pair.source.sql("UPDATE files SET name = 'new'");
            pair.assertCatchesUp();
            assertThat(pair.status().conflicts()).isEqualTo(Map.of(UPDATE_MISSING, 1L));
        }
    }

    @Test
    void aSkipDoesNotApplyToAServerThatMayHaveAnotherHistory() {
        try (Server source = Servers.start("18", Map.of());
                Pair pair = new Pair(source, Servers.NEWEST_TARGET.get())) {
            pair.replicate(TABLES);
            pair.target.sql("INSERT INTO orders VALUES (10, 'local')");
            pair.source.sql("INSERT INTO orders VALUES (10)");
            Problem shown = pair.awaitBlocked();
            pair.stop();
            pair.subscription().skip();

            source.restart();
            pair.start();

            assertThat(pair.awaitBlocked().position()).isEqualTo(shown.position());
            pair.subscription().skip();
            pair.await();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"BATCH_WRITTEN", "BATCH_COMMITTED"})
    void aSkipDropsOneTransactionWholeAcrossAKill(FaultPoint point) {
        try (Pair pair = stopped(TABLES + "CREATE TABLE notes (id int PRIMARY KEY); INSERT INTO notes VALUES (1)")) {
            pair.target.sql("INSERT INTO orders VALUES (10, 'local'), (11, 'other')");
            pair.source.sql(step(1, "SELECT")
                    + step(2, "INSERT INTO orders VALUES (9), (10); TRUNCATE notes")
                    + step(3, "SELECT"));
            pair.start();
            Problem shown = pair.awaitBlocked();
            pair.stop();
            assertThat(pair.subscription().skip().position()).isEqualTo(shown.position());
            assertThat(pair.subscription().skip().position()).isEqualTo(shown.position());
            pair.killAt("run", point, 1);
            pair.source.sql(step(4, "INSERT INTO orders VALUES (11)"));
            pair.start();
            assertBlocks(pair, INSERT_EXISTS, "(id, note)=(11, other)", "{1,3}");
            assertThat(pair.target.sql("SELECT id FROM orders WHERE id = 9 UNION ALL TABLE notes"))
                    .isEqualTo("1");
            assertThat(pair.status().needingVerify()).containsExactly("public.notes", "public.orders", "public.steps");
            assertThat(pair.status().conflicts()).isEqualTo(Map.of(INSERT_EXISTS, 2L));
        }
    }

    @Test
    void aSkipIsRefusedOnceItsTransactionIsApplied() {
        try (Pair pair = new Pair()) {
            pair.replicate(TABLES);
            pair.target.sql("INSERT INTO orders VALUES (10)");
            pair.source.sql("INSERT INTO orders VALUES (10)");
            pair.awaitBlocked();
            pair.target.sql("CREATE TABLE public.stale AS TABLE pgtandem.problems; DELETE FROM orders WHERE id = 10");
            pair.await();
            pair.stop();
            // As after a kill between the commit and the clearing of its error.
            pair.target.sql("INSERT INTO pgtandem.problems TABLE public.stale ON CONFLICT DO NOTHING");
            assertThatThrownBy(pair.subscription()::skip).hasMessageContaining("no conflict or DDL is blocking");
        }
    }

    @ParameterizedTest
    @EnumSource(OnConflict.class)
    void aChangeThatWasBufferedDuringTheCopyCanConflict(OnConflict choice) {
        try (Pair pair = new Pair()) {
            pair.source.sql("CREATE TABLE orders (id int PRIMARY KEY, note text)");
            pair.once(FaultPoint.ROWS_LOADED, () -> {
                pair.target.sql("INSERT INTO orders VALUES (2, 'local')");
                pair.source.sql("INSERT INTO orders VALUES (1), (2); INSERT INTO orders VALUES (3)");
                eventually(() -> assertThat(pair.target.sql("SELECT count(*) > 0 FROM pgtandem.kept"))
                        .isEqualTo("t"));
            });
            pair.start(RunOptions.builder().onConflict(choice));
            if (choice == OnConflict.SOURCE_WINS) {
                pair.assertCatchesUp();
            } else {
                assertThat(pair.awaitBlocked().toString()).contains("(id, note)=(2, local)", "(id, note)=(2, null)");
                pair.subscription().skip();
                pair.await();
                assertThat(pair.target.sql("SELECT id, note FROM orders ORDER BY id"))
                        .isEqualTo("2|local\n3|");
                assertThat(pair.status().needingVerify()).containsExactly("public.orders");
            }
            assertThat(pair.status().conflicts()).isEqualTo(Map.of(INSERT_EXISTS, 1L));
        }
    }

    @Test
    void rowsAreShownInAnyEncoding() {
        String latin = "ENCODING 'LATIN1' LOCALE 'C'";
        try (Pair pair = new Pair(
                Db.create(Servers.NEWEST_SOURCE.get(), latin), Db.create(Servers.NEWEST_TARGET.get(), latin))) {
            pair.replicate("CREATE TABLE words (word text PRIMARY KEY, note text)");
            pair.target.sql("INSERT INTO words VALUES ('café', repeat('x', 200))");
            pair.source.sql("INSERT INTO words VALUES ('café')");
            assertThat(pair.awaitBlocked().toString())
                    .contains("(caf\\xe9, null)", "(caf\\xe9, " + "x".repeat(100) + "...)");
        }
    }

    private static Conflict assertBlocks(Pair pair, Conflict.Kind kind, @Nullable String targetRow, String steps) {
        Conflict conflict = pair.awaitBlocked().conflict().orElseThrow();
        assertThat(conflict.kind()).isEqualTo(kind);
        assertThat(conflict.targetRow()).isEqualTo(Optional.ofNullable(targetRow));
        assertThat(pair.target.sql(STEPS)).isEqualTo(steps);
        return conflict;
    }

    private static String step(int number, String statement) {
        return "BEGIN; INSERT INTO steps VALUES (" + number + "); " + statement + "; COMMIT;";
    }

    private static RunOptions.Builder sourceWins() {
        return RunOptions.builder().onConflict(OnConflict.SOURCE_WINS);
    }

    private static Pair stopped(String schema) {
        Pair pair = new Pair();
        pair.replicate(schema);
        pair.stop();
        return pair;
    }
}
