package org.pgtandem.internal.target.follow;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.TableFilter;
import org.pgtandem.testing.OrdinaryOwner;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;

/** Rows that are written between schema changes which no event trigger reports. */
class FollowedMigrationsTest {
    /** Nothing writes this row, so it has another version on the target only if its table was copied or rewritten. */
    private static final String IDLE_ROW = "SELECT xmin, ctid FROM %s WHERE id = 0";

    private final OrdinaryOwner sides = new OrdinaryOwner(Servers.NEWEST_SOURCE);
    private Pair pair = sides.pair;

    @AfterEach
    void close() {
        pair.stop();
        sides.close();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void everydayMigrationsCopyNoRow(boolean asBacklog) {
        pair.replicate("""
                CREATE TYPE tier AS ENUM ('basic'); CREATE TABLE scratch (id int PRIMARY KEY);
                CREATE TABLE account (id int PRIMARY KEY, mail varchar(20) UNIQUE, title text NOT NULL, old date, tier tier, hits int DEFAULT 0 CHECK (hits < 5));
                INSERT INTO account SELECT n, n || '@a', 't' FROM generate_series(0, 50) n;
                """);
        String before = pair.target.sql(IDLE_ROW.formatted("account"));
        migrate(
                asBacklog,
                "UPDATE account SET hits = hits + 1 WHERE id = 1",
                "ALTER TABLE account DROP CONSTRAINT account_hits_check",
                "ALTER TABLE account ADD paid bool NOT NULL DEFAULT true, ADD since timestamptz DEFAULT now()",
                "ALTER TABLE account ALTER title DROP NOT NULL; UPDATE account SET title = NULL WHERE id = 3",
                "ALTER TABLE account DROP CONSTRAINT account_mail_key; UPDATE account SET mail = '4@a' WHERE id = 5",
                "ALTER TABLE account DROP old",
                "ALTER TABLE account RENAME title TO heading",
                "ALTER TYPE tier ADD VALUE 'gold' BEFORE 'basic'; UPDATE account SET tier = 'gold' WHERE id = 2",
                "ALTER TABLE account ALTER tier SET DEFAULT 'gold', ALTER mail TYPE varchar(99); UPDATE account SET mail = repeat('x', 90) WHERE id = 6",
                "ALTER TYPE tier ADD VALUE 'free'; ALTER TABLE account ADD was tier DEFAULT 'free'",
                "ALTER TYPE tier RENAME TO level",
                "INSERT INTO scratch VALUES (1); DROP TABLE scratch",
                "CREATE TABLE scratch (id serial PRIMARY KEY, owner int REFERENCES account); INSERT INTO scratch (owner) VALUES (1)",
                "ALTER TABLE account ALTER mail SET NOT NULL",
                "CREATE INDEX CONCURRENTLY ON account (lower(mail)); CREATE VIEW paying AS SELECT id FROM account WHERE paid",
                "CREATE SCHEMA shop; GRANT USAGE ON SCHEMA shop TO PUBLIC; ALTER VIEW paying SET SCHEMA shop");
        assertThat(pair.target.sql(IDLE_ROW.formatted("account"))).isEqualTo(before);
        pair.assertSameSchemaAfterDrop();
    }

    /** Each change leaves the stream's rows open to a wrong reading, or writes rows that the stream does not have. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void changesThatTheStreamDoesNotShowEndWithEqualRows(boolean asBacklog) {
        pair.replicate("""
                CREATE TYPE mood AS ENUM ('up', 'down'); CREATE TYPE point2 AS (x int, y int);
                SELECT format('CREATE TABLE t%s (id int PRIMARY KEY, a int, b int); INSERT INTO t%1$s VALUES (1, 10, 20), (2, 11, 21)', n) FROM generate_series(1, 7) n \\gexec
                CREATE TABLE strict (id int PRIMARY KEY, v int NOT NULL);
                CREATE TABLE moods (id int PRIMARY KEY, m mood); INSERT INTO moods VALUES (1, 'up');
                CREATE TABLE points (id int PRIMARY KEY, p point2); INSERT INTO points VALUES (1, (1, 2));
                """);
        migrate(asBacklog, """
                SELECT format('UPDATE t%s SET a = a + 1, b = b + 2 WHERE id = 1', n) FROM generate_series(1, 7) n \\gexec
                """, """
                BEGIN; ALTER TABLE t1 DROP b; ALTER TABLE t1 ADD b int DEFAULT 7;
                ALTER TABLE t2 RENAME a TO c; ALTER TABLE t2 RENAME b TO a; ALTER TABLE t2 RENAME c TO b;
                ALTER TABLE t3 ALTER a TYPE int USING a * 100;
                ALTER TABLE t4 ADD c int DEFAULT 1; ALTER TABLE t4 ALTER c SET DEFAULT 2; INSERT INTO t4 (id) VALUES (3);
                ALTER TABLE t5 RENAME TO t; ALTER TABLE t6 RENAME TO t5; ALTER TABLE t RENAME TO t6; DELETE FROM t5 WHERE id = 2;
                ALTER TABLE t7 ADD c int DEFAULT 3; UPDATE t7 SET c = 4 WHERE id = 1; ALTER TABLE t7 DROP c; ALTER TABLE t7 ADD c int; COMMIT
                """, """
                ALTER TABLE strict ALTER v DROP NOT NULL; INSERT INTO strict VALUES (1, NULL); UPDATE strict SET v = 1; ALTER TABLE strict ALTER v SET NOT NULL
                """, """
                INSERT INTO moods VALUES (2, 'up'); ALTER TYPE mood RENAME VALUE 'up' TO 'x'; ALTER TYPE mood RENAME VALUE 'down' TO 'up';
                INSERT INTO moods VALUES (3, 'up'), (4, 'x');
                INSERT INTO points VALUES (2, (3, 4)); ALTER TYPE point2 DROP ATTRIBUTE x, ADD ATTRIBUTE z int; INSERT INTO points VALUES (3, (5, 6))
                """);
        pair.assertSameSchemaAfterDrop();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void partitionsComeAndGo(boolean asBacklog) {
        pair.replicate("""
                CREATE TABLE event (id int, day int, PRIMARY KEY (id, day)) PARTITION BY RANGE (day); CREATE INDEX ON event (day);
                CREATE TABLE event1 PARTITION OF event FOR VALUES FROM (0) TO (10); CREATE TABLE event2 PARTITION OF event FOR VALUES FROM (10) TO (20);
                CREATE TABLE rest PARTITION OF event DEFAULT; INSERT INTO event VALUES (0, 15), (1, 1), (2, 25);
                """);
        String before = pair.target.sql(IDLE_ROW.formatted("event"));
        migrate(
                asBacklog,
                "UPDATE event SET id = -id WHERE id <> 0",
                "ALTER TABLE event DETACH PARTITION event1; INSERT INTO event1 VALUES (5, 99)",
                "ALTER TABLE event ADD kind text DEFAULT 'plain'",
                """
                BEGIN; CREATE TABLE event3 (LIKE event INCLUDING ALL); WITH moved AS (DELETE FROM rest RETURNING *) INSERT INTO event3 TABLE moved;
                ALTER TABLE event ATTACH PARTITION event3 FOR VALUES FROM (20) TO (30); COMMIT
                """,
                "DROP TABLE rest; ALTER TABLE event RENAME kind TO sort");
        assertThat(pair.target.sql(IDLE_ROW.formatted("event"))).isEqualTo(before);
        pair.assertSameSchemaAfterDrop();
    }

    @Test
    void aTimestampThatGetsATimeZoneKeepsItsInstant() {
        pair.replicate("""
                ALTER DATABASE %s SET timezone = 'Asia/Tokyo';
                CREATE TABLE visit (id int PRIMARY KEY, began timestamp, ended timestamptz); INSERT INTO visit VALUES (0, '2020-01-01', '2020-01-02'), (1, NULL, NULL)
                """.formatted(pair.source.name()));
        String before = pair.target.sql(IDLE_ROW.formatted("visit"));
        migrate(
                true,
                "INSERT INTO visit SELECT max(id) + 1, '2021-03-04 05:06', '2021-03-04 07:08' FROM visit",
                "SET timezone = UTC; ALTER TABLE visit ALTER began TYPE timestamptz, ALTER ended TYPE timestamp");
        assertThat(pair.target.sql(IDLE_ROW.formatted("visit"))).isEqualTo(before);
    }

    @Test
    void aBacklogsRowsArriveWhileTheirTypesChangeNames() {
        pair.replicate("""
                CREATE TYPE size AS ENUM ('s'); CREATE TYPE shade AS ENUM ('dark');
                CREATE TABLE shirt (id serial PRIMARY KEY, size size DEFAULT 's'); CREATE TABLE cap (id serial PRIMARY KEY, shade shade DEFAULT 'dark')
                """);
        migrate(
                true,
                "INSERT INTO shirt DEFAULT VALUES; INSERT INTO cap DEFAULT VALUES",
                "DROP TYPE shade CASCADE; ALTER TYPE size RENAME TO shade");
        pair.assertSameSchemaAfterDrop();
    }

    @ParameterizedTest
    @CsvSource({"false, false", "false, true", "true, false", "true, true"})
    void aTableThatIsEmptiedForItsCopyTakesNoRowsOfOthersWithIt(boolean asBacklog, boolean suspending) {
        pair = suspending ? new Pair(pair.source, pair.target.as("ordinary")) : pair;
        pair.replicate("""
                CREATE TABLE parent (id int PRIMARY KEY, name text); INSERT INTO parent VALUES (0, 'a'), (1, 'b');
                CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent ON DELETE CASCADE); INSERT INTO child VALUES (0, 0);
                CREATE TABLE strict (id int PRIMARY KEY, parent int REFERENCES parent); INSERT INTO strict VALUES (0, 0)
                """);
        String before = pair.target.sql(IDLE_ROW.formatted("child"));
        migrate(
                asBacklog,
                "INSERT INTO child SELECT max(id) + 1, 1 FROM child",
                "ALTER TABLE parent ADD token uuid NOT NULL DEFAULT gen_random_uuid()",
                "BEGIN; ALTER TABLE parent ADD next text; UPDATE parent SET next = name; ALTER TABLE parent DROP name; ALTER TABLE parent RENAME next TO name; ALTER TABLE parent ALTER name SET NOT NULL; COMMIT",
                "ALTER TABLE parent ALTER id TYPE bigint, ADD n serial");
        assertThat(pair.target.sql(IDLE_ROW.formatted("child"))).isEqualTo(before);
        pair.assertSameSchemaAfterDrop();
    }

    @Test
    void aColumnListKeepsItsColumnsThroughARename() {
        pair.replicate(
                "CREATE TABLE person (id int PRIMARY KEY, name text, secret text NOT NULL); INSERT INTO person VALUES (1, 'a', 's')",
                RunOptions.builder().filter(TableFilter.of("person").only(List.of("id", "name"))));
        pair.source.sql("""
                ALTER TABLE person RENAME name TO called; ALTER TABLE person RENAME secret TO name;
                ALTER TABLE person ADD pin int NOT NULL DEFAULT 0; INSERT INTO person VALUES (2, 'b', 't', 1234)
                """);
        pair.await();
        assertThat(pair.target.sql("SELECT id, called, name, pin = 1234 FROM person ORDER BY id"))
                .isEqualTo("1|a||f\n2|b||f");
    }

    /** Runs each step and then the writes, either with a wait after each or all while {@code run} is stopped. */
    private void migrate(boolean asBacklog, String writes, String... steps) {
        if (asBacklog) {
            pair.stop();
        }
        pair.source.sql(writes);
        for (String step : steps) {
            pair.source.sql(step);
            pair.source.sql(writes);
            if (!asBacklog) {
                pair.assertCatchesUp();
            }
        }
        if (asBacklog) {
            pair.start();
        }
        pair.assertCatchesUp();
    }
}
