package org.pgtandem.internal.target.ddl;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.pgtandem.Replication;
import org.pgtandem.Subscription;
import org.pgtandem.internal.pg.catalog.Keywords;
import org.pgtandem.model.CheckReport;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.RunOptions;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;

/** A schema and its DDL mean on the target what they mean on a source of another major version. */
class VersionsTest {
    /** All that these tests' statements can get wrong, in words that every version prints alike. */
    private static final String SHAPE = """
            SET quote_all_identifiers = on;
            SELECT attrelid::regclass, attname, atttypid::regtype, attnotnull FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
                WHERE relnamespace = 'public'::regnamespace AND attnum > 0 AND NOT attisdropped AND relkind <> 'i' ORDER BY relname, attname;
            SELECT conrelid::regclass, contypid::regtype, conname, contype, conkey FROM pg_constraint
                WHERE connamespace = 'public'::regnamespace AND contype <> 'n' AND conparentid = 0 ORDER BY conrelid::regclass::text, conname;
            SELECT typname, typnotnull FROM pg_type WHERE typtype = 'd' AND typnamespace = 'public'::regnamespace ORDER BY 1;
            """;

    private static final String WORDS = """
            CREATE TYPE json_query AS ENUM ('a');
            CREATE FUNCTION json_value(json text, path text) RETURNS text LANGUAGE sql IMMUTABLE AS $$ SELECT 'mine' $$;
            CREATE TABLE system_user (id int PRIMARY KEY, system_user text CHECK (system_user <> 'root'), kind json_query,
                loud text GENERATED ALWAYS AS (upper(system_user)) STORED) PARTITION BY RANGE (id);
            CREATE TABLE users_low PARTITION OF system_user FOR VALUES FROM (0) TO (100);
            CREATE INDEX ON system_user (system_user) WHERE system_user <> '';
            CREATE POLICY own ON system_user USING (system_user = 'ann');
            CREATE VIEW who AS SELECT system_user, json_value('{}', '$') FROM system_user;
            CREATE FUNCTION first_user() RETURNS text LANGUAGE plpgsql AS $$ BEGIN RETURN (SELECT min(system_user) || json_value('{}', '$') FROM system_user); END $$;
            CREATE FUNCTION size_of(document json) RETURNS int LANGUAGE sql AS 'SELECT length(document::text)';
            CREATE FUNCTION uuidv7() RETURNS text LANGUAGE sql IMMUTABLE AS $$ SELECT 'mine' $$;
            INSERT INTO system_user VALUES (1, 'ann', 'a');
            """;

    private static final String NOT_NULLS = """
            CREATE DOMAIN amount AS int NOT NULL;
            CREATE TABLE account (id int PRIMARY KEY, a int NOT NULL, b int NOT NULL, c int NOT NULL, d int NOT NULL CONSTRAINT account_d_not_null UNIQUE);
            ALTER TABLE account ADD CONSTRAINT account_id_not_null CHECK (id > 0) NOT VALID;
            CREATE TABLE parent (a int NOT NULL, b int); CREATE TABLE child (a int NOT NULL) INHERITS (parent); ALTER TABLE child ALTER b SET NOT NULL;
            CREATE TABLE region (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE region_1 PARTITION OF region FOR VALUES IN (1);
            CREATE TABLE sale (region int REFERENCES region, n int NOT NULL) PARTITION BY LIST (region);
            CREATE TABLE sale_1 PARTITION OF sale FOR VALUES IN (1); CREATE TABLE sale_2 PARTITION OF sale FOR VALUES IN (2);
            CREATE UNLOGGED TABLE scratch (id int) PARTITION BY LIST (id); CREATE TABLE scratch_1 PARTITION OF scratch FOR VALUES IN (1);
            """;

