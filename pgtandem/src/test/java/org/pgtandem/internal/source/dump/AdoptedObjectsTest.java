package org.pgtandem.internal.source.dump;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.pgtandem.model.AddOptions;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.RunOptions;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.ReleasedLibrary;
import org.pgtandem.testing.Servers;

/** Objects that {@code ALTER EXTENSION ... ADD} has made members of an extension, which pg_dump leaves out. */
class AdoptedObjectsTest {
    private static final String QUEUE = """
            CREATE EXTENSION citext VERSION '1.5';
            CREATE TYPE urgency AS ENUM ('low', 'it''s high'); CREATE FUNCTION greeting() RETURNS text LANGUAGE sql AS 'SELECT ''hi''';
            CREATE TABLE mail (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, gone int, urgency urgency DEFAULT 'low');
            ALTER TABLE mail DROP gone, ADD body text DEFAULT 'a;b'; CREATE INDEX ON mail (urgency); GRANT SELECT ON mail TO PUBLIC;
            CREATE TABLE sent (id bigint) PARTITION BY RANGE (id); CREATE TABLE sent_all PARTITION OF sent DEFAULT;
            CREATE UNLOGGED TABLE drafts (body text); CREATE SEQUENCE tickets; CREATE VIEW pending AS SELECT id FROM mail;
            ALTER EXTENSION citext ADD TYPE urgency; ALTER EXTENSION citext ADD FUNCTION greeting();
            ALTER EXTENSION citext ADD TABLE mail; ALTER EXTENSION citext ADD SEQUENCE mail_id_seq; ALTER EXTENSION citext ADD TABLE sent;
            ALTER EXTENSION citext ADD TABLE drafts; ALTER EXTENSION citext ADD SEQUENCE tickets; ALTER EXTENSION citext ADD VIEW pending;
            CREATE TABLE replies (mail bigint REFERENCES mail, text text DEFAULT greeting());
            INSERT INTO mail DEFAULT VALUES; INSERT INTO replies VALUES (1); INSERT INTO sent VALUES (1); INSERT INTO drafts VALUES ('x');
            SELECT nextval('tickets');
            """;

    private static final String MEMBERS = """
            SELECT pg_describe_object(classid, objid, 0) FROM pg_depend WHERE deptype = 'e'
                AND pg_describe_object(classid, objid, 0) ~ '^(table|sequence|view|type urgency$|function greeting)' ORDER BY 1;
            SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1; SELECT has_table_privilege('public', 'mail', 'SELECT');
            """;

    @Test
    void theyAreReplicatedAsUserObjectsFromTheCopyToTheReverseSubscription() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE)) {
            pair.replicate(QUEUE);
            pair.assertCatchesUp();
            assertThat(pair.target.sql(MEMBERS))
                    .isEqualTo(pair.source.sql(MEMBERS))
                    .contains("view pending");

            pair.source.sql("""
                    CREATE TABLE later (id int PRIMARY KEY); ALTER EXTENSION citext ADD TABLE later; INSERT INTO later VALUES (1);
                    ALTER TABLE later DROP CONSTRAINT later_pkey; UPDATE later SET id = 2;
                    ALTER TABLE mail ADD sent_at timestamptz DEFAULT now(); INSERT INTO mail DEFAULT VALUES;
                    ALTER EXTENSION citext UPDATE TO '1.6'; INSERT INTO mail DEFAULT VALUES; DELETE FROM later; SELECT nextval('tickets');
                    """);
            pair.assertCatchesUp();
            pair.subscription().remove(List.of("mail"));
            pair.await();
            pair.source.sql("UPDATE mail SET body = 'changed'");
            pair.await();
            assertThat(pair.target.sql("SELECT DISTINCT body FROM mail")).isEqualTo("a;b");
            pair.subscription().add(List.of("mail"), AddOptions.defaults().replacing(true));
            pair.assertCatchesUp();
            pair.assertVerifies();

            pair.cutover(CutoverOptions.defaults().withReverse(true));
            pair.target.sql(
                    "INSERT INTO mail DEFAULT VALUES; ALTER EXTENSION citext DROP TABLE later; DROP TABLE later");
            pair.stop();
            pair.start();
            pair.assertCatchesUp();
        }
    }

    @Test
    void anExcludedOneIsLeftOutAndItsAdoptionBlocksNothing() {
        try (Pair pair = new Pair()) {
            pair.replicate("""
                    CREATE EXTENSION tcn; CREATE TABLE kept (id int PRIMARY KEY);
                    CREATE TABLE q_old (id int); ALTER EXTENSION tcn ADD TABLE q_old;
                    """, RunOptions.builder().exclude("q_*"));
            pair.source.sql(
                    "CREATE TABLE q_new (id int); ALTER EXTENSION tcn ADD TABLE q_new; INSERT INTO kept VALUES (1)");
            pair.await();
            assertThat(pair.target.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'; TABLE kept"))
                    .isEqualTo("kept\n1");
            assertThat(pair.source.sql("SELECT count(*) FROM pg_class WHERE relreplident = 'f'"))
                    .isEqualTo("0");
        }
    }

    @Test
    void aSubscriptionOfTheLastReleaseGainsThemAndItsEmptyPartitionedTables() {
        try (Pair pair = new Pair()) {
            pair.source.sql("""
                    CREATE EXTENSION tcn; CREATE TABLE plain (id int PRIMARY KEY); CREATE TABLE events (id int PRIMARY KEY) PARTITION BY RANGE (id);
                    CREATE TABLE mail (id serial PRIMARY KEY); INSERT INTO mail DEFAULT VALUES; GRANT SELECT ON mail TO PUBLIC;
                    CREATE FUNCTION greeting() RETURNS text LANGUAGE sql AS 'SELECT ''hi''';
                    ALTER EXTENSION tcn ADD TABLE mail; ALTER EXTENSION tcn ADD SEQUENCE mail_id_seq; ALTER EXTENSION tcn ADD FUNCTION greeting();
                    """);
            ReleasedLibrary.run(pair, "default", "run");
            assertThat(pair.target.sql("SELECT to_regclass('mail'), to_regclass('events')"))
                    .isEqualTo("|");
            pair.start();
            pair.assertCatchesUp();
            assertThat(pair.target.sql(MEMBERS)).isEqualTo(pair.source.sql(MEMBERS));
            assertThat(pair.target.sql("SELECT indexrelid::regclass FROM pg_index WHERE indrelid = 'events'::regclass"))
                    .isEqualTo("events_pkey");
        }
    }
}