    @Test
    void theListOfKeywordsIsTheServers() {
        String query = "SELECT word FROM pg_get_keywords() WHERE catcode <> 'U'";
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE)) {
            List<String> old = pair.source.sql(query).lines().toList();
            assertThat(pair.target.sql(query).lines().filter(word -> !old.contains(word)))
                    .containsExactlyInAnyOrderElementsOf(Keywords.addedBetween(13, 18));
        }
    }

    @Test
    void aNewerTargetIsGivenWhatTheSourceMeant() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE)) {
            pair.source.sql(WORDS + NOT_NULLS);
            try (Replication unused = withOldPgDump(pair).start(RunOptions.defaults())) {
                assertAlike(pair, "TABLE who; SELECT first_user()");
                pair.source.sql("""
                        CREATE VIEW who_else AS SELECT system_user, json_value('{}', '$'), uuidv7(), 1_000 FROM system_user WHERE id=1and true;
                        CREATE FUNCTION last_user() RETURNS text LANGUAGE sql AS 'SELECT max(system_user) || '' system_user'' FROM system_user';
                        ALTER TABLE system_user ADD CHECK (system_user <> 'bob'), ADD token text DEFAULT uuidv7();
                        COMMENT ON FUNCTION uuidv7 IS 'ours';
                        CREATE TABLE event (at timestamp, third text GENERATED ALWAYS AS ((extract(epoch FROM at) / 3)::text) STORED);
                        CREATE VIEW years AS SELECT extract(year FROM at) / 7 AS seventh, extract('dow' FROM at) FROM event;
                        INSERT INTO event VALUES ('2020-01-01 00:00:01');
                        CREATE TABLE made AS SELECT system_user FROM system_user;

                        ALTER TABLE account DROP CONSTRAINT IF EXISTS account_a_not_null;
                        ALTER TABLE account DROP CONSTRAINT IF EXISTS account_b_not_null, ADD CONSTRAINT account_b_not_null CHECK (b IS NOT NULL);
                        ALTER TABLE account RENAME CONSTRAINT account_d_not_null TO account_c_not_null;
                        ALTER TABLE account DROP CONSTRAINT account_b_not_null, ADD e serial CONSTRAINT account_e_not_null UNIQUE;
                        ALTER DOMAIN amount DROP CONSTRAINT IF EXISTS amount_not_null;
                        CREATE DOMAIN price AS int NOT NULL CONSTRAINT price_not_null CHECK (VALUE > 0);
                        CREATE TABLE twice (a int CONSTRAINT nn NOT NULL, b int CONSTRAINT nn NOT NULL, CONSTRAINT twice_a_not_null UNIQUE (a));
                        ALTER TABLE sale ADD CONSTRAINT sale_n_not_null CHECK (n > 0);
                        ALTER TABLE parent ALTER a DROP NOT NULL;
                        INSERT INTO child VALUES (NULL, 1);

                        ALTER TABLE sale DETACH PARTITION sale_2;
                        CREATE UNLOGGED TABLE later (id int) PARTITION BY LIST (id); CREATE TABLE later_1 PARTITION OF later DEFAULT;
                        ALTER TABLE later SET LOGGED;
                        INSERT INTO later VALUES (1); INSERT INTO scratch VALUES (1);
                        """);
                assertAlike(
                        pair,
                        "TABLE who_else; TABLE years; SELECT last_user(), obj_description('public.uuidv7'::regproc)");
                pair.assertVerifies();
            }
        }
    }

    @Test
    void theReverseSubscriptionIsGivenWhatTheNewerSourceMeantOrBlocks() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE)) {
            pair.replicate(
                    WORDS + NOT_NULLS + "CREATE TABLE event (at timestamp); INSERT INTO event VALUES ('2020-01-01');");
            // It is not replicated if the target's copies are taken for other users' objects.
            pair.source.sql("ALTER DATABASE " + pair.source.name() + " SET work_mem = '9MB'");
            pair.cutover(CutoverOptions.defaults().withReverse(true));
            assertThat(pair.target.sql("SHOW work_mem")).isEqualTo("9MB");
            pair.target.sql("""
                    ALTER TABLE account DROP CONSTRAINT account_a_not_null;
                    ALTER TABLE account RENAME CONSTRAINT account_b_not_null TO needs_b;
                    COMMENT ON CONSTRAINT needs_b ON account IS 'only on 18';
                    ALTER TABLE account ADD e int, ADD f int;
                    ALTER TABLE account ADD CONSTRAINT needs_e NOT NULL e NOT VALID, ADD NOT NULL f;
                    INSERT INTO account VALUES (1, NULL, 1, 1, 1, 1, 1);
                    ALTER TABLE account VALIDATE CONSTRAINT needs_e;
                    CREATE TABLE apart (a int, CONSTRAINT needs_a NOT NULL a, b int);
                    ALTER DOMAIN amount DROP CONSTRAINT amount_not_null;
                    ALTER TABLE parent ALTER a DROP NOT NULL;
                    ALTER TABLE sale DETACH PARTITION sale_2;
                    CREATE VIEW years AS SELECT extract(year FROM at) / 7 AS seventh, 1_000 AS a, 0x1F AS b FROM event;
                    """);
            assertAlike(pair, "TABLE years");

            Map.of(
                            "SELECT system_user FROM \"system_user\"", "no SYSTEM_USER",
                            "SELECT json_value('{}', '$.a')", "syntax error",
                            "SELECT uuidv7()", "uuidv7() does not exist",
                            "SELECT extract(epoch FROM at) FROM event", "as float8")
                    .forEach((query, cause) -> {
                        pair.target.sql("CREATE VIEW unclear AS " + query + "; DROP VIEW unclear");
                        assertThat(pair.awaitBlocked().toString()).contains(cause);
                        pair.subscription().skip();
                        pair.await();
                    });
        }
    }

    @Test
    void aNewerPgDumpServesAnOlderTarget() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE.get(), Servers.OLDEST_TARGET.get())) {
            pair.source.sql(NOT_NULLS);
            try (Replication unused =
                    pair.subscription().withPgBin(Servers.programs()).start(RunOptions.defaults())) {
                assertAlike(pair, "");
            }
        }
    }

    @Test
    void checkNamesWhatNoTranslationFixes() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE)) {
            pair.source.sql(WORDS + """
                    CREATE AGGREGATE gather (anyelement) (SFUNC = array_append, STYPE = anyarray);
                    CREATE OPERATOR !!! (LEFTARG = bigint, FUNCTION = factorial);
                    CREATE FUNCTION age_of(t timestamp) RETURNS text LANGUAGE sql AS 'SELECT extract(epoch FROM t)::text';
                    """);
            CheckReport report = pair.subscription().check(RunOptions.defaults());
            assertThat(report.obstacles().toString()).contains("public.gather(anyelement)", "public.!!!");
            assertThat(report.warnings().toString()).contains("public.uuidv7()", "public.age_of(");
        }
    }

    private static Subscription withOldPgDump(Pair pair) {
        return pair.subscription().withPgBin(pair.source.server().postgres().bin());
    }

    private static void assertAlike(Pair pair, String queries) {
        pair.assertCatchesUp();
        assertThat(pair.target.sql(SHAPE + queries).lines().toList())
                .containsExactlyElementsOf(
                        pair.source.sql(SHAPE + queries).lines().toList());
    }
}
